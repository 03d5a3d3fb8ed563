"""Record keys, hostile key values, and moving a record to another key."""

import copy
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone

import pytest

from ebbtide import (
    AutoKeyField,
    CrossPartitionError,
    IntField,
    KeyField,
    KeyMutationError,
    LimitExceeded,
    Model,
    ModelException,
)

pytestmark = pytest.mark.usefixtures("store")

HOSTILE = [
    *("", " ", "a", "a:b", "a:", ":a", "*", "a*", "?", "[a]", "{a}", "}", "{}", "%", "%3A"),
    *("/", "//", "a/", "/:", "{&#58;}", "/{&#58;}", "-", "/-", "'", "none", "\n", "é", "e\u0301"),
    *("🙂", "#", "x" * 512, None),
]


class K(Model):
    z = KeyField()
    a = KeyField()
    n = IntField()

    class Meta:
        partition_by = "a"


def test_a_key_is_the_class_and_the_escaped_values_in_order_of_name():
    record = K(z="x:y", a="a-b")
    assert record.pk == str(record.db_key) == record.db_key.redis_key == "K:a/-b:x{&#58;}y"
    assert K(a="/'?*^[]-{&#58;}").pk == "K:///'/?/*/^/[/]/-/{&#58;}:None"


def test_hostile_values_name_one_record_and_one_partition_each(any_store):
    keys = [K.create(a=value, z=value, n=n).pk for n, value in enumerate(HOSTILE)]
    assert len(set(keys)) == K.query.count() == len(HOSTILE)
    for n, (value, key) in enumerate(zip(HOSTILE, keys, strict=True)):
        record = K.query.get(key)
        assert (record.n, record.a, list(record.db_key)) == (n, value, ["K", value, value])
        assert K.query.filter(a=value) == K.query.filter(z=value) == [record]


def test_a_lookup_takes_pattern_characters_as_text():
    for value in ("a*", "ab", "a?c", "a:c"):
        K.create(a="p", z=value)
    assert [found.z for found in K.query.filter(z__endswith="*")] == ["a*"]
    assert [found.z for found in K.query.filter(z__startswith="a?")] == ["a?c"]
    assert [found.z for found in K.query.filter(z__contains=":")] == ["a:c"]


@pytest.mark.parametrize(
    ("value", "error"),
    [("None", ValueError), ("a\0", ValueError), ("\ud800", ValueError), ("é" * 257, LimitExceeded)],
)
def test_a_value_that_cannot_be_a_key_is_refused(value, error):
    for values in ({"a": value}, {"z": value}):
        with pytest.raises(error):
            K.create(**values)
    assert K.query.count() == 0


def test_one_instant_is_one_key_in_any_zone():
    class Slot(Model):
        at = KeyField(type=datetime)

    noon = datetime(2024, 5, 1, 12, tzinfo=UTC)
    slot = Slot.create(at=noon)
    assert Slot.query.get(at=noon.astimezone(timezone(timedelta(hours=9)))) == slot


def test_what_is_no_key_of_the_model_finds_nothing():
    key = K.create(a="a", z="z").pk
    assert K.query.get(key.encode()) == K.query.get(redis_key=key) == K(a="a", z="z")
    assert K.query.get(db_key=K(a="a", z="z").db_key).pk == key
    assert K.query.get_many(["", "K", "K:a", "J:a:z", "K:a:z:", "K:*:*"], skip_none=True) == []


def test_auto_keys_are_set_at_construction_and_never_repeat_across_threads():
    class Declared(Model):
        id = AutoKeyField()

    class Implied(Model):
        n = IntField()

    with ThreadPoolExecutor(8) as pool:
        keys = list(pool.map(lambda n: (Declared, Implied)[n % 2]().pk, range(2000)))
    assert len({key[-32:] for key in keys}) == 2000
    assert all(re.fullmatch(r"(Declared|Implied):[0-9a-f]{32}", key) for key in keys)
    record = Implied.create(n=1)
    assert Implied.query.get(_auto_key=record._auto_key).to_dict() == {"n": 1}


def test_a_key_changes_only_when_asked_to():
    record = K.create(a="a", z="old", n=1)
    record.z = "new"
    with pytest.raises(KeyMutationError):
        record.save(ignore_errors=True)
    assert record.save(migrate_key=True, update_fields=["n"]) is True
    assert [found.to_dict() for found in K.query.all()] == [{"z": "new", "a": "a", "n": 1}]
    assert record.save() is True


def test_a_key_cannot_move_onto_another_record():
    record, other = K.create(a="a", z="1", n=1), K.create(a="a", z="2", n=2)
    record.z = other.z
    with pytest.raises(ModelException, match="another record"):
        record.save(migrate_key=True)
    assert [found.n for found in K.query.all()] == [1, 2]


@pytest.mark.parametrize("handle", [lambda record: record, copy.deepcopy])
def test_a_key_cannot_move_to_another_partition(handle):
    record = handle(K.create(a="alice", z="1"))
    record.a = "bob"
    with pytest.raises(CrossPartitionError):
        record.save(migrate_key=True)
    assert record.delete() is True
