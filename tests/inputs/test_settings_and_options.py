"""Options and hand-edited files get an error of ours that names the cause."""

import pytest

from ebbtide import (
    BM25Field,
    ConfidenceField,
    ContextAssembler,
    Defaults,
    EbbtideError,
    Memory,
    Model,
    UnreadableFile,
)
from ebbtide.recipes import DefaultMemory, ProvenanceJournal
from ebbtide.retrieval.weights import load_weights

HUGE = 10**5000
CALLS = {
    "embedder": lambda: Memory("a", embedder=HUGE),
    "section": lambda: Memory("a", weights={HUGE: {}}),
    "signal": lambda: Memory("a", weights={"signals": {HUGE: 1}}),
    "preset": lambda: ContextAssembler(DefaultMemory, {"relevance": 1.0}, preset=HUGE),
    "stated": lambda: ProvenanceJournal.append(agent_id="a", statement="Tea.", stated=HUGE),
    "constant": lambda: setattr(Defaults, "DECAY_RATE", HUGE),
    "field option": lambda: ConfidenceField(initial_confidence=HUGE),
    "order": lambda: alices().order_by(HUGE),
    "meta": lambda: type("Note", (Model,), {"Meta": type("Meta", (), {"order_by": HUGE})}),
    "aggregate": lambda: alices().composite_score({"relevance": 1.0}, aggregate=HUGE),
    "null": lambda: list(DefaultMemory.query.filter(agent_id__isnull=HUGE)),
    "prefix": lambda: list(DefaultMemory.query.filter(agent_id__startswith=HUGE)),
    "base": lambda: alices().top_by_decay(base_score_field=HUGE),
    "key": lambda: BM25Field.search(DefaultMemory, "content_bm25", "tea", allowed_keys=[HUGE]),
}


def alices():
    return DefaultMemory.query.filter(agent_id="alice")


@pytest.mark.parametrize("name", CALLS)
def test_a_number_too_long_to_print_is_refused_in_words(store, name):
    with pytest.raises(EbbtideError, match="a huge int"):
        CALLS[name]()


@pytest.mark.parametrize("read", [load_weights, Defaults.load])
@pytest.mark.parametrize(
    ("text", "cause"), [('{"a": 1, "a": 2}', "the key 'a' twice"), ("// mine\n{}", "not JSON")]
)
def test_a_bad_file_under_the_home_folder_is_named(tmp_path, monkeypatch, read, text, cause):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "mine.json").write_text(text)
    with pytest.raises(UnreadableFile, match=f"mine.json: .*{cause}"):
        read("~/mine.json")
