"""The word table and the model of wording, read plainly. Training reads texts with these too."""

import math
import re
import unicodedata
from functools import cache
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parents[2] / "rust/core/src/meaning"
SENSE, SUBJECT, SLOTS, ROW_BITS, BUCKETS = 128, 64, 1 << 18, 17, 1 << 16
HEADS = ("tells", "prefers", "requests", "declines", "offers", "personal", "recalls", "social")
SHORTEST_PIECE, LONGEST_WORD = 4, 24
_LETTERS = str.maketrans({"œ": "oe", "æ": "ae", "ø": "o", "ł": "l", "’": "'"})


def words(text):
    """In ASCII. A contraction is one word, any number is "0", and "?" is a word."""
    decomposed = unicodedata.normalize("NFD", text.casefold().translate(_LETTERS))
    plain = "".join(c for c in decomposed if not unicodedata.combining(c))
    plain = re.sub(r"(?<=[a-z])'(?=[a-z]{1,2}(?![a-z]))", "", plain)
    return ["0" if w.isdigit() else w for w in re.findall(r"[a-z]+|[0-9]+|\?", plain)]


def hashed(word):
    state = 0xCBF29CE484222325
    for byte in word.encode():
        state = (state ^ byte) * 0x100000001B3 % 2**64
    return mixed(state)


def mixed(state):
    return (state ^ state >> 32) * 0x9E3779B97F4A7C15 % 2**64


def place(word):
    """Its first slot, and the mark that tells it from others there."""
    return hashed(word) >> 46, hashed(word) >> 31 & 0x7FFF


def pieces(word, row_of):
    """The row of a known word, else those of the longest known words that it starts with."""
    if (row := row_of(word)) is not None:
        return [row]
    if len(word) > LONGEST_WORD:
        return []
    for length in range(len(word) - 1, SHORTEST_PIECE - 1, -1):
        if (row := row_of(word[:length])) is not None:
            rest = word[length:]
            return [row, *(pieces(rest, row_of) if len(rest) >= SHORTEST_PIECE else ())]
    return []


def buckets(text):
    """One for each word, and one for each word with the one before."""
    hashes = [hashed(word) for word in words(text)]
    pairs = [mixed((3 * a + b) % 2**64) for a, b in zip([1, *hashes], hashes, strict=False)]
    return [one >> 48 for one in hashes + pairs]


@cache
def _table():
    data = np.memmap(FOLDER / "words.bin", np.uint8, "r")
    return data[: 4 * SLOTS].view("<u4"), data[4 * SLOTS :].reshape(-1, SENSE + SUBJECT + 2)


@cache
def row_of(word):
    slots, (slot, mark) = _table()[0], place(word)
    while found := int(slots[slot]):
        if found >> ROW_BITS == mark:
            return found % (1 << ROW_BITS) - 1
        slot = (slot + 1) % SLOTS
    return None


def unit(vector):
    return vector / (np.linalg.norm(vector) or 1)


def sums(text):
    """Its sense and its subject, each the weighted sum of its words'."""
    rows = _table()[1][[row for word in words(text) for row in pieces(word, row_of)]]
    values, weights = rows[:, :-2].view(np.int8).astype(float), rows[:, -2:].astype(float)
    return weights[:, 0] @ values[:, :SENSE], weights[:, 1] @ values[:, SENSE:]


@cache
def vectors(text):
    return tuple(map(unit, sums(text)))


@cache
def wording(text):
    """The log odds of each head."""
    data = np.memmap(FOLDER / "wording.bin", np.uint8, "r")
    grams = data[: 8 * BUCKETS].view(np.int8).reshape(BUCKETS, 8)
    scales, biases, *dense = data[8 * BUCKETS :].view("<f4").reshape(-1, 8)
    found = buckets(text)
    counted = grams[found].sum(axis=0) * scales / math.sqrt(len(found) or 1)
    odds = counted + biases + np.concatenate(vectors(text)) @ np.array(dense)
    return dict(zip(HEADS, odds, strict=True))


def cosines(query, text):
    """Of sense and of subject. A stored text has a byte for each component."""

    def stored(vector):
        step = max(np.abs(vector).max(), 1e-6) / 127
        return np.round(vector / step) * step

    pairs = zip(vectors(query), vectors(text), strict=True)
    return [float(np.round(asked * 2**14) / 2**14 @ stored(said)) for asked, said in pairs]


def nearest_words(query, text):
    """How near the query's rarest words each come to some word of the text."""

    def content(some):
        return {row for word in words(some) for row in pieces(word, row_of) if row >= 400}

    def sense(row):
        return unit(_table()[1][row, :SENSE].view(np.int8).astype(float))

    rarities = {row: math.log(row / 100) for row in sorted(content(query))[-8:]}
    nearest = {row: max([0.3, *(sense(row) @ sense(o) for o in content(text))]) for row in rarities}
    return sum(
        rarities[row] / sum(rarities.values()) * (nearest[row] - 0.3) / 0.7 for row in rarities
    )
