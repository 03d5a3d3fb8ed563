"""Data as releases left it. `python -m tests.format.fixtures` writes the latest folder anew.

Once it is released a folder must not change: it is what every later version has to open.
"""

import dataclasses
import json
import shutil
from pathlib import Path

import ebbtide
from ebbtide import ConfidenceField, Memory, RecallProposal
from ebbtide.recipes import JournalEntry, MemoryLifecycle, PolicyEntry
from ebbtide.streams.consumer import Group
from ebbtide.transfer import export_model
from ebbtide.transfer.files import spell, unspell
from tests import servers
from tests.conftest import Clock
from tests.format import fourth_bank, hook_files, second_bank, specimen, third_bank
from tests.format.specimen import Letters, Note
from tests.inspection import dump

FIRST, LATEST = FOLDERS = [Path(__file__).with_name(name) for name in ("v1", "v1.1")]

_NAMESPACE = hook_files.NAMESPACE
BANKS = ("alice", second_bank.BANK, third_bank.BANK, fourth_bank.BANK)


def _commands(store):
    """Plain commands, since the payload of DUMP suits only some servers."""
    client = store._transport.client
    for key, held in dump(store).items():
        if isinstance(held, dict):
            yield from ([b"HSET", key, *pair] for pair in sorted(held.items()))
        elif client.type(key) == b"zset":
            yield from ([b"ZADD", key, b"0", member] for member in held)
        else:
            for id, fields in held:
                yield [b"XADD", key, id, *(word for pair in fields.items() for word in pair)]
            if not held:
                yield [b"XADD", key, b"MAXLEN", b"0", b"0-1", b"", b""]


def restore(store, folder):
    for line in (folder / "stored.jsonl").read_text().splitlines():
        name, key, *words = (unspell(word, "a word") for word in json.loads(line))
        key = key.replace(_NAMESPACE.encode(), store.namespace.encode())
        store._transport.command(key, name, key, *words, writes=True)


def _shown(values):
    return {name: repr(value) for name, value in values.items()}


def _entries(entries):
    return {entry.id: _shown(dataclasses.asdict(entry)) for entry in entries}


def _note(note):
    state = {
        "evidence": ConfidenceField.get_confidence_data(note, "confidence"),
        "links": Note.links.get_linked(Note, note.pk),
        "reads": note.access_count,
        "prediction": Note.get_prediction_data(note),
    }
    return _shown(note.to_dict() | state)


def observe():
    """What users see of the default store. It leaves out scores and guesses, which may be tuned."""
    memory = Memory("alice", embedder=Letters(), cues=None)
    stats, stones = memory.stats(), MemoryLifecycle(Note, "relevance", None).list_tombstones()
    return {
        "entries": _entries(memory.entries(include_history=True)),
        "evicted": _entries(memory.evicted()),
        "amendments": [_shown(dataclasses.asdict(one)) for one in memory.amendments()],
        "stats": stats,
        "second bank": second_bank.observe(),
        "third bank": third_bank.observe(),
        "fourth bank": _entries(Memory(fourth_bank.BANK, cues=None)),
        "current": memory.current("deploy-day").text,
        "mental models": [model.name for model in memory.mental_models()],
        "notes": {note.pk: _note(note) for note in Note.query.all()},
        "tombstones": sorted(stone.redis_key for stone in stones),
        "sketches": [Note.seen.might_exist(Note, "tea"), Note.counted.get_frequency(Note, "tea")],
        "drops": Note.never_record_counts(),
        "proposals": sorted(key for key, _ in RecallProposal.get_pending(Note, "morning")),
        "policies": [_shown(policy.to_dict()) for policy in PolicyEntry.query.all()],
        "journal": sorted(entry.statement for entry in JournalEntry.query.all()),
        "events": sorted(
            f"{lease.event['id'].decode()} {lease.deliveries}"
            for lease in Group("stream:notes", "readers").take(100, 0)
        ),
    }


def fill(store, clock):
    """Makes every kind of state in the default store."""
    specimen.fill(store, clock)
    second_bank.fill(clock)
    third_bank.fill(clock)
    fourth_bank.fill()


def write():
    clock = Clock()
    shutil.rmtree(LATEST, ignore_errors=True)
    LATEST.mkdir()
    hook_files.write(LATEST)
    with (
        servers.start_server() as server,
        ebbtide.Store(server.url, namespace=_NAMESPACE, clock=clock) as store,
        ebbtide.use_store(store),
    ):
        fill(store, clock)
        lines = [json.dumps(list(map(spell, command))) + "\n" for command in _commands(store)]
        (LATEST / "stored.jsonl").write_text("".join(lines))
        for bank in BANKS:
            Memory(bank).export(LATEST / f"{bank}.jsonl")
        export_model(Note, LATEST / "model.jsonl")
        expected = {"now": clock.now, "observed": observe()}
        (LATEST / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    write()
