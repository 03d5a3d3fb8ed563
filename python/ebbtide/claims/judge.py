"""Whether two statements make the same claim, by a language model or by their words."""

import logging
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import Any, NamedTuple

from ebbtide import _checks
from ebbtide.constants import MAX_TEXT_BYTES, Defaults
from ebbtide.exceptions import ProviderError
from ebbtide.llm import ModelQuestion, checked_client, is_private, object_of, one_of
from ebbtide.retrieval.embedders import EmbeddingProvider, checked_embedder
from ebbtide.retrieval.provider import Embedder

_log = logging.getLogger(__name__)

UNAVAILABLE = "llm_unavailable"


class Sameness(StrEnum):
    """Whether two statements make one claim."""

    SAME = "same"
    DIFFERENT = "different"


@dataclass(frozen=True)
class SamenessResult:
    """A verdict, or the `reason` for none. `conflict` is False if both claims can hold."""

    verdict: Sameness | None
    abstained: bool = False
    reason: str = ""
    conflict: bool = True


_QUESTION = ModelQuestion(
    "Decide whether claim_a and claim_b state the same fact.\n"
    'The verdict is "same" for a paraphrase, for converse wording (X manages Y; Y reports to X), '
    "and where one only adds detail that fits the other.\n"
    'It is "different" if the subject, the predicate or a value differs, if one is a single event '
    "and the other a habit, or if you are in any doubt.\n"
    "Set conflict to true only if they cannot both hold at one time, so that one would have to "
    "replace the other. Claims about separate matters do not conflict.",
    object_of(verdict=one_of(Sameness), conflict={"type": "boolean"}),
)


def checked_judge(client: Any) -> Any:
    """None, a client of a language model, or an object with `judge_sameness`."""
    is_judge = hasattr(client, "judge_sameness") and not isinstance(client, type)
    return client if client is None or is_judge else checked_client(client)


def judge_sameness(left_statement: str, right_statement: str, client: Any = None) -> SamenessResult:
    """One call of the judge. It abstains on a blank statement, a secret or a failure."""
    pair = [
        _checks.text(one, "a claim", MAX_TEXT_BYTES) for one in (left_statement, right_statement)
    ]
    if not all(map(str.strip, pair)):
        return SamenessResult(None, True, "empty_statement")
    if is_private(*pair):
        return SamenessResult(None, True, "firewall_drop")
    if (judge := checked_judge(client)) is not None:
        try:
            own = getattr(judge, "judge_sameness", None)
            return own(*pair) if own else _asked(judge, *pair)
        except ProviderError as error:
            _log.warning("two claims were not judged, because %s", error)
    return SamenessResult(None, True, UNAVAILABLE)


def _asked(client: object, left: str, right: str) -> SamenessResult:
    request = {"claim_a": left, "claim_b": right}
    reply = _QUESTION.ask(client, request, Defaults.M5_JUDGE_MAX_TOKENS, Defaults.M5_JUDGE_MODEL)
    verdict, conflict = reply.get("verdict"), reply.get("conflict", True)
    if verdict not in list(Sameness) or not isinstance(conflict, bool):
        raise ProviderError("the reply holds no verdict")
    return SamenessResult(Sameness(str(verdict)), False, str(verdict), conflict)


# Cosines, chosen for the local embedder on benches/claim_sets/tuning/pairs.txt.
_PARAPHRASE, _ALTERNATIVE = 0.9, 0.55
# The rules are for a sentence. Longer texts are only compared.
_LONGEST = 2000

_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_REWRITES = [
    (re.compile(rf"\b(?:{pattern})\b"), words)
    for pattern, words in {
        "can't stand|hates?|dislikes?": "not like",
        "can't|cannot": "can not",
        "won't": "will not",
        r"(\w+)n't": r"\1 not",
        "no longer|never|no": "not",
        "an?|the|do|does|really|still|also|very|now|currently|actually|any ?more": "",
        "likes|loves?|enjoys?": "like",
        "prefers": "prefer",
        "(?:plans?|intends?|aims?|hopes?|wants) to": "want to",
        "owns?|have": "has",
        "am|are": "is",
        "favourite": "favorite",
        "(?:is moving|will move|moves?|moved|has moved|relocated) to": "moves to",
        "works? for|is employed (?:by|at)": "works at",
        **{name: str(number) for number, name in enumerate(_NUMBERS)},
    }.items()
]
_LEAD_IN = re.compile(
    r"^(?:(?:actually|and|anyway|btw|but|by the way|correction|fyi|oh|ok|so|update|well|yeah|yes)"
    r"[,:]? |no, )+",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W_](?:[\w+#]|[.:/-](?=\w))*|[^\w\s.,!?;:'\"()。]")
_WHEN = re.compile(r"\b(?:on|in|from|since|at)(?: week of)? \d{4}(?:-\d\d){0,2}\b ?")
# Matters that have one value at a time. What comes before one says whose it is.
_SINGLE_VALUED = {
    name: re.compile(rf"(?P<owner>.*?)\b(?:{pattern}) (?P<value>.+)")
    for name, pattern in {
        "home": "lives? in|is living in|is based in|moves to",
        "employer": "works at(?! home| night)",
        "job": "works? as",
        "manager": "reports? to|(?<='s )(?:manager|boss) is",
        "spouse": "is married to|(?<='s )(?:wife|husband|spouse) is",
        "due": "is due|expires",
        "language": "is written in",
    }.items()
} | {
    "property": re.compile(
        r"(?P<owner>.*\b(?:favorite .+?|(?:'s|my) (?:name|address|birthday|email|time ?zone)"
        r"|deadline.*?)) is (?P<value>.+)"
    )
}
# How else a matter is worded, where its rivals may share no word.
_WORDINGS = {
    "home": "lives based moves relocated",
    "employer": "works employed",
    "manager": "reports manager boss",
    "spouse": "married wife husband spouse",
    "due": "due expires",
}
_PAST = re.compile(r"\b(?:was|were|had|did|went|\w{3,}ed)\b")
_DAY = re.compile(r"(?:mon|tues|wednes|thurs|fri|satur|sun)days?$")
# Words that order or direct what follows them, and that no paraphrase may swap.
_PIVOTS = frozenset({"not", "to", "from", "before", "after", "over", "than", "was", "were"})


class _Claim(NamedTuple):
    """`text` is normalised. `fixed` holds, in order, what a paraphrase must keep."""

    text: str
    words: list[str]
    fixed: list[str]

    @property
    def affirmed(self) -> list[str]:
        return [word for word in self.words if word != "not"]


def _read(statement: str) -> _Claim:
    written = unicodedata.normalize("NFKC", statement).replace("’", "'")
    written = _LEAD_IN.sub("", written)
    names = {word.casefold() for word in _WORD.findall(written) if not word.islower()}
    text = written.casefold().rstrip(".!。 ")
    for pattern, words in _REWRITES:
        text = pattern.sub(words, text)
    text = " ".join(text.replace(", ", " ").split())
    plain = _WORD.findall(text.replace("prefer ", "like "))
    fixed = [word for word in plain if word in names or word in _PIVOTS or _is_value(word)]
    # Only a final s goes, since a tense changes a claim.
    stems = [word[:-1] if re.fullmatch(r"[a-z]{3,}s", word) else word for word in plain]
    return _Claim(text, stems, fixed)


def _is_value(word: str) -> bool:
    return word[0].isdigit() or bool(_DAY.match(word))


def rival_words(statement: str) -> list[str]:
    """Words to search by for what a statement may replace: "lives", for one about a move."""
    text = _read(statement).text if len(statement) <= _LONGEST else ""
    return [words for name, words in _WORDINGS.items() if _SINGLE_VALUED[name].fullmatch(text)]


class TextJudge:
    """A judge for `client=` that needs no language model. In doubt, both claims hold.

    With an `embedder`, such as "local", it also knows paraphrases and rival preferences.
    """

    def __init__(self, embedder: EmbeddingProvider | str | None = None) -> None:
        self._embedder: Embedder | None = None if embedder is None else checked_embedder(embedder)
        self._vector = lru_cache(1024)(self._embed)

    def judge_sameness(self, left: str, right: str) -> SamenessResult:
        """Whether the two say the same, and if not, whether they conflict."""
        if max(len(left), len(right)) > _LONGEST:
            verdict = Sameness.SAME if left.split() == right.split() else Sameness.DIFFERENT
            return SamenessResult(verdict, reason=verdict.value, conflict=False)
        a, b = _read(left), _read(right)
        if a.words == b.words:
            return SamenessResult(Sameness.SAME, reason="same")
        conflict = _conflict(a, b) or self._rival_preferences(a, b)
        # An embedder hardly sees order, so the same words in another one are no paraphrase.
        may_paraphrase = a.fixed == b.fixed and Counter(a.words) != Counter(b.words)
        if not conflict and may_paraphrase and self._cosine(left, right) >= _PARAPHRASE:
            return SamenessResult(Sameness.SAME, reason="same")
        return SamenessResult(Sameness.DIFFERENT, reason="different", conflict=conflict)

    def _rival_preferences(self, a: _Claim, b: _Claim) -> bool:
        """To prefer is to choose, but only among things of a kind."""
        (owner, _, ours), (other, _, theirs) = (one.text.partition("prefer ") for one in (a, b))
        if not (ours and theirs and owner == other) or "not" in a.words:
            return False
        is_swap = Counter(a.words) == Counter(b.words) and not _PIVOTS.isdisjoint(a.words)
        return is_swap or self._cosine(ours, theirs) >= _ALTERNATIVE

    def _cosine(self, left: str, right: str) -> float:
        return 0.0 if self._embedder is None else _cosine(self._vector(left), self._vector(right))

    def _embed(self, text: str) -> bytes:
        assert self._embedder is not None
        return self._embedder.embed([text], "document")[0]


def _cosine(left: bytes, right: bytes) -> float:
    import numpy as np

    a, b = (np.frombuffer(vector, "<i2").astype(float) for vector in (left, right))
    return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b) or 1))


def _conflict(a: _Claim, b: _Claim) -> bool:
    if a.affirmed == b.affirmed:
        return True
    if "not" in a.words or "not" in b.words:
        return False
    return _other_value(a, b) or _other_number(a, b)


def _other_value(a: _Claim, b: _Claim) -> bool:
    for name, pattern in _SINGLE_VALUED.items():
        texts = [
            one.text if name in ("due", "property") else _WHEN.sub("", one.text) for one in (a, b)
        ]
        ours, theirs = (pattern.fullmatch(text) for text in texts)
        if ours and theirs and ours["owner"] == theirs["owner"]:
            first, second = (
                set(_WORD.findall(one["value"])) - {"on", "by"} for one in (ours, theirs)
            )
            # "Lisbon, Portugal" only adds detail to "Lisbon". A move to it can change its date.
            if not (first <= second or second <= first):
                return True
            return all("moves to" in one.text for one in (a, b)) and _other_number(a, b, True)
    return False


def _other_number(a: _Claim, b: _Claim, is_move: bool = False) -> bool:
    """Whether a state differs in one number or day alone, past those that name its subject."""
    if len(a.words) != len(b.words) or (_PAST.search(a.text) and not is_move):
        return False
    changed = [at for at, (x, y) in enumerate(zip(a.words, b.words, strict=True)) if x != y]
    return (
        len(changed) == 1
        and changed[0] > 1
        and all(_is_value(one.words[changed[0]]) for one in (a, b))
        and len(a.words) - changed[0] <= 4
        and not {"is", "has"} & set(a.words[changed[0] :])
    )
