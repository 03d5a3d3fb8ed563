"""The block of memories that `SubconsciousMemory` adds to a prompt, and how it knows it again.

People write "Relevant context:" above lists of their own, so a block is known by what it holds.
"""

import re
from collections import deque
from collections.abc import Callable, Iterable

from ebbtide.retrieval._formats import FORMATS

HEADING = "Relevant context:"

_REMEMBERED_ITEMS = 4096
_EXCERPT = "[excerpt] "
_MORE_LINES = r"[^\r\n]*+(?:\r?\n  [^\r\n]*+)*+"
_ITEM = re.compile(rf"- {_MORE_LINES}")


def block_of(formatted: str) -> str:
    return f"\n\n{HEADING}\n{formatted}"


def _pattern(field_names: Iterable[str]) -> re.Pattern[str]:
    """A block in any format. All but a list of contents name a field of the model."""
    name = f"(?:{'|'.join(map(re.escape, field_names))})"
    numbered = rf"\d++\. {name}: {_MORE_LINES}"
    bodies = (
        rf"(?P<items>{_ITEM.pattern}(?:\r?\n{_ITEM.pattern})*+)",
        rf"{numbered}(?:\r?\n{numbered})*+",
        rf'\[(?=\r?\n  \{{\r?\n    "{name}": ){_MORE_LINES}\r?\n\]',
        rf"<records>(?:\s++<record>(?:\s++<{name}>[^<]*+</{name}>)*+\s++</record>)++\s++</records>",
    )
    return re.compile(rf"(?:\r?\n){{0,2}}{HEADING}\r?\n(?:{'|'.join(bodies)})")


def _content(item: str) -> str:
    """An item's text as the content format shows it, whatever has happened to its line ends."""
    return "\n".join(line.rstrip() for line in item[2:].splitlines())


class Blocks:
    """`stored` gives the texts of the agent's records that hold any of some lines."""

    def __init__(
        self, field_names: Iterable[str], stored: Callable[[list[str]], Iterable[str]]
    ) -> None:
        self._pattern, self._stored = _pattern(field_names), stored
        # What was shown lately is known even if its record has since been deleted.
        self._shown: deque[int] = deque(maxlen=_REMEMBERED_ITEMS)

    def note(self, formatted: str) -> None:
        self._shown.extend([hash(_content(item)) for item in _ITEM.findall(formatted)])

    def without_blocks(self, text: str) -> str:
        """The text, less each block that holds nothing but memories."""
        return self._pattern.sub(lambda block: block[0] if self._new_items(block) else "", text)

    def without_memories(self, text: str) -> str:
        """The text, less every block's heading and memories. Any other item is a paragraph."""
        return self._pattern.sub(lambda block: "\n\n".join(["", *self._new_items(block), ""]), text)

    def _new_items(self, block: re.Match[str]) -> list[str]:
        items = [_content(item) for item in _ITEM.findall(block["items"] or "")]
        shown = set(self._shown.copy())
        new = [one for one in items if hash(one) not in shown and not one.startswith(_EXCERPT)]
        if not new:
            return []
        texts = self._stored([one.partition("\n")[0] for one in new])
        known = {_content("- " + FORMATS["content"].record({}, text.strip())) for text in texts}
        return [one for one in new if one not in known]
