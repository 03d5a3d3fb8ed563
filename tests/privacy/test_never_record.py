"""The mixin that declines a record with a secret. The scanner has tests of its own."""

import uuid

import pytest

import ebbtide
from ebbtide import (
    AutoKeyField,
    BytesField,
    Defaults,
    DictField,
    IntField,
    KeyField,
    KeyMutationError,
    ListField,
    Model,
    NeverRecordMixin,
    StringField,
    TagField,
)
from tests.inspection import holds, keys_of

pytestmark = pytest.mark.usefixtures("store")

VALUE = "hunter" + "22"
SECRET = f"password={VALUE}"
CARD = "4111" + "1111" * 3


class Note(Model, NeverRecordMixin):
    agent = KeyField(default="ann")
    id = AutoKeyField()
    text = StringField(default="")
    uses = IntField()
    raw = BytesField()
    items = ListField()
    extra = DictField()
    tags = TagField()

    class Meta:
        partition_by = "agent"


@pytest.mark.parametrize(
    "values",
    [
        {"text": f"the login is {SECRET}"},
        {"raw": SECRET.encode()},
        {"items": [1, ("a", [SECRET])]},
        {"extra": {"nested": {"password": VALUE}}},
        {"extra": {SECRET: 1}},
        {"tags": ["ok", SECRET]},
        {"agent": SECRET},
        {"id": SECRET},
    ],
    ids=lambda values: next(iter(values)),
)
def test_a_secret_anywhere_declines_the_save_and_never_reaches_the_server(store, values):
    note = Note.create(**values)
    assert (note.was_saved, note.save(), Note.query.count()) == (False, False, 0)
    assert note._never_record_verdict.reason == "credential_assignment"
    assert Note.never_record_counts() == {"credential_assignment": 2}
    assert not holds(store, VALUE)


def test_a_key_may_be_random_or_look_like_a_card():
    assert Note.create(agent=CARD, id="aZ3kP9qL2mX7vB5nC8dF1gH4").was_saved
    assert not Note.create(text=CARD).was_saved


def test_a_declined_edit_leaves_the_record_and_a_clean_one_clears_the_verdict():
    note = Note.create(text="clean")
    note.text, note.uses = SECRET, 1
    assert note.save() is False
    assert note.save(update_fields=["uses"]) is True
    assert note._never_record_verdict is None
    assert Note.query.get(note.pk).to_dict(include=["text", "uses"]) == {"text": "clean", "uses": 1}


def test_the_scan_comes_after_the_key_check_and_before_validation():
    note = Note.create()
    note.text, note.uses = SECRET, "x"
    assert note.save() is False
    note.id = "other"
    with pytest.raises(KeyMutationError):
        note.save()


def test_an_error_does_not_repeat_the_value():
    with pytest.raises(ValueError, match="uses") as caught:
        Note(uses=SECRET)
    assert VALUE not in str(caught.value)


def test_the_log_is_newest_first_and_capped_while_the_counts_go_on(clock):
    with Defaults.override(NR_TOMBSTONE_LOG_MAX=2):
        for agent, text in [("ann", SECRET)] * 3 + [("bob", CARD), ("ann", "off the record")]:
            clock.advance(1)
            Note.create(agent=agent, text=text)
    log = Note.never_record_log()
    assert [(entry["detector"], clock.now - entry["at"]) for entry in log] == [
        ("marker_prose", 0),
        ("luhn", 1),
        ("assignment", 2),
    ]
    assert log[0].keys() == {"id", "reason", "detector", "at"}
    assert len({uuid.UUID(entry["id"]) for entry in log}) == 3
    assert Note.never_record_log(limit=2) == log[:2]
    assert Note.never_record_counts() == {
        "credential_assignment": 3,
        "payment_card": 1,
        "off_the_record": 1,
    }


def test_a_queued_drop_is_logged_by_execute(store):
    pipeline = ebbtide.batch()
    assert Note(text=SECRET).save(pipeline=pipeline) is pipeline
    assert keys_of(store) == []
    pipeline.execute()
    assert (len(Note.never_record_log()), Note.query.count()) == (1, 0)


def test_the_switch_turns_the_scan_off():
    with Defaults.override(NEVER_RECORD_ENABLED=False):
        assert Note.create(text=SECRET).was_saved
