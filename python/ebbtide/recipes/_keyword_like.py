"""Popoto's rule for the queries in which vectors get no say."""

import re

_FIRST_PERSON = re.compile(r"\b(i|me|my|mine|myself|we|us|our|ours|ourselves)\b", re.IGNORECASE)
_QUOTED_OR_NUMBER = re.compile(r"""["“][^"“”]+["”]|(?<!\w)'[^']+'(?!\w)|\b\d""")
# Capitalised, these are still no names.
_NO_NAME = re.compile(
    "who|whom|whose|what|when|where|which|why|how|is|are|was|were|am|be|been|do|does|did|has|have|"
    "had|can|could|will|would|shall|should|may|might|must|the|a|an|if|in|on|at",
    re.IGNORECASE,
)


def is_keyword_like(query: str) -> bool:
    """No first person, and a quoted phrase, a number, a date or a name after the first word."""
    if _FIRST_PERSON.search(query):
        return False
    words = re.findall(r"\w+", query)[1:]
    capitalised = [word for word in words if word[0].isupper() and not word.isupper()]
    return bool(_QUOTED_OR_NUMBER.search(query)) or not all(map(_NO_NAME.fullmatch, capitalised))
