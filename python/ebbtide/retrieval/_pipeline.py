"""The recall pipeline. `Memory` and `ContextAssembler` both call it; the scoring is in Rust."""

from collections.abc import Iterable, Mapping
from datetime import tzinfo
from typing import NamedTuple

from ebbtide import _checks, _zones
from ebbtide.constants import Defaults
from ebbtide.fields.confidence_field import ConfidenceField
from ebbtide.models._options import Options
from ebbtide.retrieval import _meaning
from ebbtide.retrieval._weights import Tuning
from ebbtide.store._engines import Found
from ebbtide.store._mirror import Mirror
from ebbtide.store._vectors.space import Space


class Why(dict[str, float]):
    """Each signal's share of a score. The shares add up to it."""

    terms: list[str]
    """The words of the query that the text holds."""

    def __init__(self, shares: Mapping[str, float], terms: Iterable[str] = ()) -> None:
        super().__init__(shares)
        self.terms = list(terms)


class Match(NamedTuple):
    """A recalled record. `span` is the UTF-8 byte range of its text that matched best."""

    found: Found
    span: tuple[int, int]
    why: Why


class Recall:
    """Recall over one model. `cells` names where its text, speaker, threads and time are.

    With a `space`, its vectors count too. Days are those of `zone`, by default the machine's.
    """

    def __init__(
        self,
        meta: Options,
        cells: Mapping[str, object],
        language: str,
        space: Space | None = None,
        tuning: Tuning | None = None,
        zone: tzinfo | None = None,
    ) -> None:
        self._meta, self._space, self._tuning = meta, space, tuning or Tuning()
        self._same_text = space is not None and space.sources[0] == cells["text"]
        self._zone = zone
        trust = meta.first(ConfidenceField)
        self._query = {
            "cells": cells,
            "language": language,
            "confidence": trust and (trust.name, trust.initial_confidence),
        }

    def run(
        self,
        mirror: Mirror,
        text: str,
        scope: Mapping[str, object],
        limit: int,
        *,
        with_repeats: bool = False,
    ) -> list[Match]:
        """The best matches in a mirror that is up to date: one for each text, or each record."""
        request = self._request(mirror, text, scope, limit)
        hits = mirror.ask("recall", request | {"with_repeats": True} if with_repeats else request)
        return [Match(found, span, Why(shares, terms)) for found, span, shares, terms in hits]

    def records(
        self, mirror: Mirror, text: str, scope: Mapping[str, object], limit: int
    ) -> list[Found]:
        """The records of `run`, without the work of explaining them."""
        request = self._request(mirror, text, scope, limit) | {"unexplained": True}
        found: list[Found] = mirror.ask("recalled", request)
        return found

    def _request(
        self, mirror: Mirror, text: str, scope: Mapping[str, object], limit: int
    ) -> dict[str, object]:
        text = _checks.query(text)
        probe = self._space and _meaning.probe(self._space, mirror, text, self._query)
        return {
            **self._query,
            "scope": scope,
            "text": text,
            "meaning": probe and (probe, self._same_text),
            "decay": self._decay(),
            "weights": self._tuning.for_core(with_vectors=bool(probe)),
            "limit": limit,
            "zone": _zones.rules(self._zone or _zones.of_machine()),
        }

    def _decay(self) -> object:
        if self._meta.decay_fields:
            return self._meta.decay_fields[0]._ranking(self._meta)
        # Without a decay field, a record ages from its creation.
        return {"columns": (), "curve": {"rate": Defaults.DECAY_RATE, "strength": 0, "initial": 0}}
