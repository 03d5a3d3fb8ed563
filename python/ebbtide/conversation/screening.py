"""The firewall for a whole message as plain data, which a model's API must be able to take back."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from ebbtide.conversation.messages import Message
from ebbtide.privacy.firewall import OFF_THE_RECORD, Firewall, Refusal

# These are encrypted, signed or encoded. They look random, and an API rejects one that has changed.
_SEALED = frozenset(
    {"encrypted_content", "signature", "thought_signature", "fingerprint", "file_data"}
)
_MEDIA = _SEALED | {"data", "url", "image_url", "file_url", "image", "audio", "input_audio"}
_SEALED_BY_TYPE = {
    **dict.fromkeys(("image", "image_url", "input_image", "computer_screenshot"), _MEDIA),
    **dict.fromkeys(("audio", "input_audio", "output_audio", "file", "input_file"), _MEDIA),
    **dict.fromkeys(("base64", "url", "redacted_thinking"), _MEDIA),
    "image_generation_call": _SEALED | {"result"},
}
# What a tool is given may have any of those names, and is never sealed.
_ARGUMENTS = ("arguments", "input", "args")
# The names under which a message has words, as against ids and types.
_WORDS = frozenset({"content", "text", "output", "refusal", "thinking", "transcript", "query"})
_ROLES = {role: role for role in ("user", "assistant", "tool")} | {
    "human": "user",
    "ai": "assistant",
}
_DATA_URL = re.compile(r"data:[\w.+/-]*;base64,[A-Za-z0-9+/=]*")

# Takes a value and the name that it stands under.
Screen = Callable[[object, str], object]


def begin(firewall: Firewall, message: Message, *, is_result: bool = False) -> None:
    """Tells the firewall whose turn it is, and lets it read what was said. It may refuse."""
    if message.role in ("system", "developer"):
        firewall.overhear(message.text)
    elif is_result or message.role == "tool" or not message.text.strip():
        firewall.turn("tool" if is_result or message._output else message.role, message.speaker)
    else:
        try:
            firewall.message(message.text, message.role, message.speaker)
        except Refusal as refusal:
            # Nothing may be left of the text, and the rest of the message still passes.
            if refusal.reason not in ("private", "recalled_context"):
                raise


def screened(value: Any, screen: Screen, name: str = "") -> Any:
    """A copy of a message in which each value has been through `screen`, unless it is sealed."""
    if name in _ARGUMENTS:
        return _arguments(value, screen)
    if isinstance(value, Mapping):
        kind = value.get("type")
        sealed = _SEALED_BY_TYPE.get(kind, _SEALED) if isinstance(kind, str) else _SEALED
        sealed = _MEDIA if name == "audio" else sealed
        return {
            screen(key, "id"): part if key in sealed else screened(part, screen, str(key))
            for key, part in value.items()
        }
    if isinstance(value, list | tuple):
        return [screened(part, screen, name) for part in value]
    return value if isinstance(value, str) and _DATA_URL.fullmatch(value) else screen(value, name)


def with_messages(value: Any, firewall: Firewall, name: str = "") -> Any:
    """`Firewall.in_place` for a value in which a dict with a role and content is a message."""
    if isinstance(value, list):
        return [with_messages(part, firewall, name) for part in value]
    if not isinstance(value, Mapping):
        return firewall.in_place(value, name)
    if "content" in value and (role := _ROLES.get(str(value.get("role") or value.get("type")))):
        try:
            firewall.turn(role)
        except Refusal:
            value = blanked(value)
    return {
        firewall.in_place(key, "id"): with_messages(part, firewall, str(key))
        for key, part in value.items()
    }


def blanked(value: Any, name: str = "") -> Any:
    """A message that is off the record, with a marker in place of its words and its media."""
    marker = f"[redacted:{OFF_THE_RECORD}]"
    if name in _ARGUMENTS:
        return "{}" if isinstance(value, str) else {}
    if isinstance(value, Mapping):
        if value.get("type") in ("input_image", "input_file", "input_audio"):
            return {"type": "input_text", "text": marker}
        return {key: blanked(part, str(key)) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [blanked(part, name) for part in value]
    return marker if isinstance(value, str) and name in _WORDS else value


def _arguments(value: object, screen: Screen) -> object:
    """They may be JSON in a string, which must stay valid."""
    if isinstance(value, str):
        with suppress(ValueError):
            parsed = json.loads(value)
            clean = screen(parsed, "")
            return value if clean == parsed else json.dumps(clean, ensure_ascii=False)
    return screen(value, "")
