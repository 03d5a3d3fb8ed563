"""Times search by meaning at 20,000 x 384, beside faiss's flat index on one thread.

    pip install faiss-cpu
    python benches/vector_speed.py

It works in a scratch namespace of the default store. The embedder looks vectors up, so no model's
time is counted.
"""

import statistics
import time
import uuid

import faiss
import numpy as np

import ebbtide

ENTRIES, DIMENSIONS, VOCABULARY, QUERIES = 20_000, 384, 8_000, 300

random = np.random.default_rng(1)
DIRECTIONS = random.standard_normal((VOCABULARY, DIMENSIONS), np.float32)
# Zipf's law, less the commonest words, which are stop words in real text.
FREQUENCIES = 1 / np.arange(30, VOCABULARY + 30)


def texts(count, words):
    drawn = random.choice(VOCABULARY, (count, words), p=FREQUENCIES / FREQUENCIES.sum())
    return [" ".join(f"w{word}" for word in row) for row in drawn]


def unit_vector(text):
    vector = DIRECTIONS[[int(word[1:]) for word in text.split()]].sum(axis=0)
    return vector / np.linalg.norm(vector)


class Lookup:
    similarity_floor = 0.2

    def __init__(self, known):
        self.vectors = {text: unit_vector(text) for text in known}

    def embed(self, texts, input_type=None):
        return np.array([self.vectors[text] for text in texts])


def race(queries, **calls):
    """Runs the calls in turns, so that a busy machine slows them alike."""
    times = {name: [] for name in calls}
    for start in range(0, len(queries), 30):
        for name, call in calls.items():
            for query in queries[start : start + 30]:
                began = time.perf_counter()
                call(query)
                times[name].append(time.perf_counter() - began)
    for name, taken in times.items():
        print(f"{name:22} median {statistics.median(taken) * 1e3:.2f} ms")


def main(store):
    entries, queries = texts(ENTRIES, 14), texts(QUERIES, 4)
    lookup = Lookup([*entries, *queries])
    flat = faiss.IndexFlatIP(DIMENSIONS)
    flat.add(lookup.embed(entries))

    class Note(ebbtide.Model):
        owner = ebbtide.KeyField(default="bench")
        id = ebbtide.AutoKeyField()
        text = ebbtide.StringField()
        meaning = ebbtide.EmbeddingField("text", lookup)

        class Meta:
            partition_by = "owner"

    for start in range(0, ENTRIES, 200):
        pipeline = ebbtide.batch()
        for text in entries[start : start + 200]:
            Note.create(pipeline, text=text)
        pipeline.execute()
    notes = Note.query.filter(owner="bench")

    bank, plain = (ebbtide.Memory("bench", store=store, embedder=one) for one in (lookup, None))
    for start in range(0, ENTRIES, 25):
        turns = [{"role": "user", "content": text} for text in entries[start : start + 25]]
        bank.ingest(turns, thread=f"t{start}")
    began = time.perf_counter()
    bank.recall(queries[0])
    print(f"first recall, which loads the mirror: {time.perf_counter() - began:.2f} s")

    def nearest(query):
        return [entries[at] for at in flat.search(lookup.embed([query]), 10)[1][0]]

    shared = [{n.text for n in notes.semantic_search(q)} & {*nearest(q)} for q in queries]
    print(f"of faiss's top 10, semantic_search has {statistics.fmean(map(len, shared)):.3f}")
    race(
        queries,
        faiss_flat=nearest,
        semantic_search=notes.semantic_search,
        recall_with_vectors=bank.recall,
        recall_without=plain.recall,
    )


if __name__ == "__main__":
    faiss.omp_set_num_threads(1)
    with ebbtide.Store(namespace=f"bench-{uuid.uuid4().hex}") as scratch:
        ebbtide.set_default_store(scratch)
        try:
            main(scratch)
        finally:
            ebbtide.Memory("bench", store=scratch).erase()
