"""The phrases with which a person changes what they said before."""

from collections.abc import Iterable

from ebbtide import _checks, _core
from ebbtide.exceptions import InvalidType, InvalidValue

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
