"""An argument of the wrong kind gets one of our errors, which says what is wrong."""

import pytest

import ebbtide
from ebbtide import Memory, ObservationProtocol
from ebbtide.recipes import ContextAssembler, DefaultMemory, MemoryLifecycle, SubconsciousMemory
from ebbtide.recipes.policy_cache import chi_squared_uniform

WEIGHTS = {"relevance": 1.0}


def alices():
    return DefaultMemory.query.filter(agent_id="alice")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda _: Memory("a").context("q", token_counter="cl100k_base"), "token_counter"),
        (lambda _: alices().composite_score(WEIGHTS, post_filter=0.5), "post_filter"),
        (lambda note: alices().fuse(post_filter=0.5, a=[(note.pk, 1)]), "post_filter"),
        (lambda note: alices().fuse(weights=[2.0], a=[(note.pk, 1)]), "weights"),
        (lambda _: alices().values(["content"]), "no field"),
        (lambda _: alices().filter(values=1), "values"),
        (lambda _: DefaultMemory.query.get(b"\xff"), "UTF-8"),
        (lambda note: note.touch(["relevance"]), "no field"),
        (lambda note: note.to_dict(include=True), "include"),
        (lambda note: DefaultMemory.bulk_create(note), "must be a list"),
        (lambda note: DefaultMemory.bulk_update(note, content="x"), "must be a list"),
        (lambda note: DefaultMemory.bulk_delete(note), "must be a list"),
        (lambda note: ObservationProtocol.on_surfaced(note), "must be a list"),
        (lambda note: ObservationProtocol.on_context_used(note, {}), "must be a list"),
        (lambda _: ebbtide.PredictionLedgerMixin.compute_prediction_error({"a": 1}, 1), "actual"),
        (lambda _: chi_squared_uniform(7, 1), "observed"),
        (lambda _: ebbtide.Field(type=[str]), "type"),
        (lambda _: ebbtide.BM25Field(source=["title", "body"]), "source"),
        (lambda _: ebbtide.DecayingSortedField(base_score_field=["a"]), "base_score_field"),
        (lambda _: ContextAssembler(DefaultMemory, WEIGHTS, content_field=["a"]), "no field"),
        (lambda _: SubconsciousMemory(agent_id="a", content_field=None), "content_field"),
        (lambda _: MemoryLifecycle(DefaultMemory, ["relevance"]), "importance_field"),
        (lambda _: MemoryLifecycle(DefaultMemory, "relevance", None, None, None, {1: 2}), "by 1"),
    ],
)
def test_the_error_is_ours_and_names_the_cause(store, call, cause):
    with pytest.raises(ebbtide.EbbtideError, match=cause):
        call(DefaultMemory.create(agent_id="alice", content="a note"))


def test_a_fusion_takes_any_limit_and_values_takes_one_name(store):
    note = DefaultMemory.create(agent_id="alice", content="a note")
    assert alices().fuse(limit=10**30, a=[(note.pk, 1)]) == [note]
    assert alices().filter(values="content") == [{"content": "a note"}]
