"""Cuts text and Markdown into paragraphs."""

import re
from collections.abc import Iterator

_FENCE = re.compile(r"\s*(?:[-*+] +|\d+[.)] +)?(`{3,}(?=[^`]*$)|~{3,})")
_HEADING = re.compile(r" {0,3}#{1,6}(\s|$)")
_UNDERLINE = re.compile(r" {0,3}(=+|-+)$")
_RULE = re.compile(r"\s*([-*_=])(?: *\1){2,}$")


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
