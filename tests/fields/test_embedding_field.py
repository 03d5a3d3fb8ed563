import math
import random

import pytest

import ebbtide
from ebbtide import (
    BM25Field,
    ContextAssembler,
    EmbeddingField,
    KeyField,
    Model,
    ModelException,
    NeverRecordMixin,
    QueryException,
    SortedField,
    StringField,
    SupersessionProtocol,
    ValidityField,
)
from ebbtide.recipes._assembly import is_keyword_like
from tests.embedders import Words, stored_vectors, vectors_of


class Note(NeverRecordMixin, Model):
    agent_id = KeyField(default="alice")
    name = KeyField()
    text = StringField()
    weight = SortedField(type=float, default=0.0)
    keywords = BM25Field("text")
    meaning = EmbeddingField("text")
    validity = ValidityField()

    class Meta:
        partition_by = "agent_id"


@pytest.fixture(autouse=True)
def words(store):
    provider = Words()
    ebbtide.configure(embedding_provider=provider)
    yield provider
    ebbtide.configure(embedding_provider=None)


def notes(**texts):
    return [Note.create(name=name, text=text) for name, text in texts.items()]


def found(query, *args, **options):
    return [note.name for note in Note.query.semantic_search(query, *args, **options)]


def cosine(a, b):
    return sum(x * y for x, y in zip(a, b, strict=True)) / math.hypot(*a) / math.hypot(*b)


def test_ranks_by_positive_cosine_as_plain_floats_do(words):
    draw = random.Random(3)
    texts = {f"n{n}": " ".join(f"w{draw.randrange(30)}" for _ in range(4)) for n in range(60)}
    for name, text in texts.items():
        Note.create(agent_id=draw.choice("ab"), name=name, text=text)
    query, scores = words.vector("w1 w2"), {}
    exact = {name: cosine(query, words.vector(text)) for name, text in texts.items()}

    def note_score(key, score):
        scores[key.split(":")[-1]] = score
        return True

    positive = {name: value for name, value in exact.items() if value > 0}
    assert 10 < len(positive) < 60
    assert found("w1 w2", limit=99, post_filter=note_score) == sorted(positive, key=exact.get)[::-1]
    assert scores == pytest.approx(positive, abs=5e-5)
    assert words.seen("query") == ["w1 w2"]


def test_indexes_add_to_the_cosine():
    notes(dog="dog")
    Note.create(name="heavy", text="tax", weight=3.0)
    assert found("puppy", {"weight": 1.0}) == ["heavy", "dog"]
    assert found("puppy", {"weight": 0.1}) == ["dog", "heavy"]
    assert found("puppy", {"weight": 0.1}, min_score=0.9) == ["dog"]


def test_obeys_the_filter_and_the_gate_before_the_limit():
    old, _ = notes(old="dog", far="dog tax sea")
    Note.create(agent_id="bob", name="bobs", text="dog")
    SupersessionProtocol.invalidate(old)
    (note,) = Note.query.filter(agent_id="alice").semantic_search("puppy", limit=1)
    assert note.name == "far"


def test_embeds_only_a_text_that_changed(store, words):
    (note,) = notes(a="dog")
    note.weight = 1.0
    note.save()
    Note.query.get(agent_id="alice", name="a").save()
    note.text = "car"
    note.save(update_fields=["weight"])
    assert words.seen() == ["dog"]
    note.save()
    assert stored_vectors(store, words) == vectors_of(["car"], words)


@pytest.mark.parametrize("text", [None, "", " \u2003"])
def test_no_text_has_no_vector(store, words, text):
    (note,) = notes(a="dog")
    note.text = text
    note.save()
    assert (stored_vectors(store, words), EmbeddingField.embed(Note)) == ([], 0)


def test_a_rename_keeps_the_vector_and_a_delete_removes_it(store, words):
    (note,) = notes(a="dog")
    assert found("puppy") == ["a"]
    note.name = "b"
    note.save(migrate_key=True)
    assert (found("puppy"), words.seen()) == (["b"], ["dog"])
    note.delete()
    assert (found("puppy"), stored_vectors(store, words)) == ([], [])


def test_a_declined_text_never_reaches_the_provider(words):
    assert not notes(a="off the record: I quit")[0].was_saved
    assert words.calls == []


def test_a_failure_or_a_wrong_size_raises_and_stores_nothing(words):
    words.is_down = True
    with pytest.raises(RuntimeError, match="the model is down"):
        notes(a="dog")
    words.is_down, words.dimensions = False, 3
    with pytest.raises(ValueError, match="3 dimensions, not 256"):
        notes(a="dog")
    assert Note.query.count() == 0


def test_no_working_provider_is_an_error_and_not_an_empty_result(words):
    notes(a="dog")
    words.is_down = True
    with pytest.raises(ebbtide.ProviderError, match="the model is down"):
        found("puppy")
    ebbtide.configure(embedding_provider=None)
    with pytest.raises(ebbtide.EbbtideError, match="provider"):
        found("puppy")


def test_records_from_before_the_provider_are_embedded_by_a_save_or_a_call(words):
    ebbtide.configure(embedding_provider=None)
    first, _ = notes(a="dog", b="dog cat")
    ebbtide.configure(embedding_provider=words)
    first.save()
    assert found("puppy") == ["a"]
    assert EmbeddingField.embed(Note) == 1
    assert found("puppy") == ["a", "b"]


def test_another_provider_is_refused_until_it_replaces_the_vectors():
    notes(a="dog")
    ebbtide.configure(embedding_provider=Words("new"))
    for call in (lambda: notes(b="cat"), lambda: found("puppy")):
        with pytest.raises(ebbtide.EmbedderMismatch):
            call()
    assert (EmbeddingField.embed(Note, replace=True), found("puppy")) == (1, ["a"])


def test_two_fields_keep_their_own_vectors(store):
    class Article(Model):
        title, body = StringField(), StringField()
        by_title = EmbeddingField("title", Words("small", 128))
        by_body = EmbeddingField("body", auto_embed=False)

    def titles(query, field):
        return [a.title for a in Article.query.semantic_search(query, min_score=0.5, field=field)]

    Article.create(title="dog", body="car")
    assert titles("automobile", "by_body") == []
    assert EmbeddingField.embed(Article, "by_body") == 1
    for _ in range(2):
        assert titles("automobile", "by_body") == titles("puppy", "by_title") == ["dog"]
        assert titles("puppy", "by_body") == []
        store.close()
    with pytest.raises(QueryException, match="name one"):
        Article.query.semantic_search("dog")


def test_the_source_must_be_text():
    with pytest.raises(ModelException, match="text field"):
        type("Bad", (Model,), {"meaning": EmbeddingField("missing")})


class TestAssembler:
    def assemble(self, cue, **options):
        assembler = ContextAssembler(Note, {"weight": 1.0}, max_items=2, **options)
        return assembler.assemble({"topic": cue}, agent_id="alice", emit_trace=True)

    def test_auto_is_hybrid_and_lexical_leaves_vectors_out(self):
        notes(dog="our dog", tax="tax forms")
        assert ContextAssembler(Note, {"weight": 1.0}).retrieval_mode == "hybrid"
        assert [note.name for note in self.assemble("puppy").records] == ["dog"]
        assert self.assemble("volcano").records == []
        assert self.assemble("puppy", retrieval_mode="lexical").records == []

    @pytest.mark.parametrize(("cue", "score"), [("the dog", 2 / 61), ("the Dog", 1 / 61)])
    def test_the_preset_fuses_ranks_unless_the_cue_is_keyword_like(self, cue, score):
        notes(dog="our dog", tax="tax forms")
        best = self.assemble(cue, preset="popoto").metadata["trace"][0]
        assert (best["key"], best["score"]) == ("Note:alice:dog", pytest.approx(score))

    def test_the_vectors_may_be_of_another_field_than_the_keywords(self):
        class Report(Model):
            title, body = StringField(), StringField()
            weight = SortedField(type=float, default=0.0)
            keywords, meaning = BM25Field("title"), EmbeddingField("body")

        Report.create(title="pets", body="tax " * 200 + "dog " * 100)
        Report.create(title="money", body="tax")
        result = ContextAssembler(Report, {"weight": 1.0}).assemble({"topic": "puppy"})
        assert [report.title for report in result.records] == ["pets"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("where does Alice work", True),
        ('the "blue door" story', True),
        ("invoice 4411", True),
        ("what happened on 2024-05-01", True),
        ("where did I meet Alice", False),
        ("Alice likes tea", False),
        ("reset the API key", False),
        ("tea. What Is The best", False),
        ("it's bob's", False),
        ("", False),
    ],
)
def test_keyword_like(query, expected):
    assert is_keyword_like(query) is expected
