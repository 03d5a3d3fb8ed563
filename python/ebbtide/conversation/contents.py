"""What a file can hold: conversations, a document, or the facts of another memory."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ebbtide.conversation.messages import Message

# In a message's metadata: when its author last edited it, in epoch seconds.
EDITED = "edited"


@dataclass(frozen=True, slots=True)
class Conversation:
    """The messages of one thread."""

    thread: str | None
    messages: list[Message]
    # Whether they are an agent's session, some of which a hook may have stored without ids.
    is_session: bool = False
    # If given, a message is known within this by its time, speaker and text, whatever its thread.
    origin: str | None = None
    # Whether its id stands for the last two. An app's does, and a table's row number does not.
    has_lasting_ids: bool = False
    # Whose bank it belongs in, where a file can hold several.
    owner: str | None = None
    # Where an edit starts a new branch: the ids of the messages that the app no longer shows.
    abandoned: frozenset[str] | None = None


@dataclass(frozen=True, slots=True)
class Document:
    """A text that its next version replaces. `time` is the date that it gives itself."""

    path: str
    title: str
    paragraphs: list[str]
    time: float | None = None
    tags: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Fact:
    """What another memory held. A later one with the same id replaces it."""

    said: Message
    expires: float | None = None
    owner: str | None = None


Content = Conversation | Document | Fact


@dataclass(frozen=True, slots=True)
class File:
    """`path` is its real one. What has no time of its own takes `modified`. A pipe has neither."""

    path: str | None
    modified: float | None
    contents: Sequence[Content]


@dataclass(frozen=True, slots=True)
class Containers:
    """The real paths of the folders and the zips that were read, and of the files in them."""

    folders: list[str] = field(default_factory=list)
    zips: list[str] = field(default_factory=list)
    members: list[str] = field(default_factory=list)
