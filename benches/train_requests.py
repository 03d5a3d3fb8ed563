"""Fits the weights of the model of requests not to record. Build the package again afterwards.

python -m benches.train_requests SET.json...

The examples are the tuning files in tests/privacy/cases. The users' turns of each conversation set
count as no requests, and teach the model what ordinary chat looks like.
"""

import argparse
import json
import struct
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from ebbtide import _core
from tests.privacy.cases import TUNING, load

WEIGHTS = Path(__file__).parents[1] / "rust/core/src/secrets/requests/weights.bin"
LEAST_EXAMPLES = 3


def examples(sets: list[Path]) -> Iterator[tuple[str, bool]]:
    yield from ((case.text, case.kind == "request") for path in TUNING for case in load(path))
    for path in sets:
        turns = (turn for one in json.loads(path.read_bytes()) for turn in one["turns"])
        yield from ((turn["text"], False) for turn in turns if turn.get("role") == "user")


def fit(labelled: dict[str, bool]) -> dict[int, float]:
    """A request has one clause that asks. So each round keeps the one that scored best."""
    clauses = [(text, dict(found)) for text in labelled for found in _core.request_features(text)]
    counts = Counter(feature for _, feature in {(t, f) for t, found in clauses for f in found})
    common = {str(feature): 1 for feature, count in counts.items() if count >= LEAST_EXAMPLES}
    columns = DictVectorizer().fit([common])
    rows = columns.transform({str(f): x for f, x in found.items()} for _, found in clauses)
    owners = np.unique([text for text, _ in clauses], return_inverse=True)[1]
    asks = np.array([labelled[text] for text, _ in clauses])
    model, used = LogisticRegression(C=0.5, fit_intercept=False, max_iter=500), asks | True
    for _ in range(3):
        scores = model.fit(rows[used], asks[used]).decision_function(rows)
        best = np.full(owners.max() + 1, -np.inf)
        np.maximum.at(best, owners, scores)
        used = ~asks | (scores == best[owners])
    return dict(zip(map(int, columns.feature_names_), model.coef_[0], strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", type=Path, metavar="SET.json")
    weights = sorted(fit(dict(examples(parser.parse_args().sets))).items())
    WEIGHTS.write_bytes(b"".join(struct.pack(">Ih", f, round(1000 * w)) for f, w in weights))
    print(f"{len(weights)} weights")


if __name__ == "__main__":
    main()
