"""What `SubconsciousMemory` does differently when its extraction is auditable."""

from collections.abc import Iterable
from itertools import chain, zip_longest
from typing import Any

from ebbtide.claims import _recallable
from ebbtide.claims._entries import checked_agent
from ebbtide.extraction._auditable import AuditableExtraction
from ebbtide.recipes.context_assembler import AssemblyResult, ContextAssembler


class AuditedMemory:
    def __init__(self, agent_id: object, config: object) -> None:
        self._agent = checked_agent(agent_id)
        self.extraction = AuditableExtraction(self._agent, config)

    def add_claims(
        self, result: AssemblyResult, assembler: ContextAssembler, cue: str, exclude: Iterable[str]
    ) -> None:
        """Claims and records take turns within one budget, since their scores do not compare."""
        most, presenter = assembler.max_items, assembler._settings()[1]
        if not (claims := _recallable.recall(self._agent, cue, min(most, 1 << 32), exclude)):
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
        return _recallable.texts_with(self._agent, lines)
