"""What a provider of facts is, and the two that need no language model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from ebbtide import _checks, _core
from ebbtide.constants import MAX_TEXT_BYTES

DEFAULT_EXTRACTION_MIN_LENGTH = 10


@dataclass
class ExtractedFact:
    """One thing to remember. `importance` and `confidence` are None where there is no opinion.

    Only auditable extraction sets the fields after those.
    """

    text: str
    entities: list[str] = field(default_factory=list)
    importance: float | None = None
    confidence: float | None = None
    span_start: int | None = None
    span_end: int | None = None
    turn_id: str | None = None
    candidate_id: str | None = None
    generator_rule: str | None = None
    verbatim: str | None = None
    resolution_status: str | None = None
    assumption: str | None = None
    entry_id: str | None = None


class AbstractExtractionProvider(ABC):
    """Subclass this to extract facts your own way, such as with a language model."""

    @abstractmethod
    def extract(self, text: str) -> list[ExtractedFact]:
        """The facts in a text, in order."""


class HeuristicExtractionProvider(AbstractExtractionProvider):
    """Each sentence of `min_length` characters or more is a fact."""

    def __init__(self, min_length: int = DEFAULT_EXTRACTION_MIN_LENGTH) -> None:
        self.min_length = _checks.whole(min_length, "min_length", minimum=0)

    def extract(self, text: str) -> list[ExtractedFact]:
        """The sentences that are long enough, in order."""
        sentences = _core.split_sentences(_checks.text(text, "the text", MAX_TEXT_BYTES))
        return [ExtractedFact(one) for one in sentences if len(one) >= self.min_length]


class RawTurnExtractionProvider(AbstractExtractionProvider):
    """The whole text is one fact, cut to `max_chars` if that is given."""

    def __init__(self, max_chars: int | None = None) -> None:
        self.max_chars = None if max_chars is None else _checks.whole(max_chars, "max_chars", 1)

    def extract(self, text: str) -> list[ExtractedFact]:
        """One fact, or none for a blank text."""
        kept = _checks.text(text, "the text", MAX_TEXT_BYTES).strip()[: self.max_chars]
        return [ExtractedFact(kept)] if kept else []
