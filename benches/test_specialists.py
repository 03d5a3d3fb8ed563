"""Kernel against kernel at 20,000 texts: BM25 beside bm25s and tantivy, vectors beside faiss.

No round trip is timed. Our time includes reading the query and copying out ten rows. The rivals
get queries that are parsed already, and return numbers only.
"""

import random
import re

import bm25s
import faiss
import pytest
import Stemmer
import tantivy

import ebbtide
from benches import corpus
from benches.notes import in_batches
from benches.timing import in_turn
from benches.vectors import DIMENSIONS, Lookup, passage_model

TEXTS, ROUNDS = 20_000, 1000
Passage = passage_model()


@pytest.fixture(scope="module")
def texts():
    rng = random.Random(0)
    # One vector for each, as faiss has: a longer text is cut into chunks.
    return [" ".join(corpus.line(rng).split()[:60]) for _ in range(TEXTS)]


@pytest.fixture(scope="module")
def mirror(store, texts):
    def create(number, pipeline):
        Passage.create(pipeline, number=number, text=texts[number])

    in_batches(ebbtide, create, range(TEXTS))
    with store._mirrors.of(Passage._meta.table(())) as current:
        yield current


def terms(texts):
    stemmer = Stemmer.Stemmer("english")
    options = {"stopwords": "en_plus", "stemmer": stemmer, "show_progress": False}
    return bm25s.tokenize(texts, return_ids=False, **options)


def bm25s_search(texts, questions):
    index = bm25s.BM25(k1=1.2, b=0.75, backend="numba")
    index.index(terms(texts), show_progress=False)

    def search(words):
        return index.retrieve([words], k=10, show_progress=False, n_threads=1).documents[0]

    return in_turn(search, terms(questions))


def tantivy_search(texts, questions):
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("terms", tokenizer_name="whitespace", index_option="freq")
    index = tantivy.Index(builder.build())
    writer = index.writer(num_threads=1)
    for words in terms(texts):
        writer.add_document(tantivy.Document(terms=" ".join(words)))
    writer.commit()
    writer.wait_merging_threads()
    index.reload()
    searcher = index.searcher()
    plain = [re.sub(r"\W", " ", " ".join(words)) for words in terms(questions)]
    queries = [index.parse_query(text, ["terms"]) for text in plain]
    return in_turn(lambda query: searcher.search(query, 10, count=False).hits, queries)


@pytest.mark.parametrize("rival", [bm25s_search, tantivy_search])
def test_bm25(mirror, texts, rival, medians, race):
    questions, scope = corpus.questions(200), Passage._meta.scope()
    queries = [Passage.keywords._search(scope, text) | {"limit": 10} for text in questions]
    ours, theirs = (
        in_turn(lambda query: mirror.find("search", query), queries),
        rival(texts, questions),
    )
    assert len(ours()) == len(theirs()) == 10
    name = rival.__name__.removesuffix("_search")
    race("BM25 top 10", *medians(ours, theirs, ROUNDS, ROUNDS), 1, name)


def test_vectors(mirror, texts, medians, race, report):
    faiss.omp_set_num_threads(1)
    flat, questions = faiss.IndexFlatIP(DIMENSIONS), corpus.questions(200)
    flat.add(Lookup().embed(texts))
    query = {"scope": Passage._meta.scope()}
    ours = in_turn(
        lambda similarity: similarity.rank(mirror, query, 10),
        [Passage.meaning._similarity(text) for text in questions],
    )
    theirs = in_turn(lambda one: flat.search(one[None], 10)[1][0], Lookup().embed(questions))
    shared = sum(
        len({found[0] for found in ours()} & {f"Passage:{number}" for number in theirs()})
        for _ in questions
    )
    report(f"of faiss's top 10, ours holds {shared / len(questions):.3f}")
    assert shared >= 9.9 * len(questions)
    race("vector top 10", *medians(ours, theirs, ROUNDS, ROUNDS), 1, "faiss")
