"""ShareGPT's shape, which many data sets have: `conversations` of `from` and `value`."""

from ebbtide.conversation.contents import Conversation
from ebbtide.conversation.messages import ROLES_BY_SENDER, role_named
from ebbtide.conversation.records import (
    Fields,
    fields_of,
    has_keys,
    located,
    objects_in,
    read_by_owner,
    text_at,
)
from ebbtide.conversation.source import Source
from ebbtide.exceptions import InvalidValue

_ROLES = ROLES_BY_SENDER | {"bing": "assistant", "bard": "assistant"}
_ROLES |= dict.fromkeys(("function_call", "tool_call", "observation", "function_response"), "tool")


def read(source: Source) -> list[Conversation] | None:
    if not any(map(_is_conversation, source.items)):
        return None
    for place, fields in (found := list(objects_in(source.items, "item"))):
        with located(place):
            turns = objects_in(fields.pop("conversations", None), "message")
            fields["messages"] = [_message(place, turn) for place, turn in turns]
    return read_by_owner([(1, [fields for _, fields in found])], source.path)


def _is_conversation(item: object) -> bool:
    turns = has_keys(item, "conversations") and fields_of(item)["conversations"]
    return isinstance(turns, list) and any(has_keys(turn, "from", "value") for turn in turns)


def _message(place: str, turn: Fields) -> Fields:
    with located(place):
        if (sender := text_at(turn, "from")) is None or "value" not in turn:
            raise InvalidValue("a turn needs 'from' and 'value'")
        role = _ROLES.get(role_named(sender))
    who = {"role": role} if role else {"speaker": sender}
    return {**turn, **who, "text": turn["value"] or ""}
