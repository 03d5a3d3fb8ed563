"""Chooses the table's words, and asks three public models what each of them means."""

import re
import unicodedata
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

import numpy as np
import wordfreq
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from ebbtide import LocalEmbedder

CACHE = Path(__file__).parents[1] / ".tools" / "teachers.npz"

_WORDS = {"en": 56_000, "es": 24_000, "de": 24_000, "fr": 18_000}
# A spelling that several languages share is English, unless another uses it this much more.
_ENGLISH_BIAS = 30
# So many common English words tie the multilingual model to the others.
_ANCHORS = 12_000
_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class Teachers(NamedTuple):
    """A row for each word, the most frequent first. `frequency` is its share of running text."""

    words: np.ndarray
    frequency: np.ndarray
    is_english: np.ndarray
    wordllama: np.ndarray
    minilm: np.ndarray


def folded(word: str) -> str:
    decomposed = unicodedata.normalize("NFKD", word.casefold().replace("œ", "oe"))
    return "".join(c for c in decomposed if not unicodedata.combining(c) and c != "'")


def _vocabulary() -> list[tuple[str, str, str, float]]:
    """Each folded word, with its usual spelling, its language and its frequency."""
    best: dict[str, tuple[float, str, str]] = {}
    frequencies: dict[str, float] = {}
    for language, count in _WORDS.items():
        table = wordfreq.get_frequency_dict(language)
        for spelling in wordfreq.top_n_list(language, count):
            if re.fullmatch("[a-z]{1,24}", word := folded(spelling)):
                claim = table[spelling] * (_ENGLISH_BIAS if language == "en" else 1)
                best[word] = max(best.get(word, (0.0, "", "")), (claim, spelling, language))
                frequencies[word] = max(frequencies.get(word, 0.0), table[spelling])
    ordered = sorted(best, key=lambda word: (-frequencies[word], word))
    return [(word, *best[word][1:], frequencies[word]) for word in ordered]


def _wordllama(spellings: list[str]) -> np.ndarray:
    """The sum of a word's tokens. Its length says how much the word matters."""
    folder = Path(str(distribution("wordllama").locate_file("wordllama")))
    tokenizer = Tokenizer.from_file(str(folder / "tokenizers/l2_supercat_tokenizer_config.json"))
    (table,) = load_file(folder / "weights/l2_supercat_256.safetensors").values()
    table = table.astype(np.float32)

    def sums(texts: list[str]) -> np.ndarray:
        encoded = tokenizer.encode_batch(texts, add_special_tokens=False)
        return np.array([table[one.ids].sum(axis=0) for one in encoded])

    return (2 * sums(spellings) + sums([one.capitalize() for one in spellings])) / 3


def _embedded(embedder: LocalEmbedder, spellings: list[str]) -> np.ndarray:
    batches = (spellings[at : at + 4096] for at in range(0, len(spellings), 4096))
    return np.concatenate([np.array(embedder.embed(batch), np.float32) for batch in batches])


def _ridge(inputs: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    return np.linalg.solve(inputs.T @ inputs + np.eye(inputs.shape[1]), inputs.T @ outputs)


def ask() -> Teachers:
    """Takes minutes the first time. Foreign words are mapped into the English models' spaces."""
    if not CACHE.exists():
        words, spellings, languages, frequency = map(np.array, zip(*_vocabulary(), strict=True))
        is_english = languages == "en"
        wordllama = _wordllama(spellings.tolist())
        minilm = np.zeros((len(words), 384), np.float32)
        minilm[is_english] = _embedded(LocalEmbedder(), spellings[is_english].tolist())
        anchors = np.flatnonzero(is_english)[:_ANCHORS]
        known, foreign = (
            _embedded(LocalEmbedder(_MULTILINGUAL), spellings[rows].tolist())
            for rows in (anchors, ~is_english)
        )
        CACHE.parent.mkdir(exist_ok=True)
        np.savez(CACHE, words, frequency, is_english, wordllama, minilm, anchors, known, foreign)
    words, frequency, is_english, wordllama, minilm, anchors, known, foreign = np.load(
        CACHE
    ).values()
    centre = known.mean(axis=0)
    for space in (wordllama, minilm):
        space -= space[anchors].mean(axis=0) * (space is minilm)
        space[~is_english] = (foreign - centre) @ _ridge(known - centre, space[anchors])
    return Teachers(words, frequency, is_english, wordllama, minilm)
