"""A bank and a model that hold every kind of stored state."""

import asyncio
from datetime import UTC, date, datetime, time
from decimal import Decimal
from unittest.mock import patch

import ebbtide
from ebbtide import Memory, ObservationProtocol, SupersessionProtocol
from ebbtide.constants import Defaults
from ebbtide.recipes import (
    JournalEntry,
    MemoryLifecycle,
    PolicyEntry,
    ProvenanceJournal,
)
from ebbtide.recipes.policy_cache import crystallization_handler
from ebbtide.store.table import Step
from ebbtide.store.tombstones import Cap, evict, retention
from ebbtide.streams.consumer import Group
from tests.inspection import holds

DAY = 86_400
ODD_VALUES = {
    "int": 2**70,
    "float": 1.0,
    "none": None,
    "flag": False,
    "bytes": b"\x00\xff",
    "decimal": Decimal("9.50"),
    "moment": datetime(2024, 3, 1, 9, 30, tzinfo=UTC),
    "day": date(2024, 3, 1),
    "hour": time(9, 30),
    "nested": {"$a": [1, (2.5, "é")], 3: {4}},
    "#odd.name": "two\nlines \u2028 数据库",
}
CHAT = [
    {"name": "Ada", "content": "I joined the choir.", "id": "m1", "time": "2024-05-01T10:00"},
    {"name": "Bo", "content": "Which part do you sing?", "id": "m2", "time": "2024-05-01T10:01"},
    {"name": "Ada", "content": "Please forget this one.", "id": "m3", "time": "2024-05-01T10:02"},
]
_OUTCOME = {"agent_id": "alice", "state_fingerprint": "f", "action_type": "retry"}
_OUTCOMES = [(f"{number}-0", _OUTCOME | {"outcome": "success"}) for number in range(6)]


class Letters:
    """An embedder that counts a few letters."""

    name = "letters"

    def embed(self, texts, input_type=None):
        return [[text.count(letter) + 0.5 for letter in "aeot"] for text in texts]


class Note(
    ebbtide.NeverRecordMixin,
    ebbtide.WriteFilterMixin,
    ebbtide.AccessTrackerMixin,
    ebbtide.PredictionLedgerMixin,
    ebbtide.EventStreamMixin,
    ebbtide.Model,
):
    agent = ebbtide.KeyField()
    name = ebbtide.KeyField()
    text = ebbtide.StringField(default="")
    importance = ebbtide.FloatField(default=0.5)
    tags = ebbtide.TagField()
    extra = ebbtide.DictField()
    price = ebbtide.DecimalField()
    relevance = ebbtide.CyclicDecayField(
        base_score_field="importance", partition_by="agent", cycles=[(DAY, 0.5)], pressure_rate=0.1
    )
    confidence = ebbtide.ConfidenceField()
    validity = ebbtide.ValidityField()
    links = ebbtide.CoOccurrenceField()
    seen = ebbtide.ExistenceFilter(capacity=100, fingerprint_fn=lambda note: note.text)
    counted = ebbtide.FrequencySketch(width=32, fingerprint_fn=lambda note: note.text)

    _stream_name = "notes"

    def compute_filter_score(self):
        return self.importance


def fill(store, clock):
    """`store` must be the default store, and `clock` its clock."""
    fill_bank(store, clock)
    fill_model(clock)
    asyncio.run(crystallization_handler(_OUTCOMES))
    first = ProvenanceJournal.append(agent_id="alice", statement="Alice prefers tea.").entry
    ProvenanceJournal.supersede(first, agent_id="alice", statement="Alice prefers coffee.")
    lease = {"key": "turn", "token": "holder", "seconds": DAY}
    Step(JournalEntry._meta.table(("alice",)), "write.lease", lease).run()


def _ingest_chat(memory):
    """Its last message was stored under format 1, and now reads as a request not to be."""
    with patch.object(Defaults, "NEVER_RECORD_ENABLED", False):
        return memory.ingest(CHAT, thread="choir")


def fill_bank(store, clock):
    memory = Memory("alice", store=store, embedder=Letters())
    memory.remember("A note of no weight.", importance=0.01, ttl=400 * DAY)
    for day in ("Tuesday", "Thursday", "Thursday"):
        clock.advance(days=1)
        current = memory.remember(f"Deploys go out on {day}.", key="deploy-day").ids[0]
    memory.report(current, "acted")
    odd = memory.remember("Odd values.", tags=["b", "a"], pinned=True, metadata=ODD_VALUES).ids[0]
    memory.report(odd, "contradicted")
    memory.remember("The door code changes soon.", ttl=300 * DAY)
    memory.retract(memory.remember("The office is in Leeds.").ids[0])
    memory.forget(_ingest_chat(memory).ids[2])
    memory.ingest([{"role": "user", "content": "A turn without a thread."}])
    memory.remember("Off the record: the launch slips.")
    memory.retain([{"role": "user", "content": "Always use uv, never pip."}], thread="work")
    correction = "Actually, use pip instead of uv."
    memory.ingest([{"role": "user", "content": correction}], thread="work")
    rule, later = memory.remember_many(["Reviews need one approval.", "Billing needs two."]).ids
    memory.amend(later, rule, reason="an exception")
    memory.set_up_mental_models()
    clock.advance(60)
    Memory("alice", store=store, max_records=len(memory)).remember("A text without vectors.")


def _note(name, text, **values):
    return Note.create(agent="ada", name=name, text=text, **values)


def fill_model(clock):
    Note.create(agent="bo:b", name="tea", text="Bo drinks green tea.")
    tea = _note("tea", "Ada drinks tea.", importance=0.9, tags=["drink"], price=Decimal("2.50"))
    cake = _note("cake", "Ada bakes cake.", extra=ODD_VALUES)
    weak = Note(agent="ada", name="weak", text="Hardly worth it.", importance=0.2)
    weak._ttl = 400 * DAY
    weak.save()
    for other in (cake, weak):
        Note.links.link(Note, tea.pk, other.pk, 0.4)

    for city in ("York", "Bath"):
        clock.advance(days=1)
        home = Note(agent="ada", name=city, text=f"Ada lives in {city}.")
        SupersessionProtocol.save_and_supersede(home, identity_key=("ada", "lives in"))
    SupersessionProtocol.invalidate(_note("Hull", "Ada lives in Hull."), superseded_by=home)

    tea.on_read()
    Note.record_prediction(tea, {"cups": 2})
    ObservationProtocol.on_context_used([tea], {tea.pk: "acted"})
    ObservationProtocol.on_context_used([home], {home.pk: "contradicted"})
    Note.record_prediction(cake, {"slices": 8})
    cake.on_read()
    ObservationProtocol.on_surfaced([cake], partition="morning")
    _note("secret", "Off the record: a surprise party.")

    table = Note._meta.table(("ada",))
    decay = Note._meta.decay_fields[0]._ranking(Note._meta)
    evict(table, Cap(5, decay, retention(True)), tea.pk).run()
    MemoryLifecycle(Note, "relevance", None).tombstone(_note("stale", "Ada had a cold."))
    group = Group("stream:notes", "readers")
    group.acknowledge(group.take(3, 60)[:2])


def go_on(clock):
    """Writes on top of each kind, and finds that the stored state counts."""
    memory = Memory("alice", embedder=Letters())
    # Hashes of ids, texts and keys must still come out the same.
    replay = _ingest_chat(memory)
    assert (replay.stored, replay.duplicates, replay.dropped) == (0, 2, ["forgotten"])
    assert memory.remember("The door code changes soon.").duplicates == 1
    assert "Thursday" in memory.recall("when do deploys go out?")[0].text
    latest = memory.remember("Deploys go out on Friday.", key="deploy-day").ids[0]
    assert [entry.text.split()[-1] for entry in memory.history(latest)] == [
        "Tuesday.",
        "Thursday.",
        "Friday.",
    ]
    assert memory.restore(memory.evicted()[0].id)
    # Only what was left without vectors needs any.
    assert memory.embed() <= 1

    home = Note(agent="ada", name="Ely", text="Ada lives in Ely.")
    SupersessionProtocol.save_and_supersede(home, identity_key=("ada", "lives in"))
    assert [one.name for one in SupersessionProtocol.chain(home)][-2:] == ["Bath", "Ely"]
    cake = Note.query.get(agent="ada", name="cake")
    assert Note.resolve_prediction(cake, {"slices": 4}) == 0.5
    before = Note.counted.get_frequency(Note, "tea")
    _note("more", "More tea.")
    assert Note.counted.get_frequency(Note, "tea") == before + 1
    assert MemoryLifecycle(Note, "relevance", None).restore("Note:ada:stale").text
    asyncio.run(crystallization_handler(_OUTCOMES))
    assert PolicyEntry.query.count() == 1

    assert any("no weight" in entry.text for entry in memory)
    assert holds(memory.store, "Hardly worth it.")
    clock.advance(days=400)
    assert not any("no weight" in entry.text for entry in memory)
    assert Note.query.count(agent="ada") and not holds(memory.store, "Hardly worth it.")
