"""Reads training/statements, whose README has the format, and varies its lines as people do."""

import random
import re
from dataclasses import dataclass, replace
from pathlib import Path

from ebbtide import _core
from tests.reference.statements import SUBJECTS

FOLDER = Path(__file__).with_name("statements")
LASTING = ("old", "new", "again", "same", "also", "detail", "other", "fact")
PASSING = ("request", "question", "fault", "guess", "event", "pasted", "chat", "yes", "pick")
ASSISTANTS = ("proposal", "reply")
_LANGUAGES = ("english", "spanish", "german", "french")
PROJECT_SUBJECTS = ("architecture", "convention", "decision")
# The examples of the model of wording that hold nothing lasting.
_BORROWED = {
    "aside": ("said-request", "prompts-general", "prompts-recall", "prompts-social"),
    "reply": ("said-answer", "said-offer", "said-nonanswer"),
}


@dataclass(frozen=True)
class Line:
    """`text` keeps its ⟦marks⟧. `needs` is None unless the line's file gives them."""

    label: str
    text: str
    subjects: tuple[str, ...] = ()
    asked: str = ""
    needs: tuple[str, ...] | None = None

    @property
    def marked(self) -> str:
        return " ".join(re.findall("⟦(.*?)⟧", self.text, re.DOTALL)) or self.text


@dataclass
class Group:
    """`kind` is a subject, "loose" or "together"."""

    kind: str
    about: str
    lines: list[Line]

    @property
    def is_project(self) -> bool:
        lasting = [line.subjects[0] for line in self.lines if line.subjects]
        return 2 * sum(subject in PROJECT_SUBJECTS for subject in lasting) > len(lasting)

    @property
    def language(self) -> str:
        """The one of which it has the most function words."""
        text = " ".join(line.text for line in self.lines)
        return min(_LANGUAGES, key=lambda language: len(_core.tokenize(text, language)))


def _line(written: str, group: Group, has_needs: bool) -> Line:
    head, _, text = written.partition(" ")
    label, _, named = head.partition(":")
    subjects = tuple(filter(None, named.split(",")))
    if (
        label not in (*LASTING, *PASSING, *ASSISTANTS, "term")
        or not text
        or {*subjects} - {*SUBJECTS}
    ):
        raise ValueError(f"this is no example: {written}")
    asked, _, text = text.replace("\\n", "\n").rpartition(" ⇒ ")
    if label not in (*LASTING, "proposal", "term"):
        return Line(label, text, (), asked, subjects if has_needs else None)
    return Line(label, text, subjects or (group.kind,) * (group.kind in SUBJECTS), asked)


def groups(paths: list[Path]) -> list[Group]:
    found: list[Group] = []
    for path in paths:
        for written in filter(None, map(str.strip, path.read_text().splitlines())):
            if written.startswith("#"):
                kind, _, about = written.lstrip("# ").partition(":")
                found.append(Group(kind, about, []))
                continue
            line = _line(written, found[-1], path.stem.startswith("needs"))
            texts = line.text.split(" | ") if line.label == "term" else [line.text]
            found[-1].lines += [replace(line, text=text) for text in texts]
    return found


def borrowed() -> list[Line]:
    return [
        Line(label, text, needs=() if name == "prompts-general" else None)
        for label, names in _BORROWED.items()
        for name in names
        for text in (FOLDER.with_name("examples") / f"{name}.txt").read_text().splitlines()
    ]


def _with_slip(text: str, rng: random.Random) -> str:
    if not (words := list(re.finditer("[a-z]{4,}", text))):
        return text
    word = rng.choice(words)
    at = rng.randrange(word.start() + 1, word.end() - 1)
    slipped = rng.choice([text[at + 1], text[at + 1] + text[at], text[at] * 2 + text[at + 1]])
    return text[:at] + slipped + text[at + 2 :]


def retyped(line: Line, rng: random.Random) -> Line:
    """As another person would type it, so that capitals and full stops tell the model nothing."""
    text = line.text
    if line.label in (*ASSISTANTS, "term"):
        return line
    if rng.random() < 0.35:
        text = re.sub(r"(^⟦?|[.!?]⟧? ⟦?)([a-z])", lambda m: m[1] + m[2].upper(), text)
        text = re.sub(r"\bi\b", "I", text) + "." * text[-1].isalnum()
    elif line.label != "pasted" and rng.random() < 0.6:
        text = text.lower().rstrip(".?")
    if line.label != "pasted" and rng.random() < 0.2:
        text = _with_slip(text, rng)
    return replace(line, text=text or line.text)
