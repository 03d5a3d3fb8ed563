"""Reads the explicit cues of a message: a swap, "scratch that", or a user's own phrase.

Changes in ordinary words are the statement model's to find, in the mirror.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ebbtide import _checks, _core
from ebbtide.exceptions import InvalidType, InvalidValue

# People often leave the question mark out.
_QUESTION = re.compile(
    r"[?？][\s\"'”’)\]*_!]*$|^(?:(?:actually|so|and|but|ok|okay|hm+|wait|no)[,\s]+){0,3}"
    r"(?:(?:can|could|should|shall|would|will|did|does|is|are|was|were|has|have)(?:n['’]t)?"
    r" (?:we|i|you|it|they|that|this|there)|do (?:we|i|you|they)|why|what if|(?:what|how) about)\b",
    re.IGNORECASE,
)


# Past this, a message is mostly pasted material.
_LONGEST_MESSAGE = 2000


def _listed(phrases: str) -> tuple[str, ...]:
    return tuple(phrase.strip() for phrase in phrases.split("|"))


_STRONG = _listed("""
    amend* | supersed* | correction | scratch that | from now on | no longer | change of plan*
    | going forward | from here on | henceforth | as of now | as of today | anymore | any more
    | changed my mind | changed our mind* | on second thought* | take that back | strike that
    | my mistake | my bad | make that | never mind, | nevermind, | new rule: | new policy:
    | update: | revised decision | revised plan | revised rule | revised policy | we reversed
    | overrul* | forget what i | ignore what i | disregard*
    | we dropped | we've dropped | we have dropped | we switched | we've switched
    | we have switched | we're switching | we are switching | we've moved | we have moved
    | stop using
""")
_WEAK = _listed("""
    actually | instead | wrong | no, | nope, | nah, | oops | sorry, | wait, | i meant | rather than
    | replac* | switch* | migrat* | chang*
""")


class Cues:
    """Phrases, matched as whole words in any case. A `*` stands for the rest of a word.

    With any cue, a swap such as "Y instead of X" supersedes what it repeats. A strong cue of your
    own is also enough to amend the most similar earlier entry. Either list defaults to English.
    """

    def __init__(self, strong: Iterable[str] = _STRONG, weak: Iterable[str] = _WEAK) -> None:
        self.strong, self.weak = _checked(strong), _checked(weak)
        self._phrases = _core.Phrases([*self.strong, *self.weak])
        self._own = {at for at, phrase in enumerate(self.strong) if phrase not in _STRONG}

    def _are_in(self, text: str) -> bool:
        return bool(self._phrases.find(text[:_LONGEST_MESSAGE]))


def _checked(phrases: Iterable[str]) -> tuple[str, ...]:
    if isinstance(phrases, str) or not isinstance(phrases, Iterable):
        raise InvalidType(f"cues must be a list of phrases, not {type(phrases).__name__}")
    checked = tuple(" ".join(_checks.name(phrase, "a cue").split()) for phrase in phrases)
    if short := [phrase for phrase in checked if len(phrase.partition("*")[0]) < 2]:
        raise InvalidValue(f"a cue needs two characters before any *, unlike {short[0]!r}")
    return checked


ENGLISH = Cues()


_QUOTED = re.compile(r'"[^"\n]*"|“[^“”\n]*”|`[^`\n]*`')

# A word of a value: not one that joins it to the rest of the sentence.
_WORD = (
    r"(?!(?:for|in|on|at|to|of|with|as|by|from|into|around|when|if|and|or|but|so|because|since|not"
    r"|use|using|is|are|be|instead|rather|actually|please|now|everywhere|here|there|too)(?![^\s,.!;]))"
    r"(?:[^\s,;:!()]|:(?=\S))+"
)
_VALUE = rf"{_WORD}(?: {_WORD}){{0,3}}"
_OLD = rf"(?:(?:using|with|in|on|to|by|as) )?(?P<old>{_VALUE})"
# Only the last word before the joint, with a number, is surely part of the new value.
_NEW = rf"(?<!\S)(?P<new>(?:(?:\d+|one|two|three|four|eight) )?{_WORD})"
# Each with words that it needs, since finding those is far quicker than matching it, let alone
# compiling it.
_SWAPS = {
    ("instead of", "rather than", "in place of"): (
        rf"(?:{_NEW},? |\b)(?:instead of|rather than|in place of) {_OLD}"
    ),
    (" but ",): rf"\bnot {_OLD},? but (?P<new>{_VALUE})",
    (" not ",): rf"{_NEW}(?:,| and| -| —)? not {_OLD}",
    (" to ",): rf"\bfrom (?P<old>{_VALUE}) to (?P<new>{_VALUE})",
    ("replac",): rf"\breplac\w+ (?P<old>{_VALUE}) (?:with|by) (?P<new>{_VALUE})",
}
_JOINT = re.compile(r"instead|rather\s|place\s|not\s|from\s|replac")


def _own_words(sentence: str) -> str:
    """A quoted word is a name, but a quoted phrase is someone else's, and matches nothing."""
    return " ".join(_QUOTED.sub(lambda q: "quotation" if " " in q[0] else q[0], sentence).split())


# With one of these, a swap is for a time or a place, or tells someone to stop making it.
_NARROWING = re.compile(
    r"\b(?:only|just|for now|this|here|today|tonight|tomorrow|temporar\w+|sometimes|once|meanwhile"
    r"|stop|no longer|any ?more|dropped)\b",
    re.IGNORECASE,
)
_REASON = re.compile(r"\b(?:because|since|so that)\b", re.IGNORECASE)
_ORDER = re.compile(r"\byou (?:should|need to|must|have to)\b", re.IGNORECASE)
_POINTS_BACK = re.compile(
    r"\W*(?:\w+\W+){0,2}((?:scratch|strike|take) that(?: back)?|never ?mind)\s*(?:[.!,:;—–-]|$)",
    re.IGNORECASE,
)


class Change(NamedTuple):
    """`form` is "swap", "back" or "strong". `rest` has a swap's other words.

    rust/core/src/standing finds what it changes.
    """

    form: str
    cue: str
    old: str = ""
    new: str = ""
    rest: str = ""

    def joined(self) -> str:
        return "\t".join(self)


def _swap(sentence: str, cues: Cues) -> Change | None:
    """Any word of the rest that the earlier entry lacks will keep that entry current."""
    lower = (words := _own_words(sentence)).lower()
    patterns = (
        pattern for joints, pattern in _SWAPS.items() if any(one in lower for one in joints)
    )
    found = next(filter(None, (re.search(one, words, re.IGNORECASE) for one in patterns)), None)
    if not found or not found["new"] or not (marks := cues._phrases.find(words)):
        return None
    reason = _REASON.search(words, found.end())
    clause = words[: reason.start()] if reason else words
    if _QUESTION.search(words) or _NARROWING.search(clause):
        return None
    rest = list(clause)
    for start, end in (found.span(), *(mark[1:] for mark in marks)):
        rest[start:end] = " " * len(rest[start:end])
    cue = words[slice(*min(marks)[1:])].lower()
    old, new = found["old"].rstrip("."), found["new"].rstrip(".")
    return Change("swap", cue, old, new, " ".join(_ORDER.sub("", "".join(rest)).split()))


def read_change(text: str, cues: Cues) -> Change | None:
    if len(text) > _LONGEST_MESSAGE or not (marks := cues._phrases.find(text)):
        return None
    if _JOINT.search(text.lower()):
        for sentence in _core.split_sentences(text):
            is_worth_a_look = _JOINT.search(sentence.lower())
            if is_worth_a_look and (swap := _swap(sentence, cues)):
                return swap
    for number, start, end in marks:
        if number in cues._own and not text.rstrip().endswith("?"):
            return Change("strong", " ".join(text[start:end].lower().split()))
    back = _POINTS_BACK.match(text)
    is_cued = back and any(start == back.start(1) for _, start, _ in marks)
    return Change("back", back[1].lower()) if back and is_cued else None
