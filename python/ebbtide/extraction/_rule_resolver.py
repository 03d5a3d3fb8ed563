"""Resolves "I", "you" and relative dates in English, with no model."""

import re
from collections.abc import Iterator
from typing import Any

from ebbtide._extras import require
from ebbtide.constants import Defaults
from ebbtide.exceptions import ProviderError
from ebbtide.extraction._references import Resolution, TurnContext, degraded
from ebbtide.extraction._revalidation import revalidated
from ebbtide.extraction._rule_dates import relative_dates
from ebbtide.extraction._rule_pronouns import pronouns
from ebbtide.extraction.candidates import Candidate

# Another's "I" and "tomorrow", and code.
_QUOTED = re.compile(r'"[^"]*"|“[^”]*”|`[^`]*`|(?<!\w)[\'‘].*?[\'’](?!\w)')
_THIRD_PERSON = re.compile(r"\b(?:he|she|they|him|her|them|his|their)\b|^it\b", re.IGNORECASE)
_LONGEST = 2000

# A reference as a language model would give it, and its changes to the text.
_Finding = tuple[dict[str, Any], list[tuple[int, int, str]]]


class RuleResolver:
    """Resolves "I", "you" and relative dates in English by rule. It needs the `dates` extra.

    "You" is the other speaker in the window.
    Quotations are left as they are. "He", "she" and "they" are marked as indeterminate.
    """

    def __init__(self) -> None:
        require("dates", "dateparser")

    def resolve_references(
        self, candidate: Candidate, turn_text: str, context: TurnContext | None
    ) -> Resolution:
        """The span with its people named and its dates absolute. A very long one is degraded."""
        text, context = candidate.text, context or TurnContext()
        if len(text) > _LONGEST:
            return degraded(text, context)
        plain = _QUOTED.sub(lambda quoted: "#" * len(quoted[0]), text)
        findings = [*_people(plain, context), *_times(plain, context)]
        findings.sort(key=lambda finding: finding[0]["start"])
        statement = text
        for start, end, words in sorted((e for _, edits in findings for e in edits), reverse=True):
            statement = statement[:start] + words + statement[end:]
        reply = {"statement": statement, "references": [reference for reference, _ in findings]}
        try:
            return revalidated(reply, text, context)
        except ProviderError:
            return degraded(text, context)


def _reference(text: str, span: tuple[int, int], kind: str, **found: Any) -> dict[str, Any]:
    place = {"surface": text[span[0] : span[1]], "start": span[0], "end": span[1]}
    return {**place, "kind": kind, "status": "indeterminate", **found}


def _people(text: str, context: TurnContext) -> Iterator[_Finding]:
    speaker = {"status": "resolved", "resolved_text": context.speaker} if context.speaker else {}
    for pronoun in pronouns(text):
        found = speaker if pronoun.is_speaker else _addressee(context)
        name = found.get("resolved_text")
        edits = [(start, end, words.format(name)) for start, end, words in pronoun.edits if name]
        yield _reference(text, pronoun.span, "pronoun", **found), edits
    if other := _THIRD_PERSON.search(text):
        yield _reference(text, other.span(), "pronoun"), []


def _addressee(context: TurnContext) -> dict[str, Any]:
    speakers = dict.fromkeys(turn.speaker for turn in context.bounded_window()[0])
    others = [name for name in speakers if name and name != context.speaker]
    if context.speaker and len(others) == 1:
        why = '"You" is the only other speaker.'
        return {"status": "assumed", "resolved_text": others[0], "assumption": why}
    fewest, most = Defaults.M4_EVIDENCE_GAP_MIN_CANDIDATES, Defaults.M4_EVIDENCE_GAP_MAX_CANDIDATES
    if fewest <= len(others) <= most:
        return {"status": "evidence_gap", "candidates": others, "question": 'Who is "you"?'}
    return {}


def _times(text: str, context: TurnContext) -> Iterator[_Finding]:
    for (start, end), moment, words, role, is_assumed in relative_dates(text, context._moment()):
        found = {"status": "resolved", "temporal_role": role, "resolved_text": words}
        if is_assumed:
            why = f'"{text[start:end]}" is the nearest such day, {moment:%Y-%m-%d}.'
            found |= {"status": "assumed", "assumption": why}
        found["resolved_iso"] = moment.isoformat()
        shown = words[0].upper() + words[1:] if start == 0 else words
        yield _reference(text, (start, end), "relative_time", **found), [(start, end, shown)]
