"""Cuts text and Markdown into the pieces that are stored."""

import re
from collections.abc import Iterator

from ebbtide import _core

_FENCE = re.compile(r"\s*(?:[-*+] +|\d+[.)] +)?(`{3,}(?=[^`]*$)|~{3,})")
_HEADING = re.compile(r" {0,3}#{1,6}(\s|$)")
_UNDERLINE = re.compile(r" {0,3}(=+|-+)$")
_RULE = re.compile(r"\s*([-*_=])(?: *\1){2,}$")
_ITEM = re.compile(r"(?:[-*+]|\d{1,9}[.)]) +(?=\S)")
_LATER_ITEM = re.compile(rf"\n(?={_ITEM.pattern})")
_WARNING = re.compile(
    r"\b(never|don['’]?ts?|not|avoid|forbidden|banned|prohibited|anti-?patterns?)\b", re.IGNORECASE
)
_MARKS = re.compile(r"^(?:(?:[-*+•]|\d{1,9}[.)]|#{1,6}) +)?[*_]*|[\s*_#.:：]+$")
# Claude Code reads another file in the place of such a line.
_IMPORTS = re.compile(r"(@\S+\.md\s+)*+@\S+\.md")
_LONGEST_LEAD = 1000
_HEADINGS = re.compile(r"(?:#{1,6} .*\n+|.*\n[=-]+\n+)*+")


def paragraphs(text: str) -> Iterator[tuple[int, str]]:
    """Each paragraph with its first line. Code stays whole, and a heading stays with its text."""
    held: list[str] = []
    first_line = 0
    for line, lines in _blocks(text):
        if not held:
            first_line = line
        held.append("\n".join(lines))
        if not _is_heading(lines):
            yield first_line, "\n\n".join(held).strip()
            held = []
    if held:
        yield first_line, "\n\n".join(held).strip()


def rules(text: str) -> Iterator[tuple[int, str]]:
    """Each paragraph and each item of a list alone, since people change them one at a time.

    Each repeats its headings, less a title above those. An item also starts with the words that
    lead into its list, since without a "Never:" it would say the opposite.
    """
    headings: dict[int, str] = {}
    lead = ""
    parts = list(_parts(text))
    for at, (line, lines) in enumerate(parts):
        part = "\n".join(lines).strip()
        precedes_item = at + 1 < len(parts) and _ITEM.match(parts[at + 1][1][0])
        may_lead = precedes_item and not any(map(_FENCE.match, lines))
        above = [it for rank, it in headings.items() if rank > 1 or len(headings) == 1]
        if _is_heading(lines):
            headings = {rank: it for rank, it in headings.items() if rank < _level(lines)}
            headings[_level(lines)], lead = part, ""
        elif _IMPORTS.fullmatch(part):
            continue
        elif bullet := _ITEM.match(part):
            titles = (as_lead(one.partition("\n")[0]) for one in headings.values())
            warnings = "".join(filter(_WARNING.search, titles))
            yield line, "\n\n".join([*above, warnings + lead + part[bullet.end() :]])
        elif may_lead and (words := _lead_in(part)):
            lead = as_lead(words)
            # What else it says is kept too, and a warning may as well be a rule of its own.
            is_more = words != part or (" " in part and not _ends_in_a_colon(part))
            yield from [(line, "\n\n".join([*above, part]))] if is_more else []
        else:
            lead = lead if _FENCE.match(lines[0]) else ""
            yield line, "\n\n".join([*above, part])


def _ends_in_a_colon(words: str) -> bool:
    return words.rstrip("*_").endswith((":", "："))


def _lead_in(part: str) -> str | None:
    """The end of a paragraph above a list, if the items would mean something else without it."""
    spans = _core.leads_before(f"{part}\n- item", len(part) + 1)
    words = part[slice(*spans[-1])] if spans else ""
    return words if _ends_in_a_colon(words) or _WARNING.search(words) else None


def as_lead(words: str) -> str:
    """A heading, a sentence or an item, as it stands before what it leads to: "Never: "."""
    return f"{_MARKS.sub('', ' '.join(words.split())[:_LONGEST_LEAD])}: "


def with_leads(before: str, statement: str) -> str:
    """A part of a text on one line, after the headings and sentences that lead to it."""
    spans = _core.leads_before(before + statement, len(before))
    if not spans and (item := _LATER_ITEM.search(statement)):
        # It may start within a lead, and go on into the list.
        spans = _core.leads_before(before + statement, len(before) + item.end())
        spans = [(start, end) for start, end in spans if start < len(before)]
    lines = statement.split("\n")
    first = next((at for at, one in enumerate(lines) if one and not _HEADING.match(one)), 0)
    leads = map(as_lead, [*(before[a:b] for a, b in spans), *filter(None, lines[:first])])
    words = " ".join(lines[first:])
    return " ".join(("".join(one for one in leads if one not in words) + words).split())


def _parts(text: str) -> Iterator[tuple[int, list[str]]]:
    """Blocks, cut before each item. What is indented below an item stays with it."""
    part: list[str] = []
    first_line = 0
    for start, block in _blocks(text):
        is_code = False
        for number, line in enumerate(block, start):
            goes_on = part and line.startswith((" ", "\t")) and _ITEM.match(part[0])
            if (number == start and not goes_on) or (_ITEM.match(line) and not is_code):
                if part:
                    yield first_line, part
                part, first_line = [], number
            part += ["", line] if number == start and goes_on else [line]
            is_code ^= bool(_FENCE.match(line))
    if part:
        yield first_line, part


def without_headings(piece: str) -> str:
    """What a piece says, wherever it stands."""
    return _HEADINGS.sub("", piece, count=1) or piece


def sole_heading(text: str) -> str | None:
    """The heading that opens the text, if no later one ranks as high."""
    blocks = [lines for _, lines in _blocks(text)]
    levels = [_level(lines) for lines in blocks if _is_heading(lines)]
    if blocks and _is_heading(blocks[0]) and all(level > levels[0] for level in levels[1:]):
        return blocks[0][0].strip().lstrip("#").strip() or None
    return None


def _level(heading: list[str]) -> int:
    if len(heading) == 2:
        return 1 if "=" in heading[1] else 2
    return len(heading[0].split()[0])


def _is_heading(lines: list[str]) -> bool:
    is_underlined = len(lines) == 2 and _UNDERLINE.match(lines[1])
    return bool(is_underlined or (len(lines) == 1 and _HEADING.match(lines[0])))


def _blocks(text: str) -> Iterator[tuple[int, list[str]]]:
    """Runs of lines between blank lines and rules. A heading is a block of its own."""
    block: list[str] = []
    first_line, fence = 0, ""
    for number, raw in enumerate(text.split("\n"), 1):
        line = raw.rstrip()
        if fence:
            block.append(line)
            if line.lstrip().startswith(fence) and not line.lstrip().strip(fence[0]):
                fence = ""
            continue
        underlines = len(block) == 1 and _UNDERLINE.match(line) and not _is_heading(block)
        is_gap = not line or (_RULE.match(line) and not underlines)
        if block and (is_gap or _HEADING.match(line) or _is_heading(block)):
            yield first_line, block
            block = []
        if not is_gap:
            first_line = first_line if block else number
            block.append(line)
            fence = opening[1] if (opening := _FENCE.match(line)) else ""
    if block:
        yield first_line, block
