"""The text that starts a session: the mental models of two banks, within one limit."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from ebbtide.memory import Memory, mental_models
from ebbtide.memory.bank import bank_of
from ebbtide.memory.results import MentalModel
from ebbtide.privacy import fence

_MOST_CHARS = 9000


def project_models(
    memory: Memory, set_up: bool, known: list[str], edit: mental_models.Edit
) -> list[MentalModel]:
    """Without the entries that are `known` to the model."""
    return _models(memory, mental_models.PROJECT_DIMENSIONS if set_up else (), known, edit)


def preferences(memory: Memory, set_up: bool, overruled: list[str]) -> str:
    models = _models(memory, ["preferences"] if set_up else (), overruled)
    return "\n".join(model.text for model in models)


def _models(
    memory: Memory, wanted: Sequence[str], overruled: Iterable[str], edit: mental_models.Edit = list
) -> list[MentalModel]:
    bank = bank_of(memory)
    if wanted and len(memory):
        mental_models.set_caps(bank.table, mental_models.checked_caps(wanted, None), only_new=True)
    return mental_models.read(bank, overruled, edit)


def fitted(sections: dict[str, str]) -> str:
    """The sections take turns to add a line, so that each keeps its best ones."""
    kept: dict[str, list[str]] = {heading: [] for heading in sections}
    room = _MOST_CHARS - len(fence.enclose(sections, fence.RULES))
    for heading, line in _in_turns(sections):
        if (room := room - len(line) - 1) < 0:
            break
        kept[heading].append(line)
    lines = [line for heading, held in kept.items() if held for line in (heading, *held)]
    return fence.enclose(lines, fence.RULES) if lines else ""


def _in_turns(sections: dict[str, str]) -> Iterator[tuple[str, str]]:
    """A line stays only in its first section, so an amendment stays ahead of what it amends."""
    homes: dict[str, str] = {}
    distinct = [
        [
            (heading, line)
            for line in text.splitlines()
            if homes.setdefault(line, heading) == heading
        ]
        for heading, text in sections.items()
    ]
    for turn in zip_longest(*distinct):
        yield from filter(None, turn)
