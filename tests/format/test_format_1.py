"""Every version must open what format 1 stored and exported, and lose none of it."""

import json

import pytest

from ebbtide import Memory
from ebbtide.health import diagnose
from ebbtide.transfer import load_model
from tests.format.fixtures import FOLDER, observe, restore
from tests.format.specimen import CHAT, Letters, Note
from tests.inspection import dump
from tests.transfer.helpers import exported, unordered

EXPECTED = json.loads((FOLDER / "expected.json").read_text())


def load(_):
    reports = [
        Memory("alice").load(FOLDER / "bank.jsonl"),
        Memory("carol").load(FOLDER / "second-bank.jsonl"),
        load_model(Note, FOLDER / "model.jsonl"),
    ]
    assert [(report.problems, report.dropped) for report in reports] == [([], {})] * 3


def as_far_as(new, old):
    """Later versions may show more."""
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(as_far_as, new, old))
    is_map = isinstance(old, dict) and isinstance(new, dict)
    return {name: as_far_as(new.get(name), old[name]) for name in old} if is_map else new


@pytest.mark.parametrize("opening", [restore, load])
def test_it_opens_whole(any_store, clock, opening):
    clock.now = EXPECTED["now"]
    opening(any_store)
    assert diagnose(any_store).problems == []
    sources = {"bank": Memory("alice"), "second-bank": Memory("carol"), "model": Note}
    for name, source in sources.items():
        lines = (FOLDER / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
        assert unordered(exported(source)) == unordered(map(json.loads, lines))
    assert as_far_as(observe(), EXPECTED["observed"]) == EXPECTED["observed"]

    # Hashes of ids, texts and keys must still come out the same.
    memory = Memory("alice", embedder=Letters())
    replay = memory.ingest(CHAT, thread="choir")
    assert (replay.stored, replay.duplicates, replay.dropped) == (0, 2, ["forgotten"])
    assert memory.remember("The door code changes soon.").duplicates == 1
    assert "Thursday" in memory.recall("when do deploys go out?")[0].text
    assert memory.restore(memory.evicted()[0].id) and diagnose(any_store).problems == []


def test_the_fixture_holds_every_kind_of_state(store):
    restore(store)
    held = dump(store)

    def kinds(suffix):
        return {name[:1].decode() for key in held if key.endswith(suffix) for name in held[key]}

    assert kinds(b":side") >= set("hdefiklmqstuw")
    assert kinds(b":index") >= set("bcdgknpqrtuvwx")
    cells = ("#cue", "#amends", "#stated", "#identities", "#worded", "#lift")
    assert all(cell in repr(held) for cell in cells)
    assert any(b":vectors:" in key for key in held)
    assert any(held[key] for key in held if key.endswith(b":events"))
