"""Claude.ai's conversations.json. That of a team holds several people's."""

from collections.abc import Iterator
from dataclasses import replace

from ebbtide.conversation.contents import Conversation
from ebbtide.conversation.formats import _exports
from ebbtide.conversation.messages import Message, is_spoken, read_message, text_of
from ebbtide.conversation.records import Fields, located, object_at, objects_in, text_at
from ebbtide.conversation.source import Source
from ebbtide.conversation.times import read_time
from ebbtide.exceptions import InvalidValue


def read(source: Source) -> list[Conversation] | None:
    if (items := _exports.conversations_with("chatmessages", source)) is None:
        return None
    conversations = []
    for place, fields in objects_in(items, "conversation"):
        with located(place):
            id, title = text_at(fields, "uuid", "id"), text_at(fields, "name")
            said = list(filter(is_spoken, _said(fields)))
            owner = text_at(object_at(fields, "account"), "uuid")
            listed = objects_in(fields.get("chatmessages"), "message")
            ids = (text_at(message, "uuid") for _, message in listed)
            conversations.append(_exports.conversation("claude", id, title, said, ids, owner))
    is_team = len({one.owner for one in conversations} - {None}) > 1
    return conversations if is_team else [replace(one, owner=None) for one in conversations]


def _said(conversation: Fields) -> Iterator[Message]:
    time = read_time(conversation.get("createdat"))
    for place, fields in _shown(conversation):
        with located(place):
            if (role := text_at(fields, "sender")) is None:
                raise InvalidValue("it has no 'sender'")
            # Where there are blocks, `text` also has the thinking and stand-ins for tools.
            text = text_of(
                {"role": role, "content": fields.get("content") or fields.get("text") or ""}
            )
            time = read_time(fields.get("createdat")) or time
            id = fields.get("uuid")
            yield read_message({"role": role, "text": text.strip(), "id": id, "time": time})


def _shown(conversation: Fields) -> list[tuple[str, Fields]]:
    """Newer exports link each message to its parent, and so show which were edited away."""
    listed = list(objects_in(conversation.get("chatmessages"), "message"))
    by_id = {text_at(fields, "uuid") or place: (place, fields) for place, fields in listed}
    parents = {id: text_at(fields, "parentmessageuuid") for id, (_, fields) in by_id.items()}
    if not parents or not all(list(parents.values())[1:]):
        return listed
    last = text_at(conversation, "currentleafmessageuuid")
    way = _exports.branch(parents, last if last and last in by_id else next(reversed(by_id)))
    # Parents that are not in the file tell nothing.
    return [by_id[id] for id in way] if by_id.keys() & parents.values() else listed
