"""Reads from one message whether it changes an earlier rule, and what it swaps for what."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ebbtide import _checks, _core
from ebbtide.exceptions import InvalidType, InvalidValue

_NOT_PROSE = re.compile(
    r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1[^\n]*|\Z)|```.*?```|^[ \t]*>[^\n]*", re.DOTALL | re.MULTILINE
)
# People often leave the question mark out.
_QUESTION = re.compile(
    r"[?？][\s\"'”’)\]*_!]*$|^(?:(?:actually|so|and|but|ok|okay|hm+|wait|no)[,\s]+){0,3}"
    r"(?:(?:can|could|should|shall|would|will|did|does|is|are|was|were|has|have)(?:n['’]t)?"
    r" (?:we|i|you|it|they|that|this|there)|do (?:we|i|you|they)|why|what if|(?:what|how) about)\b",
    re.IGNORECASE,
)

OPENING = r"^\W*(?:(?:please|also|actually|and|but|so|ok|okay|no|now|just|thanks)\W+){0,3}"
# A request for one piece of work is no standing rule, whatever else it mentions.
ERRAND = re.compile(
    OPENING + r"(?:fix|add|show|explain|tell|look|check|find|read|open|list|print|help|try|debug"
    r"|implement|refactor|review|summari[sz]e)\b"
    r"(?!.*\b(?:always|never|every|now on)\b)",
    re.IGNORECASE | re.DOTALL,
)


def statements(text: str) -> list[str]:
    """Each is an exact slice of the text."""
    return [
        sentence
        for prose in _NOT_PROSE.split(text)[::2]
        for sentence in _core.split_sentences(prose)
        if not _QUESTION.search(sentence)
    ]


# Past this, a message is pasted material.
MOST_CHARS = 20_000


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

    A strong cue is enough to amend the most similar earlier entry. A weak one counts only with a
    swap, such as "Y instead of X". Either list defaults to the English one.
    """

    def __init__(self, strong: Iterable[str] = _STRONG, weak: Iterable[str] = _WEAK) -> None:
        self.strong, self.weak = _checked(strong), _checked(weak)
        self._phrases = _core.Phrases([*self.strong, *self.weak])

    def _are_in(self, text: str) -> bool:
        return bool(self._phrases.find(text[:MOST_CHARS]))

    def _find(self, text: str) -> list[tuple[bool, int, int]]:
        """Whether each cue in the text is strong, and where it starts and ends."""
        return [(n < len(self.strong), start, end) for n, start, end in self._phrases.find(text)]


def _checked(phrases: Iterable[str]) -> tuple[str, ...]:
    if isinstance(phrases, str) or not isinstance(phrases, Iterable):
        raise InvalidType(f"cues must be a list of phrases, not {type(phrases).__name__}")
    checked = tuple(" ".join(_checks.name(phrase, "a cue").split()) for phrase in phrases)
    if short := [phrase for phrase in checked if len(phrase.partition("*")[0]) < 2]:
        raise InvalidValue(f"a cue needs two characters before any *, unlike {short[0]!r}")
    return checked


ENGLISH = Cues()


_LONGEST_SENTENCE = 600

_QUOTED = re.compile(r'"[^"\n]*"|“[^“”\n]*”|`[^`\n]*`')
_FUNCTIONS = r"(?:(?:work|load|start|build|compile|open|fail|respond)s?|working|pass(?:es)?)"
# A guess, hearsay or a fault is no decision.
_NO_DECISION = re.compile(
    r"^\W*(?:if|maybe|perhaps|suppose|imagine)\b|\b(?:wonder\w*|whether|might|someone|somebody)\b"
    r"|\b(?:bug|crash\w*|broken|regression|investigate|accident\w*|by mistake|expect(?:s|ed))\b"
    rf"|\bno longer {_FUNCTIONS}\b|\b{_FUNCTIONS} any ?more\b",
    re.IGNORECASE,
)
# What, just before a cue, makes it a negation, a term of art or a description of something else.
_DISARMED = re.compile(
    r"(?:\b(?:no|not|never|without)|n['’]t)(?: an?| any| to)? $|--$"
    r"|\b(?:error|gamma|colou?r|spell\w*|auto|course|bias)[ -]$"
    r"|\b(?:who|that|which|if|when|once)\b(?: \w+){0,2} (?:is|are|was|were) $",
    re.IGNORECASE,
)
_OTHER_SENSE = re.compile(
    r"amend\w* (?:\w+ ){0,2}commits?\b|going forward and|make that (?:\w+er|more|less)\b"
    r"|any more \w",
    re.IGNORECASE,
)
_REFUSED = re.compile(
    r"\b(?:do not|don['’]t|never|(?:are|is|am|will) not|won['’]t)\b[^,;:]*$", re.I
)
# "You used npm instead of pnpm" insists on the old rule, and so does "stop using" with a swap.
_COMPLAINT = re.compile(
    r"(?:^|[,;:.!—–-]|\b(?:but|and|because|why)\b)\W*(?:stop \w+ing|quit \w+ing|you"
    r"(?:['’][rv]e)?(?: (?:are|have|been|just|still|again|already))*"
    r" (?!(?:need|going|supposed|required|expected|allowed)\b)"
    r"(?:\w+ed|\w+ing|keep|kept|ran|wrote|written|put|made|did|went|chose|took|left|built|were))"
    r"\b[^,;:]*$",
    re.IGNORECASE,
)
_POINTS_BACK = re.compile(
    r"(?:scratch|strike|take) that(?: back)?\s*(?:[.!,:;—–-]|$)|make that|never ?mind|on second",
    re.IGNORECASE,
)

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
# Every swap has one of these, so most messages with only a weak cue need no closer look.
_JOINT = re.compile(r"instead|rather\s|place\s|not\s|from\s|replac")
_SWAPS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?:{_NEW},? |\b)(?:instead of|rather than|in place of) {_OLD}",
        rf"\bnot {_OLD},? but (?P<new>{_VALUE})",
        rf"{_NEW}(?:,| and| -| —)? not {_OLD}",
        rf"\bfrom (?P<old>{_VALUE}) to (?P<new>{_VALUE})",
        rf"\breplac\w+ (?P<old>{_VALUE}) (?:with|by) (?P<new>{_VALUE})",
    )
]
_AUXILIARY = re.compile(r"(?:i|do|does|did|am|was|were|will|can|could|should|must|would|have|has"
                        r"|had|\w+['’](?:m|s|re))", re.IGNORECASE)  # fmt: skip


class Change(NamedTuple):
    """`sentence` holds the cue or the swap, and `topic` is that with the sentence after it.

    `old` and `new` are the sides of a swap, or empty. `points_back` is set if the words refer to
    the turn just before.
    """

    cue: str
    is_strong: bool
    sentence: str
    topic: str
    old: str
    new: str
    points_back: bool


def swap_in(sentence: str) -> tuple[str, str] | None:
    """The old value and the new one."""
    for pattern in _SWAPS:
        found = pattern.search(sentence)
        if found and not _AUXILIARY.fullmatch(found["new"] or ""):
            if _REFUSED.search(sentence, 0, found.start()) or _is_complaint(sentence, found):
                return None
            return found["old"].rstrip("."), (found["new"] or "").rstrip(".")
    return None


def _is_complaint(sentence: str, swap: re.Match[str]) -> bool:
    """The verb may be the swap's own first word, as in "you replaced X with Y"."""
    first_word = swap[0].partition(" ")[0].rstrip(",")
    return bool(_COMPLAINT.search(sentence, 0, swap.start() + len(first_word)))


def _own_words(sentence: str) -> str:
    """A quoted word is a name, but a quoted phrase is someone else's."""
    return " ".join(_QUOTED.sub(lambda q: "…" if " " in q[0] else q[0], sentence).split())


def _armed_cues(sentence: str, cues: Cues) -> Iterator[tuple[bool, int, int]]:
    if len(sentence) > _LONGEST_SENTENCE or _NO_DECISION.search(sentence):
        return
    is_errand = ERRAND.search(sentence)
    for is_strong, start, end in cues._find(sentence):
        # A cue within a request is part of what is asked for.
        if is_errand and start > 0:
            continue
        if not (_DISARMED.search(sentence, 0, start) or _OTHER_SENSE.match(sentence, start)):
            yield is_strong, start, end


def read_change(text: str, cues: Cues) -> Change | None:
    """The clearest change that the text states: a swap if it has one, else a strong cue."""
    text = text[:MOST_CHARS]
    if not (_JOINT.search(text.lower()) or any(is_strong for is_strong, _, _ in cues._find(text))):
        return None
    said = [_own_words(sentence) for sentence in statements(text)]
    found = []
    for at, sentence in enumerate(said):
        armed = list(_armed_cues(sentence, cues))
        if not armed:
            continue
        is_strong, start, end = max(armed, key=lambda cue: cue[0])
        near = [s for s in said[at : at + 2] if len(s) <= _LONGEST_SENTENCE]
        before = [s for s in said[max(at - 1, 0) : at] if len(s) <= _LONGEST_SENTENCE]
        swaps = ((s, swap_in(s)) for s in near + before if not _NO_DECISION.search(s))
        swapping, swap = next((pair for pair in swaps if pair[1]), (sentence, None))
        # "Sort it by date instead" says nothing of what it replaces, so that was just said.
        is_bare = not swap and sentence.lower().rstrip(".!").endswith(" instead")
        is_bare = is_bare and not _COMPLAINT.search(sentence)
        points_back = is_bare or bool(_POINTS_BACK.match(sentence, start))
        if swap or is_strong or is_bare:
            cue, sides = sentence[start:end].lower(), swap or ("", "")
            topic = " ".join(near if swapping in near else before + near).replace(
                sentence[start:end], "", 1
            )
            found.append(Change(cue, is_strong, swapping, topic, *sides, points_back))
    best = max(found, key=lambda change: (bool(change.old), change.is_strong), default=None)
    return best and best._replace(is_strong=any(change.is_strong for change in found))
