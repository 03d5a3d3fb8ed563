"""Mental models: short standing digests of a bank, made of verbatim dated sentences.

A model stores where its sentences are. Their text is fetched from the entries when it is read, so
it cannot outlive them.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from ebbtide import _checks
from ebbtide.conversation._dimensions import DIMENSIONS
from ebbtide.memory import _bookkeeping
from ebbtide.memory._context import dated
from ebbtide.memory._mental_models import prose, upkeep
from ebbtide.memory._mental_models.lines import Line, amending_sentences, fingerprint, plain
from ebbtide.memory._mental_models.upkeep import State
from ebbtide.memory._record import to_entry
from ebbtide.memory._results import Entry, MentalModel
from ebbtide.retrieval._budget import estimate_tokens
from ebbtide.store._bank_settings import zone_of
from ebbtide.store._table import Table

PROJECT_DIMENSIONS = ("architecture", "conventions", "decisions")


def checked_caps(names: Iterable[str], max_tokens: int | None) -> dict[str, int]:
    caps = {}
    for name in names:
        _checks.choice(name, "a mental model", DIMENSIONS)
        cap = DIMENSIONS[name] if max_tokens is None else max_tokens
        caps[name] = _checks.whole(cap, "max_tokens", minimum=1)
    return caps


def set_up(bank: Table, names: tuple[str, ...], max_tokens: int | None) -> list[MentalModel]:
    caps = checked_caps(names or PROJECT_DIMENSIONS, max_tokens)
    return read(bank, upkeep.set_caps(bank, caps))


def drop(bank: Table, names: tuple[str, ...]) -> None:
    upkeep.set_caps(bank, dict.fromkeys(checked_caps(names or DIMENSIONS, None)))


def current_state(bank: Table, *, rebuild: bool = False) -> State | None:
    return upkeep.refresh(bank, _bookkeeping.read(bank, _bookkeeping.MODELS)[0], rebuild=rebuild)


def read(bank: Table, state: State | None, overruled: Iterable[str] = ()) -> list[MentalModel]:
    """The models as text, less the lines of the `overruled` entries. Prose stands in for lines."""
    return prose.worded(bank, verbatim(bank, state, overruled))


def verbatim(bank: Table, state: State | None, overruled: Iterable[str] = ()) -> list[MentalModel]:
    models = {name: model for name, model in (state["models"] if state else {}).items() if model}
    lines = {name: [Line(*line) for line in model["lines"]] for name, model in models.items()}
    entries = _sources(bank, {line.id for held in lines.values() for line in held} - {*overruled})
    return [
        _written(name, models[name], _sentences(lines[name], entries))
        for name in DIMENSIONS
        if name in models
    ]


def _sources(bank: Table, ids: set[str]) -> dict[str, Entry]:
    """Those of the entries that are current, with the current ones that amend them."""
    read: dict[str, Entry] = {}
    ended: set[str] = set()
    asked: set[str] = set()
    while keys := sorted(ids - asked):
        asked |= ids
        now, rows = bank.timed_call("read.get", {"keys": keys})
        entries = [
            to_entry(k, row, zone_of(bank)) for k, row in zip(keys, rows, strict=True) if row
        ]
        read |= {entry.id: entry for entry in entries}
        ended |= {e.id for e in entries if e.valid_until and e.valid_until.timestamp() <= now}
        ids = {later for e in entries for later in (e.amended_by, e.superseded_by) if later}

    def standing(id: str | None) -> str | None:
        """An amendment that was superseded has passed its part on."""
        passed = set()
        while id in ended and id not in passed:
            passed.add(id)
            id = read[id].superseded_by
        return id

    current = (entry for entry in read.values() if entry.id not in ended)
    return {e.id: replace(e, amended_by=standing(e.amended_by)) for e in current}


def _sentences(
    lines: list[Line], entries: Mapping[str, Entry]
) -> Iterator[tuple[Entry, str, bool]]:
    """Each sentence with its entry, and whether that is amended. What amends it comes first."""
    for line in lines:
        entry = entries.get(line.id)
        if (
            not entry
            or fingerprint(sentence := entry.text[line.start : line.end]) != line.fingerprint
        ):
            continue
        chain = [entry]
        while (later := entries.get(chain[-1].amended_by or "")) and later not in chain:
            chain.append(later)
        for amender in chain[:0:-1]:
            for said in amending_sentences(amender.text):
                yield amender, said, amender is not chain[-1]
        yield entry, sentence, len(chain) > 1


def _written(name: str, model: State, sentences: Iterable[tuple[Entry, str, bool]]) -> MentalModel:
    items: dict[str, str] = {}
    sources: dict[str, None] = {}
    spent = 0
    for entry, sentence, is_amended in sentences:
        if (text := plain(sentence)) in items:
            continue
        item = dated(entry, text, is_amended)
        spent += estimate_tokens(item + "\n")
        if spent > model["max_tokens"]:
            break
        items[text], sources[entry.id] = item, None
    return MentalModel(
        name, "\n".join(items.values()), list(sources), model["version"], model["max_tokens"]
    )
