"""A language model's wording of mental models, shown only while their lines stay the same."""

import hashlib
from dataclasses import replace

from ebbtide import _core
from ebbtide.memory._results import MentalModel
from ebbtide.store._table import Step, Table


def _fingerprint(model: MentalModel) -> bytes:
    lines = repr((model.text, model.sources, model.max_tokens))
    return hashlib.sha256(lines.encode()).hexdigest().encode()


def saving(bank: Table, model: MentalModel, text: str) -> Step:
    prose = {"of": _fingerprint(model), "text": text}
    return Step(bank, "write.prose", {"name": model.name, "prose": prose, "sources": model.sources})


def worded(bank: Table, models: list[MentalModel]) -> list[MentalModel]:
    """Each model as its prose, if that was made from the lines that it has now."""
    if not (models and (packed := bank.call("read.prose", {}))):
        return models
    stored = {prose["of"]: prose["text"].decode() for prose in _core.unpack(packed).values()}
    return [
        replace(model, text=text) if (text := stored.get(_fingerprint(model))) else model
        for model in models
    ]
