"""Answers a coding agent's events: a briefing, recall for each prompt and file, and retention."""

import math
import os
import time
import zlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ebbtide import _checks, _core
from ebbtide.coding.bank_names import current_branch
from ebbtide.coding.project import Project, View
from ebbtide.coding.turns import Nudge, nudge_in
from ebbtide.conversation.messages import text_of
from ebbtide.conversation.tools import ToolCall
from ebbtide.conversation.transcripts import parse_mended, read_live, session_thread
from ebbtide.exceptions import EbbtideError, InvalidValue, ProviderError, StoreUnavailable
from ebbtide.integrations import settings
from ebbtide.integrations.clones import agree_on_bank
from ebbtide.integrations.hooks import log, storing
from ebbtide.integrations.hooks._watchdog import Watchdog
from ebbtide.integrations.hooks.hosts import HOSTS, INSTRUCTIONS, USUAL, Host, Moment
from ebbtide.integrations.hooks.notes import Note, Notes
from ebbtide.memory.sessions import Setting
from ebbtide.privacy.firewall import OFF_THE_RECORD, PRIVATE
from ebbtide.retrieval import provider
from ebbtide.store import resident

# What the installer tells a host to allow.
TIMEOUT_SECONDS = 10

_PATIENCE_SECONDS, _EMBEDDING_SECONDS = 0.6, 2.0
_RESIDENT_SECONDS = 1800
# A prompt with fewer terms, such as "and for staging?", leans on the turn before it.
_TERMS_THAT_STAND_ALONE = 3
_LAST_TURN_BYTES = 256 << 10
_MOST_FILES = 3
_DROPS = {
    OFF_THE_RECORD: "a message is off the record, so neither it nor the reply is remembered.",
    PRIVATE: "a message is all private, so it is not remembered.",
}


def respond(
    data: bytes,
    output: dict[str, object],
    give_up: Callable[[str], object],
    started: float,
    host: str | None = None,
    bank: str | None = None,
    url: str | None = None,
    event: str | None = None,
) -> None:
    """Fills in what to print for one event. `give_up` must end the process, from any thread."""
    agent, fields = HOSTS[_checks.choice(host or USUAL.name, "--host", HOSTS)], parse_mended(data)
    if not isinstance(fields, dict):
        raise InvalidValue("the input must be one JSON object")
    if (name := _text(fields, "hook_event_name") or event or "") not in agent.events:
        return
    if agent.is_flat and agent.events[name] is Moment.PROMPT:
        output["continue"] = True
    patience = settings.positive("EBBTIDE_HOOK_TIMEOUT", _PATIENCE_SECONDS)
    watchdog = Watchdog(patience, max(TIMEOUT_SECONDS - 1, patience), give_up)
    directory = _directory(agent, fields)
    url = settings.project_url(url, directory)
    # `ebbtide install` downloads a model. A hook has no time to.
    os.environ["HF_HUB_OFFLINE"] = "1"
    provider.hurry(_EMBEDDING_SECONDS)
    store, bank = watchdog.store(url), bank or settings.place("EBBTIDE_BANK")
    if idle := _checks.whole_variable("EBBTIDE_RESIDENT_SECONDS", _RESIDENT_SECONDS):
        resident.use(store, url, idle)
    if bank is None and agent.events[name] is Moment.START:
        # The session's start goes on without it, and so is noted, if the server is away.
        with suppress(StoreUnavailable):
            if (news := agree_on_bank(store, directory)) and not agent.is_flat:
                output["systemMessage"] = f"ebbtide: {news}"
    try:
        project = Project(directory, bank, store=store, embedder=settings.text("EBBTIDE_EMBEDDER"))
    except ProviderError as error:
        log.report(f"matching without an embedder, because {error}")
        project = Project(directory, bank, store=store, embedder="none")
    notes = Notes(project.memory.store, project.memory.bank, url)
    _Session(agent, project, notes, fields, output).handle(name, started)


def _text(fields: Mapping[str, Any], name: str) -> str:
    return value if isinstance(value := fields.get(name), str) else ""


def _directory(host: Host, fields: Mapping[str, Any]) -> str:
    """An agent may change its working directory, and its session still belongs to one project."""
    roots = fields.get("workspace_roots")
    root = str(roots[0]) if isinstance(roots, list) and roots else ""
    if directory := root or settings.text(host.directory_variable) or _text(fields, "cwd"):
        return directory
    if host.is_flat:
        # It runs hooks in its own folder, which would be one bank for all such windows.
        raise InvalidValue("the session has no workspace, and so no project")
    return "."


def _within_limit(blocks: list[str], host: Host) -> str:
    """Drops lines from the end of the longest block, but not the one that closes its fence."""
    (encoding, most), parts = host.output_limit, [block.split("\n") for block in blocks if block]
    while len((text := "\n".join(map("\n".join, parts))).encode(encoding)) > most:
        max(parts, key=lambda lines: sum(map(len, lines))).pop(-2)
    return text


class _Session:
    """Each event is noted on disk before the server is asked, so giving up loses nothing."""

    def __init__(
        self,
        host: Host,
        project: Project,
        notes: Notes,
        fields: Mapping[str, Any],
        output: dict[str, object],
    ) -> None:
        self._host, self._project, self._notes = host, project, notes
        self._fields, self._output = fields, output
        session = _checks.name(_text(fields, host.session_field) or "unnamed", "the session's id")
        self._thread = session_thread(host.name, session)
        self._transcript = _text(fields, "transcript_path")
        self._blocks: list[str] = []
        self._quoted: list[str] = []

    def handle(self, event: str, started: float) -> None:
        match self._host.events[event]:
            case Moment.START:
                self._start()
            case Moment.PROMPT:
                self._prompt()
            case Moment.FILE:
                self._file()
            case Moment.COMPACTION:
                is_sure = not self._host.announces_early or self._fields.get("trigger") != "auto"
                if is_sure:
                    self._mark_compacted()
                    self._pause()
            case Moment.PAUSE:
                self._pause()
        if not (context := _within_limit(self._blocks, self._host)):
            return
        # Only tools run side by side in one session.
        about = context if self._host.events[event] is Moment.FILE else ""
        asker = f"{self._thread} {_text(self._fields, 'agent_id')} {event} {about}"
        if self._notes.is_first_to_answer(asker, started):
            self._answer(event, context)

    def _answer(self, event: str, context: str) -> None:
        if self._host.is_flat:
            self._output["additional_context"] = context
        else:
            self._output["hookSpecificOutput"] = {
                "hookEventName": event,
                "additionalContext": context,
            }
        shown = {"host": self._host.name, "event": event, "tokens": _core.estimate_tokens(context)}
        self._notes.note_shown(shown | {"ids": list(dict.fromkeys(self._quoted))})

    def _view(self) -> View:
        with self._notes.state(self._thread) as state:
            documents = [self._project.root / name for name in self._host.instructions]
            return View(self._thread, state.compacted_at, documents)

    def _mark_compacted(self) -> None:
        with self._notes.state(self._thread) as state:
            state.compacted_at, state.owes_briefing, state.files = time.time(), True, []

    def _start(self) -> None:
        if (source := _text(self._fields, "source")) == "compact":
            self._mark_compacted()
        self._notes.drop_idle_states()
        with self._notes.state(self._thread) as state:
            state.owes_briefing = True
        self._store_waiting()
        self._brief(is_continued=source in ("resume", "fork"))

    def _brief(self, *, is_continued: bool = False) -> None:
        """A prompt does this if the session's start failed, or no start followed a compaction."""
        # Imported here, since a prompt has no time to spare.
        from ebbtide.coding import instructions

        try:
            instructions.refresh(self._project, INSTRUCTIONS)
        except StoreUnavailable:
            raise
        except (EbbtideError, OSError) as error:
            log.report(f"the project's instructions were not read again: {error}")
        view = self._view()
        text, self._quoted = self._project.briefing(view, set_up=True)
        self._blocks.append(text)
        if not is_continued:
            self._blocks.append(self._project.handoff(self._thread if view.since else None))
        with self._notes.state(self._thread) as state:
            state.owes_briefing = False

    def _said(self, field: str) -> str:
        return self._host.own_words(_text(self._fields, field))

    def _note(self, role: str, text: str) -> tuple[Path, str]:
        root = self._project.root
        session = {"thread": self._thread, "transcript": self._transcript, "root": str(root)}
        return self._notes.add(session | {"branch": current_branch(root) or ""}, role, text)

    def _pause(self) -> None:
        # A host may give the turn's prompt again.
        if prompt := self._said("prompt"):
            self._note("user", prompt)
        self._note("assistant", self._said(self._host.reply_field))
        self._store_waiting()

    def _prompt(self) -> None:
        if not (prompt := self._said("prompt")):
            return
        staged, dropped = self._note("user", prompt)
        self._tell(dropped)
        self._store_waiting(but=staged)
        with self._notes.state(self._thread) as state:
            owes_briefing = state.owes_briefing
        if owes_briefing:
            self._brief()
        if not (turns := self._asking(storing.COMMAND.sub("", prompt))):
            return
        budget = {
            option: math.ceil(settings.positive(name, 0))
            for option, name in (("n", "EBBTIDE_MAX_ITEMS"), ("max_tokens", "EBBTIDE_MAX_TOKENS"))
            if settings.text(name)
        }
        context = self._project.context(turns, self._view(), **budget)
        self._blocks.append(context.text)
        self._quoted += [hit.id for hit in context.hits]

    def _asking(self, prompt: str) -> list[str]:
        """What to recall for. A prompt that says little may lean on what came before it."""
        if not prompt or (nudge := nudge_in(prompt)) is Nudge.SMALL_TALK:
            return []
        if not nudge and len(_core.tokenize(prompt)) >= _TERMS_THAT_STAND_ALONE:
            return [prompt]
        messages = read_live(self._host.name, self._transcript, _LAST_TURN_BYTES).messages
        said = [(one["role"], text) for one in messages if (text := text_of(one))]
        said = said[:-1] if said and said[-1][1] == prompt else said
        role, last = said[-1] if said else ("", "")
        if role == "user":
            return [last, prompt]
        if nudge is Nudge.AGREEMENT:
            # It starts new work only as the answer to an offer.
            return _core.split_sentences(last)[-1:] if last.endswith("?") else []
        earlier = [] if nudge else [text for role, text in said if role == "user"][-1:]
        return [*earlier, prompt]

    def _file(self) -> None:
        """Each file's notes are given once. A subagent has a context of its own."""
        agent, given = _text(self._fields, "agent_id"), self._fields.get("tool_input")
        # Whatever the host calls the tool, it has let only those through that name a file.
        call = ToolCall(None, "Edit", given if isinstance(given, Mapping | str) else {})
        paths = {
            zlib.crc32(f"{agent}/{path}".encode()): path for path in self._in_project(call.paths)
        }
        view = View() if agent else self._view()
        with self._notes.state(self._thread) as state:
            for mark in [mark for mark in paths if mark not in state.files][:_MOST_FILES]:
                text, quoted = self._project.file_notes(paths[mark], view)
                self._blocks.append(text)
                self._quoted += quoted
                state.files.append(mark)

    def _in_project(self, paths: Iterable[str]) -> Iterable[str]:
        working = os.path.abspath(_text(self._fields, "cwd") or self._project.root)
        setting = Setting(self._project.root)
        known = (setting.relative(os.path.join(working, path)) for path in paths)
        return (path for path in known if not os.path.isabs(path))

    def _store_waiting(self, but: Path | None = None) -> None:
        """Stores the bank's noted sessions. `but` is the note of a turn that has only begun."""
        for thread, notes in self._notes.by_thread(self._thread).items():
            notes = {path: note for path, note in notes.items() if path != but}
            # A prompt need not wait for another session, whose turn is most likely still running.
            is_running = thread != self._thread and all(n["role"] == "user" for n in notes.values())
            if not notes or (but and is_running):
                continue
            try:
                self._store(thread, notes)
            except StoreUnavailable:
                raise
            except (EbbtideError, OSError) as error:
                # Its notes stay, and it must not cost every later prompt its recall.
                log.report(f"a session still waits to be stored: {error}")

    def _store(self, thread: str, notes: Mapping[Path, Note]) -> None:
        receipt = storing.store(self._project, self._notes, thread, list(notes.values()))
        for path in notes:
            path.unlink(missing_ok=True)
        # The user has heard of a prompt that was dropped, and with it of its reply.
        if not any(note["role"] == "user" and "dropped" in note for note in notes.values()):
            for reason in (*receipt.dropped, *(note.get("dropped") for note in notes.values())):
                self._tell(reason)

    def _tell(self, reason: str | None) -> None:
        # A flat host shows a message only with a prompt that is blocked.
        if reason in _DROPS and not self._host.is_flat:
            self._output["systemMessage"] = f"ebbtide: {_DROPS[reason]}"
