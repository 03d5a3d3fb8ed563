import math
import random
from datetime import UTC, datetime

import pytest

import ebbtide
from ebbtide import (
    AccessTrackerMixin,
    AppendOnlyMixin,
    ConfidenceField,
    CoOccurrenceField,
    CyclicDecayField,
    DatetimeField,
    DecayingSortedField,
    Defaults,
    ExistenceFilter,
    FloatField,
    KeyField,
    Model,
    ModelException,
    SortedField,
    StringField,
    WriteFilterMixin,
)
from ebbtide.recipes import DefaultMemory, LifecycleState, MemoryLifecycle, Tombstone
from ebbtide.store.table import Step
from tests import inspection

HOUR, DAY = 3600, 86_400


class Note(AccessTrackerMixin, Model):
    agent = KeyField(default="alice")
    name = KeyField()
    tier = StringField(default="episodic")
    base = FloatField(default=1.0)
    relevance = DecayingSortedField(base_score_field="base", partition_by="agent")
    trust = ConfidenceField()
    links = CoOccurrenceField()


class Keyed(Note):
    tier = KeyField(default="episodic")


def lifecycle(model=Note, **options):
    return MemoryLifecycle(model, "relevance", **options)


def use(record, times=1):
    for _ in range(times):
        record.on_read()
    record.confirm_access()
    return record


def signal(record, value, times=1, field="trust"):
    for _ in range(times):
        ConfidenceField.update_confidence(record, field, value)
    return record


def counts(cycle):
    result = cycle.tick()
    assert result.pop("duration_ms") >= 0
    assert result.pop("tombstoned") == result["forgotten"]
    return result["promoted"], result["forgotten"]


def tiers(model=Note):
    return {record.name: record.tier for record in model.query.all()}


def test_the_worked_example_by_recency(any_store, clock):
    cycle, old = lifecycle(importance_mode="recency"), Note.create(name="old")
    clock.advance(14 * HOUR)
    faint, refuted = Note.create(name="faint", base=0.01), signal(Note.create(name="no"), 0.1, 5)
    clock.advance(30 * HOUR)
    assert cycle.assess(old).importance_score == pytest.approx(0.0833, abs=1e-4)
    assert cycle.assess(faint) == LifecycleState("episodic", 0, None, 0.375, False, False)
    assert refuted.trust == pytest.approx(0.1667, abs=1e-4)
    assert [cycle.confidence_forget_eligible(one) for one in (old, refuted)] == [False, True]
    assert (counts(cycle), tiers()) == ((0, 2), {"faint": "episodic"})


def test_by_default_the_decayed_score_decides(store, clock):
    vital, faint = Note.create(name="vital"), Note.create(name="faint", base=0.01)
    clock.advance(days=1)
    assert counts(lifecycle()) == (0, 0)
    clock.advance(days=9)
    assert lifecycle().assess(vital).importance_score == pytest.approx(10**-0.1)
    assert counts(lifecycle()) == (0, 1)
    score = pytest.approx(0.01 * 10**-0.1)
    assert lifecycle().list_tombstones() == [
        Tombstone(faint.pk, faint.pk, "episodic", score, 0.5, 0, 0, clock.now, "lifecycle")
    ]


@pytest.mark.parametrize(
    ("accesses", "trust", "age", "promoted"),
    [(3, 0.6, 300, 1), (2, 0.6, 300, 0), (3, 0.59, 300, 0), (3, 0.6, 299, 0)],
)
def test_promotion_needs_all_three(store, clock, accesses, trust, age, promoted):
    note = use(Note.create(name="a", trust=trust), accesses)
    clock.advance(age)
    assert lifecycle().assess(note).promotion_eligible is bool(promoted)
    assert counts(lifecycle()) == (promoted, 0)
    assert tiers() == {"a": "semantic" if promoted else "episodic"}
    assert note.confirm_access() == 0


def test_promoting_a_key_field_keeps_all_state(any_store, clock):
    note, friend = use(signal(Keyed.create(name="a", base=0.01), 0.9), 3), Keyed.create(name="b")
    Keyed.links.link(Keyed, note.pk, friend.pk, 0.4)
    clock.advance(days=2)
    assert counts(lifecycle(Keyed)) == (1, 0)
    moved = Keyed.query.get(agent="alice", name="a", tier="semantic")
    assert (moved.access_count, moved.trust, moved.relevance) == (3, 0.7, note.relevance)
    assert Keyed.links.get_linked(Keyed, friend.pk) == [(moved.pk, 0.4)]
    assert (counts(lifecycle(Keyed)), Keyed.query.count()) == ((0, 0), 2)


def test_a_promotion_overwrites_no_record(store, clock, caplog):
    Keyed.create(name="a", tier="semantic", base=7)
    use(Keyed.create(name="a", trust=0.9, base=0.01), 3)
    clock.advance(days=2)
    assert counts(lifecycle(Keyed)) == (0, 0)
    assert [record.base for record in Keyed.query.all()] == [7, 0.01]
    assert "is another record" in caplog.text


@pytest.mark.parametrize("model", [Note, Keyed])
def test_tag_new(store, model):
    note = model(name="a")
    lifecycle(model).tag_new(note, "working")
    assert tiers(model) == {"a": "working"}
    lifecycle(model).tag_new(note)
    assert tiers(model) == {"a": "episodic"}


def test_default_memory_needs_no_tier_field(store, clock):
    with pytest.raises(ModelException, match="tier_field=None"):
        lifecycle(DefaultMemory)
    cycle = lifecycle(DefaultMemory, tier_field=None)
    proven, tagged, faint = (DefaultMemory(agent_id="alice", importance=0.01) for _ in range(3))
    for record, tier in ((proven, "episodic"), (tagged, "semantic"), (faint, "working")):
        cycle.tag_new(record, tier)
    use(signal(proven, 0.9, field="confidence"), 3)
    clock.advance(days=2)
    assert (counts(cycle), counts(cycle)) == ((1, 1), (0, 0))
    proven.save()
    assert cycle.assess(proven).tier == cycle.assess(tagged).tier == "semantic"
    assert cycle.get_tombstone(faint.pk).tier == "working"
    assert DefaultMemory.restore(faint.pk) == faint


def test_the_cap_and_the_lifecycle_share_tombstones(store):
    with Defaults.override(DEFAULT_MEMORY_MAX_RECORDS_PER_AGENT=1):
        first, _ = (DefaultMemory.create(agent_id="alice") for _ in range(2))
    cycle = lifecycle(DefaultMemory, tier_field=None)
    assert [stone.reason for stone in cycle.list_tombstones()] == ["cap"]
    assert cycle.restore(first.pk) == first


def test_a_creation_field_sets_the_age(store, clock):
    class Dated(Note):
        created_at = DatetimeField()

    Dated.create(name="old", base=0.01, created_at=datetime.fromtimestamp(clock.now - 2 * DAY, UTC))
    Dated.create(name="new", base=0.01)
    assert (counts(lifecycle(Dated)), list(tiers(Dated))) == ((0, 1), ["new"])


def test_a_plain_sorted_field_is_its_own_score(store, clock):
    class Plain(Model):
        name = KeyField()
        relevance = SortedField()

    for name, score in (("low", 0.05), ("high", 0.1)):
        Plain.create(name=name, relevance=score)
    clock.advance(days=2)
    cycle = lifecycle(Plain, tier_field=None)
    assert counts(cycle) == (0, 1)
    assert (cycle.list_tombstones()[0].confidence_at_death, Plain.query.all()[0].name) == (
        None,
        "high",
    )
    cycle.PROMOTION_ACCESS_COUNT, cycle.PROMOTION_CONFIDENCE_THRESHOLD = 0, 0.5
    assert counts(cycle) == (1, 0)


def test_pressure_keeps_a_record_and_a_trough_does_not_lose_one(store, clock):
    class Weekly(Note):
        relevance = CyclicDecayField(base_score_field="base", cycles=[(7 * DAY, 5)])

    class Owed(Note):
        relevance = CyclicDecayField(base_score_field="base", pressure_rate=0.1)

    Weekly.create(name="a")
    Owed.create(name="a", base=0.01)
    clock.advance(days=(7 * 3 - clock.now / DAY % 7) + 3.5)
    assert counts(lifecycle(Weekly)) == counts(lifecycle(Owed)) == (0, 0)


def test_only_the_modulating_confidence_can_refute(store, clock):
    class Unbent(Note):
        relevance = DecayingSortedField(confidence_modulation_field=False)

    for model in (Note, Unbent):
        signal(model.create(name="a"), 0.1, 5)
    clock.advance(days=2)
    with Defaults.override(DECAY_CONFIDENCE_MODULATION_ENABLED=False):
        assert counts(lifecycle()) == (0, 0)
    assert (counts(lifecycle(Unbent)), counts(lifecycle())) == ((0, 0), (0, 1))


@pytest.mark.parametrize("callback", [None, lambda record, cycle: True])
def test_a_record_used_during_a_tick_stays(store, clock, monkeypatch, callback):
    used, deleted, _ = (Note.create(name=name, base=0.01) for name in "abc")
    clock.advance(days=2)
    send = Step.timed

    def interfere(step):
        if step.operation == "write.bury":
            use(used)
            deleted.delete()
        return send(step)

    monkeypatch.setattr(Step, "timed", interfere)
    assert (counts(lifecycle(should_forget=callback)), list(tiers())) == ((0, 1), ["a"])


def test_callbacks(store, caplog):
    for name in ("up", "aside", "broken", "out"):
        Note.create(name=name)
    Note.create(name="safe", tier="semantic")

    def promote(record, cycle):
        assert cycle.assess(record).tier == "episodic"
        return {"up": "semantic", "aside": "working", "out": None}[record.name]

    cycle = lifecycle(should_promote=promote, should_forget=lambda record, cycle: True)
    state = cycle.assess(Note(name="up"))
    assert (state.promotion_eligible, state.forget_eligible) == (True, True)
    assert counts(cycle) == (2, 1)
    assert tiers() == {
        "up": "semantic",
        "aside": "working",
        "broken": "episodic",
        "safe": "semantic",
    }
    assert caplog.text.count("a callback failed") == 1


def test_a_tombstone_leaves_every_index_and_comes_back_whole(any_store, clock):
    cycle, friend = lifecycle(), Note.create(name="friend")
    note = use(signal(Note.create(name="a"), 0.1, 5), 2)
    Note.links.link(Note, note.pk, friend.pk, 0.4)
    clock.advance(days=2)
    stone = cycle.tombstone(note)
    assert stone == cycle.get_tombstone(note.pk)
    assert (stone.reason, stone.evidence_count, stone.dismissal_count) == ("policy", 5, 5)
    assert Note.query.filter(agent="alice").top_by_decay() == [friend]
    assert cycle.tombstone(note) is None
    back = cycle.restore(stone)
    assert (back.relevance, back.trust, back.access_count) == (clock.now, note.trust, 2)
    assert Note.links.get_linked(Note, friend.pk) == [(note.pk, 0.4)]
    assert cycle.restore(stone) is cycle.get_tombstone("junk") is None
    assert counts(cycle) == (0, 0)
    clock.advance(DAY + 1)
    assert counts(cycle) == (0, 1)


def test_restoring_overwrites_no_record(store):
    stone = lifecycle().tombstone(Note.create(name="a"))
    Note.create(name="a", base=7)
    with pytest.raises(ModelException, match="another record"):
        lifecycle().restore(stone)
    assert (lifecycle().tombstone_count(), Note.query.all()[0].base) == (1, 7)


def test_retention_listing_and_purging(store, clock):
    cycle = lifecycle()
    cycle.TOMBSTONE_RETENTION_LIMIT = 3
    keys = [cycle.tombstone(Note.create(name=f"gone{n}")).redis_key for n in range(5)]
    clock.advance(1)
    theirs = cycle.tombstone(Note.create(name="gone", agent="bob")).redis_key
    assert [stone.redis_key for stone in cycle.list_tombstones()] == [theirs, *keys[:1:-1]]
    assert (len(cycle.list_tombstones(2)), cycle.list_tombstones(0)) == (2, [])
    assert [cycle.purge_tombstone(key) for key in (keys[4], keys[4], "junk")] == [
        True,
        False,
        False,
    ]
    assert (cycle.purge_all_tombstones(), cycle.tombstone_count()) == (3, 0)
    note = Note.create(name="gone")
    assert [cycle.forget_hard(note), cycle.forget_hard(note)] == [True, False]
    assert not inspection.holds(store, "gone", logs=False)


def test_a_large_tick_keeps_the_best_tombstones(store, clock):
    pipeline = ebbtide.batch()
    for number in random.Random(1).sample(range(300), 300):
        Note.create(pipeline, name=str(number), base=number / 10_000)
    pipeline.execute()
    clock.advance(days=2)
    with Defaults.override(LIFECYCLE_TOMBSTONE_RETENTION_LIMIT=2):
        assert counts(lifecycle()) == (0, 300)
    kept = [stone.redis_key for stone in lifecycle().list_tombstones()]
    assert kept == ["Note:alice:299", "Note:alice:298"]


class Shared(Note):
    relevance = DecayingSortedField(base_score_field="base")


@pytest.mark.parametrize("model", [Note, Shared])
def test_partition_filters_bound_every_call(store, clock, model):
    alices, bobs = (lifecycle(model, partition_filters={"agent": a}) for a in ("alice", "bob"))
    mine, theirs = (model.create(name="a", agent=agent, base=0.01) for agent in ("alice", "bob"))
    clock.advance(days=2)
    assert (counts(alices), model.query.all(), counts(bobs)) == ((0, 1), [theirs], (0, 1))
    assert [stone.redis_key for stone in alices.list_tombstones(1)] == [mine.pk]
    assert alices.get_tombstone(theirs.pk) is alices.restore(theirs.pk) is None
    assert not alices.purge_tombstone(theirs.pk)
    assert (alices.tombstone_count(), alices.purge_all_tombstones()) == (1, 1)
    assert bobs.restore(theirs.pk) == theirs


class Tip(WriteFilterMixin, Note):
    text = StringField()
    seen = ExistenceFilter(fingerprint_fn=lambda tip: tip.text)

    def compute_filter_score(self):
        return 0.8


def filter_score(text, **fields):
    tip = Tip.create(name="probe", text=text, **fields)
    return tip._write_filter_score, tip.was_saved


def test_each_burial_halves_the_filter_score(store, clock, monkeypatch):
    scores = []
    for number in range(6):
        Tip(name=str(number), text="Try rebooting", base=0.01).save(skip_write_filter=True)
        clock.advance(days=2)
        lifecycle(Tip).tick()
        scores.append(filter_score(" try REBOOTING "))
    floor = pytest.approx(0.8 * 0.05)
    assert scores == [(0.4, True), (0.2, True), (0.1, True), (0.05, False), *[(floor, False)] * 2]
    assert lifecycle(Tip).list_tombstones()[0].fingerprint == "Try rebooting"
    assert filter_score("Other") == filter_score("Try rebooting", agent="bob") == (0.8, True)
    monkeypatch.setenv("EBBTIDE_TOMBSTONE_PRIOR_DISABLE", "yes")
    assert filter_score("Try rebooting") == (0.8, True)


def test_only_the_latest_burials_are_counted(store):
    with Defaults.override(TOMBSTONE_PRIOR_LIMIT=2):
        for text in "abac":
            lifecycle(Tip).tombstone(Tip.create(name="tip", text=text))
    assert [filter_score(text)[0] for text in "abc"] == [0.2, 0.8, 0.4]


def test_bad_arguments(store):
    class Fixed(AppendOnlyMixin, Note):
        pass

    class Split(Keyed):
        relevance = DecayingSortedField(partition_by="tier")

    for arguments in (
        (Note, "nope"),
        (Note, "base"),
        (Note, "relevance", "nope"),
        (Note, "relevance", "base"),
        (Fixed, "relevance"),
        (Split, "relevance"),
    ):
        with pytest.raises(ModelException):
            MemoryLifecycle(*arguments)
    with pytest.raises(ValueError, match="importance_mode"):
        lifecycle(importance_mode="other")
    with pytest.raises(ebbtide.QueryException):
        lifecycle(partition_filters={"colour": "red"})
    with pytest.raises(TypeError, match="not stored"):
        lifecycle().assess(Note(name="unsaved"))
    with pytest.raises(TypeError, match="expected a Note"):
        lifecycle().tombstone(Keyed.create(name="a"))
    cycle = lifecycle()
    cycle.FORGET_IDLE_SECONDS = math.nan
    with pytest.raises(ValueError, match="FORGET_IDLE_SECONDS"):
        cycle.tick()


def plain_verdict(cycle, state, now):
    """The tier after a tick, or None if the record is forgotten."""
    age, days = now - state["created"], max((now - state["stamped"]) / DAY, 0.01)
    if (
        state["tier"] == "episodic"
        and state["accesses"] >= cycle.PROMOTION_ACCESS_COUNT
        and state["trust"] >= cycle.PROMOTION_CONFIDENCE_THRESHOLD
        and age >= cycle.PROMOTION_MIN_AGE_SECONDS
    ):
        return "semantic"
    score = state["base"] * days**-0.1 * max(days, 1) ** (0.1 - 0.1 * 2 ** (0.5 - state["trust"]))
    if cycle.importance_mode == "recency":
        score = max(0, 1 - (now - state["stamped"]) / 172_800)
    is_refuted = (
        state["evidence"] >= cycle.FORGET_MIN_EVIDENCE
        and state["trust"] < cycle.FORGET_CONFIDENCE_CEILING
    )
    is_idle = now - (state["accessed"] or state["created"]) > cycle.FORGET_IDLE_SECONDS
    goes = is_idle and (score < cycle.FORGET_IMPORTANCE_FLOOR or is_refuted)
    return None if goes and state["tier"] != "semantic" else state["tier"]


@pytest.mark.parametrize("seed", range(8))
def test_a_tick_equals_the_plain_rules(store, clock, seed):
    rng, states = random.Random(seed), {}
    for number in range(80):
        tier = rng.choice(["episodic"] * 4 + ["semantic", "working"])
        note = Note.create(name=str(number), tier=tier, base=rng.uniform(-0.1, 0.6))
        state = {"tier": tier, "base": note.base, "created": clock.now, "stamped": clock.now}
        clock.advance(rng.uniform(0, 2 * HOUR))
        accesses, evidence = rng.randrange(5), rng.randrange(7)
        for _ in range(evidence):
            signal(note, rng.choice([0, 0.1, 0.1, 0.6, 1]))
        use(note, accesses)
        state.update(accesses=accesses, accessed=accesses and clock.now, evidence=evidence)
        states[note.name] = state | {"trust": note.trust}
    cycle = lifecycle(importance_mode=["decayed", "recency"][seed % 2])
    cycle.PROMOTION_ACCESS_COUNT = rng.choice([0, 3])
    cycle.PROMOTION_CONFIDENCE_THRESHOLD = rng.choice([0.4, 0.6])
    cycle.PROMOTION_MIN_AGE_SECONDS = rng.choice([300, DAY])
    cycle.FORGET_IMPORTANCE_FLOOR = rng.choice([0, 0.1, 0.3])
    cycle.FORGET_MIN_EVIDENCE = rng.choice([0, 3, 5])
    cycle.FORGET_CONFIDENCE_CEILING = rng.choice([0.3, 0.55])
    expected = {name: plain_verdict(cycle, state, clock.now) for name, state in states.items()}
    assert sum(counts(cycle)) > 5
    assert tiers() == {name: tier for name, tier in expected.items() if tier}
