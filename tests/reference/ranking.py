"""Decay, the validity gate, BM25 and spreading, written to be obviously right."""

import math
from dataclasses import dataclass

DAY = 86_400


@dataclass
class Record:
    key: str
    timestamp: float
    base: float | None = 1.0
    confidence: float = 0.5
    start: float = -math.inf
    end: float = math.inf


def decayed(record, now, *, rate=0.1, strength=0.5, initial=0.5):
    age = max((now - record.timestamp) / DAY, 0.01)
    bent = rate * 2 ** (2 * strength * (initial - record.confidence))
    base = 1.0 if record.base is None else record.base
    return base * age**-rate * max(age, 1) ** (rate - bent)


def is_valid(record, as_of):
    return record.start <= as_of < record.end


def best(records, score, limit):
    """(key, score) pairs. Ties go to the newer record, then the smaller key."""
    ranked = sorted(records, key=lambda r: (-score(r), -r.timestamp, r.key.encode()))
    return [(record.key, score(record)) for record in ranked[:limit]]


def bm25(documents, query):
    """The score of each document, a list of terms, that holds a term of the query."""
    documents = {key: terms for key, terms in documents.items() if terms}
    scores, mean = {}, sum(map(len, documents.values())) / max(len(documents), 1)
    for term in sorted(set(query)):
        holders = [key for key, terms in documents.items() if term in terms]
        idf = math.log(1 + (len(documents) - len(holders) + 0.5) / (len(holders) + 0.5))
        for key in holders:
            count, length = documents[key].count(term), len(documents[key])
            share = count * 2.2 / (count + 1.2 * (0.25 + 0.75 * length / mean))
            scores[key] = scores.get(key, 0) + idf * share
    return scores


def spread(edges, seeds, depth, decay, threshold):
    """Tries every path. `edges` maps (source, target) to a weight."""
    reached = {}

    def follow(node, activation, hops):
        for (source, target), weight in edges.items():
            passed = activation * decay * weight
            if hops and source == node and passed >= threshold:
                reached[target] = max(passed, reached.get(target, 0))
                follow(target, passed, hops - 1)

    for seed in seeds:
        follow(seed, 1.0, depth)
    return {node: activation for node, activation in reached.items() if node not in seeds}
