"""Cuts text and Markdown into the pieces that are stored."""

import re
from collections.abc import Iterator

_FENCE = re.compile(r"\s*(?:[-*+] +|\d+[.)] +)?(`{3,}(?=[^`]*$)|~{3,})")
_HEADING = re.compile(r" {0,3}#{1,6}(\s|$)")
_UNDERLINE = re.compile(r" {0,3}(=+|-+)$")
_RULE = re.compile(r"\s*([-*_=])(?: *\1){2,}$")
_ITEM = re.compile(r"(?:[-*+]|\d{1,9}[.)]) +(?=\S)")
_WARNING = re.compile(
    r"^\W*(never|don['’]?ts?|do not|avoid|forbidden)\b|\b(not to do|to avoid)$", re.IGNORECASE
)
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

    Each repeats its heading. An item also starts with the words that lead into its list, since
    without a "Never:" it would say the opposite.
    """
    heading: list[str] = []
    lead = warning = ""
    parts = list(_parts(text))
    for at, (line, lines) in enumerate(parts):
        part = "\n".join(lines).strip()
        is_before_item = at + 1 < len(parts) and _ITEM.match(parts[at + 1][1][0])
        if _is_heading(lines):
            heading = [part]
            lead = warning = warning_in(lines[0])
        elif bullet := _ITEM.match(part):
            yield line, "\n\n".join([*heading, lead + part[bullet.end() :]])
        elif is_before_item and len(lines) == 1 and part.rstrip("*_").endswith(":"):
            lead = f"{part} "
        else:
            lead = warning
            yield line, "\n\n".join([*heading, part])


def warning_in(heading: str) -> str:
    """Such as "Never: ", if the heading says that its list is of things not to do."""
    words = heading.strip("#*_: ")
    return f"{words}: " if _WARNING.search(words) else ""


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
