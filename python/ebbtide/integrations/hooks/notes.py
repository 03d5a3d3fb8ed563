"""What the hook has heard and the server does not have yet, kept on disk.

A note is a file that is written once and deleted once it is stored, so hooks need no lock.
"""

import copy
import hashlib
import json
import os
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ebbtide.memory.bank import Bank
from ebbtide.privacy.carryover import Carryover
from ebbtide.privacy.firewall import Firewall, Refusal
from ebbtide.store.server.files import home_folder
from ebbtide.store.store import Store, transport_of

# Its server, thread, transcript, role, text and time, and why its text was dropped, if it was.
# With no text, a session merely has more. It may also have the project's root and its branch.
Note = dict[str, str]


# As long as the server keeps a thread's carryover.
_CARRYOVER_SECONDS = 86_400
# As long as it keeps a session's cursor.
_STATE_SECONDS = 90 * 86_400
# Longer than a hook runs.
_ANSWERED_SECONDS = 60


@dataclass
class State:
    """What the hook knows of a session between its events. Times are epoch seconds."""

    compacted_at: float = 0.0
    owes_briefing: bool = False
    # Checksums of the files whose notes the model has had since.
    files: list[int] = field(default_factory=list)
    # How many of its messages were last stored and when, and the same from before an erasure.
    stored: list[float] = field(default_factory=list)
    erased: list[float] = field(default_factory=list)
    # The thread of which that is said.
    thread: str = ""


def screened(text: str, role: str, firewall: Firewall) -> tuple[str, str]:
    """The next message as a bank would store it, and the reason if that is not at all."""
    try:
        return text and firewall.message(text, role), ""
    except Refusal as refusal:
        return "", refusal.reason


class Notes:
    """The notes of one bank. `url` is its server's, or None for the private one."""

    def __init__(self, store: Store, bank: str, url: str | None = None) -> None:
        self._server = _digest(transport_of(store).address if url else "")
        self._prefix = _digest(f"{store.namespace}\0{bank}")
        # This file says that the bank is in use here, and holds the time of its last erasure.
        self._mark = f"{self._prefix}.erased"

    def add(self, session: Note, role: str, text: str) -> tuple[Path, str]:
        """The text goes through the firewall first. Returns the note, and why if it dropped it."""
        now, folder = time.time_ns(), home_folder("hook")
        carryover_path = folder / f"{self._prefix}-{_digest(session['thread'])}.trail"
        firewall = Firewall(carryover=self._carryover(carryover_path))
        text, dropped = screened(text, role, firewall)
        note = session | {"role": role, "text": text}
        note |= {"server": self._server, "time": repr(now / 1e9)}
        self.mark()
        if firewall.carryover:
            _write(carryover_path, firewall.carryover.to_json())
        else:
            carryover_path.unlink(missing_ok=True)
        path = folder / f"{self._prefix}-{now:020}-{os.getpid()}.json"
        _write(path, note | {"dropped": dropped} if dropped else note)
        return path, dropped

    @contextmanager
    def state(self, thread: str) -> Iterator[State]:
        """What is changed in it is saved."""
        path = home_folder("hook") / f"{self._prefix}-{_digest(self._server + thread)}.session"
        before = State(**_read(path))
        yield (state := copy.deepcopy(before))
        if state != before:
            _write(path, vars(state))

    def drop_idle_states(self) -> None:
        self._drop_older(".session", _STATE_SECONDS)

    def is_first_to_answer(self, event: str, started: float) -> bool:
        """A hook that is installed in two scopes runs twice at once. One answer is enough."""
        self._drop_older(".answered", _ANSWERED_SECONDS)
        path = home_folder("hook") / f"{self._prefix}-{_digest(self._server + event)}.answered"
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < started:
                path.unlink()
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            return False
        return True

    def note_shown(self, shown: Mapping[str, object]) -> None:
        """For `ebbtide status`. It has ids and no text, which `forget` would leave behind."""
        _write(home_folder("hook") / f"{self._prefix}.shown", {**shown, "time": time.time()})

    def last_shown(self) -> dict[str, Any]:
        return next(map(_read, self._paths(".shown")), {})

    def waiting(self) -> list[Note]:
        """The notes for any server that hold a text, oldest first."""
        return [note for note in map(_read, self._paths(".json")) if note.get("text")]

    def _drop_older(self, suffix: str, seconds: float) -> None:
        for path in self._paths(suffix):
            with suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > seconds:
                    path.unlink()

    def _carryover(self, own: Path) -> Carryover:
        """What the session's earlier events left. Each is a process of its own."""
        self._drop_older(".trail", _CARRYOVER_SECONDS)
        # A power cut can leave a file empty.
        with suppress(FileNotFoundError, ValueError):
            return Carryover.from_json(json.loads(own.read_bytes()))
        return Carryover()

    def by_thread(self, own: str) -> dict[str, dict[Path, Note]]:
        """The notes of the session `own`, and of others that use this server, oldest first.

        Two clones share a bank's name, and one may be private while the other is a team's.
        """
        found: dict[str, dict[Path, Note]] = defaultdict(dict)
        for path in self._paths(".json"):
            try:
                note = json.loads(path.read_bytes())
            except FileNotFoundError:
                continue  # Another hook has just stored it.
            except ValueError:
                # A power cut can leave a file empty. The transcript still has the turn.
                path.unlink(missing_ok=True)
                continue
            if note["thread"] == own or note.get("server") == self._server:
                found[note["thread"]][path] = note
        return found

    def mark(self) -> None:
        (home_folder("hook") / self._mark).touch()

    def is_marked(self) -> bool:
        return bool(self._paths(".erased"))

    def erase(self) -> None:
        """Deletes the notes for every server, since one server may go by several addresses."""
        for path in self._paths(""):
            if path.name == self._mark:
                path.write_text(repr(time.time()))
            # A session's state holds no text, and says how much of its transcript was stored.
            elif path.suffix != ".session":
                path.unlink(missing_ok=True)

    def erased_at(self) -> float | None:
        """What a transcript has from before then must not be stored again."""
        with suppress(FileNotFoundError, ValueError):
            return float((home_folder("hook") / self._mark).read_text())
        return None

    def _paths(self, suffix: str) -> list[Path]:
        try:
            folder = home_folder("hook", create=False)
            names = sorted(os.listdir(folder))
        except (FileNotFoundError, NotADirectoryError, PermissionError, RuntimeError):
            # A service may have no home that it can use, and then it has no hook either.
            return []
        return [folder / n for n in names if n.startswith(self._prefix) and n.endswith(suffix)]


def _read(path: Path) -> dict[str, Any]:
    # A power cut can leave a file empty.
    with suppress(FileNotFoundError, ValueError):
        return dict(json.loads(path.read_bytes()))
    return {}


def _write(path: Path, value: object) -> None:
    unfinished = path.with_suffix(f".{os.getpid()}.part")
    unfinished.write_text(json.dumps(value))
    unfinished.replace(path)


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=10).hexdigest()


def erase_notes(bank: Bank) -> None:
    """An erased bank must not get the turns that were still waiting."""
    Notes(bank.store, bank.name).erase()
