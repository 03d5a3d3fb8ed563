"""Filters, ordering and the list-like builder."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from ebbtide import (
    ConfidenceField,
    IndexedField,
    KeyField,
    Model,
    Q,
    QueryException,
    SortedField,
    StringField,
    TagField,
)


class Item(Model):
    owner = KeyField()
    name = KeyField()
    kind = IndexedField()
    text = StringField()
    size = SortedField(type=int)
    price = SortedField(partition_by="owner")
    due = SortedField(type=datetime)
    tags = TagField()
    trust = ConfidenceField()

    class Meta:
        partition_by = "owner"


def day(number):
    return datetime(2024, 1, number, tzinfo=UTC)


@pytest.fixture(autouse=True)
def _items(store, clock):
    rows = [
        ("ann", "apple", "fruit", 2, -0.0, ["red", 1], 0.3),
        ("bob", "bean", None, 10, 2.5, ["red", "small"], 0.5),
        ("ann", "corn", "grain", 3, 1.5, [], 0.9),
        (None, "date", "fruit", -1, 9.0, ["small"], 0.6),
    ]
    for at, row in enumerate(rows, 1):
        fields = ("owner", "name", "kind", "size", "price", "tags", "trust")
        Item.create(**dict(zip(fields, row, strict=True)), text=row[1], due=day(at))
        clock.advance(1)


def initials(items):
    return "".join(item.name[0] for item in items)


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ({}, "abcd"),
        ({"owner": "ann"}, "ac"),
        ({"owner": None}, "d"),
        ({"owner": "nobody"}, ""),
        ({"owner__in": ["bob", None, "bob"]}, "bd"),
        ({"owner": "ann", "owner__in": ["bob"]}, ""),
        ({"owner__isnull": False}, "abc"),
        ({"owner__startswith": "b"}, "b"),
        ({"owner": "ann", "name": "corn"}, "c"),
        ({"owner": "ann", "name": "corn", "size": 4}, ""),
        ({"name__contains": "a"}, "abd"),
        ({"name__endswith": "n"}, "bc"),
        ({"name__in": []}, ""),
        ({"kind": "fruit", "size__gt": 0}, "a"),
        ({"kind__isnull": True}, "b"),
        ({"kind__in": ["grain", None]}, "bc"),
        ({"text": "bean"}, "b"),
        ({"size": "3"}, "c"),
        ({"size": 2.5}, ""),
        ({"size__gte": 2.5}, "bc"),
        ({"size__gte": Decimal("2.5")}, "bc"),
        ({"size__lt": 3}, "ad"),
        ({"size__lte": float("inf")}, "abcd"),
        ({"size__between": (2, 3)}, "ac"),
        ({"owner": "ann", "price__gte": 0}, "ac"),
        ({"due__gt": day(2)}, "cd"),
        ({"due__lte": day(2).timestamp()}, "ab"),
        ({"tags__contains": 1}, "a"),
        ({"tags__any": ["small", 1]}, "abd"),
        ({"tags__all": ["small", "red"]}, "b"),
        ({"tags__all": []}, ""),
    ],
    ids=str,
)
def test_a_filter_finds_the_records_that_meet_all_its_terms(terms, expected):
    assert initials(Item.query.filter(**terms)) == expected
    assert Item.query.count(**terms) == len(expected)


@pytest.mark.parametrize(
    "terms",
    [
        {"nothing": 1},
        {"text__startswith": "a"},
        {"kind__contains": "r"},
        {"kind__in": "fruit"},
        {"kind__isnull": "no"},
        {"kind__startswith": None},
        {"tags": ["red"]},
        {"size__between": (1,)},
        {"price__gt": 0},
        {"price__gt": 0, "owner__in": ["ann"]},
        {"order_by": "nothing"},
        {"values": ["nothing"]},
    ],
    ids=str,
)
def test_a_bad_term_is_refused(terms):
    with pytest.raises(QueryException):
        Item.query.filter(**terms).all()


@pytest.mark.parametrize("bound", [None, float("nan"), "x"])
def test_a_bound_must_be_comparable(bound):
    with pytest.raises(ValueError, match="size"):
        Item.query.filter(size__gt=bound)


def test_conditions_combine():
    fruit, big = Q(kind="fruit"), Q(size__gte=3)
    assert initials(Item.query.filter(fruit | Q(owner="bob"))) == "abd"
    assert initials(Item.query.filter(~fruit & big, owner="ann")) == "c"
    assert initials(Item.query.filter(~(fruit | big))) == ""
    assert initials(Item.query.filter(~Q(owner="ann"))) == "bd"


def test_a_chain_may_name_its_partition_last_and_hold_an_iterator():
    assert initials(Item.query.filter(price__gt=1).filter(owner="ann")) == "c"
    names = (name for name in ("apple", "bean"))
    assert initials(Item.query.filter(name__in=names).filter(size__gt=0)) == "ab"


@pytest.mark.parametrize(
    ("order", "expected"),
    [("size", "dacb"), ("-due", "dcba"), ("kind", "badc"), ("-trust", "cdba")],
)
def test_order_and_limit_hold_across_partitions(order, expected):
    query = Item.query.filter().order_by(order)
    assert initials(query) == expected
    assert initials(query.limit(2)) == initials(Item.query.all(order_by=order, limit=2))
    assert initials([query.first(), query.limit(2).last()]) == expected[:2]
    assert query.limit(2).count() == 4


def test_meta_gives_the_default_order():
    class Event(Model):
        on = SortedField(type=date)
        trust = ConfidenceField()

        class Meta:
            order_by = "-on"

    events = [Event.create(on=day(n), trust=trust) for n, trust in ((1, 0.5), (2, 0.2))]
    assert Event.query.all() == events[::-1] == Event.query.filter().order_by("trust").all()


def test_a_builder_is_like_a_list_and_is_not_changed_by_its_methods():
    query = Item.query.filter(owner="ann")
    assert query.values("name", "size").limit(1).all() == [{"name": "apple", "size": 2}]
    assert (len(query), initials(query[::-1]), query[0] in query) == (2, "ca", True)
    empty = query.filter(kind="none")
    assert (bool(empty), empty.first(), empty.last(), query.limit(0).all()) == (0, None, None, [])


def test_get_wants_one_record():
    assert Item.query.get(kind="grain").name == "corn"
    assert Item.query.get(kind="none") is None
    with pytest.raises(QueryException, match="several"):
        Item.query.get(kind="fruit")
    with pytest.raises(QueryException, match="not both"):
        Item.query.get("Item:apple:ann", kind="fruit")


def test_a_key_of_none_finds_no_record():
    Item.bulk_delete(Item.query.all()[1:])
    assert Item.query.get() is not None
    assert [Item.query.get(None), Item.query.get(redis_key=None), Item.load(None)] == [None] * 3
    assert not Item.exists(None)


def test_get_many_keeps_the_order_of_its_keys():
    keys = ["Item:bean:bob", "Item:bean:ann", "Item:apple:ann", "Item:bean:bob"]
    assert [item and item.pk for item in Item.query.get_many(keys)] == [keys[0], None, *keys[2:]]
    assert initials(Item.query.get_many(keys, skip_none=True)) == "bab"
