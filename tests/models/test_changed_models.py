"""Rows that were stored before their model changed."""

import pytest

from ebbtide import (
    BM25Field,
    ConfidenceField,
    DecayingSortedField,
    FloatField,
    IndexedField,
    IntField,
    KeyField,
    KeyMutationError,
    ListField,
    Model,
    SortedField,
    StringField,
    SupersessionProtocol,
    TagField,
    ValidityField,
)

pytestmark = pytest.mark.usefixtures("store")


def version(**fields):
    return type("Note", (Model,), {"id": KeyField(), "text": StringField(), **fields})


def ids(records):
    return [record.id for record in records]


def test_a_new_field_reads_filters_sorts_and_counts_as_its_default():
    version().create(id="old")
    new = version(status=IndexedField(default="open"), rank=SortedField(type=int, default=5))
    new.create(id="low", status=None, rank=1)
    assert new.query.get(id="old").status == "open"
    for terms in ({"status": "open"}, {"status__startswith": "op"}, {"rank__gt": 2}):
        assert ids(new.query.filter(**terms)) == ["old"]
    assert ids(new.query.filter(status__isnull=True)) == ["low"]
    assert ids(new.query.filter().order_by("rank")) == ["low", "old"]
    assert new.query.get(id="old").atomic_increment("rank", 1) == 6


def test_a_save_stores_new_defaults_but_undoes_no_edit():
    version().create(id="n")
    new = version(items=ListField(default=list), tags=TagField(), rank=SortedField(default=2.0))
    editor, idler = new.query.get(id="n"), new.query.get(id="n")
    editor.items.append(1)
    editor.tags = ["a"]
    editor.save()
    idler.save()
    note = version(items=ListField(), tags=TagField(), rank=FloatField()).query.get(id="n")
    assert (note.items, note.tags, note.rank) == ([1], ["a"], 2.0)


def test_an_older_model_keeps_the_fields_that_it_does_not_know():
    new = version(extra=IntField())
    new.create(id="n", extra=1)
    note = version().query.get(id="n")
    note.text = "edited"
    note.save()
    assert note.to_dict() == {"id": "n", "text": "edited"}
    assert new.query.get(id="n").extra == 1


def test_a_value_of_a_former_type_loads_and_is_converted_by_a_save():
    version(size=StringField()).create(id="n", size="3")
    new = version(size=IntField())
    new.query.get(id="n").save()
    assert new.query.get(size=3).size == 3


def test_memory_fields_can_be_added_to_stored_rows(clock, engine):
    for name in ("older", "newer"):
        version().create(id=name, text=f"{name} note")
        clock.advance(days=2)
    new = version(
        fresh=DecayingSortedField(),
        trust=ConfidenceField(),
        valid=ValidityField(),
        words=BM25Field(source="text"),
    )
    newer, older = new.query.top_by_decay()
    assert ids([newer, older]) == ["newer", "older"]
    assert new.query.keyword_search("older") == [older]
    assert ConfidenceField.update_confidence(older, "trust", 0.9) == pytest.approx(0.7)
    SupersessionProtocol.invalidate(newer)
    assert new.query.top_by_decay() == [older]


def test_a_ranking_follows_a_new_base_field(engine):
    def weighted_by(base):
        fresh = DecayingSortedField(base_score_field=base)
        return version(a=FloatField(), b=FloatField(), fresh=fresh)

    weighted_by("a").create(id="a", a=2, b=1)
    weighted_by("a").create(id="b", a=1, b=2)
    assert ids(weighted_by("b").query.top_by_decay()) == ["b", "a"]
    assert ids(weighted_by("a").query.top_by_decay()) == ["a", "b"]


def test_a_row_moves_to_a_key_with_a_new_field():
    version().create(id="n")
    new = version(region=KeyField(default="eu"))
    (note,) = new.query.all()
    with pytest.raises(KeyMutationError):
        note.save()
    note.save(migrate_key=True)
    assert new.query.all() == [new.query.get("Note:n:eu")]
