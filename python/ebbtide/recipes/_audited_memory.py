"""What `SubconsciousMemory` does differently when its extraction is auditable."""

from collections.abc import Container, Iterable
from itertools import chain, zip_longest
from typing import Any

from ebbtide.claims import recallable
from ebbtide.claims.entries import checked_agent
from ebbtide.extraction.auditable import AuditableExtraction
from ebbtide.fields.confidence_field import ConfidenceField
from ebbtide.memory.bank import Bank
from ebbtide.memory.results import Hit
from ebbtide.memory.schema import INITIAL_CONFIDENCE, RELEVANCE
from ebbtide.models.base import Model
from ebbtide.models.plain_fields import StringField
from ebbtide.recipes.context_assembler import AssemblyResult, ContextAssembler
from ebbtide.retrieval.recall import Match
from ebbtide.store import operations
from ebbtide.store.cells import unscored


class RecalledClaim(Model):
    """A claim among the records of `inject_context`: a view of its entry, whose id is `pk`."""

    text = StringField()
    speaker = StringField()
    confidence = ConfidenceField(INITIAL_CONFIDENCE)

    @property
    def pk(self) -> str:
        return str(self._stored_key)

    @classmethod
    def _clocks(cls) -> list[str]:
        return [RELEVANCE]

    def to_dict(
        self, include: Container[str] | None = None, exclude: Container[str] | None = None
    ) -> dict[str, Any]:
        """What a prompt shows."""
        return {"content": self.text, "speaker": self.speaker}


def _as_records(bank: Bank, hits: list[Hit]) -> list[tuple[RecalledClaim, Match]]:
    """Those that are still stored, each with where and why it matched."""
    rows = operations.get(bank.table, [hit.id for hit in hits]).run() if hits else []
    made = []
    for hit, row in zip(hits, rows, strict=True):
        if row:
            claim = RecalledClaim._load(bank.table, hit.id, row)
            start, end = (len(claim.text[:at].encode()) for at in hit.span or (0, len(hit.text)))
            made.append((claim, Match(unscored(hit.id, row), (start, end), hit.why)))
    return made


class AuditedMemory:
    def __init__(self, agent_id: object, config: object) -> None:
        self._agent = checked_agent(agent_id)
        self.extraction = AuditableExtraction(self._agent, config)

    def add_claims(
        self, result: AssemblyResult, assembler: ContextAssembler, cue: str, exclude: Iterable[str]
    ) -> None:
        """Claims and records take turns within one budget, since their scores do not compare."""
        most, presenter = assembler.max_items, assembler._settings()[1]
        bank = Bank(self._agent)
        if not (
            claims := _as_records(bank, recallable.recall(bank, cue, min(most, 1 << 32), exclude))
        ):
            return
        turns = zip_longest(claims, [(record, None) for record in result.records])
        offered: list[Any] = list(filter(None, chain.from_iterable(turns)))[:most]
        texts, tokens = presenter.select([record for record, _ in offered], claims[0][1])
        result.records = [offered[at][0] for at in texts]
        result.proactive = [one for one in result.proactive if one in result.records]
        result.formatted = presenter.format.join(list(texts.values()))
        result.metadata.update(
            pull_count=len(texts) - len(result.proactive),
            push_count=len(result.proactive),
            token_count=tokens,
            total_candidates=result.metadata["total_candidates"] + len(claims),
        )

    def texts_with(self, lines: list[str]) -> list[str]:
        return recallable.texts_with(Bank(self._agent), lines)
