"""The sentences in which a text states something: no questions, code blocks or quoted lines."""

import re

from ebbtide import _core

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
