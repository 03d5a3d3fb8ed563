"""What a query may show to an embedder or a reranker, which can be another party's service."""

from ebbtide.constants import Defaults
from ebbtide.privacy._scanner import redact


def outbound_query(text: str) -> str:
    """The query with its secrets replaced. It is empty if the query is off the record."""
    if not Defaults.NEVER_RECORD_ENABLED:
        return text
    redaction = redact(text)
    return "" if "off_the_record" in redaction.counts else redaction.text
