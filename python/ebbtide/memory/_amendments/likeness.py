"""How alike an amendment and an earlier entry are."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise

from ebbtide import _core
from ebbtide.memory._amendments.cells import Said
from ebbtide.models._selection import Condition
from ebbtide.store._mirror import Mirror

LEAST_SIMILARITY = 0.2

_ECHOED_PAIRS = 3
# Words that any rule or change of mind may hold.
_EMPTY_WORDS = """
    use using used let please always actually instead rather ok okay hmm oops sorry wait nope nah
    wrong go going want need make must would prefer like really thanks yes sure also one thing said
    earlier rule correction amend amendment scratch longer forward replace switch change plan
    everywhere decision decided meant mean get got set
"""


@cache
def _empty_terms(language: str) -> frozenset[str]:
    return frozenset(_core.tokenize(_EMPTY_WORDS, language))


def terms_of(text: str, language: str) -> set[str]:
    return set(_core.tokenize(text, language)) - _empty_terms(language)


def similar(
    mirror: Mirror,
    language: str,
    texts: Sequence[str],
    limit: int,
    *,
    conditions: Sequence[Condition] = (),
    among: Sequence[str] | None = None,
) -> list[Said]:
    """The best keyword matches, each scored by its cosine with the most alike of the texts."""
    search = {"source": "text", "language": language, "limit": limit, "text": " ".join(texts)}
    query = {
        "search": search | {"scope": {"filter": {"all": conditions}}, "keys": among},
        "texts": texts,
        "ignored": list(_empty_terms(language)),
    }
    return [Said(found) for found in mirror.ask("similar", query)]


def word_pairs(text: str) -> set[tuple[str, str]]:
    return set(pairwise(re.findall(r"\w+", text.lower())))


def echo(ours: set[tuple[str, str]], theirs: set[tuple[str, str]]) -> float:
    """Dice's coefficient of neighbouring words, if enough are shared to be no accident.

    The cosine underrates a short rule that is restated with another value, as values are rare.
    """
    shared = len(ours & theirs)
    return 2 * shared / (len(ours) + len(theirs)) if shared >= _ECHOED_PAIRS else 0.0
