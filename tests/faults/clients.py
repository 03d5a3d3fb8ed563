"""What the writers and readers of a fault run do. Each notes everything in the ledger."""

import itertools
import os
import time

import ebbtide
from ebbtide import CoOccurrenceField, DecayingSortedField, IntField, KeyField, Memory, Model
from ebbtide.health import diagnose
from tests.embedders import Words
from tests.faults.ledger import GONE

# The first has ballast, and the second has vectors.
BANKS = ("north", "south")
# More than a mirror loads in one call, so that faults also land in the middle of loads.
BALLAST = 1200

_TAG = "watched"
_VERSIONS = 4
_OPEN_ITEMS = 4
_LOOKS = [(bank, by_search) for by_search in (True, False, False) for bank in BANKS]
LOOKS_PER_CYCLE = len(_LOOKS)


def memory_of(bank):
    return Memory(bank, embedder=Words(dimensions=32) if bank == BANKS[1] else None)


class Tally(Model):
    """A count, which a write that ran twice would spoil."""

    agent = KeyField()
    name = KeyField()
    count = IntField(default=0)
    relevance = DecayingSortedField(partition_by="agent")
    links = CoOccurrenceField()


class Twin(Model):
    """Changes in the same pipeline as its tally, so that half a pipeline would show."""

    agent = KeyField()
    name = KeyField()
    count = IntField(default=0)
    relevance = DecayingSortedField(partition_by="agent")


class Note:
    """An entry that is remembered, then edited. Some supersede those of other writers."""

    def __init__(self, bank, name, rng):
        self.bank, self.name, self.version = bank, f"note{name}", 0
        self._key = rng.choice([None, None, "rota", "owner"])

    def write(self, version):
        memory, text = memory_of(self.bank), f"{self.name} dog {version}"
        if version == 1:
            (self._id,) = memory.remember(text, key=self._key, tags=[_TAG]).ids
        elif version == GONE:
            if not memory.forget(self._id):
                raise ebbtide.NotFound("there was nothing to forget")
        else:
            memory.update(self._id, text=text)


class Count:
    """A tally and its twin, which are created and linked, then incremented."""

    def __init__(self, bank, name, rng):
        self.bank, self.name, self.version = bank, f"count{name}", 0

    def write(self, version):
        with ebbtide.batch() as pipeline:
            if version == 1:
                self._pair = [m(agent=self.bank, name=self.name, count=1) for m in (Tally, Twin)]
            for record in self._pair:
                if version == 1:
                    record.save(pipeline)
                elif version == GONE:
                    record.delete(pipeline)
                else:
                    record.atomic_increment("count", 1, pipeline)
            if version == 1:
                Tally.links.link(Tally, self._pair[0].pk, "topic", None, pipeline)
            pipeline.execute()


def lay_ballast():
    Memory(BANKS[0]).remember_many(f"ballast {number}" for number in range(BALLAST))


def write(ledger, rng, is_running):
    names, items = (f"{rng.getrandbits(32)}x{number}" for number in itertools.count()), []
    while is_running():
        while len(items) < _OPEN_ITEMS:
            items.append(rng.choice([Note, Count])(rng.choice(BANKS), next(names), rng))
        item = rng.choice(items)
        version = item.version + 1 if item.version < _VERSIONS else GONE
        is_kept = version == GONE and rng.random() < 0.1
        if is_kept or not _attempt(ledger, item, version) or item.version == GONE:
            items.remove(item)


def _attempt(ledger, item, version):
    """Returns whether the writer still knows the item's version."""
    ledger.note("try", item.bank, item.name, version)
    try:
        item.write(version)
    except ebbtide.WriteUncertain:
        ledger.note("uncertain", item.bank, item.name)
        return False
    except (ebbtide.StoreUnavailable, ebbtide.StoreFull):
        ledger.note("refused", item.bank, item.name, item.version)
        time.sleep(0.02)
    except ebbtide.NotFound as error:
        ledger.note("broken", "lost", f"{item.name} was acknowledged, but: {error}")
        return False
    else:
        ledger.note("ack", item.bank, item.name, version)
        item.version = version
    return True


def read(ledger, rng, is_running):
    looks = itertools.cycle(_LOOKS)
    while is_running():
        try:
            look(ledger, *next(looks), is_warm=True)
        except ebbtide.StoreUnavailable:
            time.sleep(0.02)
        time.sleep(rng.random() / 100)


def look(ledger, bank, by_search, *, is_warm):
    """Reads every item of a bank through this process's mirrors."""
    reader = f"{'reader' if is_warm else 'audit'} {os.getpid()}"
    ledger.note("look", reader, bank)
    memory = memory_of(bank)
    entries = memory.entries(include_history=True, tags=[_TAG])
    seen = [(name, int(version)) for name, _, version in (e.text.split() for e in entries)]
    seen += [(tally.name, tally.count) for tally in Tally.query.filter(agent=bank)]
    found = _search(ledger, memory) if by_search else None
    ledger.note("saw", reader, bank, is_warm, seen, found)


def _search(ledger, memory):
    """The notes that a search finds: by their words in one bank, and by meaning in the other."""
    if memory.bank == BANKS[1]:
        return sorted(hit.text for hit in memory.recall("puppy", n=10**6))
    texts = sorted(hit.text for hit in memory.recall("ballast dog", n=10**6))
    # The ballast is written in order and never changed, so a gap is a fault of the mirror.
    numbers = {int(text.split()[1]) for text in texts if text.startswith("ballast")}
    if numbers != set(range(len(numbers))):
        ledger.note("broken", "stale", f"a search found the ballast with gaps: {len(numbers)}")
    return [len(numbers), *(text for text in texts if text.startswith("note"))]


def audit(ledger):
    """With no writer running: reads everything afresh, and checks what must agree with it."""
    for bank in BANKS:
        look(ledger, bank, by_search=True, is_warm=False)
        tallies, twins = (
            {record.name: record.count for record in model.query.filter(agent=bank)}
            for model in (Tally, Twin)
        )
        if tallies != twins:
            ledger.note("broken", "half", f"{tallies.items() ^ twins.items()}")
        current = [entry.key for entry in Memory(bank).entries(tags=[_TAG]) if entry.key]
        if len(current) > len(set(current)):
            ledger.note("broken", "half", f"a key of {bank} has two current entries")
    for problem in diagnose().problems:
        ledger.note("broken", "orphan", str(problem))
