"""Declaring fields, and what their values become."""

import enum
import importlib
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import pytest

import ebbtide
from ebbtide import (
    BytesField,
    DatetimeField,
    DictField,
    Field,
    IntField,
    KeyField,
    LimitExceeded,
    Model,
    ModelException,
    SortedField,
    StringField,
    TagField,
)
from tests.inspection import keys_of

pytestmark = pytest.mark.usefixtures("store")

NOON = datetime(2024, 5, 1, 12, tzinfo=UTC)
NAN = float("nan")


class Colour(enum.StrEnum):
    RED = "red"


def model_of(field):
    return type("Box", (Model,), {"id": KeyField(default="1"), "value": field})


def reloaded(field, value):
    model = model_of(field)
    model.create(value=value)
    return model.query.get(id="1").value


def nested(levels):
    value = []
    for _ in range(levels - 1):
        value = [value]
    return value


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("String", ""),
        ("String", "nul\0 新しい 🙂"),
        ("Int", -(10**30)),
        ("Float", 0.1),
        ("Float", 3.0),
        ("Float", 1e300),
        ("Float", float("inf")),
        ("Boolean", False),
        ("Bytes", b"\xff\0"),
        ("Decimal", Decimal("1.10")),
        ("Date", date(1, 1, 1)),
        ("Time", time(23, 59, 59, 1)),
        ("Datetime", datetime(2024, 5, 1, 12)),
        ("Datetime", datetime(2024, 5, 1, tzinfo=timezone(timedelta(hours=5.5)))),
        ("List", [1, 1.0, True, None, "1", b"1", (1,), {1}, NOON, Decimal(1)]),
        ("List", nested(64)),
        ("Dict", {"$tuple": [1], 2: {"": {}}, (3, 4): date(2024, 1, 1)}),
        ("Set", {1}),
        ("Tuple", (1, ("a",))),
    ],
)
def test_a_value_comes_back_as_it_was_saved(kind, value):
    field = getattr(ebbtide, f"{kind}Field")
    assert repr(reloaded(field(), value)) == repr(value)
    assert reloaded(field(), None) is None


@pytest.mark.parametrize(
    ("kind", "given", "value"),
    [
        (int, "3", 3),
        (int, True, 1),
        (float, 2, 2.0),
        (str, 5, "5"),
        (str, Colour.RED, "red"),
        (bool, "False", False),
        (Decimal, 0.1, Decimal("0.1")),
        (list, (1, 2), [1, 2]),
        (date, NOON, date(2024, 5, 1)),
    ],
)
def test_a_value_of_another_type_is_converted(kind, given, value):
    assert repr(reloaded(Field(type=kind), given)) == repr(value)


@pytest.mark.parametrize(
    ("field", "value", "error"),
    [
        (IntField(), "x", ValueError),
        (IntField(), float("inf"), ValueError),
        (IntField(), [1], ModelException),
        (Field(type=float), NAN, ValueError),
        (Field(type=bool), "perhaps", ValueError),
        (Field(type=list), "abc", ModelException),
        (Field(type=list), [object()], ModelException),
        (Field(type=list), nested(65), LimitExceeded),
        (DatetimeField(), "today", ModelException),
        (StringField(max_length=3), "four", ModelException),
        (StringField(null=False), None, ModelException),
        (StringField(), "lone \ud800", ValueError),
        (DictField(), {"a": "\ud800"}, ValueError),
        (StringField(), "x" * (2**20 + 1), LimitExceeded),
        (BytesField(), b"x" * (2**20 + 1), LimitExceeded),
        (SortedField(), None, ModelException),
        (SortedField(), float("inf"), ValueError),
        (TagField(), [["a"]], ModelException),
        (TagField(), "abc", ModelException),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_bad_value_is_refused_and_nothing_is_written(store, field, value, error):
    model = model_of(field)
    with pytest.raises(error):
        model.create(value=value)
    box = model()
    box.value = value
    with pytest.raises(error):
        box.save()
    assert not box.is_valid()
    assert keys_of(store) == []


def test_a_record_cannot_grow_past_its_limit_field_by_field():
    class Pair(Model):
        left = StringField()
        right = StringField()

    pair = Pair.create(left="x" * 600_000)
    pair.right = "y" * 600_000
    with pytest.raises(LimitExceeded, match="1 MiB"):
        pair.save()
    assert Pair.query.get(pair.pk).right is None


def test_defaults_are_made_for_each_instance():
    numbers = iter(range(9))

    class Box(Model):
        serial = IntField(default=lambda: next(numbers))
        items = Field(type=list, default=[[]])

    first, second = Box(), Box()
    first.items[0].append(1)
    assert (first.serial, second.serial, second.items) == (0, 1, [[]])


def test_none_is_kept_in_place_of_a_default():
    assert reloaded(IntField(default=4), None) is None


def test_tags_are_saved_as_sorted_unique_strings():
    assert reloaded(TagField(), ("b", 1, "b", True)) == ["1", "True", "b"]
    assert reloaded(TagField(), None) == []


@pytest.mark.parametrize(
    ("kind", "of"),
    [(float, float), (int, int), (datetime, lambda now: datetime.fromtimestamp(now, UTC))],
)
def test_auto_now_follows_saves_and_auto_now_add_does_not(clock, kind, of):
    class Log(Model):
        made = SortedField(type=kind, auto_now_add=True)
        seen = SortedField(type=kind, auto_now=True)

    log, first = Log.create(), of(clock.now)
    clock.advance(5)
    log.save(skip_auto_now=True)
    assert (log.made, log.seen) == (first, first)
    log.save()
    log = Log.query.get(log.pk)
    assert (log.made, log.seen) == (first, of(clock.now))


@pytest.mark.parametrize(
    "declare",
    [
        lambda: Field(unique=True),
        lambda: Field(type=complex),
        lambda: Field(max_length="3"),
        lambda: IntField(type=str),
        lambda: KeyField(type=list),
        lambda: SortedField(type=str),
        lambda: SortedField(null=True),
        lambda: model_of(SortedField(partition_by="nobody")),
        *(
            lambda name=name: type("Bad", (Model,), {name: Field()})
            for name in ("limit", "order_by", "values", "save", "pk", "query", "a__b")
        ),
        *(
            lambda meta=meta: type("Bad", (Model,), {"a": Field(), "Meta": type("Meta", (), meta)})
            for meta in (
                {"ttl": 0},
                {"ttl": 1.5},
                {"ttl": True},
                {"order_by": "-b"},
                {"partition_by": "a"},
                {"indexes": ()},
            )
        ),
    ],
)
def test_a_bad_declaration_is_refused(declare):
    with pytest.raises(ModelException):
        declare()


PLAIN = "String Int Float Key AutoKey Indexed Sorted Tag Boolean Bytes Decimal Date Time Datetime"
HOMES = {
    "models.base": "Model ModelException",
    "models.query": "QueryException",
    "models.q": "Q",
    "fields.constants": "Defaults TemporalPeriod",
    "fields.field": "Field",
    "fields.shortcuts": " ".join(f"{kind}Field" for kind in f"{PLAIN} List Dict Set Tuple".split()),
    "fields.decaying_sorted_field": "DecayingSortedField",
    "fields.cyclic_decay_field": "CyclicDecayField",
    "fields.confidence_field": "ConfidenceField",
    "fields.validity_field": "ValidityField ValidityError ValidityMemberAbsentError "
    "ValidityCloseBeforeStartError ValidityValidFromConflictError",
    "fields.supersession": "SupersessionProtocol SupersedeResult SupersedeDeclinedError",
    "fields.write_filter": "WriteFilterMixin",
    "fields.access_tracker": "AccessTrackerMixin",
    "fields.append_only": "AppendOnlyMixin",
    "fields.observation": "ObservationProtocol RecallProposal",
    "fields.co_occurrence_field": "CoOccurrenceField",
    "fields.prediction_ledger": "PredictionLedgerMixin",
    "fields.bm25_field": "BM25Field",
    "fields.existence_filter": "ExistenceFilter FrequencySketch",
    "privacy.never_record": "NeverRecordMixin NeverRecordVerdict scan_never_record",
}


@pytest.mark.parametrize("module", HOMES)
def test_a_class_imports_from_the_package_and_from_its_module(module):
    home = importlib.import_module(f"ebbtide.{module}")
    for name in HOMES[module].split():
        assert getattr(home, name) is getattr(ebbtide, name)


def test_loading_does_not_go_through_a_models_own_setattr(store):
    class Tracked(Model):
        name = KeyField()
        text = StringField()

        def __setattr__(self, name, value):
            vars(self)[name] = value

    Tracked.create(name="a", text="b")
    assert Tracked.query.get(name="a").to_dict() == {"name": "a", "text": "b"}
