"""Sorts sentences into the dimensions of mental models, by English keywords."""

import re

from ebbtide.conversation._statements import ERRAND, OPENING

# Each dimension, with its usual cap in tokens.
DIMENSIONS = {"architecture": 800, "conventions": 800, "decisions": 800, "preferences": 600}

_ASIDE = re.compile(
    r"\b(?:i (?:do not|don.t) (?:know|think|see|understand|remember)|never mind)\b", re.IGNORECASE
)
_KEYWORDS = {
    "conventions": r"\b(?:always|never|must|should(?:n.t| not)?|prefer\w*|avoid|conventions?|rules?"
    r"|policy|style|indent\w*|nam(?:ing|ed)|lint\w*|formatt\w+|required?|forbidden|banned"
    r"|(?:snake|camel|kebab|pascal)[_ -]?case|line length|from now on|going forward)\b"
    rf"|{OPENING}(?:we )?(?:use|keep|do not|don.t|only|stop using|remember)\b",
    "decisions": r"\b(?:decid\w+|decisions?|chosen?|agreed|settled on|(?:go|going|went) with"
    r"|(?:we.ll|we will|let.s) (?:use|keep|drop|stay|stick)|instead of|rather than|no longer"
    r"|switch(?:ed|ing)? (?:to|from)|mov(?:ed|ing) (?:to|from)|amend\w*|supersed\w+|correction"
    r"|scratch that|change of plans?|trade-?offs?|deprecated)\b",
    "architecture": r"\barchitecture\b|^(?=.*\b(?:services?|database|modules?|layers?|queues?|api"
    r"|backend|frontend|servers?|workers?|cache|schema|gateway|monorepo|packages?|storage)\b)"
    r".*\b(?:uses?|runs? (?:on|in)|lives? in|stores?|talks? to|depends? on|owns?|built (?:on|with)"
    r"|written in|backed by|consists? of|sits?|reads? from|writes? to|publishes|is split)\b",
}
_PATTERNS = {
    name: re.compile(words, re.IGNORECASE | re.DOTALL) for name, words in _KEYWORDS.items()
}
_PREFERENCE = re.compile(
    r"\b(?:prefer\w*|favou?rite|i (?:like|love|hate|dislike|want|always|never|use))\b",
    re.IGNORECASE,
)


def project_dimension(sentence: str) -> str | None:
    """The first of conventions, decisions and architecture that the sentence belongs to."""
    if ERRAND.search(sentence) or _ASIDE.search(sentence):
        return None
    return next((name for name, words in _PATTERNS.items() if words.search(sentence)), None)


def is_preference(sentence: str) -> bool:
    return bool(_PREFERENCE.search(sentence))
