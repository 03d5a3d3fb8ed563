"""Finds "I" and "you" in an English sentence, and words it in the third person."""

import re
from collections.abc import Iterator
from typing import NamedTuple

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
