"""`Memory`: one bank of entries."""

from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, Unpack

from ebbtide import _checks, _core
from ebbtide._checks import Time
from ebbtide.conversation.cues import ENGLISH, Cues
from ebbtide.conversation.messages import Message, read_messages
from ebbtide.exceptions import (
    InvalidType,
    InvalidValue,
    NotFound,
    RecordDeleted,
    ValidityMemberAbsentError,
)
from ebbtide.fields import observation
from ebbtide.memory import amendment_log, drafts, forgetting, recalling, writing
from ebbtide.memory.amendment_cells import CUE
from ebbtide.memory.context import hits_for, render
from ebbtide.memory.drafts import Draft
from ebbtide.memory.embedding import BankVectors
from ebbtide.memory.record import META, SCHEMA, TEXT_CELLS, EntryRecord, to_entry
from ebbtide.memory.results import Amendment, Context, Entry, GitImport, Hit, MentalModel, Receipt
from ebbtide.memory.scope import Ids, Scope, checked_id, engine_scope, equals, id_list
from ebbtide.memory.writing import Progress
from ebbtide.recipes import tombstones
from ebbtide.retrieval.budget import TokenCounter, checked_counter
from ebbtide.retrieval.embedders import EmbeddingProvider, checked_embedder
from ebbtide.retrieval.pipeline import Recall
from ebbtide.retrieval.reranker import Reranker, Reranking
from ebbtide.retrieval.weights import Fusion, Tuning, WeightSource
from ebbtide.store import engines
from ebbtide.store.default import checked_store, default_store
from ebbtide.store.store import BANK_MODEL, Store
from ebbtide.store.table import Step
from ebbtide.store.vectors_backlog import Progress as BacklogProgress

if TYPE_CHECKING:
    from ebbtide.memory.long_turns import Digest
    from ebbtide.transfer import ExportReport, ImportReport
    from ebbtide.transfer.files import File


class Memory:
    """A bank of memories. Its name is any non-empty string. Banks never see each other.

    With an `embedder`, recall also matches by meaning. It is a provider, or `"local"` for a small
    model from the `embed` extra. A `reranker`, which may be `"local"` too, reorders the best hits.
    With `max_records`, the lowest decayed scores past that many become restorable tombstones.
    `secrets="redact"` replaces each secret with a marker, and `"drop"` refuses the whole text.
    `weights`, a file or a dict, and `fusion` and `rrf_k` change how recall's signals add up.
    `cues` are the phrases that amend an earlier entry. With None, only keys do.
    `language` picks the stems and the stop words. Threads and forks may share a Memory.
    """

    def __init__(
        self,
        bank: str,
        *,
        store: Store | None = None,
        embedder: EmbeddingProvider | str | None = None,
        reranker: Reranker | str | None = None,
        max_records: int | None = None,
        secrets: Literal["redact", "drop"] = "redact",
        language: str = "english",
        weights: WeightSource | None = None,
        fusion: Fusion | None = None,
        rrf_k: float | None = None,
        cues: Cues | None = ENGLISH,
    ) -> None:
        if secrets not in ("redact", "drop"):
            raise InvalidValue(f'secrets must be "redact" or "drop", not {secrets!r}')
        if language not in _core.LANGUAGES:
            raise InvalidValue(f"language is one of {', '.join(_core.LANGUAGES)}, not {language!r}")
        if not isinstance(cues, Cues | None):
            raise InvalidType(f"cues must be Cues or None, not {type(cues).__name__}")
        self.bank = _checks.name(bank, "a bank name")
        self.store = default_store() if store is None else checked_store(store)
        self._cap = None if max_records is None else _checks.whole(max_records, "max_records", 1)
        self._secrets, self._language, self._cues = secrets, language, cues
        self._table = self.store._table(SCHEMA, (self.bank,))
        self._vectors = (
            None if embedder is None else BankVectors(self._table, checked_embedder(embedder))
        )
        self._reranking = None if reranker is None else Reranking(reranker)
        space = self._vectors.space if self._vectors else None
        self._recall = Recall(META, TEXT_CELLS, language, space, Tuning(weights, fusion, rrf_k))

    def __repr__(self) -> str:
        return f"Memory({self.bank!r})"

    def remember(
        self,
        text: str,
        *,
        importance: float = drafts.DEFAULT_IMPORTANCE,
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
        draft = drafts.fact(
            self._secrets, text, **options, pinned=pinned, ttl=ttl, metadata=metadata
        )
        return self._store([draft])

    def remember_many(self, items: Iterable[str | Mapping[str, Any]]) -> Receipt:
        """Stores texts, or dicts of the arguments of `remember`. All are checked first."""
        return self._store(drafts.facts(self._secrets, items))

    def ingest(self, messages: Iterable[object], *, thread: str | None = None) -> Receipt:
        """Stores the turns of a conversation. Ingesting them again adds nothing.

        Messages may be in OpenAI's or Anthropic's shapes, with an `id`, a `name` and a `time`.
        System prompts, thinking, tool calls and their results are left out.
        """
        return self._store(self._turns(read_messages(messages), thread))

    def retain(
        self, messages: Iterable[object], *, thread: str, compact_tool_calls: bool = True
    ) -> Receipt:
        """Stores an agent's session so far: what was said, tool lines and tool errors.

        Give the whole session each time. A cursor skips what is stored, and the receipt covers the
        rest. A tool line has the tool's name and one target, or else all its arguments.
        """
        # Imported here, as in the calls on mental models, to spare other processes the time.
        from ebbtide.memory import retaining

        return retaining.retain(self, messages, thread, compact_tool_calls)

    def import_git(
        self, directory: str | PathLike[str] = ".", *, limit: int = 300, apply: bool = False
    ) -> GitImport:
        """Counts what the newest commits would add. Only with `apply=True` does it store them."""
        from ebbtide.memory import git_import

        return git_import.import_git(self, directory, limit, apply)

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
        from ebbtide.memory import long_turns

        how = long_turns.Settings(keep, top_k, strength, persistence)
        return long_turns.ingest_turn(self, message, thread, how)

    def recall(self, query: str, n: int = 10, **scope: Unpack[Scope]) -> list[Hit]:
        """The `n` entries that match best, each with its score and the reasons for it."""
        limit, narrowed = _checks.whole(n, "n", minimum=0), engine_scope(scope)
        _checks.query(query)
        return recalling.recall(self._table, self._recall, self._reranking, query, narrowed, limit)

    def context(
        self,
        query: str,
        *,
        max_tokens: int = 800,
        token_counter: TokenCounter | None = None,
        **scope: Unpack[Scope],
    ) -> Context:
        """The best hits as text for a prompt: dated, marked as data, and within `max_tokens`."""
        most = _checks.whole(max_tokens, "max_tokens", minimum=0)
        hits = self.recall(query, hits_for(most), **scope)
        return render(hits, most, checked_counter(token_counter))

    def report(self, ids: Ids, outcome: str) -> None:
        """Says what came of entries: acted, used, dismissed, deferred or contradicted.

        `acted` raises their confidence and renews their decay. `contradicted` lowers confidence.
        """
        effects = observation.effects(EntryRecord, observation.checked_outcome(outcome))
        effects.insert(0, ("write.save", {"exists": True}))
        self._change([self._step(name, id, args) for id in id_list(ids) for name, args in effects])

    def get(self, id: str) -> Entry | None:
        """The entry with that id, current or not."""
        id = checked_id(id)
        row = self._table.call("read.get", {"keys": [id]})[0]
        return to_entry(id, row) if row else None

    def current(self, key: str) -> Entry | None:
        """The entry that now holds the key."""
        found = self._table.call(
            "read.current", {"slot": drafts.key_slot(_checks.name(key, "a key"))}
        )
        return to_entry(found[0].decode(), found[1]) if found else None

    def history(self, id: str) -> list[Entry]:
        """Every entry that has held the same key as this one, or else its swaps, oldest first."""
        if (entry := self.get(id)) is None:
            raise self._not_found(id)
        if entry.key is None:
            return amendment_log.swap_chain(self._table, entry.id)
        return self._select({"scope": {"filter": equals("key", entry.key)}})

    def entries(
        self,
        *,
        include_history: bool = False,
        limit: int | None = None,
        after: str | None = None,
        **scope: Unpack[Scope],
    ) -> list[Entry]:
        """The current entries, oldest first. For the next page, give the last id as `after`."""
        query = {
            "scope": engine_scope(scope, history=include_history),
            "limit": None if limit is None else _checks.whole(limit, "limit", minimum=0),
            "after": None if after is None else checked_id(after),
        }
        found = self._select(query)
        if after is not None and not found and self.get(after) is None:
            raise self._not_found(after)
        return found

    def __iter__(self) -> Iterator[Entry]:
        return iter(self.entries())

    def __len__(self) -> int:
        counts = self._counts()
        return counts["stored"] - counts["closed"]

    def __bool__(self) -> bool:
        """An empty bank is still a bank, so `if memory:` asks no server."""
        return True

    def update(self, /, id: str, **changes: Any) -> Entry:
        """Edits an entry in place, keeping no history. It takes the arguments of `remember`."""
        id, args = checked_id(id), drafts.edit(self._secrets, changes)
        if "text" in changes:
            args["set"][CUE] = self._cue(args["set"]["text"][1:].decode()) or False
        steps = [self._step("write.edit", id, args), Step(self._table, "read.unsettled", {})]
        row, is_unsettled = self._change(steps)
        entry = to_entry(id, row)
        if is_unsettled:
            self._settle()
            entry = self.get(id) or entry
        if self._vectors and "text" in changes:
            self._vectors.embed_new([entry.id])
        return entry

    def retract(self, id: str, at: Time | None = None) -> None:
        """Ends an entry's validity. It stays in history, and `as_of` still finds it."""
        when = None if at is None else _checks.epoch(at, "at")
        args = {"field": "validity", "at": when, "hastens": True}
        self._change([self._step("write.close", checked_id(id), args)])

    def amendments(self) -> list[Amendment]:
        """The log of which entry amends which, and why, oldest first."""
        return amendment_log.read(self._table)

    def amend(self, id: str, earlier: Ids, *, reason: str, supersede: bool = False) -> None:
        """States what an entry amends, in place of what its cues gave."""
        ids = checked_id(id), id_list(earlier)
        self._change([amendment_log.stating(self._table, *ids, reason, supersede)])

    def unamend(self, id: str) -> bool:
        """Undoes the newest amendment of an entry, else the one that it makes. Both entries stay.

        Returns whether there was one. An entry that amended by key loses its key.
        """
        if found := amendment_log.concerning(self._table, checked_id(id)):
            self._change(amendment_log.undoing(self._table, found))
        elif self.get(id) is None:
            raise self._not_found(id)
        return found is not None

    def set_up_models(self, *names: str, max_tokens: int | None = None) -> list[MentalModel]:
        """Creates or resizes mental models, by default the three of a project. Returns them all."""
        from ebbtide.memory import mental_models

        return mental_models.set_up(self._table, names, max_tokens)

    def mental_models(self, *, rebuild: bool = False) -> list[MentalModel]:
        """The bank's standing digests, up to date. `rebuild` reads every entry again."""
        from ebbtide.memory import mental_models

        return mental_models.read(
            self._table, mental_models.current_state(self._table, rebuild=rebuild)
        )

    def drop_models(self, *names: str) -> None:
        """Deletes mental models, by default all. Their entries stay."""
        from ebbtide.memory import mental_models

        mental_models.drop(self._table, names)

    def evicted(self) -> list[Entry]:
        """The entries that `max_records` pushed out and `restore` can bring back, newest first."""
        return [to_entry(id.decode(), row) for id, row in forgetting.evicted_rows(self._table)]

    def restore(self, id: str) -> Entry:
        """Brings an evicted entry back, and starts its decay afresh. The cap still holds."""
        id = checked_id(id)
        steps = [tombstones.restoration(self._table, META, id)]
        # Without a tombstone, the call must not evict either.
        steps.append(self._step("write.save", id, {"exists": True}))
        row = self._change([*steps, *writing.eviction(self._table, self._cap, id)])[0]
        if not row:
            raise NotFound(f"the entry {id!r} has not been evicted")
        return to_entry(id, row)

    def forget(self, id: str) -> bool:
        """Deletes an entry for good. Returns whether there was one.

        A hash of its id stays, so that ingesting the same messages cannot bring it back.
        A claim also leaves the journal, with its restatements.
        """
        return bool(self._forget([checked_id(id)]))

    def forget_where(self, **scope: Unpack[Scope]) -> int:
        """Forgets every entry in scope, past and evicted ones too. Returns how many."""
        narrowed = engine_scope(scope, history=True, required=True)
        return self._forget(forgetting.ids_in(self._table, narrowed))

    def erase(self) -> int:
        """Deletes every key of the bank. Returns how many entries it held, history included.

        Records of models whose partition has the bank's name go too.
        """
        return self.store._erase(self._table.partition).get(BANK_MODEL, 0)

    def embed(self, *, replace: bool = False) -> int:
        """Embeds the entries that lack vectors, and returns how many.

        `replace` first deletes all the bank's vectors, which a change of embedder needs.
        """
        return self._embed(replace)

    def export(self, file: "File", *, progress: Progress | None = None) -> "ExportReport":
        """Writes all that `erase` would delete as JSON Lines, to a path or an open file."""
        from ebbtide.memory import transferring

        return transferring.export(self._table, file, progress)

    def load(
        self, file: "File", *, agent: str | None = None, progress: Progress | None = None
    ) -> "ImportReport":
        """Adds an export to the bank. What the bank has stays, so loading again adds nothing.

        A bad line does not raise: see the report's `ok` and `problems`. From an export of Popoto's
        hook data it takes the memories of `agent`, by default the one named like the bank.
        """
        from ebbtide.memory import transferring

        return transferring.load(self._table, file, self._secrets, agent, progress)

    def stats(self) -> dict[str, Any]:
        """Counts of the current, past and evicted entries, and of dropped texts by reason.

        With an embedder, `unembedded` counts the entries that lack vectors, past ones included.
        """
        counts = self._counts()
        return {
            "entries": counts["stored"] - counts["closed"],
            "history": counts["closed"],
            "evicted": counts["tombstones"],
            "dropped": dict(self._table.call("read.drops", {"limit": 0})["counts"]),
            **({"unembedded": self._vectors.unembedded(counts)} if self._vectors else {}),
        }

    def _turns(self, messages: list[Message], thread: str | None) -> list[Draft]:
        return drafts.turns(self._secrets, self.bank, messages, thread)

    def _store(self, ready: list[Draft], progress: Progress | None = None) -> Receipt:
        for draft in ready:
            if cue := self._cue(draft.said):
                draft.cells[CUE] = cue
        if self._vectors is None:
            receipt = writing.store(self._table, ready, self._cap, progress)
        else:
            receipt = self._vectors.store(ready, self._cap, progress)
        if any(draft.left_unsettled for draft in ready):
            receipt.amended = self._settle()
        return receipt

    def _cue(self, said: str) -> bytes | None:
        if self._cues is None or not self._cues.are_in(said):
            return None
        from ebbtide.memory import amending

        return amending.cue_cell(said, self._cues)

    def _settle(self) -> list[str]:
        from ebbtide.memory import amending

        return amending.settle(self._table, self._language)

    def _embed(self, replace: bool, progress: BacklogProgress | None = None) -> int:
        if self._vectors is None:
            raise InvalidValue("there is no embedder to embed with: give one, such as local")
        return self._vectors.embed_all(replace, progress)

    def _step(self, operation: str, id: str, args: Mapping[str, object]) -> Step:
        return Step(self._table, operation, {**args, "key": id})

    def _change(self, steps: list[Step]) -> list[Any]:
        """Runs steps that need their entries to exist. If one does not, nothing changes."""
        try:
            return writing.run_capped(steps) if steps else []
        except (RecordDeleted, ValidityMemberAbsentError) as error:
            raise self._not_found(error.key) from None

    def _not_found(self, id: str) -> NotFound:
        return NotFound(f"the bank {self.bank!r} has no entry {checked_id(id)!r}")

    def _select(self, query: Mapping[str, object]) -> list[Entry]:
        found = engines.ask_mirror(self._table, "select", {**query, "order_by": "at"})
        return [to_entry(id, row) for id, _, _, row in found]

    def _counts(self) -> dict[str, int]:
        counts: dict[str, int] = self._table.call("read.count", {"columns": SCHEMA.ranks[0]})
        return counts

    def _forget(self, ids: list[str]) -> int:
        return forgetting.forget(self._table, ids)
