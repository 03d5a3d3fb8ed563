import pytest

from ebbtide import (
    AccessTrackerMixin,
    BM25Field,
    DecayingSortedField,
    KeyField,
    Model,
    StringField,
)

pytestmark = pytest.mark.usefixtures("store")


class Note(AccessTrackerMixin, Model):
    id = KeyField(default="n")
    text = StringField(default="walrus")
    fresh = DecayingSortedField()
    words = BM25Field(source="text")


class Quiet(Note):
    _track_reads = False


def use_as_a_list(query):
    return len(query), query[0], list(query)


def test_reads_count_once_they_are_confirmed(clock):
    note = Note.create()
    for _ in range(2):
        clock.advance(10)
        note.on_read()
    latest = clock.now
    clock.advance(10)
    assert (note.access_count, note.last_accessed) == (0, None)
    assert (note.confirm_access(), note.confirm_access()) == (2, 0)
    note.on_read()
    assert (note.discard_staged_access(), note.confirm_access()) == (None, 0)
    note.save()
    assert (note.access_count, note.last_accessed) == (2, latest)


@pytest.mark.parametrize(
    ("read", "staged"),
    [
        (lambda query: query.get(id="n"), 1),
        (lambda query: query.get_many([query.model_class().pk]), 1),
        (lambda query: use_as_a_list(query.filter(text="walrus")), 1),
        (lambda query: query.filter().first(), 1),
        (lambda query: query.top_by_decay(), 1),
        (lambda query: query.keyword_search("walrus"), 1),
        (lambda query: query.composite_score({"fresh": 1}), 1),
        (lambda query: query.fuse(one=[(query.model_class().pk, 1)]), 1),
        (lambda query: query.all(), 0),
        (lambda query: query.count(id="n"), 0),
        (lambda query: query.model_class.exists(query.model_class().pk), 0),
        (lambda query: query.filter().values("id").all(), 0),
        (lambda query: query.filter().no_track().all(), 0),
        (lambda query: query.filter().no_track().top_by_decay(), 0),
    ],
)
def test_which_calls_stage_a_read(read, staged):
    note, quiet = Note.create(), Quiet.create()
    assert read(Note.query) and read(Quiet.query)
    assert (note.confirm_access(), quiet.confirm_access()) == (staged, 0)


def test_staged_reads_lapse_a_day_after_the_latest(clock):
    note = Note.create()
    for _ in range(2):
        note.on_read()
        clock.advance(86_399)
    assert note.confirm_access() == 2
    note.on_read()
    clock.advance(86_400)
    note.on_read()
    assert note.confirm_access() == 1


def test_an_unsaved_record_has_no_reads():
    Note().on_read()
    with pytest.raises(TypeError):
        Note().confirm_access()
    assert (Note().access_count, Note.create().confirm_access()) == (0, 0)
