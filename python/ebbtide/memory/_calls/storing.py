"""The calls that add entries."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

from ebbtide._checks import Time
from ebbtide.conversation._messages import read_messages
from ebbtide.memory import _drafts, _replays
from ebbtide.memory._bank import Bank
from ebbtide.memory._results import GitImport, Receipt
from ebbtide.store._parts import in_parts

if TYPE_CHECKING:
    from ebbtide.memory._long_turns.ingesting import Digest


class Storing(Bank):
    @in_parts()
    def remember(
        self,
        text: str,
        *,
        importance: float = _drafts.DEFAULT_IMPORTANCE,
        at: Time | None = None,
        key: str | None = None,
        tags: Iterable[str] = (),
        pinned: bool = False,
        ttl: float | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Receipt:
        """Stores a text. `at` is when it was said, and `ttl` is in seconds.

        `key` names a fact that has one value at a time: the latest `at` is current, and the others
        are its history. Repeating a current text with the same key returns its id.
        """
        options: dict[str, Any] = {"importance": importance, "at": at, "key": key, "tags": tags}
        zone = self._settings.zone_on_demand()
        draft = _drafts.fact(
            self._secrets, zone, text, **options, pinned=pinned, ttl=ttl, metadata=metadata
        )
        return self._store([draft])

    @in_parts()
    def remember_many(self, items: Iterable[str | Mapping[str, Any]]) -> Receipt:
        """Stores texts, or dicts of the arguments of `remember`. All are checked first.

        Making the same call again changes nothing, even if one of its items replaces another.
        """
        facts = _drafts.facts(self._secrets, self._settings.zone_on_demand(), items)
        _replays.mark(self._table, ready := list(self._with_cues(facts)))
        return self._write(ready)

    @in_parts()
    def ingest(self, messages: Iterable[object], *, thread: str | None = None) -> Receipt:
        """Stores a conversation's turns. A retry, or a longer form of it, adds only what is new.

        Messages may be in OpenAI's or Anthropic's shapes, with an `id`, a `name`, a `time`, `tags`
        and `metadata`. System prompts, thinking, tool calls and their results are left out.
        """
        return self._write(self._with_cues(self._turns(read_messages(messages), thread)))

    @in_parts()
    def retain(
        self, messages: Iterable[object], *, thread: str, compact_tool_calls: bool = True
    ) -> Receipt:
        """Stores an agent's session so far: what was said, tool lines and tool errors.

        Give the whole session each time. A cursor skips what is stored, and the receipt covers the
        rest. A tool line has the tool's name and one target, or else all its arguments.
        """
        # Imported here, as in the calls on mental models, to spare other processes the time.
        from ebbtide.memory._coding import retaining

        return retaining.retain(self, messages, thread, compact_tool_calls)

    @in_parts()
    def import_git(
        self, directory: str | PathLike[str] = ".", *, limit: int = 300, apply: bool = False
    ) -> GitImport:
        """Counts what the newest commits would add. Only with `apply=True` does it store them."""
        from ebbtide.memory._coding import git_import

        return git_import.import_git(self, directory, limit, apply)

    @in_parts()
    def ingest_turn(
        self,
        message: object,
        *,
        thread: str | None = None,
        keep: Literal["all", "salient"] = "all",
        top_k: int | None = None,
        strength: Literal["scalar", "hybrid"] = "scalar",
        persistence: bool = False,
    ) -> "Digest":
        """Stores one long message as `ingest` does, and says how new its chunks were.

        `keep="salient"` drops chunks that add few words, and so loses facts. `strength="hybrid"`
        makes a turn that drifts from the others more important. `persistence` slows its decay.
        """
        # It needs numpy, which is slow to import.
        from ebbtide.memory._long_turns import ingesting as long_turns

        how = long_turns.Settings(keep, top_k, strength, persistence)
        return long_turns.ingest_turn(self, message, thread, how)
