import pytest

import ebbtide
from ebbtide import (
    ExistenceFilter,
    FrequencySketch,
    KeyField,
    Model,
    ModelException,
    NeverRecordMixin,
    StringField,
)
from ebbtide.memory import Memory
from ebbtide.store.table import Step
from tests.inspection import dump, keys_of

TEXTS = ["redis cache redis", "redis cluster setup guide", "python guide"]


def note_model(bloom=None, counts=None):
    class Note(NeverRecordMixin, Model):
        agent = KeyField()
        name = KeyField()
        text = StringField(default="")
        seen = ExistenceFilter(fingerprint_fn=lambda note: note.text, **bloom or {})
        often = FrequencySketch(fingerprint_fn=lambda note: note.text, **counts or {})

        class Meta:
            partition_by = "agent"

    return Note


Note = note_model()


def words(start, count):
    return [str(1_000_000 + number) for number in range(start, start + count)]


def test_terms_are_found_and_counted_once_for_each_save(any_store):
    for number, text in enumerate(TEXTS):
        Note.create(agent="a", name=number, text=text)
    assert Note.often.get_frequency(Note, "redis") == 2
    assert Note.often.get_frequency(Note, "redis cache") == 1
    assert Note.often.get_frequency(Note, "redis kubernetes") == 0
    assert Note.seen.might_exist(Note, "Kubernetes CLUSTERS")
    assert Note.seen.definitely_missing(Note, "kubernetes ingress")


def test_reads_span_partitions_unless_one_is_named(any_store):
    Note.create(agent="a", name=1, text="salary review")
    Note.create(agent="b", name=1, text="salary lunch")
    assert Note.often.get_frequency(Note, "salary") == 2
    assert Note.often.get_frequency(Note, "review lunch") == 1
    assert Note.often.get_frequency(Note, "salary", partition="a") == 1
    assert Note.seen.might_exist(Note, "lunch")
    assert Note.seen.definitely_missing(Note, "lunch", partition="a")
    assert Note.seen.definitely_missing(Note, "lunch", partition="nobody")


def test_reading_an_empty_sketch_writes_nothing(store):
    assert Note.seen.definitely_missing(Note, "anything", partition="a")
    assert Note.often.get_frequency(Note, "anything") == 0
    assert keys_of(store) == []


def test_only_erasure_forgets(store):
    note = Note.create(agent="a", name=1, text="redis")
    note.save()
    note.delete()
    assert Note.seen.might_exist(Note, "redis")
    assert Note.often.get_frequency(Note, "redis") == 2
    Memory("a", store=store).erase()
    assert keys_of(store) == []


def test_text_without_terms_counts_whole(store):
    Note.create(agent="a", name=1, text="To be")
    assert Note.seen.might_exist(Note, "to be")
    assert Note.seen.definitely_missing(Note, "to")


def test_the_default_fingerprint_is_the_key(store):
    class Host(Model):
        name = KeyField()
        seen = ExistenceFilter()

    Host.create(name="atlas")
    assert Host.seen.might_exist(Host, "atlas")
    assert Host.seen.definitely_missing(Host, "borealis")


def test_a_save_that_does_not_apply_adds_nothing(store):
    gone = Note.create(agent="a", name=1, text="first")
    gone.delete()
    before = dump(store)
    queued = ebbtide.batch()
    Note.create(queued, agent="a", name=2, text="queued")
    gone.save(queued)
    with pytest.raises(ebbtide.RecordDeleted):
        queued.execute()
    assert dump(store) == before
    assert not Note.create(agent="a", name=3, text="off the record: raise").was_saved
    assert Note.seen.definitely_missing(Note, "queued raise")


@pytest.mark.parametrize("error_rate", [0.1, 0.01])
def test_a_full_filter_misses_nothing_and_keeps_its_error_rate(store, error_rate):
    model = note_model(bloom={"error_rate": error_rate, "capacity": 5000})
    note = model.create(agent="a", name=1, text=" ".join(words(0, 5000)))

    def found(terms):
        return sum(Step(note._table, "read.estimate", model.seen._terms(" ".join(terms))).run())

    assert found(words(0, 5000)) == 5000
    assert error_rate / 3 < found(words(5000, 40_000)) / 40_000 < error_rate * 1.15


def test_a_crowded_sketch_never_counts_too_few(store):
    model = note_model(counts={"width": 64, "depth": 3})
    for number in range(1, 11):
        model.create(agent="a", name=number, text=" ".join(words(0, 4 * number)))
    errors = [
        model.often.get_frequency(model, word) - (10 - number // 4)
        for number, word in enumerate(words(0, 40))
    ]
    assert min(errors) == 0
    assert errors.count(0) > 25


def test_a_partition_keeps_the_shape_of_its_first_save(store):
    note_model({"capacity": 10}, {"width": 5, "depth": 2}).create(agent="a", name=1, text="redis")
    Note.create(agent="a", name=2, text="redis")
    assert Note.seen.might_exist(Note, "redis")
    assert Note.often.get_frequency(Note, "redis") == 2


def test_a_small_partition_stays_small(store):
    note = Note.create(agent="a", name=1, text="redis cluster setup guide")
    side = dump(store)[note._table.keys.keys[1]]
    assert sum(len(value) for name, value in side.items() if name.startswith(b"k")) < 400


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *[(ExistenceFilter, {"error_rate": rate}) for rate in (0.0, 1.0, float("nan"), 1e-300)],
        *[(ExistenceFilter, {"capacity": size}) for size in (0, 1.5, True)],
        (ExistenceFilter, {"fingerprint_fn": "text"}),
        (ExistenceFilter, {"language": "klingon"}),
        *[(FrequencySketch, {"depth": depth}) for depth in (0, 8)],
        (FrequencySketch, {"width": 0}),
    ],
)
def test_bad_options_are_refused(kind, options):
    with pytest.raises(ModelException, match=next(iter(options))):
        kind(**options)
