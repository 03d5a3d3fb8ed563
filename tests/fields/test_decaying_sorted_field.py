import pytest

from ebbtide import (
    ConfidenceField,
    DecayingSortedField,
    Defaults,
    Field,
    FloatField,
    IndexedField,
    KeyField,
    Model,
    ModelException,
    QueryException,
)

pytestmark = pytest.mark.usefixtures("store")

NAN = float("nan")


class Note(Model):
    agent = KeyField(default="ann")
    id = KeyField()
    kind = IndexedField()
    weight = FloatField(default=2.0)
    other = FloatField()
    fresh = DecayingSortedField(base_score_field="weight", partition_by="agent")
    trust = ConfidenceField()


def score(model=Note):
    scores = []
    query = model.query.filter(agent="ann")
    query.composite_score({"fresh": 1}, post_filter=lambda _, value: scores.append(value))
    return pytest.approx(scores[0], abs=1e-6)


def top(**options):
    return "".join(note.id for note in Note.query.filter(agent="ann").top_by_decay(**options))


@pytest.mark.parametrize(
    ("days", "trust", "expected"),
    [
        (0, 0.5, 3.169786),
        (-30, 0.5, 3.169786),
        (1, 0.5, 2.0),
        (1, 0.9, 2.0),
        (10, 0.5, 1.588656),
        (10, 0.7, 1.636722),
        (10, 0.3, 1.535183),
    ],
)
def test_the_score_follows_age_and_confidence(clock, days, trust, expected):
    Note.create(id="a", trust=trust)
    clock.advance(days=days)
    assert score() == expected


@pytest.mark.parametrize(
    ("base", "expected"), [(-2.0, -2.0), (3, 3.0), (None, 1.0), ("7", 1.0), (True, 1.0)]
)
def test_a_base_that_is_no_number_counts_as_one(clock, base, expected):
    class Odd(Note):
        weight = Field(type=type(base or 0.0))

    Odd.create(id="a", weight=base)
    clock.advance(days=1)
    assert score(Odd) == expected


@pytest.mark.parametrize(
    "off",
    [{"DECAY_CONFIDENCE_MODULATION_STRENGTH": 0}, {"DECAY_CONFIDENCE_MODULATION_ENABLED": False}],
)
def test_modulation_can_be_turned_off_for_the_process(clock, engine, off):
    Note.create(id="a", trust=0.9)
    Note.create(id="b", weight=2.01)
    clock.advance(days=10)
    assert top() == "ab"
    with Defaults.override(**off):
        assert (top(), score()) == ("ba", 2.01 * 10**-0.1)


@pytest.mark.parametrize(("chosen", "expected"), [("doubt", 1.535183), (False, 1.588656)])
def test_a_model_picks_among_its_confidence_fields(clock, chosen, expected):
    class Torn(Note):
        doubt = ConfidenceField()

    class Decided(Torn):
        fresh = DecayingSortedField(base_score_field="weight", confidence_modulation_field=chosen)

    for model in (Torn, Decided):
        model.create(id="a", trust=0.7, doubt=0.3)
    clock.advance(days=10)
    assert score(Decided) == expected
    with pytest.warns(UserWarning, match="several confidence fields"):
        assert score(Torn) == 1.588656


def test_only_a_full_save_or_a_touch_sets_the_timestamp(clock):
    note, created = Note.create(id="a"), clock.now
    clock.advance(5)
    note.save(skip_auto_now=True)
    note.save(update_fields=["weight"])
    assert note.fresh == Note.query.get(id="a").fresh == created
    note.save()
    assert note.fresh == Note.query.get(id="a").fresh == clock.now
    clock.advance(5)
    assert note.touch("fresh") == note.fresh == Note.query.get(id="a").fresh == clock.now


def test_a_stale_copy_does_not_undo_a_touch(clock):
    note = Note.create(id="a")
    clock.advance(5)
    Note.query.get(id="a").touch("fresh")
    note.save(skip_auto_now=True)
    assert Note.query.get(id="a").fresh == clock.now


def test_a_ranking_obeys_its_filter_and_options_before_its_limit(clock, engine):
    Note(id="a", kind="rule", weight=3, other=1, fresh=clock.now - 864_000).save(skip_auto_now=True)
    Note(id="b", weight=1, other=2, fresh=clock.now - 86_400).save(skip_auto_now=True)
    Note.create(agent="bob", id="z", kind="rule", weight=99)
    assert (top(), top(n=1), top(n=0), top(n=-1)) == ("ab", "a", "", "")
    assert top(decay_rate=1) == top(base_score_field="other") == "ba"
    assert top(field_name="fresh", as_of=0) == "ab"
    rules = Note.query.filter(agent="ann", kind="rule").top_by_decay(n=1, decay_rate=1)
    assert [note.id for note in rules] == ["a"]


def test_ties_go_to_the_newer_record_and_then_the_smaller_key(clock, engine):
    for name in "ba":
        Note.create(id=name)
    clock.advance(1)
    Note.create(id="c")
    assert top() == "cab"


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"field_name": "nothing"}, QueryException),
        ({"field_name": "weight"}, QueryException),
        ({"decay_rate": 0}, QueryException),
        ({"decay_rate": NAN}, ValueError),
        ({"as_of": NAN}, ValueError),
        ({"n": "3"}, TypeError),
    ],
)
def test_a_bad_ranking_is_refused(options, error):
    with pytest.raises(error):
        top(**options)


def test_a_ranking_needs_one_field_and_its_partition():
    class Twice(Note):
        slow = DecayingSortedField()

    class Never(Model):
        id = KeyField()

    for query in (Twice.query.filter(agent="ann"), Never.query, Note.query):
        with pytest.raises(QueryException):
            query.top_by_decay()


@pytest.mark.parametrize(
    ("name", "saved", "error"),
    [("nothing", True, AttributeError), ("weight", True, TypeError), ("fresh", False, TypeError)],
)
def test_a_bad_touch_is_refused(name, saved, error):
    note = Note.create(id="a") if saved else Note(id="a")
    with pytest.raises(error):
        note.touch(name)
    assert Note.query.count() == saved


@pytest.mark.parametrize("value", [NAN, float("inf")])
@pytest.mark.parametrize("name", ["weight", "fresh"])
def test_a_base_or_a_time_must_be_finite(name, value):
    with pytest.raises(ValueError, match=name):
        Note(id="a", **{name: value}).save(skip_auto_now=True)
    assert Note.query.count() == 0


def test_a_bad_declaration_is_refused():
    with pytest.raises(ModelException):
        DecayingSortedField(decay_rate=0)
    with pytest.raises(ModelException):
        type("Bad", (Note,), {"fresh": DecayingSortedField(confidence_modulation_field="weight")})
