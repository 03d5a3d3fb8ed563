import json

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
