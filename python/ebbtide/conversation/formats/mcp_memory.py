"""The graph of MCP's reference memory server, as its file or its `read_graph` has it."""

from ebbtide.conversation.contents import Fact
from ebbtide.conversation.messages import read_message
from ebbtide.conversation.records import Fields, fields_of, has_keys, located, objects_in, text_at
from ebbtide.conversation.source import Source
from ebbtide.exceptions import InvalidValue


def read(source: Source) -> list[Fact] | None:
    items = source.items
    if len(items) == 1 and has_keys(items[0], "entities", "relations"):
        lists = [fields_of(items[0])[key] for key in ("entities", "relations")]
        items = [item for one in lists if isinstance(one, list) for item in one]
    if not any(
        has_keys(it, "name", "observations") or has_keys(it, "relationtype") for it in items
    ):
        return None
    facts = []
    for place, fields in objects_in(items, "item"):
        with located(place):
            texts = [_relation(fields)] if "relationtype" in fields else _entity(fields)
            facts += [Fact(read_message(text)) for text in texts]
    return facts


def _entity(fields: Fields) -> list[str]:
    """An observation says nothing without the name of what it is about."""
    name, kind = text_at(fields, "name"), text_at(fields, "entitytype")
    observations = fields.get("observations") or []
    if name is None:
        raise InvalidValue("an entity needs a 'name', and a relation a 'relationType'")
    if not isinstance(observations, list) or not all(isinstance(it, str) for it in observations):
        raise InvalidValue("'observations' must be a list of strings")
    subject = f"{name} ({kind})" if kind else name
    return [f"{subject}: {text.strip()}" for text in observations if text.strip()] or [subject]


def _relation(fields: Fields) -> str:
    start, kind, end = (text_at(fields, key) for key in ("from", "relationtype", "to"))
    if not (start and kind and end):
        raise InvalidValue("a relation needs 'from', 'relationType' and 'to'")
    return f"{start} {kind.replace('_', ' ')} {end}"
