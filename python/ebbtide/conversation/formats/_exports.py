"""What the exports of chat apps have in common."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from ebbtide.conversation.contents import EDITED, Conversation
from ebbtide.conversation.messages import Message, check_labels
from ebbtide.conversation.records import fields_of, has_keys, thread_named
from ebbtide.conversation.source import Source
from ebbtide.conversation.times import read_time
from ebbtide.exceptions import InvalidValue

_FIRST_DAYS = 2 * 86_400


def conversations_with(key: str, source: Source) -> list[object] | None:
    """The conversations, alone or under "conversations", if they are of the kind with that key."""
    items = source.items
    if len(items) == 1 and has_keys(items[0], "conversations"):
        items = inner if isinstance(inner := fields_of(items[0])["conversations"], list) else []
    return items if any(has_keys(item, key) for item in items) else None


def branch(parents: Mapping[str, str | None], last: str) -> list[str]:
    """The way from the root to one message. The other branches are abandoned edits."""
    way: dict[str, None] = {}
    at: str | None = last
    while at is not None and at in parents:
        if at in way:
            raise InvalidValue(f"the message {at!r} is among its own parents")
        way[at], at = None, parents[at]
    return list(way)[::-1]


def conversation(
    app: str,
    id: str | None,
    title: str | None,
    messages: list[Message],
    all_ids: Iterable[str | None],
    owner: str | None = None,
) -> Conversation:
    """Its first message keeps its title. `all_ids` has the messages of every branch."""
    if id is None and messages:
        id = messages[0].id or str(messages[0].time or "") or None
    if id is None and messages:
        raise InvalidValue("it has neither an id nor a time")
    if title and messages:
        messages[0] = replace(messages[0], metadata={"title": title})
        check_labels(messages[0])
    thread = thread_named(f"{app}:{id}")
    others = frozenset(filter(None, set(all_ids) - {message.id for message in messages}))
    return Conversation(
        thread, messages, origin=thread, has_lasting_ids=True, owner=owner, abandoned=others
    )


def edited_at(stamp: object) -> dict[str, float]:
    """The metadata of a message with that time of its last edit. Some apps write 1970 for none."""
    time = read_time(stamp) or 0
    return {EDITED: float(time)} if time > _FIRST_DAYS else {}
