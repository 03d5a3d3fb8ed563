"""What the readers of transcripts share. Each gives messages in Anthropic's shape."""

import re
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from ebbtide.conversation.messages import text_of
from ebbtide.privacy.firewall import Firewall, Refusal

Line = Mapping[str, Any]
Turn = dict[str, object]


class Reader:
    """Takes a transcript's lines in order. Their shapes are unstable, so it skips unknown ones."""

    # What the host adds to a prompt or a reply.
    INSERTED: re.Pattern[str]

    def __init__(self) -> None:
        self.session: object = None
        self.directory: object = None
        self.branch: object = None
        # Whether the last prompt was stopped by a hook, and so never reached the model.
        self.ends_blocked = False
        # Set at a line which shows that no turn so far is to be kept.
        self.starts_over = False
        # What the user said in the last two turns. A request may look ahead to the next.
        self._said: deque[list[str]] = deque([[]], maxlen=2)

    @staticmethod
    def recognises(line: Line) -> bool:
        """Whether only this host's transcript would hold the line."""
        raise NotImplementedError

    def read(self, line: Line) -> list[Turn]:
        """A turn with the id of an earlier one takes its place."""
        raise NotImplementedError

    @classmethod
    def own_words(cls, text: str) -> str:
        return cls.INSERTED.sub("", text).strip()

    @classmethod
    def said(cls, content: object) -> str:
        return cls.own_words(text_of({"role": "assistant", "content": content}))

    def _begin_turn(self, prompt: str) -> None:
        self._said.append([prompt])

    def _may_keep(self, interjection: str = "") -> bool:
        """False all through a turn that is off the record, whatever is said in its middle."""
        firewall = Firewall()
        for said in self._said:
            with suppress(Refusal):
                firewall.turn("assistant")
            for text in said:
                with suppress(Refusal):
                    firewall.message(text, "user")
        self._said[-1] += filter(None, [interjection])
        return not firewall.carryover.off_record


def blocks_named(names: str) -> str:
    """A pattern for `<name>...</name>`.

    A block cannot span its own opening tag, which keeps the search linear and spares the words
    after a mere mention of one.
    """
    return rf"<({'|'.join(names.split())})(?: [^<>\n]{{0,300}})?>(?:(?!<\1[ >]).)*?</\1>"


def turn(role: str, text: str, id: object, time: object, tools: Iterable[object] = ()) -> Turn:
    return {"role": role, "id": id, "time": time, "content": [*([text] if text else []), *tools]}


def tool_call(id: object, name: object, arguments: object) -> Turn:
    return {"type": "tool_use", "id": id, "name": name, "input": arguments}


def tool_result(id: object, output: str, is_error: bool) -> Turn:
    return {"type": "tool_result", "tool_use_id": id, "content": output, "is_error": is_error}


def mapping(value: object) -> Line:
    return value if isinstance(value, Mapping) else {}


def mappings(value: object) -> list[Line]:
    return [one for one in value if isinstance(one, Mapping)] if isinstance(value, list) else []
