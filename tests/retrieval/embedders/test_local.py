"""The real model, which the first run downloads."""

import json
import multiprocessing
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from ebbtide import LocalEmbedder, Memory, ProviderError, Store
from ebbtide.exceptions import MissingExtra
from ebbtide.retrieval.embedders import local

FACTS = [
    "I adopted a beagle last spring.",
    "Deploys go out on Thursday.",
    "My sister lives in Lisbon.",
    "The staging database runs Postgres 16.",
    "I am allergic to peanuts.",
]


@pytest.fixture(scope="module")
def embedder():
    return LocalEmbedder(threads=1)


@pytest.fixture
def bank(store, embedder):
    memory = Memory("alice", store=store, embedder=embedder)
    assert memory.remember_many(FACTS).embedding_error is None
    return memory


@pytest.mark.parametrize(
    ("query", "fact"),
    [("do I have a dog?", 0), ("relatives in Portugal", 2), ("which foods make me sick?", 4)],
)
def test_finds_a_fact_that_shares_no_word_with_the_query(bank, query, fact):
    without = Memory("alice", embedder="none").recall(query)
    assert not any(hit.why.terms or "meaning" in hit.why for hit in without)
    hit = bank.recall(query)[0]
    assert hit.text == FACTS[fact]
    assert sum(hit.why.values()) == pytest.approx(hit.score)


@pytest.mark.parametrize("query", ["quantum chromodynamics", "who won the 1966 World Cup?", " "])
def test_an_unrelated_query_returns_nothing(bank, query):
    assert bank.recall(query) == []


def test_a_vector_does_not_depend_on_its_batch(embedder):
    texts = ["short", "word " * 3000, "", "東京に住んでいます"]
    for text, vector in zip(texts, embedder.embed(texts), strict=True):
        assert len(vector) == 384
        assert vector == pytest.approx(embedder.embed([text])[0], abs=1e-5)


def copy_of(embedder, folder):
    folder.mkdir()
    for name in ("onnx/model.onnx", "tokenizer.json", "config.json"):
        (folder / Path(name).name).symlink_to(embedder._files.find(name))
    return folder


def test_a_folder_is_the_same_embedder_wherever_it_is(embedder, tmp_path):
    here, there = (LocalEmbedder(copy_of(embedder, tmp_path / name), threads=1) for name in "ab")
    assert here.name == there.name != LocalEmbedder(tmp_path / "a", pooling="cls").name
    assert here.embed(["hello"])[0] == pytest.approx(embedder.embed(["hello"])[0], abs=1e-6)


def test_a_folder_that_lacks_a_file_is_named_at_once(tmp_path):
    with pytest.raises(ProviderError, match=r"has no onnx/model\.onnx"):
        LocalEmbedder(tmp_path)


def test_a_missing_extra_is_named_at_once(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(MissingExtra, match=r"ebbtide\[embed\]"):
        LocalEmbedder()


def test_the_command_line_works_offline_once_the_model_is_cached(bank, memory, store):
    def run(*words, **settings):
        where = {"EBBTIDE_URL": store.url, "EBBTIDE_NAMESPACE": store.namespace}
        settings = {**os.environ, **where, "HF_HUB_OFFLINE": "1", **settings}
        command = [sys.executable, "-m", "ebbtide", *words, "--bank", "alice", "--json"]
        return subprocess.run(command, env=settings, capture_output=True, text=True, check=False)

    Memory("alice", embedder="none").remember("I play the cello.")
    assert json.loads(run("embed", "--embedder", "local").stdout)["embedded"] == 1
    hits = json.loads(run("recall", "musical instrument", EBBTIDE_EMBEDDER="local").stdout)
    assert [hit["text"] for hit in hits] == ["I play the cello."]
    failed = run("embed", "--replace", "--embedder", "local:nobody/nothing")
    assert (failed.returncode, failed.stderr.count("\n")) == (1, 1)
    assert "nobody/nothing" in failed.stderr


def test_a_fork_can_embed():
    shared = LocalEmbedder(threads=2)
    expected = shared.embed(["hello"])[0][0]
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(abs(shared.embed(["hello"])[0][0] - expected) > 1e-6), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_a_client_that_is_told_nothing_gets_the_same_hits(bank, store, clock):
    with Store(store.url, namespace=store.namespace, clock=clock) as other:
        hits = Memory("alice", store=other).recall("do I have a dog?")
    assert [hit.id for hit in hits] == [hit.id for hit in bank.recall("do I have a dog?")] != []


def test_every_model_that_the_manual_names_is_pinned():
    page = (Path(__file__).parents[3] / "docs/embeddings.md").read_text()
    named = set(
        re.findall(r"(?:Xenova|intfloat|cross-encoder|sentence-transformers)/[\w.-]+", page)
    )
    assert named == local._REVISIONS.keys()
    found = local.ModelFiles(local.DEFAULT_MODEL, None).find("config.json")
    assert found.parent.name == local._REVISIONS[local.DEFAULT_MODEL]
