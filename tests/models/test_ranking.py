"""Composite scores and fusion."""

import pytest

from ebbtide import (
    AccessTrackerMixin,
    BM25Field,
    ConfidenceField,
    DecayingSortedField,
    FloatField,
    IndexedField,
    KeyField,
    Model,
    QueryException,
    SortedField,
    StringField,
)

pytestmark = pytest.mark.usefixtures("store")

NAN = float("nan")


class Note(AccessTrackerMixin, Model):
    agent = KeyField(default="ann")
    id = KeyField()
    kind = IndexedField()
    text = StringField(default="salary")
    weight = FloatField(default=2.0)
    rank = SortedField(default=0.0)
    fresh = DecayingSortedField(base_score_field="weight", partition_by="agent")
    trust = ConfidenceField()
    words = BM25Field(source="text")


def scores(indexes, **options):
    """The results of a composite ranking, with the scores that its post filter saw."""
    seen = {}

    def note_score(key, score):
        seen[key] = round(score, 6)
        return True

    query = Note.query.filter(agent="ann").no_track()
    found = query.composite_score(indexes, post_filter=note_score, **options)
    return [(note.id, seen[note.pk]) for note in found]


def listed(*notes):
    return [(note.pk, 0) for note in notes]


def test_raw_values_are_weighted_and_summed(clock):
    Note.create(id="a", trust=0.7)
    clock.advance(days=10)
    assert scores({"fresh": 0.6, "trust": 0.4}) == [("a", 1.262033)]


def test_an_aggregate_runs_over_the_sources_that_hold_the_record():
    read, unread = Note.create(id="read", rank=3), Note.create(id="unread", rank=2)
    read.on_read()
    read.confirm_access()
    indexes = {"rank": 1, "access_count": 0.5}
    assert scores(indexes) == [("read", 3.5), ("unread", 2)]
    assert scores(indexes, aggregate="MIN") == [("unread", 2), ("read", 0.5)]
    assert scores({"access_score": 1}) == [("read", 1)]
    boosts = {"similarity_boost": {unread.pk.encode(): 4}, "co_occurrence_boost": {"gone": 9}}
    assert scores(indexes, aggregate="max", **boosts) == [("unread", 4), ("read", 3)]


def test_min_score_is_inclusive_and_comes_before_the_temperature():
    for rank in (1, 2, 3):
        Note.create(id=rank, rank=rank)
    assert scores({"rank": 1}, min_score=2, temperature=4) == [("3", 0.75), ("2", 0.5)]


def test_a_post_filter_runs_once_for_a_record_and_before_the_limit():
    Note.bulk_create(Note(id=rank, rank=rank) for rank in range(40))
    asked = []

    def is_low(key, score):
        asked.append(key)
        return score < 5

    found = Note.query.composite_score({"rank": 1}, limit=2, post_filter=is_low)
    assert ([note.id for note in found], len(asked)) == (["4", "3"], 37)


@pytest.mark.parametrize(
    ("indexes", "options", "error"),
    [
        ({}, {}, QueryException),
        ({"nothing": 1}, {}, QueryException),
        ({"text": 1}, {}, QueryException),
        ({"priority": 1}, {}, QueryException),
        ({"fresh": 1}, {}, QueryException),
        ({"rank": 1}, {"aggregate": "MEAN"}, QueryException),
        ({"rank": 1}, {"temperature": 0}, QueryException),
        ({"rank": NAN}, {}, ValueError),
        ({"rank": 1}, {"min_score": NAN}, ValueError),
        ({"rank": 1}, {"similarity_boost": {"a": NAN}}, ValueError),
        ({"rank": 1}, {"similarity_boost": [("a", 1)]}, TypeError),
    ],
)
def test_a_bad_composite_is_refused(indexes, options, error):
    with pytest.raises(error):
        Note.query.composite_score(indexes, **options)


def test_fusion_uses_only_the_order_of_each_list():
    a, b, c = (Note.create(id=name) for name in "abc")
    lists = {"one": listed(a, b), "two": listed(b, c)}
    found = [(note.id, round(note._rrf_score, 6)) for note in Note.query.fuse(**lists)]
    assert found == [("b", 0.032522), ("a", 0.016393), ("c", 0.016129)]
    assert Note.query.fuse(k=0, weights={"two": 3}, **lists) == [b, c, a]
    assert Note.query.fuse(limit=1, post_filter=lambda key, _: key != b.pk, **lists) == [a]
    assert Note.query.fuse(one=listed(c), two=listed(a)) == [c, a]
    b.delete()
    assert Note.query.fuse(limit=2, **lists) == [a, c]


def test_a_bad_fusion_is_refused():
    with pytest.raises(QueryException):
        Note.query.fuse()
    with pytest.raises(TypeError, match="pairs"):
        Note.query.fuse(one=["Note:ann:a"])
    with pytest.raises(ValueError, match="weight"):
        Note.query.fuse(one=[], weights={"one": NAN})


def test_no_ranking_returns_a_record_outside_its_filter(engine):
    hers = Note.create(id="a", kind="pay")
    loud = {"text": "salary salary", "weight": 9, "rank": 9, "trust": 1}
    others = [Note.create(agent="bob", id="a", kind="pay", **loud), Note.create(id="b", **loud)]
    query, boost = Note.query.filter(agent="ann", kind="pay"), {note.pk: 9 for note in others}
    rankings = [
        query.top_by_decay(n=1),
        query.keyword_search("salary", limit=1),
        query.composite_score({"trust": 1, "rank": 1}, limit=1, co_occurrence_boost=boost),
        query.fuse(limit=1, one=listed(*others, hers)),
    ]
    assert rankings == [[hers]] * 4
