"""Resolves "I", "you" and relative dates in English, with no model."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from ebbtide._extras import require
from ebbtide.constants import Defaults
from ebbtide.exceptions import ProviderError
from ebbtide.extraction._references import Resolution, TurnContext, degraded, revalidated
from ebbtide.extraction.candidates import Candidate

_DAY = "(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_MONTH = (
    "(?-i:January|February|March|April|May|June|July|August|September|October|November|December)"
)
_COUNT = (
    r"(?:\d{1,4}|an?|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve)[ ]"
    "(?:hour|day|week|month|year)s?"
)
_NUMBER = r"\d{1,2}(?:st|nd|rd|th)?"
_PHRASE = re.compile(
    rf"""(?<![\w'’-])(?:
        (?:the\ )?day\ (?:after\ tomorrow|before\ yesterday)
        | today | tonight | tomorrow | yesterday
        | (?<!the\ )(?:next|last|this)\ (?:{_DAY}|week|month|year)(?!\ of\b)
        | (?:last\ night|this\ (?:morning|afternoon|evening))
        | in\ {_COUNT} | {_COUNT}\ (?:ago|from\ (?:now|today))
        | (?:{_MONTH}\ {_NUMBER}|{_NUMBER}\ (?:of\ )?{_MONTH})(?!,?\ \d{{4}})
        | (?:(?<=\bon\ )|(?<=\bby\ )|(?<=\bdue\ )|(?<=\bfrom\ )|(?<=\bsince\ )|(?<=\buntil\ )){_DAY}
    )(?![\w'’-])""",
    re.IGNORECASE | re.VERBOSE,
)
_PARTS_OF_DAYS = {"tonight": "today", "last night": "yesterday"}
_PAST = re.compile(
    r"\b(?:since|was|were|did|had|went|saw|met|got|took|left|began|came|\w{3,}ed)\b", re.IGNORECASE
)
_FUTURE = re.compile(r"\b(?:will|due|going|scheduled|planned|expected|booked)\b|['’]ll\b", re.I)
_GOVERNED = re.compile(r"\b(?:on|in|by|due|from|since|until|before|after|for|of|to|is|was) $", re.I)

_DEADLINE = re.compile(r"\b(?:due(?! to)|deadline|expires?|ends?)\b", re.IGNORECASE)
_ONSET = re.compile(
    r"\b(?:start(?:s|ed|ing)?|beg(?:an|ins?|inning)|mov(?:e[sd]?|ing)|join(?:s|ed|ing)?|quits?|"
    r"switch(?:es|ed|ing)?|bec(?:ame|omes?|oming)|retir(?:e[sd]?|ing))\b",
    re.IGNORECASE,
)


class Dated(NamedTuple):
    """A phrase, the start of the time that it means, and the words that can stand in its place."""

    span: tuple[int, int]
    moment: datetime
    words: str
    role: str
    is_assumed: bool


def relative_dates(text: str, now: datetime) -> Iterator[Dated]:
    for found in _PHRASE.finditer(text):
        phrase, before = found[0].lower(), text[: found.start()]
        # "USA Today" is a name.
        if found[0].istitle() and phrase.startswith("to") and before.strip():
            continue
        is_past = phrase.startswith("last") or (_PAST.search(text) and not _FUTURE.search(text))
        if (moment := _read(phrase, now, bool(is_past))) is None:
            continue
        moment, preposition, words = _shown(phrase, moment)
        words = words if _GOVERNED.search(before) else f"{preposition} {words}"
        # Which Monday, or which year's March, is a matter of custom.
        is_assumed = bool(re.search(f"{_DAY}|{_MONTH}", found[0], re.IGNORECASE))
        yield Dated(found.span(), moment, words, _role(text, before), is_assumed)


def _read(phrase: str, now: datetime, is_past: bool) -> datetime | None:
    import dateparser

    phrase = _PARTS_OF_DAYS.get(phrase, phrase.removeprefix("the "))
    phrase = phrase.replace("from today", "from now")
    phrase = re.sub("this (?:morning|afternoon|evening)", "today", phrase)
    # Hours pass evenly, and days follow the calendar, when the clocks change.
    base = now.astimezone(UTC) if "hour" in phrase else now
    settings: Any = {
        "RELATIVE_BASE": base.replace(tzinfo=None),
        "PREFER_DATES_FROM": "past" if is_past and not phrase.startswith("next") else "future",
        "TIMEZONE": "UTC",
        "RETURN_AS_TIMEZONE_AWARE": False,
    }
    found = dateparser.parse(phrase, languages=["en"], settings=settings)
    return found and found.replace(tzinfo=base.tzinfo).astimezone(now.tzinfo)


def _shown(phrase: str, moment: datetime) -> tuple[datetime, str, str]:
    """A date is no more exact than its phrase: next month has no day."""
    if "hour" in phrase:
        return moment, "at", f"{moment:%Y-%m-%d %H:%M}"
    day = moment.replace(hour=0, minute=0, second=0, microsecond=0)
    if re.fullmatch("(?:next|last|this) week", phrase):
        monday = day - timedelta(days=day.weekday())
        return monday, "in", f"the week of {monday:%Y-%m-%d}"
    is_period = phrase.startswith(("next", "last", "this"))
    if "year" in phrase:
        return day.replace(month=1, day=1) if is_period else day, "in", f"{day:%Y}"
    if "month" in phrase:
        return day.replace(day=1) if is_period else day, "in", f"{day:%Y-%m}"
    return day, "on", f"{day:%Y-%m-%d}"


def _role(text: str, before: str) -> str:
    if re.search(r"\b(?:from|since|starting|as of) $", before, re.IGNORECASE):
        return "onset"
    if re.search(r"\b(?:by|until|before) $", before, re.IGNORECASE) or _DEADLINE.search(text):
        return "deadline"
    return "onset" if _ONSET.search(text) else "mention"


_PRONOUN = re.compile(
    r"(?<![\w/'’.-])(?P<word>i|me|my|myself|mine|you|your|yours|yourself)"
    r"(?P<short>['’](?:m|re|ve|ll|d))?(?![\w/'’-]|\.\w)",
    re.IGNORECASE,
)
_SHORT_FORMS = {"m": "is", "re": "is", "ve": "has", "ll": "will", "d": "would"}
_NEXT_VERB = re.compile(
    r"(?:\s+(?:\w+(?<!app)(?<!rep)(?<!\bre)(?<!\bf)(?<!supp)ly|also|always|never|often|still|just|now|"
    r"only|even|sometimes|already|no longer))*\s+(?P<verb>[a-z]+(?:['’]t)?)\b"
)
_IRREGULAR = {
    "am": "is",
    "are": "is",
    "aren't": "isn't",
    "were": "was",
    "weren't": "wasn't",
    "have": "has",
    "haven't": "hasn't",
    "do": "does",
    "don't": "doesn't",
    "go": "goes",
}
# Modal verbs and past tenses, which every person shares.
_UNCHANGED = re.compile(
    r"\w+n't|\w*[^e]ed|agreed|can|cannot|could|will|would|shall|should|may|might|must|was|had|did|"
    "ate|became|began|bought|broke|brought|built|came|caught|chose|drank|drew|drove|fell|felt|flew|"
    "forgot|found|gave|got|grew|heard|held|kept|knew|left|lost|made|meant|met|paid|quit|ran|rode|"
    "said|sang|sat|saw|sent|slept|sold|spent|spoke|stood|swam|taught|thought|threw|told|took|"
    "understood|went|woke|won|wore|wrote"
)
# What comes before a "you" that is a subject, and a "mine" that is no pit.
_OPENS_CLAUSE = re.compile(
    r"(?:^|[,;:]|\b(?:and|but|that|if|when|because|so|as|how|who|what|why|where|hope|glad|know|"
    r"think|said))\s*$",
    re.IGNORECASE,
)
# "Sam and I bake" keeps its plural verb.
_JOINT = re.compile(r"(?:^|, )(?:(?:[Mm]y|[Tt]he) )?\w+ and $")
_AUXILIARY = re.compile(r" (?:are|were|have|don't)\b")
_OWNED = re.compile(r"\b(?:is|are|was|were|of|not|than) $", re.IGNORECASE)


class Pronoun(NamedTuple):
    """`edits` replace spans of the sentence. `{}` in one stands for the person's name."""

    span: tuple[int, int]
    is_speaker: bool
    edits: list[tuple[int, int, str]]


def pronouns(text: str) -> Iterator[Pronoun]:
    for found in _PRONOUN.finditer(text):
        word, before = found["word"].lower(), text[: found.start()]
        # "World War I" and "ME" are names.
        is_numeral = word == "i" and re.search(r"\w\s[A-Z][a-z]+ $|\b(?:Part|Phase|Type) $", before)
        is_name = len(word) > 1 and found["word"].isupper() and not text.isupper()
        is_numeral = is_numeral and not found["short"] and not before.endswith("day ")
        if is_numeral or is_name or (word == "mine" and not _OWNED.search(before)):
            continue
        name = "{}'s" if word in ("my", "mine", "your", "yours") else "{}"
        if found["short"]:
            name += " " + _long_form(found["short"][1:].lower(), text[found.end() :])
        edits = [(*found.span(), name)]
        is_subject = word == "i" or (word == "you" and _OPENS_CLAUSE.search(before))
        is_subject = is_subject or (word == "you" and _AUXILIARY.match(text, found.end()))
        verb = is_subject and not found["short"] and _NEXT_VERB.match(text, found.end())
        if verb and not _JOINT.search(before):
            edits.append((*verb.span("verb"), _third_person(verb["verb"].replace("’", "'"))))
        yield Pronoun(found.span("word"), not word.startswith("you"), edits)


def _long_form(short: str, after: str) -> str:
    is_perfect = short == "d" and re.match(r" (?:been|better|already|\w+[^e]ed)\b", after)
    return "had" if is_perfect else _SHORT_FORMS[short]


def _third_person(verb: str) -> str:
    if verb in _IRREGULAR or _UNCHANGED.fullmatch(verb):
        return _IRREGULAR.get(verb, verb)
    if re.search("[^aeiou]y$", verb):
        return verb[:-1] + "ies"
    return verb + ("es" if verb.endswith(("s", "sh", "ch", "x", "z")) else "s")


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
