"""Replaced messages, as entries of a bank: their text for recall, and the originals as metadata."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ebbtide import _checks
from ebbtide.compaction.items import Screened, Summary, read_summary
from ebbtide.constants import MAX_RECORD_BYTES, MAX_TEXT_BYTES
from ebbtide.conversation.payload import searchable_text
from ebbtide.exceptions import InvalidValue, NotFound
from ebbtide.memory import Entry, Memory, drafts
from ebbtide.memory.bank import bank_of
from ebbtide.memory.schema import UNNAMED_THREAD, Kind, role_cells
from ebbtide.memory.threads import Thread
from ebbtide.privacy.firewall import Firewall
from ebbtide.store import cells

_TAG = "archive"
# Metadata has a limit, so a longer message is stored as pieces of its JSON.
_PIECE_CHARS = MAX_RECORD_BYTES // 4


@dataclass(frozen=True, slots=True)
class Archived:
    """A replaced message, as plain data. `entry_ids` are what `Memory.forget` takes."""

    archive_id: str
    position: int
    message: Any = field(hash=False)
    text: str
    entry_ids: list[str] = field(hash=False)


class Archive:
    """Reads what `compact` put in a bank: all of it, or one thread's."""

    def __init__(self, memory: Memory, *, thread: str | None = None) -> None:
        self._memory, self.bank = memory, bank_of(memory)
        self._thread = None if thread is None else _checks.name(thread, "a thread")

    def grep(
        self, text: str, *, limit: int | None = None, summaries: bool = False
    ) -> list[Archived]:
        """The messages that hold the text, in any case, oldest first. It is no pattern.

        With `summaries`, it also finds the archived summaries that quote the text.
        """
        if not (wanted := _checks.query(text).casefold()):
            raise InvalidValue("the text to grep for must not be empty")
        most = None if limit is None else _checks.whole(limit, "limit", minimum=0)
        found = (one for one in self._read({}) if wanted in one.text.casefold())
        return [one for one in found if summaries or not read_summary(one.text)][:most]

    def expand(self, id: str) -> list[Any]:
        """The messages, in order, behind one of the archive ids that a summary names."""
        found = [one.message for one in self._read({"archive_id": _checks.name(id, "an id")})]
        if not found:
            raise NotFound(f"the bank {self._memory.bank!r} has nothing archived as {id!r}")
        return found

    def _read(self, where: dict[str, str]) -> Iterator[Archived]:
        entries = bank_of(self._memory).entries(
            history=True, thread=self._thread, tags=[_TAG], where=where
        )
        messages: dict[tuple[str, int, str, int], list[Entry]] = {}
        for entry in entries:
            if {"archive_id", "level", "position"} <= (about := entry.metadata).keys():
                key = (entry.thread or "", about["level"], about["archive_id"], about["position"])
                messages.setdefault(key, []).append(entry)
        for (*_, id, position), pieces in sorted(messages.items(), key=lambda pair: pair[0]):
            first, ids = pieces[0].metadata, [piece.id for piece in pieces]
            if "message" in first:
                message = first["message"]
            elif len(pieces) == first["pieces"]:
                pieces.sort(key=lambda piece: piece.metadata["piece"])
                message = json.loads("".join(piece.metadata["json"] for piece in pieces))
            else:
                # To forget one piece is to forget the message.
                continue
            yield Archived(id, position, message, searchable_text(message), ids)

    def _carryover_thread(self) -> Thread:
        """Apart from that of the same conversation, if it is also ingested."""
        return self.bank.thread(f"{_TAG}\0{self._thread}")

    def _id(self, messages: list[Screened], earlier: Summary | None) -> str:
        """A hash, so that a retry stores nothing twice."""
        said = json.dumps([one.data for one in messages], sort_keys=True)
        return drafts.entry_id(self._thread, earlier and earlier[1:], said)[:12]

    def _store(self, id: str, level: int, messages: list[Screened]) -> int:
        """Returns how many of them the bank refused, because it has forgotten them before."""
        thread = self._thread and Firewall().label(self._thread)
        ready, positions, zone = [], {}, self.bank.settings.zone
        for position, one in enumerate(messages):
            if one.refusal:
                ready.append(drafts.Draft(refusal=one.refusal))
                continue
            # A summary repeats other entries, and would take their places among the hits.
            text = "" if one.item.summary else one.text[: MAX_TEXT_BYTES // 4]
            labels = {"speaker": one.speaker, "source_id": one.source_id}
            labels |= {"thread": thread} if thread else {UNNAMED_THREAD: id}
            kind = Kind.TOOL if one.item.message.role == "tool" else Kind.MESSAGE
            about = {"archive_id": id, "level": level, "position": position}
            for number, piece in enumerate(_pieces(one.data)):
                strings = {name: label for name, label in labels.items() if label}
                strings["text"] = text if text and not number else "[archived]"
                time = one.item.message.time
                row = drafts.plain_cells(strings, time and _checks.placed(time, zone)[0], kind)
                row |= role_cells(Firewall().label(one.item.message.role), one.speaker)
                row |= drafts.metadata_cells(about | piece, "an archived message")
                row["tags"] = cells.encode_tags([_TAG])
                ready.append(drafts.Draft(drafts.entry_id(id, position, number), row))
                positions[ready[-1].id] = position
        held = self.bank.write(ready).ids
        return len({positions[entry] for entry in positions.keys() - held})


def _pieces(message: object) -> list[dict[str, object]]:
    written = json.dumps(message)
    if len(written) <= _PIECE_CHARS:
        return [{"message": message}]
    starts = range(0, len(written), _PIECE_CHARS)
    return [
        {"json": written[start : start + _PIECE_CHARS], "piece": number, "pieces": len(starts)}
        for number, start in enumerate(starts)
    ]
