"""Writes the model of wording: a logistic regression for each thing that a sentence may do."""

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from tests.reference import meaning
from tests.reference.meaning import BUCKETS, HEADS
from training.table import EXAMPLES, subject_groups

_MACHINE = "said-nonanswer said-offer said-answer"
_IMPERSONAL = "prompts-general prompts-social"
# For each head, the files whose lines do it, and those whose lines do not.
_LABELS = {
    "tells": (
        "said-fact said-preference statements",
        f"said-request said-chatter said-nonanswer said-offer prompts prompts-recall {_IMPERSONAL}",
    ),
    "prefers": ("said-preference", f"said-fact said-request said-chatter {_MACHINE} {_IMPERSONAL}"),
    "requests": (
        "said-request prompts prompts-recall prompts-general",
        f"said-fact said-preference said-chatter statements {_MACHINE}",
    ),
    "declines": (
        "said-nonanswer",
        "said-fact said-preference said-chatter said-offer said-answer statements",
    ),
    "offers": ("said-offer", "said-fact said-preference said-nonanswer said-answer statements"),
    "personal": ("prompts-recall prompts-task prompts statements", _IMPERSONAL),
    "recalls": ("prompts-recall", f"prompts-task statements {_IMPERSONAL}"),
    "social": ("prompts-social", "prompts-recall prompts-task prompts-general prompts statements"),
}
# A larger file counts as much as one of this many lines.
_MOST_LINES = 3500
_FREEDOM, _VECTOR_SHARE = 10, 0.7


def _features(texts: list[str]) -> sparse.csr_matrix:
    found = [meaning.buckets(text) for text in texts]
    values = [len(some) ** -0.5 for some in found for _ in some]
    ends = np.cumsum([0, *map(len, found)])
    grams = sparse.csr_matrix((values, np.concatenate(found), ends), (len(texts), BUCKETS))
    vectors = np.array([np.concatenate(meaning.vectors(text)) for text in texts])
    return sparse.hstack([grams, _VECTOR_SHARE * vectors], "csr")


def write() -> None:
    texts = {path.stem: path.read_text().splitlines() for path in EXAMPLES.glob("[ps][ra]*.txt")}
    for side, name in enumerate(("prompts", "statements")):
        texts[name] = [text for group in subject_groups() for text in group[side]]
    # People leave question marks out, so the model must not lean on them alone.
    features = {
        name: _features(
            [line.replace("?", "") if at % 3 == 0 else line for at, line in enumerate(lines)]
        )
        for name, lines in texts.items()
    }
    fitted = []
    for head in HEADS:
        files = [(name, side == 0) for side in (0, 1) for name in _LABELS[head][side].split()]
        sizes = np.array([len(texts[name]) for name, _ in files])
        model = LogisticRegression(C=_FREEDOM, solver="liblinear", random_state=0).fit(
            sparse.vstack([features[name] for name, _ in files]),
            np.repeat([does for _, does in files], sizes),
            np.repeat(np.minimum(_MOST_LINES / sizes, 1), sizes),
        )
        fitted.append([*model.coef_[0], model.intercept_[0]])
    grams, dense, biases = np.split(np.array(fitted).T, [BUCKETS, -1])
    scales = np.abs(grams).max(axis=0) / 127
    floats = np.vstack([scales, biases, _VECTOR_SHARE * dense]).astype("<f4")
    packed = np.round(grams / scales).astype(np.int8).tobytes() + floats.tobytes()
    (meaning.FOLDER / "wording.bin").write_bytes(packed)
