"""The summariser that needs no model. It quotes what matters most, and prints it in time order."""

import re
from collections.abc import Iterator

from ebbtide.compaction._marker import harmless
from ebbtide.conversation._cues import ENGLISH, MOST_CHARS
from ebbtide.conversation._dimensions import project_dimension
from ebbtide.conversation._messages import Message
from ebbtide.conversation._statements import statements
from ebbtide.retrieval._budget import TokenCounter

# The first kinds are the last to go.
_KINDS = ("amendment", "decision", "request", "error", "tool")
_LINE = re.compile(rf"- ({'|'.join(_KINDS)}): (.+)")
_LINE_CHARS = 300


def extract(passages: list[Message], budget: int, count: TokenCounter) -> str:
    """Within a kind, the newer line goes in first. A repeated line stands at its last place."""
    found: dict[str, tuple[int, int]] = {}
    for place, (kind, text) in enumerate(line for one in passages for line in _lines(one)):
        if words := harmless(" ".join(text.split())):
            shown = words if len(words) <= _LINE_CHARS else words[: _LINE_CHARS - 1] + "…"
            found[f"- {kind}: {shown}"] = (_KINDS.index(kind), -place)
    chosen, left = [], budget
    for line in sorted(found, key=found.__getitem__):
        if (tokens := count(line + "\n")) <= left:
            chosen.append(line)
            left -= tokens
    # A counter need not add up.
    while count(text := "\n".join(sorted(chosen, key=lambda line: -found[line][1]))) > budget:
        if not chosen:
            break
        chosen.pop()
    return text


def _lines(passage: Message) -> Iterator[tuple[str, str]]:
    if passage.role == "summary":
        for line in passage.text.splitlines():
            # Another summariser's line was thought worth keeping.
            yield (ours[1], ours[2]) if (ours := _LINE.fullmatch(line)) else ("decision", line)
    elif passage.role in ("tool_call", "tool_error"):
        yield "tool" if passage.role == "tool_call" else "error", passage.text
    elif passage.role != "tool_result":
        yield from _spoken(passage)


def _spoken(passage: Message) -> Iterator[tuple[str, str]]:
    rest, is_users = passage.text[:MOST_CHARS], passage.role != "assistant"
    # What the assistant decided must not read as the user's word.
    name = passage.speaker or ("" if is_users else "assistant")
    who, stated = name and f"({name}) ", []
    for sentence in statements(rest):
        cues = [is_strong for is_strong, *_ in ENGLISH._find(sentence)] if is_users else []
        dimension = project_dimension(sentence)
        if any(cues) or len(cues) > 1:
            stated.append(("amendment", who + sentence))
        elif dimension == "decisions" or (dimension and is_users):
            stated.append(("decision", who + sentence))
        else:
            continue
        rest = rest.replace(sentence, "", 1)
    if is_users and rest.strip():
        yield "request", who + rest
    yield from stated
