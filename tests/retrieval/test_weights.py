"""Weights as data, and the two ways to fuse signals."""

import json

import pytest

import ebbtide
from ebbtide import InvalidType, InvalidValue, Memory, UnreadableFile
from ebbtide.retrieval.weights import default_weights

TEXT_ALONE = {
    "signals": dict.fromkeys(default_weights()["signals"], 0) | {"text": 1},
    "prior": {"recency": 0, "importance": 0, "restatement": False},
}


class Item(ebbtide.Model):
    name = ebbtide.KeyField()


def scores(**options):
    memory = Memory("alice", **options)
    memory.remember_many(["tea", "tea with milk"])
    return [hit.score for hit in memory.recall("the tea")]


def fused(**options):
    a, b, c = (Item.create(name=name).db_key.redis_key for name in "abc")
    lists = {"vector": [(a, 0.9), (b, 0.8), (c, 0.1)], "keyword": [(c, 12), (b, 3)]}
    return [(item.name, round(item._rrf_score, 6)) for item in Item.query.fuse(**options, **lists)]


def test_rank_fusion_of_lists(store):
    assert fused(weights="cortex") == [("b", 0.024194), ("c", 0.02407), ("a", 0.016393)]


def test_score_fusion_of_lists(store):
    found = fused(weights={"keyword": 0.5}, method="score", k=1)
    assert found == [("c", 1.078947), ("b", 1.072368), ("a", 1)]


def test_one_k_reaches_fuse_and_recall(store, monkeypatch):
    assert scores(weights=TEXT_ALONE, fusion="rrf") == pytest.approx([1 / 61, 1 / 62])
    monkeypatch.setenv("EBBTIDE_RRF_K", "10")
    monkeypatch.setenv("EBBTIDE_FUSION", "rrf")
    assert dict(fused())["a"] == round(1 / 11, 6)
    assert scores(weights=TEXT_ALONE) == pytest.approx([1 / 11, 1 / 12])
    assert scores(weights=TEXT_ALONE, rrf_k=1) == pytest.approx([1 / 2, 1 / 3])
    assert scores(weights=TEXT_ALONE, fusion="score")[0] == pytest.approx(1)


@pytest.mark.parametrize("k", ["-1", "nan", "inf", "ten"])
def test_a_bad_k_names_its_variable(store, monkeypatch, k):
    monkeypatch.setenv("EBBTIDE_RRF_K", k)
    with pytest.raises(InvalidValue, match="EBBTIDE_RRF_K"):
        Memory("alice")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_weights_come_from_a_file(store, tmp_path, monkeypatch, encoding):
    path = tmp_path / "weights.json"
    path.write_text(json.dumps(TEXT_ALONE), encoding)
    assert scores(weights=path)[0] == pytest.approx(1) != scores()[0]
    monkeypatch.setenv("EBBTIDE_WEIGHTS", str(path))
    assert scores()[0] == pytest.approx(1)


@pytest.mark.parametrize(
    ("weights", "error", "message"),
    [
        ({"signals": {"txet": 1}}, InvalidValue, "no 'txet'"),
        ({"signals": {"text": float("nan")}}, InvalidValue, "signals.text"),
        ({"signals": {"text": 1e30}}, InvalidValue, "within"),
        ({"prior": {"recency": -1}}, InvalidValue, "prior.recency"),
        ({"prior": {"restatement": 1}}, InvalidType, "true or false"),
        ({"signals": [1]}, InvalidType, "map names"),
        ("absent.json", UnreadableFile, "absent.json"),
    ],
)
def test_bad_weights_are_refused(store, weights, error, message):
    with pytest.raises(error, match=message):
        Memory("alice", weights=weights)


def test_a_weight_holds_between_people_unless_they_have_their_own(store):
    said = [{"name": name, "content": f"{name} plays the piano."} for name in ("Ada", "Bo")]
    Memory("friends").ingest(said, thread="t")

    def share(weights):
        return Memory("friends", weights=weights).recall("piano")[0].why.get("text", 0)

    assert share({"signals": {"text": 0}}) == 0
    assert share({"between_people": {"text": 9}, "signals": {"text": 0}}) > 9
