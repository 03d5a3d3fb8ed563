"""The manual's pages, and the code blocks in them."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = sorted(
    str(page.relative_to(ROOT)) for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
)

_FENCE = re.compile(
    r"^(?P<fence> *(?:```+|~~~+))(?P<language>[^\n]*)\n(?P<code>.*?)^(?P=fence)$", re.DOTALL | re.M
)
_OUTPUT = re.compile(r"\n\n```text\n(.*?)^```", re.DOTALL | re.M)


@dataclass(frozen=True)
class Block:
    """`output` is the text block that comes right after it, if one does."""

    language: str
    code: str
    line: int
    output: str


def text_of(page):
    return (ROOT / page).read_text("utf-8")


def prose_of(page):
    return _FENCE.sub("", text_of(page))


def blocks(page, *languages):
    text, found = text_of(page), []
    for fence in _FENCE.finditer(text):
        line, output = text.count("\n", 0, fence.start("code")), _OUTPUT.match(text, fence.end())
        found.append(Block(fence["language"], fence["code"], line, output[1] if output else ""))
    return [block for block in found if not languages or block.language in languages]


def commands(block):
    """Each line of a shell block, with the output that a console block shows for it."""
    if block.language == "console":
        before, *steps = re.split(r"^\$ (.*)\n", block.code, flags=re.M)
        assert not before, f"line {block.line}: output before any command"
        return list(zip(steps[::2], steps[1::2], strict=True))
    return [(line, None) for line in block.code.replace("\\\n", "").splitlines() if line]
