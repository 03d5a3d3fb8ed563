"""Saves and deletes: copies, expiry, inheritance, threads and event loops."""

import asyncio
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

import ebbtide
from ebbtide import (
    AppendOnlyMixin,
    AppendOnlyViolation,
    DecayingSortedField,
    FloatField,
    IntField,
    KeyField,
    ListField,
    Model,
    ModelException,
    RecordDeleted,
    StringField,
)

pytestmark = pytest.mark.usefixtures("store")


class Note(Model):
    id = KeyField()
    text = StringField(default="", max_length=20)
    uses = IntField(default=0)
    weight = FloatField()
    items = ListField(default=list)


class Brief(Note):
    fresh = DecayingSortedField()

    class Meta:
        ttl = 60


def stored(name="n", model=Note):
    return model.query.get(id=name)


def test_save_upserts_and_delete_says_whether_the_record_existed():
    note = Note(id="n", text="one", weight=1)
    assert not note.was_saved
    assert note.save() is note.save() is note.was_saved is True
    assert Note(id="n", text="two").save() is True
    assert (stored().text, stored().weight, Note.query.count()) == ("two", None, 1)
    assert (note.delete(), note.delete(), stored()) == (True, False, None)


def test_unknown_names_are_refused():
    with pytest.raises(ModelException, match="txet"):
        Note(id="n", txet="typo")
    with pytest.raises(ModelException, match="txet"):
        Note(id="n").save(update_fields=["txet"])


def test_ignore_errors_declines_an_invalid_record():
    note = Note(id="n")
    note.text = "x" * 21
    assert note.save(ignore_errors=True) is note.was_saved is False
    assert stored() is None


def test_two_copies_keep_each_others_edits():
    created = Note.create(id="n", weight=1.0)
    first, second = stored(), pickle.loads(pickle.dumps(stored()))
    first.text = "edited"
    second.items.append(1)
    created.weight = None
    stored().atomic_increment("uses", 2)
    for copy in (first, second, created, first):
        copy.save()
    assert stored().to_dict(exclude=["id"]) == {
        "text": "edited",
        "uses": 2,
        "weight": None,
        "items": [1],
    }


def test_update_fields_writes_only_those_and_leaves_the_rest_for_later():
    Note.create(id="n", text="old", uses=1, weight=1.0)
    for note in (stored(), Note(id="n")):
        note.text, note.uses, note.weight = "new", note.uses + 10, None
        note.save(update_fields=["uses"])
        assert (stored().text, stored().uses, stored().weight) == ("old", note.uses, 1.0)
        note.save()
        assert (stored().text, stored().weight) == ("new", None)
        Note.create(id="n", text="old", uses=1, weight=1.0)


def test_update_fields_on_a_new_record_stores_all_of_it():
    Note(id="n", text="whole", uses=3).save(update_fields=["uses"])
    assert (stored().id, stored().text) == ("n", "whole")


def test_a_copy_of_a_deleted_record_cannot_bring_it_back():
    Brief.create(id="n")
    copy = stored(model=Brief)
    stored(model=Brief).delete()
    for call in (copy.save, lambda: copy.atomic_increment("uses", 1), lambda: copy.touch("fresh")):
        with pytest.raises(RecordDeleted):
            call()
    assert Brief.query.count() == 0


def test_increments_from_threads_all_count():
    Note.create(id="n")
    with ThreadPoolExecutor(4) as pool:
        seen = list(pool.map(lambda _: stored().atomic_increment("uses", 1), range(200)))
    assert sorted(seen) == list(range(1, 201))
    assert stored().atomic_increment("weight", 0.5) == 0.5


@pytest.mark.parametrize(
    ("name", "delta", "error"),
    [
        ("nothing", 1, AttributeError),
        ("text", 1, TypeError),
        ("uses", 1.5, TypeError),
        ("uses", 2**53, ValueError),
        ("weight", float("nan"), ValueError),
    ],
)
def test_a_bad_increment_is_refused(name, delta, error):
    with pytest.raises(error):
        Note.create(id="n").atomic_increment(name, delta)
    assert (stored().uses, stored().weight) == (0, None)


def test_each_save_restarts_the_time_to_live(clock):
    brief = Brief.create(id="n")
    clock.advance(59)
    brief.save()
    clock.advance(59)
    assert stored(model=Brief) == brief
    clock.advance(1)
    assert stored(model=Brief) is None
    with pytest.raises(RecordDeleted):
        brief.save()


def test_an_instance_or_a_subclass_overrides_the_time_to_live(clock):
    class Lasting(Brief):
        class Meta:
            ttl = None

    Lasting.create(id="n")
    Brief.create(id="kept", _ttl=None)
    Brief.create(id="long", _ttl=600)
    Note.create(id="n", _ttl=5)
    clock.advance(100)
    assert [model.query.count() for model in (Lasting, Brief, Note)] == [1, 2, 0]


@pytest.mark.parametrize(("name", "value"), [("_ttl", 0), ("_ttl", "5"), ("_expire_at", 1e10)])
def test_an_expiry_that_would_not_hold_is_refused(name, value):
    note = Note(id="n")
    setattr(note, name, value)
    with pytest.raises(ModelException, match=name):
        note.save()


def test_expired_records_never_count_or_fill_a_slot(clock, engine):
    live = Brief.create(id="live", _ttl=None)
    clock.advance(days=1)
    Brief.bulk_create(Brief(id=n) for n in range(300))
    assert live not in Brief.query.top_by_decay(n=1)
    clock.advance(60)
    assert Brief.query.top_by_decay(n=1) == Brief.query.all() == [live]
    assert Brief.query.count() == 1


def test_a_subclass_inherits_replaces_and_hides_fields():
    class Stamped:
        author = StringField(default="me")

    class Child(Stamped, Note):
        uses = IntField(default=7)
        items = None

    Child.create(id="n")
    expected = {"id": "n", "text": "", "uses": 7, "weight": None, "author": "me"}
    assert stored(model=Child).to_dict() == expected
    assert (Note.query.count(), Note().uses) == (0, 0)


def test_a_subclass_that_adds_a_key_drops_the_automatic_one():
    class Keyless(Model):
        text = StringField()

    class Keyed(Keyless):
        id = KeyField()

    assert Keyed.create(id="n").pk == "Keyed:n"


def test_an_append_only_record_is_written_once():
    class Entry(Note, AppendOnlyMixin):
        pass

    entry = Entry.create(id="n", text="first")
    changes = [entry.save, entry.delete, Entry(id="n").save, Entry.delete_all]
    for change in (*changes, lambda: entry.atomic_increment("uses", 1)):
        with pytest.raises(AppendOnlyViolation):
            change()
    assert (stored(model=Entry).text, stored(model=Entry).uses) == ("first", 0)
    assert (Entry.hard_delete(entry), Entry.hard_delete(entry)) == (True, False)


def test_async_calls_work_from_several_event_loops():
    async def round_trip(name):
        note = await Note.async_create(id=name, text=name)
        note.uses = 1
        assert await note.async_save() is True
        assert (await Note.query.async_get(id=name)).uses == 1
        found = await Note.query.async_filter(text=name)
        assert (type(found), found) == (list, [note])
        assert note in await Note.query.async_all()
        assert await Note.query.async_count(id=name) == 1
        return await note.async_delete()

    with ThreadPoolExecutor(2) as pool:
        assert all(pool.map(lambda name: asyncio.run(round_trip(name)), "abcd"))


def test_the_connection_can_be_rebound(store):
    client = ebbtide.get_redis()
    assert client.ping()
    settings = getattr(client, "connection_pool", None)
    if settings is None:
        pytest.skip("a cluster has no single address")
    Note.create(id="n")
    address = {name: settings.connection_kwargs[name] for name in ("host", "port")}
    ebbtide.redis_db.set_REDIS_DB_settings(**address, db=3)
    assert ebbtide.get_redis().connection_pool.connection_kwargs["db"] == 3
    assert stored() is None
