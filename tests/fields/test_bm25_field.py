import pytest

from ebbtide import (
    BM25Field,
    IntField,
    KeyField,
    LimitExceeded,
    Model,
    ModelException,
    QueryException,
    StringField,
)

TEXTS = {"a": "redis cache redis", "b": "redis cluster setup guide", "c": "python guide"}
SCORES = [pytest.approx(0.646255, abs=1e-6), pytest.approx(0.413603, abs=1e-6)]


class Doc(Model):
    agent = KeyField(default="ann")
    id = KeyField()
    text = StringField()
    words = BM25Field(source="text")

    class Meta:
        partition_by = "agent"


@pytest.fixture(autouse=True)
def _docs(store):
    for name, text in TEXTS.items():
        Doc.create(id=name, text=text)


def search(text, **terms):
    return Doc.query.filter(agent="ann", **terms).keyword_search(text)


def test_scores_follow_the_formula_over_unique_terms():
    found = BM25Field.search(Doc, "words", "Redis redis")
    assert found == list(zip(["Doc:ann:a", "Doc:ann:b"], SCORES, strict=True))
    assert [(doc.pk, doc._bm25_score) for doc in search("redis")] == found


def test_other_partitions_and_records_without_terms_move_no_score():
    for name, text in enumerate([None, "", "?!"]):
        Doc.create(id=name, text=text)
        Doc.create(agent="bob", id=name, text="redis")
    assert [doc._bm25_score for doc in search("redis")] == SCORES
    assert len(Doc.query.keyword_search("redis")) == 5


def test_a_filter_or_allowed_keys_come_before_the_limit():
    expected = [("Doc:ann:b", SCORES[1])]
    assert BM25Field.search(Doc, "words", "redis", 1, allowed_keys={b"Doc:ann:b"}) == expected
    assert BM25Field.search(Doc, "words", "redis", allowed_keys=[]) == []
    assert [doc.id for doc in Doc.query.filter(id="b").keyword_search("redis", limit=1)] == ["b"]


def test_the_index_follows_edits_and_deletes():
    a, b = search("redis")
    a.text = "walrus"
    a.save(update_fields=["text"])
    b.delete()
    assert (search("redis"), search("walrus"), search("")) == ([], [a], [])


def test_a_bad_search_is_refused():
    with pytest.raises(QueryException):
        Doc.query.keyword_search("redis", field="text")
    with pytest.raises(LimitExceeded, match="64 KiB"):
        search("x" * 65_537)
    with pytest.raises(TypeError):
        search(None)


@pytest.mark.parametrize(
    "options", [{"source": "nothing"}, {"source": "size"}, {"source": "text", "language": "elvish"}]
)
def test_a_bad_declaration_is_refused(options):
    with pytest.raises(ModelException):
        type("Bad", (Doc,), {"size": IntField(), "words": BM25Field(**options)})
