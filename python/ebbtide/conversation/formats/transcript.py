"""A coding agent's transcript. It may still be written to, so a broken line is only reported."""

from ebbtide.conversation import transcripts
from ebbtide.conversation.contents import Conversation
from ebbtide.conversation.messages import read_message
from ebbtide.conversation.source import Source
from ebbtide.exceptions import InvalidValue


def read(source: Source) -> list[Conversation] | None:
    values, broken = source.parsed
    lines = [(f"line {line}", value) for line, value in values]
    if len(values) == 1 and isinstance(items := values[0][1], list):
        lines = [(f"item {position}", item) for position, item in enumerate(items, 1)]
    if (host := transcripts.host_of(value for _, value in lines)) is None:
        return None
    transcript, conversations = transcripts.read(host, lines), []
    for thread, turns in transcript.sessions.items():
        if said := [message for message in map(read_message, turns) if message.text.strip()]:
            name = thread or transcripts.thread_of_file(host, source.name) or source.path
            conversations.append(Conversation(name, said, is_session=True))
    source.skipped += [*broken, *transcript.skipped]
    if transcript.skipped and not conversations:
        raise InvalidValue(transcript.skipped[0])
    return conversations
