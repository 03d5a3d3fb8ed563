"""Writes a project's rules as Markdown, and reads them back after a person has edited them."""

import re
from collections.abc import Iterable
from itertools import groupby

from ebbtide import _core
from ebbtide.conversation.paragraphs import as_lead
from ebbtide.memory.mental_models import PROJECT_DIMENSIONS
from ebbtide.memory.shared_rules import Rule
from ebbtide.terminal.output import printable

_TOP = "# Project rules\n\nEach list item is one rule. `ebbtide rules import FILE` loads them.\n"
# Markdown reads nothing in a code span, not even a backslash.
_CODE = r"(?<!`)(?P<ticks>`+)(?!`).+?(?<!`)(?P=ticks)(?!`)"
_MARKUP = re.compile(
    rf"{_CODE}|(?P<mark>[`*\[<~]|\\(?![^\W_])|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|^[#>+=-])"
)
_NUMBERED = re.compile(r"^(\d+)([.)](?: |$))")
_ESCAPED = re.compile(rf"\\(?P<mark>[!-/:-@\[-`{{-~])|{_CODE}")
_HEADING = re.compile(r" {0,3}#{1,6}(?:\s+|$)(.*?)[\s#]*")
_ITEM = re.compile(r"\s*(?:[-*+]|\d{1,9}[.)])(?:\s+(.*))?")
_RULER = re.compile(r"\s*([-*_])(\s*\1){2,}\s*")
# These say where a rule goes, and nothing of its sense.
_OUR_HEADING = re.compile(rf"(?i)#+ +(project rules|{'|'.join(PROJECT_DIMENSIONS)})[\s#]*")
# An item that only leads to others is no rule.
_MERE_LEAD = re.compile(r"(?:[-*+]|\d{1,9}[.)]) +(\S+|.*:)")
_LONGEST_LIST = 100
_FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,})")


def written(rules: Iterable[Rule]) -> str:
    parts = [_TOP]
    for heading, its in groupby(rules, lambda rule: rule.heading):
        parts.append(f"## {heading}\n\n" + "".join(f"- {_escaped(one.text)}\n" for one in its))
    return "\n".join(parts)


def _escaped(text: str) -> str:
    plain = _MARKUP.sub(lambda found: "\\" * bool(found["mark"]) + found[0], printable(text))
    return _NUMBERED.sub(r"\1\\\2", plain)


def read(markdown: str) -> list[Rule]:
    """Each list item, under the heading above it. Prose, comments and code blocks are no rules.

    An item starts with the words that lead into its list, since it may need their "Never:".
    """
    items: list[tuple[str, list[str]]] = []
    heading, ends_block, is_open, after_blank = "", "", False, False
    lines = markdown.splitlines()
    for number, line in enumerate(lines):
        if ends_block:
            ends_block = "" if ends_block in line else ends_block
        elif fence := _FENCE.match(line):
            ends_block, is_open = fence[1], False
        elif line.lstrip().startswith("<!--"):
            ends_block, is_open = "" if "-->" in line else "-->", False
        elif title := _HEADING.fullmatch(line):
            heading, is_open = title[1], False
        elif _RULER.fullmatch(line):
            is_open = False
        elif item := _ITEM.fullmatch(line):
            above = "".join(f"{one}\n" for one in lines[max(number - _LONGEST_LIST, 0) : number])
            leads = [above[slice(*at)] for at in _core.leads_before(above + line, len(above))]
            if leads and leads[-1] == lines[number - 1].strip() and _MERE_LEAD.fullmatch(leads[-1]):
                items = items[:-1]
            words = [as_lead(one) for one in leads if not _OUR_HEADING.fullmatch(one)]
            items.append((heading, [*words, item[1]] if item[1] else []))
            is_open = True
        elif line.strip() and (is_open := is_open and (line[0].isspace() or not after_blank)):
            items[-1][1].append(line)
        after_blank = not line.strip()
    texts = ((heading, " ".join(" ".join(its).split())) for heading, its in items)
    return [Rule(heading, _unescaped(text)) for heading, text in texts if text]


def _unescaped(text: str) -> str:
    return _ESCAPED.sub(lambda found: found["mark"] or found[0], text)
