"""Seeded uses of the assembler, the chat wrapper and the lifecycle, as in learning.py."""

import importlib
import time
from datetime import UTC, datetime

from tests.differential.learning import DAY, WORDS, model

HOUR = 3600
FORMATS = ("content", "natural", "xml", "structured")


def _recipes(lib):
    return importlib.import_module(f"{lib.__name__}.recipes")


def _trust(lib, records):
    return [lib.ConfidenceField.get_confidence(record, "confidence") for record in records]


def _saved(record):
    record.save(skip_auto_now=True)
    return record


def assembly(lib, rng, name):
    now, cycle = time.time(), (7 * DAY, 0.2, time.time() - rng.uniform(0, 7 * DAY))
    note = model(
        lib,
        f"{name}Card",
        agent_id=lib.KeyField(),
        key=lib.KeyField(),
        content=lib.StringField(),
        importance=lib.FloatField(),
        due=lib.CyclicDecayField(
            base_score_field="importance", partition_by="agent_id", cycles=[cycle]
        ),
        confidence=lib.ConfidenceField(),
        links=lib.CoOccurrenceField(),
    )
    notes = [
        _saved(
            note(
                agent_id=name,
                key=f"k{number}",
                content=" ".join(rng.choices(WORDS, k=rng.randint(1, 6))),
                importance=rng.uniform(0.1, 1),
                due=now - rng.uniform(1, 30) * DAY,
            )
        )
        for number in range(10)
    ]
    for _ in range(6):
        first, second = rng.sample(notes, 2)
        note._meta.fields["links"].link(note, first.pk, second.pk, rng.uniform(0.1, 1))
    for _ in range(8):
        assembler = lib.ContextAssembler(
            note,
            {"due": rng.uniform(0.2, 1)},
            max_items=rng.randint(1, 6),
            max_tokens=rng.choice([None, 9, 14]),
            surfacing_threshold=rng.uniform(0.3, 0.9),
            output_format="content",
            retrieval_mode="composite",
            confidence_gate_threshold=rng.choice([None, 0.45]),
            confidence_gate_mode=rng.choice(["refuse", "flag"]),
        )
        cues = rng.choice([None, {"topic": "redis"}, {"topic": "redis"}])
        result = assembler.assemble(cues, agent_id=name)
        counts = {key: value for key, value in result.metadata.items() if key != "timing_ms"}
        yield [one.pk for one in result.proactive], result.formatted, counts, _trust(lib, notes)
        yield sorted(key for key, _ in lib.RecallProposal.get_pending(note, name))


def formats(lib, rng, name):
    fields = {"key": lib.KeyField(), "content": lib.StringField(), "rank": lib.SortedField()}
    note = model(lib, f"{name}Line", **fields, uses=lib.IntField())
    for number in range(3):
        content = " ".join(rng.choices([*WORDS, "<b>&", "é", "日本語", '"09:30"'], k=4))
        uses = rng.choice([None, 3])
        note.create(key=f"k{number}", content=content, rank=rng.random(), uses=uses)
    for output_format in FORMATS * 2:
        options = {"output_format": output_format, "retrieval_mode": "composite"}
        assembler = lib.ContextAssembler(note, {"rank": 1.0}, rng.randint(1, 3), **options)
        result = assembler.assemble({"topic": "any"})
        yield result.formatted, result.metadata["token_count"]


def chat(lib, rng, name):
    """Each word is in one memory, so that both ways of ranking find the same."""
    memory = _recipes(lib).SubconsciousMemory(agent_id=f"{name}chat")
    sentences = [f"{word} {'zzz ' * rng.randint(0, 3)}ok{rng.choice('.!?')}" for word in WORDS]
    saved = memory.extract_memories(" ".join(sentences), importance=rng.uniform(0.3, 1))
    yield [(record.content, record.importance) for record in saved]
    for record in rng.choices(saved, k=8):
        messages = [{"role": "system", "content": "Be brief."}] * rng.randint(0, 1)
        messages.append({"role": "user", "content": record.content.split()[0]})
        messages += [{"role": "assistant", "content": "Hm."}] * rng.randint(0, 1)
        messages, result = memory.inject_context(messages, position=rng.choice(["tail", "system"]))
        memory.report_outcomes(result, rng.choice(["acted", "used", "dismissed", "contradicted"]))
        yield messages, _trust(lib, saved)


def lifecycle(lib, rng, name):
    note = model(
        lib,
        f"{name}Aging",
        lib.AccessTrackerMixin,
        key=lib.KeyField(),
        tier=lib.StringField(default="episodic"),
        created_at=lib.DatetimeField(),
        relevance=lib.DecayingSortedField(),
        confidence=lib.ConfidenceField(),
    )
    options = {"importance_mode": "recency"} if lib.__name__ == "ebbtide" else {}
    manager = _recipes(lib).MemoryLifecycle(note, "relevance", **options)
    for number in range(16):
        made, touched = (time.time() - HOUR * rng.choice([0.01, 5, 30, 44, 90]) for _ in range(2))
        created_at = datetime.fromtimestamp(made, UTC)
        record = _saved(note(key=f"k{number}", created_at=created_at, relevance=touched))
        for _ in range(rng.choice([0, 0, 2, 3])):
            record.on_read()
            record.confirm_access()
        for signal in [rng.choice([0.1, 0.9])] * rng.choice([0, 1, 4, 5]):
            lib.ConfidenceField.update_confidence(record, "confidence", signal)
        state = manager.assess(record)
        yield state.tier, state.access_count, state.promotion_eligible, state.forget_eligible
    for _ in range(2):
        yield {key: count for key, count in manager.tick().items() if key != "duration_ms"}
    yield sorted((record.key, record.tier) for record in note.query.all())
    for one in sorted(manager.list_tombstones(), key=lambda one: one.redis_key):
        evidence = one.confidence_at_death, one.evidence_count, one.dismissal_count
        yield one.redis_key, one.fingerprint, one.tier, one.reason, evidence
        yield manager.restore(one.redis_key).key, manager.tombstone_count()


SCENARIOS = [assembly, formats, chat, lifecycle]
