"""What a query may show to an embedder or a reranker, which can be another party's service."""

from ebbtide.privacy._firewall import Firewall, Refusal


def outbound_query(text: str) -> str:
    """The query with its secrets replaced. It is empty if the query is off the record."""
    try:
        return text and Firewall().text(text)
    except Refusal:
        return ""
