"""Turns the words that a claim is about into the tag that its rivals will share."""

import re

from ebbtide.claims._entries import CANDIDATE_TAG, RESOLUTION_TAG
from ebbtide.constants import MAX_NAME_BYTES
from ebbtide.extraction._references import Resolution

_SPEAKER = re.compile(r"(?:i|me|my|mine|myself)(?= |$)")
_PRONOUN = re.compile(
    r"(?:we|us|our|you|your|he|him|his|she|her|it|its|they|them|their|this|that|these|those)(?= |$)"
)


def subject_tag(
    words: str | None, resolution: Resolution | None, speaker: str | None
) -> str | None:
    """None where it is not known who is meant, so that such claims never replace each other."""
    name = _plain(words or "")
    for reference in resolution.references if resolution else ():
        if _plain(reference.surface) == name and reference.resolved_text:
            name = _plain(reference.resolved_text)
            break
    if own := _SPEAKER.match(name):
        rest = name[own.end() :] if own[0] == "my" else ""
        name = (speaker and _plain(speaker) + (f"'s{rest}" if rest else "")) or ""
    elif _PRONOUN.match(name):
        return None
    # A turn's words must not pass for one of our own tags.
    if name.startswith((CANDIDATE_TAG, RESOLUTION_TAG)):
        return None
    return name if 0 < len(name.encode()) <= MAX_NAME_BYTES else None


def _plain(words: str) -> str:
    name = " ".join(words.casefold().replace("’", "'").split())
    return name.removeprefix("the ").removesuffix("'s")
