"""Turns text into the facts that are worth remembering."""

from ebbtide.extraction.providers import (
    AbstractExtractionProvider,
    ExtractedFact,
    HeuristicExtractionProvider,
    RawTurnExtractionProvider,
)

__all__ = [
    "AbstractExtractionProvider",
    "ExtractedFact",
    "HeuristicExtractionProvider",
    "RawTurnExtractionProvider",
]
