"""Lua, Rust and the plain reference rank alike."""

from functools import partial

import pytest

import ebbtide
from ebbtide import Defaults
from ebbtide.health import diagnose
from ebbtide.models import ranking
from ebbtide.store import tombstones
from ebbtide.store.table import Step
from tests.engines.world import Note, World, assert_ranked_alike
from tests.reference import ranking as reference
from tests.reference.ranking import DAY, Record


def top(terms, limit, rate=None, base=None, as_of=None):
    """What `top_by_decay` returns, with the scores that it leaves out."""
    selection = Note.query.filter(**terms)._selection()
    located = ranking.top_by_decay(selection, None, limit, (rate, base), as_of)
    return [found[:2] for _, found in located]


def check_one_query(world, monkeypatch):
    pick = world.random.choice
    limit, rate = pick([1, 3, 10, 500]), pick([None, None, 0.7, 3.0])
    base, group = pick([None, None, None, "votes"]), pick([None, None, 1])
    as_of, strength = pick([None, world.some_time()]), pick([0.5, 0.5, 0.0, 2.0, -0.5])
    gated, ratio = pick([True, True, True, False]), pick([0.0, 1e9])

    records = [
        record
        for record in world.with_base(base or "importance")
        if group in (None, world.values[record.key]["group"])
        and (not gated or reference.is_valid(record, as_of or world.clock()))
    ]
    score = partial(reference.decayed, now=world.clock(), rate=rate or 0.1, strength=strength)
    terms = {"agent": world.agent} | ({} if group is None else {"group": group})
    with Defaults.override(
        DECAY_CONFIDENCE_MODULATION_STRENGTH=strength,
        VALIDITY_GATING_ENABLED=gated,
        VALIDITY_GATE_PRETRIM_MAX_RATIO=ratio,
    ):
        for engine in ("server", "mirror"):
            monkeypatch.setenv("EBBTIDE_ENGINE", engine)
            found = top(terms, limit, rate, base, as_of)
            assert_ranked_alike(found, reference.best(records, score, limit))


@pytest.mark.parametrize("seed", range(16))
def test_engines_agree_with_the_reference(any_store, clock, monkeypatch, seed):
    world = World(any_store, clock, seed)
    for _ in range(4):
        world.write(45)
        clock.advance(days=world.random.choice([0, 0.5, 2]))
        for _ in range(8):
            check_one_query(world, monkeypatch)


@pytest.mark.parametrize("seed", range(16))
def test_eviction_takes_the_ranking_from_its_other_end(store, clock, seed):
    world = World(store, clock, seed)
    world.write(150)
    score = partial(reference.decayed, now=clock())
    worst_first = reference.best(world.records.values(), score, len(world.records))[::-1]
    table = Note._meta.table((world.agent,))

    cap = tombstones.Cap(len(world.records) - 12, Note.relevance._ranking(Note._meta), keep=None)
    tombstones.evict(table, cap, spare="").run()

    buried = tombstones.buried_in(table)[::-1]
    assert_ranked_alike([(one.key, one.score) for one in buried], worst_first[:12])


@pytest.mark.parametrize("seed", range(10))
def test_composite_scores_agree_with_the_reference(store, clock, seed):
    world = World(store, clock, seed)
    for aggregate in (sum, min, max) * 2:
        world.write(120 if aggregate is sum else 20)
        weights = {name: world.random.uniform(-1, 2) for name in ("relevance", "confidence")}
        boost = {key: world.random.random() for key in sorted(world.records)[::3]}
        as_of, seen = world.some_time(), []

        def score(record, aggregate=aggregate, weights=weights, boost=boost):
            parts = [weights["relevance"] * reference.decayed(record, clock())]
            parts += [weights["confidence"] * record.confidence]
            return aggregate(parts + ([boost[record.key]] if record.key in boost else []))

        Note.query.filter(agent=world.agent).composite_score(
            weights,
            limit=7,
            aggregate=aggregate.__name__,
            similarity_boost=boost,
            post_filter=lambda *found, seen=seen: seen.append(found) or True,
            as_of=as_of,
        )
        valid = [record for record in world.records.values() if reference.is_valid(record, as_of)]
        assert_ranked_alike(seen, reference.best(valid, score, 7))


def fill(count, clock, **overrides):
    with ebbtide.batch() as pipeline:
        for number in range(count):
            values = {"importance": 0.5 + number % 97 / 200, "relevance": clock() - number * 60.0}
            note = Note(agent="a", name=f"n{number:05}", **values | overrides)
            note.save(pipeline, skip_auto_now=True)
        pipeline.execute()


def test_results_past_one_chunk_agree(store, clock, engine):
    fill(2500, clock)
    records = [Record(n.pk, n.relevance, n.importance) for n in Note.query.filter(agent="a")]
    expected = reference.best(records, partial(reference.decayed, now=clock()), 1500)
    assert_ranked_alike(top({"agent": "a"}, 1500), expected)
    assert_ranked_alike(top({"agent": "a", "group__isnull": True}, 1500), expected)


@pytest.mark.parametrize("same", [{}, {"importance": 1.0}, {"importance": 1.0, "relevance": 9e8}])
def test_the_walk_reads_few_records(store, clock, same):
    """It gives up, and answers false, once it has read more than its budget."""
    fill(3000, clock, **same)
    query = {**Note.relevance._ranking(Note._meta), "limit": 10, "budget": 150}
    table = Note._meta.table(("a",))
    assert len(Step(table, "read.top", query).run()) == 10
    assert Step(table, "read.top", {**query, "budget": 5}).run() is False


def test_the_walk_passes_closed_records_whole(store, clock):
    fill(1000, clock)
    with ebbtide.batch() as pipeline:
        for note in Note.query.filter(agent="a").top_by_decay(n=980):
            ebbtide.SupersessionProtocol.invalidate(note, pipeline=pipeline)
        pipeline.execute()
    clock.advance(DAY)
    query = {**Note.relevance._ranking(Note._meta), "limit": 10, "gated": True, "budget": 20}
    assert len(Step(Note._meta.table(("a",)), "read.top", query).run()) == 10


def test_a_fresh_record_is_found_far_down_the_directory(store, clock, monkeypatch):
    monkeypatch.setenv("EBBTIDE_ENGINE", "server")
    for number in range(60):
        note = Note(agent="a", name=str(number), importance=0.9**number, relevance=clock() - DAY)
        note.save(skip_auto_now=True)
    assert [key for key, _ in top({"agent": "a"}, 1, rate=1.0)] == ["Note:a:0"]
    Note.query.get(agent="a", name="40").touch("relevance")
    assert [key for key, _ in top({"agent": "a"}, 1, rate=1.0)] == ["Note:a:40"]


def test_a_confidence_that_is_the_base_score_moves_its_record(store, monkeypatch):
    monkeypatch.setenv("EBBTIDE_ENGINE", "server")

    class Belief(ebbtide.Model):
        name = ebbtide.KeyField()
        trust = ebbtide.ConfidenceField()
        relevance = ebbtide.DecayingSortedField(base_score_field="trust")

    for name, signal in (("doubted", 0.1), ("trusted", 0.9), ("mixed", 0.5)):
        ebbtide.ConfidenceField.update_confidence(Belief.create(name=name), "trust", signal)
    assert [one.name for one in Belief.query.top_by_decay()] == ["trusted", "mixed", "doubted"]
    assert diagnose(store).problems == []


def test_a_changed_model_gets_its_index_built(any_store, clock, monkeypatch):
    monkeypatch.setenv("EBBTIDE_ENGINE", "server")
    fill(1200, clock, votes=1)
    fields = {"agent": ebbtide.KeyField(), "name": ebbtide.KeyField(), "votes": ebbtide.IntField()}
    fields["relevance"] = ebbtide.DecayingSortedField(None, "votes", "agent")
    changed = type("Note", (ebbtide.Model,), fields)
    changed.query.get(agent="a", name="n01100").atomic_increment("votes", 50)

    assert changed.query.filter(agent="a").top_by_decay(n=1)[0].name == "n01100"
    # The old model's writes keep the new index up too.
    Note.create(agent="a", name="late", votes=99, importance=0.01)
    assert changed.query.filter(agent="a").top_by_decay(n=1)[0].name == "late"
    assert Note.query.filter(agent="a").top_by_decay(n=1)[0].name == "n00096"


def test_auto_uses_a_mirror_only_once_it_is_loaded(store, clock):
    fill(5, clock)
    query, table = Note.query.filter(agent="a"), Note._meta.table(("a",))
    from_server = query.top_by_decay()
    assert not store._mirrors.is_loaded(table)
    query.composite_score({"relevance": 1})
    assert store._mirrors.is_loaded(table)
    assert query.top_by_decay() == from_server


def test_an_unknown_engine_is_named(store, monkeypatch):
    monkeypatch.setenv("EBBTIDE_ENGINE", "turbo")
    with pytest.raises(ValueError, match=r"EBBTIDE_ENGINE.*turbo"):
        Note.query.filter(agent="a").top_by_decay()
