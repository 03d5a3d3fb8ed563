"""Plays a sequence on ebbtide, and finds where it first departs from Popoto."""

import math
import os
import uuid
from unittest import mock

import ebbtide
from tests.differential.player import Player, Raised

ENGINES = ("server", "mirror")
# Popoto's scripts hand numbers back with 14 digits.
TOLERANCE = 1e-12


def first_difference(expected, url, engine):
    """A report of the first step whose result or state differs, or None."""
    sequence = expected.sequence
    player = Player("ebbtide", expected.model_name, sequence.shape)
    store = ebbtide.Store(url, namespace=f"test-{uuid.uuid4().hex}", clock=lambda: player.now)
    with store, ebbtide.use_store(store), mock.patch.dict(os.environ, EBBTIDE_ENGINE=engine):
        trace = player.play(sequence.steps)
    for at, (theirs, ours) in enumerate(zip(expected.trace, trace, strict=True)):
        if found := difference(theirs, ours):
            step = sequence.steps[at] if at < len(sequence.steps) else "the final state"
            place = f"seed {sequence.seed}, {engine}, step {at}"
            return f"{place}: {step}\n  {found}\n  {sequence.shape}"
    return None


def difference(theirs, ours, path=""):
    """Where two results differ, or None. An error must be of every class that Popoto's is."""
    if isinstance(theirs, Raised) and isinstance(ours, Raised):
        is_same = set(theirs.names) <= set(ours.names)
    elif {type(theirs), type(ours)} <= {int, float}:
        is_same = math.isclose(theirs, ours, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    elif type(theirs) is not type(ours):
        is_same = False
    elif isinstance(theirs, dict) and theirs.keys() == ours.keys():
        parts = (difference(theirs[name], ours[name], f"{path}[{name!r}]") for name in theirs)
        return next(filter(None, parts), None)
    elif isinstance(theirs, list | tuple) and len(theirs) == len(ours):
        parts = (difference(part, ours[at], f"{path}[{at}]") for at, part in enumerate(theirs))
        return next(filter(None, parts), None)
    else:
        is_same = theirs == ours
    return None if is_same else f"{path}: Popoto {theirs!r}, ebbtide {ours!r}"
