"""Writes the word table. Each word has a sense, from the teachers, and a subject, from examples."""

from pathlib import Path

import numpy as np
from scipy import sparse

from tests.reference import meaning
from tests.reference.meaning import ROW_BITS, SENSE, SLOTS, SUBJECT, pieces, words
from training import teachers

EXAMPLES = Path(__file__).with_name("examples")

# A word that is this share of running text counts half.
_COMMON = 1e-3
_INPUTS, _HIDDEN = 384, 256
_STEPS, _GROUPS_PER_STEP, _RATE, _DECAY = 800, 256, 2e-3, 0.05
_SHARPNESS, _DROPPED_INPUTS, _DROPPED_WORDS = 10, 0.4, 0.1


def subject_groups() -> list[tuple[list[str], list[str]]]:
    """Prompts, each list with the statements that bear on them."""
    groups: list[tuple[list[str], list[str]]] = []
    for path in sorted(EXAMPLES.glob("subjects-*.txt")):
        for line in path.read_text().splitlines():
            if line.startswith("#"):
                groups.append(([], []))
            elif line.startswith(("?", ">")):
                groups[-1][line[0] == ">"].extend(filter(None, map(str.strip, line[1:].split("|"))))
    return groups


def _unit(rows: np.ndarray) -> np.ndarray:
    return (rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)).astype(np.float32)


class _Subjects:
    """A small network from a word's meaning to its subject, so that it also serves unseen words.

    It learns to put the sum of a prompt's words near the sums of the statements of its group.
    """

    def __init__(self, inputs: np.ndarray) -> None:
        self._inputs, self._random = inputs, np.random.default_rng(0)
        hidden = self._random.standard_normal((_INPUTS, _HIDDEN), np.float32) / _INPUTS**0.5
        out = self._random.standard_normal((_HIDDEN, SUBJECT), np.float32) / _HIDDEN**0.5
        self._layers = [hidden, out / 10, np.eye(_INPUTS, SUBJECT, dtype=np.float32)]

    def of_every_word(self) -> np.ndarray:
        hidden, out, direct = self._layers
        return np.maximum(self._inputs @ hidden, 0) @ out + self._inputs @ direct

    def learn(self, bags: sparse.csr_matrix, groups: list[tuple[range, range]]) -> None:
        """Adam, on two prompts and two statements from each of many groups at a time."""
        moments = [(np.zeros_like(layer), np.zeros_like(layer)) for layer in self._layers]
        for step in range(1, _STEPS + 1):
            chosen = self._random.choice(len(groups), _GROUPS_PER_STEP, replace=False).repeat(2)
            texts = [groups[at][side] for side in (0, 1) for at in chosen]
            batch = bags[[self._random.integers(some.start, some.stop) for some in texts]]
            gradients = self._gradients(batch, (chosen[:, None] == chosen).astype(np.float32))
            for layer, (mean, square), new in zip(self._layers, moments, gradients, strict=True):
                mean += 0.1 * (new - mean)
                square += 0.01 * (new * new - square)
                move = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
                layer -= _RATE * (1 - step / _STEPS) * (move + _DECAY * layer)

    def _gradients(self, batch: sparse.csr_matrix, belong: np.ndarray) -> list[np.ndarray]:
        (hidden, out, direct), count = self._layers, len(belong)
        rows, columns = np.unique(batch.indices, return_inverse=True)
        kept = batch.data * (self._random.random(len(columns)) > _DROPPED_WORDS)
        batch = sparse.csr_matrix((kept, columns, batch.indptr), (2 * count, len(rows)))
        mask = self._random.random((len(rows), _INPUTS), np.float32) > _DROPPED_INPUTS
        inputs = self._inputs[rows] * mask / np.float32(1 - _DROPPED_INPUTS)
        active = np.maximum(inputs @ hidden, 0)
        sums = batch @ (active @ out + inputs @ direct)
        lengths = np.linalg.norm(sums, axis=1, keepdims=True) + 1e-3
        prompts, statements = np.split(units := sums / lengths, 2)
        odds = np.exp(_SHARPNESS * prompts @ statements.T)
        error = odds / odds.sum(axis=1, keepdims=True) + odds / odds.sum(axis=0) - belong
        pull = np.vstack([error @ statements, error.T @ prompts]) * np.float32(_SHARPNESS / count)
        by_word = batch.T @ ((pull - units * (pull * units).sum(axis=1, keepdims=True)) / lengths)
        return [inputs.T @ (by_word @ out.T * (active > 0)), active.T @ by_word, inputs.T @ by_word]


def _subjects(vocabulary: list[str], inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    row_of = {word: row for row, word in enumerate(vocabulary)}.get
    texts: list[str] = []

    def placed(some: list[str]) -> range:
        texts.extend(some)
        return range(len(texts) - len(some), len(texts))

    groups = [(placed(prompts), placed(statements)) for prompts, statements in subject_groups()]
    held = [[row for word in words(text) for row in pieces(word, row_of)] for text in texts]
    rows, ends = np.concatenate(held).astype(int), np.cumsum([0, *map(len, held)])
    network = _Subjects(inputs)
    network.learn(sparse.csr_matrix((weights[rows], rows, ends)), groups)
    return network.of_every_word()


def _quantized(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A byte for each component, and one for what the word's bytes are multiplied by."""
    largest = np.abs(vectors).max(axis=1, keepdims=True)
    step = np.percentile(largest, 99.9) / 255
    weights = np.ceil(largest / step).clip(1, 255)
    values = np.round(vectors / (weights * step) * 127).clip(-127, 127)
    return values.astype(np.int8).view(np.uint8), weights.astype(np.uint8)


def _slots(vocabulary: list[str]) -> np.ndarray:
    slots = np.zeros(SLOTS, "<u4")
    for row, word in enumerate(vocabulary, 1):
        slot, mark = meaning.place(word)
        while slots[slot]:
            slot = (slot + 1) % SLOTS
        slots[slot] = mark << ROW_BITS | row
    return slots


def write() -> None:
    taught = teachers.ask()
    both = np.hstack([_unit(taught.wordllama), _unit(taught.minilm)])
    axes = np.linalg.eigh((both * taught.frequency[:, None] ** 0.3).T @ both)[1][:, ::-1]
    components = both @ axes[:, :_INPUTS].astype(np.float32)
    lengths = np.linalg.norm(taught.wordllama, axis=1)
    weights = (
        _COMMON / (_COMMON + taught.frequency) * lengths.clip(0, np.percentile(lengths, 70)) ** 0.5
    )
    weights, vocabulary = (weights / weights.max()).astype(np.float32), taught.words.tolist()
    subjects = _subjects(vocabulary, _unit(components) * np.float32(_INPUTS**0.5), weights)
    parts = [
        _quantized(part * weights[:, None]) for part in (_unit(components[:, :SENSE]), subjects)
    ]
    rows = np.hstack([values for values, _ in parts] + [weight for _, weight in parts])
    (meaning.FOLDER / "words.bin").write_bytes(_slots(vocabulary).tobytes() + rows.tobytes())
