"""What mem0's `get_all` returns. Each `memory` is a fact, not a turn."""

from ebbtide import _checks
from ebbtide.conversation.contents import Fact
from ebbtide.conversation.messages import check_labels, read_message
from ebbtide.conversation.records import (
    Fields,
    fields_of,
    first_given,
    has_keys,
    located,
    objects_in,
    text_at,
)
from ebbtide.conversation.source import Source
from ebbtide.conversation.times import read_time
from ebbtide.exceptions import InvalidValue

_LISTS = ("results", "memories")
_KEPT = {"categories": "categories", "agent_id": "agentid", "run_id": "runid"}


def read(source: Source) -> list[Fact] | None:
    items = [memory for item in source.items for memory in _page(item)]
    if not any(_is_memory(item) for item in items):
        return [] if source.items and not items else None
    facts = []
    for place, fields in objects_in(items, "item"):
        with located(place):
            facts.append(_fact(fields))
    return [fact for fact in facts if fact.said.text]


def _page(item: object) -> list[object]:
    lists = (fields_of(item)[key] for key in _LISTS if has_keys(item, key))
    return next((found for found in lists if isinstance(found, list)), [item])


def _is_memory(item: object) -> bool:
    has_label = any(has_keys(item, "memory", key) for key in ("id", "userid", "createdat"))
    is_message = has_keys(item, "content") or has_keys(item, "messages")
    return has_label and not is_message and isinstance(fields_of(item)["memory"], str)


def _fact(fields: Fields) -> Fact:
    if not isinstance(text := fields.get("memory"), str):
        raise InvalidValue("its 'memory' must be a string")
    if not isinstance(metadata := fields.get("metadata") or {}, dict):
        raise InvalidValue("its 'metadata' must be an object")
    owner, actor = text_at(fields, "userid"), text_at(fields, "actorid")
    said = read_message(
        {
            "role": text_at(fields, "role", "attributedto") or "user",
            "text": text.strip(),
            "speaker": None if actor == owner else actor,
            "id": text_at(fields, "id"),
            "time": read_time(first_given(fields, "updatedat", "createdat")),
            "metadata": metadata | {n: fields[key] for n, key in _KEPT.items() if fields.get(key)},
        }
    )
    check_labels(said)
    # A date holds to the end of that day, in UTC.
    last = text_at(fields, "expirationdate")
    return Fact(said, _checks.last_epoch(last, "expiration_date") if last else None, owner)
