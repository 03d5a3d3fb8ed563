"""What each sentence of a message does, as the statement model reads it."""

from typing import NamedTuple

from ebbtide import _core


class Sentence(NamedTuple):
    """It `lasts` if it states a fact or a rule, and `changes` if it is worded as news."""

    text: str
    lasts: bool
    changes: bool


def sentences(text: str, *, is_assistant: bool) -> list[Sentence]:
    """Each is an exact slice of the text. Code blocks and quoted lines are left out."""
    return [
        Sentence(sentence, states + changes + proposes >= 0.5, changes >= 0.5)
        for sentence, (states, changes, proposes, *_) in _core.kinds_of_sentences(
            text, is_assistant
        )
    ]
