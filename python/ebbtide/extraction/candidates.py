"""Cuts a turn into the spans that might be worth remembering."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ebbtide import _checks, _core
from ebbtide.constants import MAX_TEXT_BYTES
from ebbtide.exceptions import InvalidType

__all__ = ["Candidate", "generate_candidates"]

SENTENCE_RULE, ENTITY_RULE = "sentence", "entity"

_ENTITY = re.compile(r"\b[A-Z][A-Za-z0-9]*+\b(?:\s++[A-Z][A-Za-z0-9]*+\b)*")


@dataclass(frozen=True)
class Candidate:
    """A span of a turn. `text` is exactly the characters of the turn from `start` to `end`."""

    text: str
    turn_id: str
    candidate_id: str
    start: int
    end: int
    generator_rule: str


def checked_candidate(candidate: object) -> Candidate:
    if not isinstance(candidate, Candidate):
        raise InvalidType(f"expected one of generate_candidates(), not {type(candidate).__name__}")
    return candidate


def candidate_id(turn_id: str, rule: str, number: int) -> str:
    return f"{turn_id}:{rule}:{number}"


def generate_candidates(turn_id: str, text: str | None) -> list[Candidate]:
    """Each sentence, then each run of capitalised words but a lone one that opens a sentence."""
    turn = _checks.text(text or "", "the text", MAX_TEXT_BYTES)
    sentences = list(_sentences(turn))
    entities = [
        found.span()
        for start, end in sentences
        for found in _ENTITY.finditer(turn, start, end)
        if found.start() > start or not found[0].isalnum()
    ]
    return [
        Candidate(turn[start:end], turn_id, candidate_id(turn_id, rule, number), start, end, rule)
        for rule, spans in ((SENTENCE_RULE, sentences), (ENTITY_RULE, entities))
        for number, (start, end) in enumerate(spans)
    ]


def _sentences(text: str) -> Iterator[tuple[int, int]]:
    end = 0
    for sentence in _core.split_sentences(text):
        start = text.index(sentence, end)
        end = start + len(sentence)
        yield start, end
