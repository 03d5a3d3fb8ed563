import json
import re
from pathlib import Path

import pytest

from tests.format import surface


def test_nothing_public_is_removed_or_changed():
    """`python -m tests.format.surface` pins new names too."""
    assert surface.breaks(json.loads(surface.PINNED.read_text()), surface.current()) == []


@pytest.mark.parametrize(
    ("new", "fits"),
    [
        (lambda a, b=1, *, c=2: 0, True),
        (lambda a, b=1, c=2, *, d=3, **more: 0, True),
        (lambda a=0, b=1, *, c=2: 0, True),
        (lambda a, b=1: 0, False),
        (lambda z, b=1, *, c=2: 0, False),
        (lambda a, b, *, c=2: 0, False),
        (lambda a, b=5, *, c=2: 0, False),
        (lambda a, *, b=1, c=2: 0, False),
        (lambda a, x=0, b=1, *, c=2: 0, False),
        (lambda a, /, b=1, *, c=2: 0, False),
        (lambda a, b=1, *, c=2, d: 0, False),
    ],
)
def test_what_counts_as_a_break(new, fits):
    pinned = {"f": surface.signature(lambda a, b=1, *, c=2: 0)}
    assert (surface.breaks(pinned, {"f": surface.signature(new), "added": None}) == []) == fits
    assert surface.breaks(pinned, {}) == ["f is gone"]


def test_commands_tools_and_variables_are_part_of_it():
    now = surface.current()
    assert now["ebbtide audit"] == ["position id"] and "ebbtide tune --tier=all" in now
    assert "ebbtide simulate --window" in now and "ebbtide tune --no-report" in now
    assert "ui /entry" in now
    assert now["mcp memory_search"] == ["keyword query", "keyword limit None"]
    assert {"$EBBTIDE_URL", "$POPOTO_MEMORY_URL", "$EBBTIDE_DEFAULT_MEMORY_MAX_RECORDS"} <= set(now)


def test_every_variable_in_the_docs_is_part_of_it():
    pages = (Path(__file__).parents[2] / "docs").glob("*.md")
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    named = {f"${name}" for name in re.findall(r"EBBTIDE_(?!TEST_|BENCH_)\w+", text)}
    assert named - set(surface.current()) == set()
