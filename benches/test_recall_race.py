"""`Memory.recall` at 20,000 turns, against Popoto's `assemble` on the same texts and server.

    pytest benches/test_recall_race.py

It starts its own server and takes a few minutes, most of them to load Popoto. Texts are spliced
from LoCoMo's turns, and queries are its questions. The embedder looks its vectors up, so that no
model's time is counted.
"""

import importlib
import itertools
import json
import random
import statistics
import time
from pathlib import Path

import numpy as np
import pytest

import ebbtide
from tests import servers

TURNS, TURNS_PER_THREAD, DIMENSIONS = 20_000, 25, 384
LOCOMO = Path(__file__).parents[2] / "shared" / "data" / "locomo-dev.json"
pytestmark = pytest.mark.skipif(not LOCOMO.exists(), reason=f"{LOCOMO} is absent")


class Lookup:
    """Random vectors that lean one way, so that about a sixth of a bank passes the floor."""

    max_batch_size = 256

    def __init__(self):
        self.vectors = np.random.default_rng(0).normal(0.58, 1, (4096, DIMENSIONS))

    def embed(self, texts, input_type=None):
        return self.vectors[[hash(text) % len(self.vectors) for text in texts]]


@pytest.fixture(scope="module")
def workload():
    conversations, rng = json.loads(LOCOMO.read_bytes()), random.Random(1)
    source = [turn for conversation in conversations for turn in conversation["turns"]]

    def spliced():
        head, tail = (turn["text"].split() for turn in rng.sample(source, 2))
        return " ".join(head[: len(head) // 2 + 1] + tail[len(tail) // 2 :])

    threads = []
    for _ in range(TURNS // TURNS_PER_THREAD):
        model = source[rng.randrange(len(source) - TURNS_PER_THREAD) :][:TURNS_PER_THREAD]
        said = model[0]["time"]
        threads.append([{"name": t["speaker"], "content": spliced(), "time": said} for t in model])
    questions = [q["question"] for conversation in conversations for q in conversation["questions"]]
    return threads, rng.sample(questions, 200)


@pytest.fixture(scope="module")
def server():
    with servers.start_server() as started:
        yield started


@pytest.fixture(scope="module")
def popoto_seconds(server, workload):
    with pytest.MonkeyPatch.context() as patch:
        # Popoto binds its server when it is imported.
        patch.setenv("REDIS_URL", server.url)
        popoto, recipes = map(importlib.import_module, ("popoto", "popoto.recipes"))
    assert popoto.get_redis().info()["process_id"] == server.admin.info()["process_id"]

    class Turn(popoto.Model):
        turn_id = popoto.KeyField()
        agent_id = popoto.KeyField()
        content = popoto.StringField(default="")
        importance = popoto.FloatField(default=0.5)
        relevance = popoto.DecayingSortedField(
            base_score_field="importance", partition_by="agent_id"
        )
        confidence = popoto.ConfidenceField()
        validity = popoto.ValidityField()
        content_bm25 = popoto.BM25Field(source="content")

    threads, questions = workload
    for number, turn in enumerate(itertools.chain(*threads)):
        text = f"{turn['name']}: {turn['content']}"
        Turn(turn_id=f"t{number}", agent_id="a", content=text).save()
    assembler = recipes.ContextAssembler(Turn, score_weights={"relevance": 1.0}, max_items=10)
    times = []
    for question in questions[:41]:
        started = time.perf_counter()
        assembler.assemble(query_cues={"topic": question}, agent_id="a")
        times.append(time.perf_counter() - started)
    return statistics.median(times)


@pytest.fixture(scope="module")
def bank(server, workload):
    with ebbtide.Store(server.url) as store:
        memory = ebbtide.Memory("a", store=store, embedder=Lookup())
        for number, turns in enumerate(workload[0]):
            memory.ingest(turns, thread=str(number))
    return "a"


@pytest.mark.parametrize(("embedder", "target"), [(None, 100), (Lookup, 40)])
def test_recall(benchmark, capsys, server, bank, workload, popoto_seconds, embedder, target):
    questions = itertools.cycle(workload[1])
    with ebbtide.Store(server.url) as store:
        memory = ebbtide.Memory(bank, store=store, embedder=embedder and embedder())
        started = time.perf_counter()
        assert len(memory.recall(next(questions))) == 10
        cold = time.perf_counter() - started
        benchmark.pedantic(lambda: memory.recall(next(questions)), rounds=600)
        held = store._mirrors.size / TURNS
    ours = benchmark.stats["median"]
    benchmark.extra_info.update(popoto_seconds=popoto_seconds, cold_seconds=cold, bytes=held)
    with capsys.disabled():
        print(
            f"\nRecall {'with' if embedder else 'without'} vectors: {ours * 1e3:.2f} ms, "
            f"Popoto {popoto_seconds * 1e3:.0f} ms, {popoto_seconds / ours:.0f} times faster "
            f"(first call {cold * 1e3:.0f} ms, mirror {held:.0f} bytes a turn)"
        )
    assert popoto_seconds / ours >= target
