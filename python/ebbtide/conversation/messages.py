"""One view of the chat messages of OpenAI, Anthropic, Gemini and the frameworks around them.

A message is a dict, an SDK object, a turn with `speaker` and `text`, a string or a `Message`.
"""

import copy
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, cast

from ebbtide import _checks
from ebbtide.constants import MAX_NAME_BYTES, MAX_RECORD_BYTES, MAX_TEXT_BYTES
from ebbtide.conversation.times import read_time
from ebbtide.conversation.wrappers import Getter, getter, unwrapped
from ebbtide.exceptions import InvalidType, InvalidValue, ModelException
from ebbtide.store.cells import Cell, encode

_Shape = TypeVar("_Shape")

_ROLES = {role: role for role in ("user", "assistant", "system", "developer", "tool")} | {
    "function": "tool",
    "human": "user",
    "ai": "assistant",
    "model": "assistant",
}
# A `type` that tells the role, as those of LangChain's chunks do.
_ROLES_BY_TYPE = _ROLES | {f"{name}messagechunk": role for name, role in _ROLES.items()}
_ROLES_BY_TYPE |= {"output_text": "assistant", "remove": "tool"}
# A `sender` or an `author` that is no person's name.
ROLES_BY_SENDER = _ROLES | dict.fromkeys(("bot", "chatbot", "gpt", "chatgpt"), "assistant")
# Under such a key, a shape that we do not know says who speaks.
SPEAKER_LIKE = re.compile(
    r"(is)?(from)?(from|by|who|me|user|sender|author|speaker|role|bot|ai|human|assistant|actor)"
    r"(name|type)?|(sender|author|speaker|from)id"
)

# Roles whose messages are not stored, each with the reason that a receipt gives.
# Instructions to a model are not things that were said.
UNSPOKEN = {"system": "system", "developer": "system", "tool": "tool"}
_TEXT_PARTS = ("text", "input_text", "output_text")
# Gemini's parts have no type. Each has one of these, or a text.
_GEMINI_PARTS = {"function_call", "function_response", "inline_data", "file_data"}
_GEMINI_PARTS |= {"executable_code", "code_execution_result", "thought_signature"}
_TOOL_RESULT = re.compile(r"_(output|result|response)$")
_NOT_SPEECH = re.compile(
    r"_(call|output|result|use)$|^(mcp_|reasoning|summary_|compaction)|thinking$"
)


@dataclass(frozen=True, slots=True)
class Message:
    """What was said, by whom and when (in epoch seconds).

    Thinking, tool calls and tool results are no part of `text`, which may so be empty. A time
    that names no zone is read as UTC here. A bank puts it in its own zone.
    """

    role: str
    text: str
    speaker: str | None = None
    id: str | None = None
    time: float | None = None
    tags: Iterable[str] = field(default=(), hash=False)
    metadata: Mapping[str, Any] | None = field(default=None, hash=False)
    # What tools gave back in it. That is never stored, but a reply may quote its secrets.
    _output: str = field(default="", repr=False, compare=False)


def listed(messages: Iterable[_Shape]) -> list[_Shape]:
    """A new list of the messages. One message alone is refused."""
    is_one_message = isinstance(messages, str | bytes | Mapping) or hasattr(messages, "role")
    if is_one_message or not isinstance(messages, Iterable):
        raise InvalidType(f"messages must be a list of messages, not {type(messages).__name__}")
    return list(messages)


def read_messages(messages: Iterable[object]) -> list[Message]:
    """One `Message` for each item, in order. An error names the position of the bad item."""
    read = []
    for position, message in enumerate(listed(messages)):
        try:
            read.append(read_message(message))
        except (InvalidType, InvalidValue) as error:
            raise type(error)(f"messages[{position}]: {error}") from None
    return read


def read_message(message: object) -> Message:
    """Reads and checks one message. Its speaker is its `name`, else its `speaker`."""
    if is_wrapped := (get := getter(message))("role") is None:
        get = getter(message := unwrapped(message))
    role, content = _role_and_content(message, get)
    # On a tool call or result, `name` is the tool's.
    speaker = None if content is None else _speaker(get)
    time, tags, text = get("time"), get("tags"), _joined_text(content, MAX_TEXT_BYTES)
    # Wrappers date only some of a conversation's messages, which would then change places.
    if time is None and not is_wrapped:
        time = read_time(get("createdAt") or get("created_at") or get("timestamp"))
    return Message(
        role,
        _checks.text(_checks.mended(text), "the text", MAX_TEXT_BYTES),
        speaker,
        _label(get("id"), "id"),
        None if time is None else _checks.open_epoch(time, "time"),
        tuple(tags) if isinstance(tags, Iterator) else tags or (),
        get("metadata") or None,
        "" if text else "\n".join(_outputs(role, get)),
    )


def _speaker(get: Getter) -> str | None:
    own = _label(get("name"), "name") or _label(get("speaker"), "speaker")
    return own if own or get("role") is not None else _sender(get)[1]


def _sender(get: Getter) -> tuple[str | None, str | None]:
    """The role and the name in a `sender` or an `author`, which may be either, or hold both."""
    sender = get("author") or get("sender")
    if isinstance(sender, Mapping):
        if not (sender.get("role") or sender.get("name")):
            raise InvalidValue("a message's author needs a 'role' or a 'name'")
        return sender.get("role"), _label(sender.get("name"), "name")
    name = _label(sender, "sender")
    # Ai is also a person's name.
    role = ROLES_BY_SENDER.get(role_named(name)) if name and name != "Ai" else None
    return role, None if role else name


def _outputs(role: str, get: Getter) -> Iterator[str]:
    content = get("content")
    blocks = map(getter, content if isinstance(content, list | tuple) else ())
    outputs = [block("content") for block in blocks if _TOOL_RESULT.search(str(block("type")))]
    for part in map(getter, get("parts") if isinstance(get("parts"), list) else ()):
        if result := _spelled(part, "function_response") or part("output"):
            outputs.append(str(result))
    for output in (*outputs, *((content, get("output")) if role == "tool" else ()), get("_output")):
        parts = output if isinstance(output, list | tuple) else [output]
        yield from (text for part in parts if isinstance(text := getter(part)("text"), str))


def text_of(message: object) -> str:
    """The text parts of a message, a line each."""
    message = unwrapped(message)
    return _joined_text(_role_and_content(message, getter(message))[1])


def role_of(message: object) -> str:
    """The role in lower case: "user" for plain text, and "tool" for a tool's own message."""
    message = unwrapped(message)
    return _role_and_content(message, getter(message))[0]


def with_appended_text(message: _Shape, text: str) -> _Shape:
    """A copy in the same shape, with `text` at the end of its string or as one more part."""
    if isinstance(message, str):
        return cast(_Shape, message + text)
    if isinstance(message, Message):
        return cast(_Shape, replace(message, text=message.text + text))
    get = getter(message)
    role, content = _role_and_content(message, get)
    if role == "tool" or (content is None and get("role") is None):
        raise InvalidValue("text cannot be added to a tool call, a tool result or reasoning")
    extended: object
    if isinstance(content, str):
        extended = content + text
    elif not content:
        extended = text
    else:
        parts = _parts(content)
        extended = [*parts, _text_part(parts, text)] if text else parts
    return _with_field(message, _content_field(get), extended)


def with_edited_text(message: _Shape, edit: Callable[[str], str]) -> _Shape | None:
    """The message after `edit` has run on each of its texts, as a copy if one changed.

    A part that this empties is dropped. None if that leaves nothing of the message.
    """
    get = getter(message)
    content = _role_and_content(message, get)[1]
    if not content:
        return message
    parts = [content] if isinstance(content, str) else _parts(content)
    edited = [_edited_part(part, edit) for part in parts]
    if all(new is old for new, old in zip(edited, parts, strict=True)):
        return message
    kept = [part for part in edited if part is not None]
    if not kept and not get("tool_calls"):
        return None
    rest = "".join(map(str, kept)) if isinstance(content, str) else kept
    return _with_field(message, _content_field(get), rest)


def _edited_part(part: object, edit: Callable[[str], str]) -> object:
    text = _part_text(part)
    if not text or (edited := edit(text)) == text:
        return part
    name = "transcript" if getter(part)("text") is None else "text"
    return _with_field(part, name, edited) if edited else None


def _content_field(get: Getter) -> str:
    if not get("content") and get("parts") is not None:
        return "parts"
    return "text" if get("content") is None and get("text") is not None else "content"


def _with_field(value: _Shape, name: str, content: object) -> _Shape:
    """A copy of a message or a part. A string is its own text."""
    if isinstance(value, str):
        return cast(_Shape, content)
    if isinstance(value, Mapping):
        return cast(_Shape, {**value, name: content})
    if hasattr(value, "model_copy"):
        return cast(_Shape, value.model_copy(update={name: content}))
    duplicate = copy.copy(value)
    object.__setattr__(duplicate, name, content)
    return duplicate


def _role_and_content(message: object, get: Getter) -> tuple[str, object]:
    """The content is None where nothing was said."""
    role, content = get("role"), get("content")
    if not content:
        content = get(_content_field(get))
        if not content and (audio := get("audio")) is not None:
            content = getter(audio)("transcript") or content
    if role is None and not isinstance(message, str):
        kind = get("type") if isinstance(get("type"), str) else "message"
        role = _ROLES_BY_TYPE.get(kind.lower())
        if role is None and kind != "message" and _is_machinery(kind, content, get):
            return ("tool" if _TOOL_RESULT.search(kind) else "assistant"), None
        role = role or _role_of_speaker(message, kind, content is not None, get)
    role = role_named(role)
    if content is None and role == "user":
        if isinstance(message, Mapping):
            fields = ", ".join(
                repr(key) for key in message if isinstance(key, str) and message[key] is not None
            )
            raise InvalidValue(f"a message needs 'content' or 'text', but has {fields or 'none'}")
        kind = type(message).__name__
        raise InvalidType(f"a message must be a string or have 'content' or 'text', unlike {kind}")
    return role, None if role == "tool" else content


def _role_of_speaker(message: object, kind: str, has_text: bool, get: Getter) -> str | None:
    """For a message with no role. It is the user's only if nothing hints at someone else."""
    role, name = _sender(get)
    if role is None and str(get("speaker")).strip().lower() == "assistant":
        return "assistant"
    if role or name or get("speaker") or get("name") or not has_text:
        return role
    if kind.strip().lower() not in ("message", "note", *_TEXT_PARTS):
        raise InvalidValue(f"a message of the unknown type {kind!r:.60} needs a 'role'")
    for key, value in message.items() if isinstance(message, Mapping) else ():
        is_hint = SPEAKER_LIKE.fullmatch(str(key).lower().replace("_", ""))
        if is_hint and value is not None and value != "":
            raise InvalidValue(
                f"a message of unknown shape: it has {key!r}, and no 'role' or 'speaker'"
            )
    return None


def _is_machinery(kind: str, content: object, get: Getter) -> bool:
    """Whether an item with no role is a step of the Responses API, which keeps adding kinds."""
    if _NOT_SPEECH.search(kind):
        return True
    return not isinstance(content, str | list) and (get("id") is not None or "_" in kind)


def role_named(role: object) -> str:
    if role is None:
        return "user"
    if not isinstance(role, str):
        raise InvalidType(f"role must be a string, not {type(role).__name__}")
    if role in _ROLES:
        return _ROLES[role]
    typed = unicodedata.normalize("NFKC", _checks.text(role, "role", MAX_NAME_BYTES))
    lower = typed.strip().rstrip(".:").lower()
    return _ROLES.get(lower, lower or "user")


def _label(value: object, what: str) -> str | None:
    """A name or an id. People number both."""
    if value is None:
        return None
    if type(value) is int:
        value = str(_checks.whole(value, what))
    elif not isinstance(value, str):
        from uuid import UUID

        value = str(value) if isinstance(value, UUID) else value
    return _checks.text(_checks.mended(value), what, MAX_NAME_BYTES).strip() or None


def _parts(content: object) -> list[object]:
    if isinstance(content, list | tuple):
        return list(content)
    if isinstance(content, Mapping):
        return [content]
    raise InvalidType(f"the text must be a string or a list of parts, not {type(content).__name__}")


def _joined_text(content: object, limit: int | None = None) -> str:
    if isinstance(content, str):
        return content
    texts = [] if content is None else list(filter(None, map(_part_text, _parts(content))))
    if limit:
        _checks.within(sum(map(len, texts)), limit, "the text")
    return "\n".join(texts)


def _part_text(part: object) -> str:
    get = getter(part)
    kind, text = get("type"), get("text")
    if text is None and isinstance(transcript := get("transcript"), str):
        return transcript
    if kind is None and (get("thought") or (text is None and _is_gemini_part(get))):
        return ""
    if kind is None or kind in _TEXT_PARTS:
        if not isinstance(text, str):
            raise InvalidType("a text part of the content needs a string as its 'text'")
        return text
    if not isinstance(kind, str):
        raise InvalidType(f"a part's type must be a string, not {type(kind).__name__}")
    return text if isinstance(text, str) and not _NOT_SPEECH.search(kind.lower()) else ""


def _is_gemini_part(get: Getter) -> bool:
    return any(_spelled(get, name) is not None for name in _GEMINI_PARTS)


def _spelled(get: Getter, name: str) -> object:
    """A field of Gemini's, as its Python SDK, its JSON or a file's plain keys spell it."""
    first, *others = name.split("_")
    spellings = (name, first + "".join(map(str.title, others)), name.replace("_", ""))
    return next((value for value in map(get, spellings) if value is not None), None)


def _text_part(parts: list[object], text: str) -> object:
    """A text part of the same API, and the same class, as those already there."""
    kinds = [str(getter(part)("type")) for part in parts]
    fields: dict[str, object] = {"type": "text", "text": text}
    if set(kinds) == {"None"} and not isinstance(parts[0], str):
        fields = {"text": text}
    elif "output_text" in kinds:
        fields |= {"type": "output_text", "annotations": []}
    elif any(kind in ("input_text", "input_image", "input_file") for kind in kinds):
        fields["type"] = "input_text"
    for part, kind in zip(parts, kinds, strict=True):
        if kind == str(fields.get("type")) and hasattr(part, "model_validate"):
            return part.model_validate(fields)
    return fields


def tag_list(tags: object) -> list[str]:
    """One tag or several."""
    if not isinstance(tags, Iterable) or isinstance(tags, bytes):
        raise InvalidType(f"tags must be a list of strings, not {type(tags).__name__}")
    return [
        _checks.name(_checks.mended(tag), "a tag")
        for tag in ([tags] if isinstance(tags, str) else tags)
    ]


def encoded_metadata(metadata: object, what: str = "metadata") -> dict[str, Cell]:
    if not isinstance(metadata, Mapping):
        raise InvalidType(f"{what} must be a dict, not {type(metadata).__name__}")
    encoded, size = {}, 0
    for name, value in metadata.items():
        name, value = _checks.name(_checks.mended(name), f"a name in {what}"), _checks.mended(value)
        if isinstance(value, float):
            _checks.finite(value, f"a number in {what}")
        try:
            # Sorting copies the value, so its size is checked first.
            cell = encode(value, what)
            cell = encode(_sorted_names(value), what) if isinstance(value, dict) else cell
        except ModelException as error:
            raise InvalidType(str(error)) from None
        encoded[name] = cell
        size += len(name) + (len(cell) if isinstance(cell, bytes) else 8)
        _checks.within(size, MAX_RECORD_BYTES, what)
    return encoded


def _sorted_names(value: object, depth: int = 0) -> object:
    """Equal dicts must give equal cells."""
    if isinstance(value, dict) and depth < 8:
        items = sorted(value.items(), key=lambda item: str(item[0]))
        return {name: _sorted_names(item, depth + 1) for name, item in items}
    return value


def check_labels(message: Message) -> None:
    """Refuses tags or metadata that could not be stored."""
    _checks.within(sum(map(len, set(tag_list(message.tags)))), MAX_RECORD_BYTES, "the tags")
    encoded_metadata(message.metadata or {})


def is_spoken(message: Message) -> bool:
    return message.role not in UNSPOKEN and bool(message.text.strip())
