"""`Memory`: one bank of entries. Each call checks its arguments, and hands the work to the bank."""

import re
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, Unpack

from ebbtide import _checks
from ebbtide._checks import Time
from ebbtide._outcomes import checked_outcome, confidence_signal, renews_decay
from ebbtide.conversation.changes import ENGLISH, Cues
from ebbtide.conversation.messages import read_messages
from ebbtide.exceptions import InvalidType, InvalidValue, NotFound
from ebbtide.memory import (
    _amendments,
    _forgetting,
    _writing,
    bank_operations,
    drafts,
    mental_models,
    standing,
)
from ebbtide.memory.bank import Bank, bank_of
from ebbtide.memory.context import helpful, hits_for, merged, render
from ebbtide.memory.results import (
    Amendment,
    Context,
    Entry,
    FileReceipt,
    GitImport,
    Hit,
    MentalModel,
    Progress,
    Receipt,
    with_amended,
)
from ebbtide.memory.schema import (
    DEFAULT_IMPORTANCE,
    RANK_COLUMNS,
    RELEVANCE,
    VALIDITY,
    EntryRow,
    Moment,
    evidence,
)
from ebbtide.memory.scope import (
    Id,
    Ids,
    Scope,
    checked_id,
    current,
    equals,
    following,
    id_list,
    with_lists,
)
from ebbtide.memory.tracing import traced, traced_methods
from ebbtide.privacy.drop_log import drops
from ebbtide.retrieval.budget import TokenCounter, checked_counter
from ebbtide.retrieval.embedders import EmbeddingProvider
from ebbtide.retrieval.reranker import Reranker
from ebbtide.retrieval.weights import Fusion, WeightSource
from ebbtide.store import engines, operations, snapshots, tombstones
from ebbtide.store.cells import CHANGE, text_in, unscored
from ebbtide.store.store import Store
from ebbtide.store.table import Step, several_writes, timed_together
from ebbtide.store.tombstones import buried_in, retention

if TYPE_CHECKING:
    from ebbtide.memory.long_turns import Digest
    from ebbtide.transfer import ExportReport, ImportReport
    from ebbtide.transfer.files import File


@traced_methods("ebbtide")
class Memory:
    """A bank of memories. Its name is any non-empty string. Banks never see each other.

    Recall matches by words and by meaning. An `embedder` adds to that: a provider, or `"local"` for
    a model from the `embed` extra. A `reranker`, which may be `"local"` too, reorders the hits.
    With `max_records`, the lowest decayed scores past that many become restorable tombstones.
    `secrets="redact"` replaces each secret with a marker, and `"drop"` refuses the whole text.
    What a regular expression in `keep` matches is never taken for a secret.
    `weights`, a file or a dict, and `fusion` and `rrf_k` change how recall's signals add up.
    `cues` are the phrases of an explicit change. With None, no words amend, and only keys do.
    Threads and forks may share a Memory.

    The bank remembers its `timezone`, `language` and `embedder`, so other processes need not be
    told. `timezone` is an IANA name, by default that of the machine which makes the bank.
    `language` picks the stems and the stop words, and is "english" at first. With
    `embedder="none"`, the bank's embedder is not used.
    """

    bank: str
    """The bank's name."""
    store: Store
    """Where it is kept."""

    def __init__(
        self,
        bank: str,
        *,
        store: Store | None = None,
        embedder: EmbeddingProvider | str | None = None,
        reranker: Reranker | str | None = None,
        max_records: int | None = None,
        secrets: Literal["redact", "drop"] = "redact",
        keep: Iterable[str | re.Pattern[str]] = (),
        timezone: str | None = None,
        language: str | None = None,
        weights: WeightSource | None = None,
        fusion: Fusion | None = None,
        rrf_k: float | None = None,
        cues: Cues | None = ENGLISH,
    ) -> None:
        self._bank = Bank(
            bank,
            store=store,
            embedder=embedder,
            reranker=reranker,
            max_records=max_records,
            secrets=secrets,
            keep=keep,
            timezone=timezone,
            language=language,
            weights=weights,
            fusion=fusion,
            rrf_k=rrf_k,
            cues=cues,
        )
        self.bank, self.store = self._bank.name, self._bank.store

    def __repr__(self) -> str:
        return f"Memory({self.bank!r})"

    # Storing

    @several_writes()
    def remember(
        self,
        text: str,
        *,
        importance: float = DEFAULT_IMPORTANCE,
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
        options |= {"pinned": pinned, "ttl": ttl, "metadata": metadata}
        bank = self._bank
        return bank.write(
            [drafts.fact(bank.secrets, bank.settings.zone_on_demand(), text, **options)]
        )

    @several_writes()
    def remember_many(self, items: Iterable[str | Mapping[str, Any]]) -> Receipt:
        """Stores texts, or dicts of the arguments of `remember`. All are checked first.

        Making the same call again changes nothing, even if one of its items replaces another.
        """
        bank = self._bank
        facts = drafts.facts(bank.secrets, bank.settings.zone_on_demand(), items)
        _writing.find_replays(bank.table, facts)
        return bank.write(facts)

    @several_writes()
    def ingest(self, messages: Iterable[object], *, thread: str | None = None) -> Receipt:
        """Stores a conversation's turns. A retry, or a longer form of it, adds only what is new.

        Messages may be in the shapes of the usual APIs and frameworks, with an `id`, a `name`, a
        `time`, `tags` and `metadata`. System prompts, thinking and all of tools are left out.
        """
        return self._bank.write(self._bank.draft_messages(read_messages(messages), thread))

    def ingest_file(
        self,
        path: str | PathLike[str],
        *,
        thread: str | None = None,
        user_id: str | None = None,
        date_order: Literal["dmy", "mdy", "ymd"] | None = None,
        progress: Progress | None = None,
    ) -> FileReceipt:
        """Stores the chats, notes and memories in a file, a folder or a zip. All is checked first.

        A chat that comes again adds only what is new, and a note replaces its earlier text.
        `user_id` chooses among several people's memories, and `date_order` settles 01/02/24.
        `progress` is called with each number of texts that is done.
        """
        # The readers are slow to import.
        from ebbtide.conversation.files import read_files
        from ebbtide.memory import files

        _checks.optional_function(progress, "progress")
        chosen = None if user_id is None else _checks.name(user_id, "user_id")
        found = read_files([path], date_order).of(chosen)
        return files.store(self._bank, found, thread=thread, progress=progress)

    @several_writes()
    def retain(
        self, messages: Iterable[object], *, thread: str, compact_tool_calls: bool = True
    ) -> Receipt:
        """Stores an agent's session so far: what was said, tool lines and tool errors.

        Give the whole session each time. A cursor skips what is stored, and the receipt covers the
        rest. A tool line has the tool's name and one target, or else all its arguments.
        """
        # The readers of transcripts are slow to import.
        from ebbtide.memory import sessions

        return sessions.retain(self._bank, messages, thread, compact_tool_calls)

    @several_writes()
    def import_git(
        self, directory: str | PathLike[str] = ".", *, limit: int = 300, apply: bool = False
    ) -> GitImport:
        """Counts what the newest commits would add. Only with `apply=True` does it store them."""
        from ebbtide.memory import _commits

        return _commits.import_git(self._bank, directory, limit, apply)

    @several_writes()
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

        how = long_turns.Choices(keep, top_k, strength, persistence)
        return long_turns.ingest_turn(self._bank, message, thread, how)

    # Reading

    def recall(self, query: str, n: int = 10, **scope: Unpack[Scope]) -> list[Hit]:
        """The `n` entries that match best, each with its score and the reasons for it.

        An unrelated query gives none. The other arguments are those of `Scope`.
        """
        return self._bank.recall(query, n, scope)

    def context(
        self,
        query: str,
        *,
        max_tokens: int = 800,
        token_counter: TokenCounter | None = None,
        also: Iterable["Memory"] = (),
        **scope: Unpack[Scope],
    ) -> Context:
        """What helps with the query, as text for a prompt: dated, and marked as data.

        It is empty if nothing does, and never over `max_tokens`. `token_counter` gives the tokens
        of a text; by default they are estimated. The banks in `also` are read with the same scope
        and share the budget, and each line then names its bank.
        """
        most, count = (
            _checks.whole(max_tokens, "max_tokens", minimum=0),
            checked_counter(token_counter),
        )
        if not isinstance(also, Iterable) or isinstance(also, str | Memory):
            raise InvalidType(f"also must be a list of Memory objects, not {type(also).__name__}")
        banks = {(bank.store, bank.name): bank for bank in [*map(bank_of, also), self._bank][::-1]}
        query, scope = _checks.query(query), with_lists(scope)
        offers = [
            (
                bank.name,
                standing.with_needs(
                    bank, query, scope, helpful(bank.offer(query, hits_for(most), scope))
                ),
            )
            for bank in banks.values()
        ]
        return render(query, merged(offers), most, count)

    def profile(
        self,
        max_tokens: int = 600,
        *,
        token_counter: TokenCounter | None = None,
        **scope: Unpack[Scope],
    ) -> Context:
        """What is true of the user now, as text for a prompt: quoted, dated and grouped by subject.

        Pinned entries are always in, and then health and safety come first. The other arguments
        are those of `context`.
        """
        most = _checks.whole(max_tokens, "max_tokens", minimum=0)
        return standing.profile(self._bank, most, checked_counter(token_counter), scope)

    def get(self, id: Id) -> Entry | None:
        """The entry with that id, current or not, or None."""
        return self._get(id)

    def current(self, key: str) -> Entry | None:
        """The entry that now holds the key, or None."""
        found = bank_operations.current(self._bank.table, _checks.name(key, "a key")).run()
        return self._bank.entry(found.key, found.row) if found else None

    def history(self, id: Id) -> list[Entry]:
        """Every entry that has held the same key as this one, or else its swaps, oldest first."""
        bank = self._bank
        if (entry := self._get(id)) is None:
            raise bank.not_found(id)
        if entry.key is None:
            with bank.table.mirror() as mirror:
                return _amendments.swap_chain(mirror, entry.id, bank.settings.zone)
        return bank.select({"filter": equals("key", entry.key)})

    def entries(
        self,
        *,
        include_history: bool = False,
        limit: int | None = None,
        after: Id | None = None,
        **scope: Unpack[Scope],
    ) -> list[Entry]:
        """The current entries, oldest first. For the next page, give the last id as `after`."""
        most = None if limit is None else _checks.whole(limit, "limit", minimum=0)
        narrowed = self._bank.scope(scope, history=include_history)
        if after is not None:
            narrowed = following(narrowed, self._place(after))
        return self._bank.labelled(
            {"scope": narrowed, "order_by": "at", "limit": most}, narrowed["as_of"]
        )

    def __iter__(self) -> Iterator[Entry]:
        """The current entries, oldest first."""
        return iter(self.entries())

    @traced("ebbtide.len")
    def __len__(self) -> int:
        """How many entries are current."""
        counts = self._bank.counts()
        return counts.stored - counts.closed

    def __bool__(self) -> bool:
        """An empty bank is still a bank, so `if memory:` asks no server."""
        return True

    def stats(self) -> dict[str, Any]:
        """Counts of the current, past and evicted entries, and of dropped texts by reason.

        With an embedder, `unembedded` counts the entries that lack vectors, past ones included.
        """
        table = self._bank.table
        counts = self._bank.counts()
        vectors = self._bank.settings.vectors
        return {
            "entries": counts.stored - counts.closed,
            "history": counts.closed,
            "evicted": counts.tombstones,
            "dropped": drops(table).run().counts,
            **({"unembedded": vectors.unembedded(counts)} if vectors else {}),
        }

    # Changing

    def report(self, ids: Ids, outcome: str) -> None:
        """Says what came of entries: acted, used, dismissed, deferred or contradicted.

        `acted` raises their confidence and renews their decay. `contradicted` lowers confidence.
        """
        table, signal = self._bank.table, confidence_signal(checked_outcome(outcome))
        stamp = [RELEVANCE] if renews_decay(outcome) else []
        steps: list[Step[Any]] = []
        for id in id_list(ids):
            steps.append(operations.save(table, id, exists=True, stamp=stamp))
            if signal is not None:
                steps.append(operations.signal(table, id, evidence(signal)))
        self._bank.change(steps)

    @several_writes()
    def update(self, /, id: Id, **changes: Unpack[drafts.Changes]) -> Entry:
        """Edits an entry in place, keeping no history, and returns it.

        The changes are named as in `remember`. What is not named stays, and None clears `key`,
        `tags`, `ttl` or `metadata`.
        """
        bank, id = self._bank, checked_id(id)
        edit = drafts.edit(bank.secrets, bank.settings.zone_on_demand(), changes)
        if isinstance(text := edit.cells.get("text"), bytes):
            edit.cells[CHANGE] = bank.change_in(text_in(text)) or False
        steps = [bank_operations.edit(bank.table, id, edit)]
        results = bank.reword(steps, id)[0] if "text" in changes else bank.change(steps)
        return bank.entry(id, results[0])

    @several_writes()
    def correct(self, id: str, text: str) -> Receipt:
        """Supersedes a current entry with a new text. The old one stays in history.

        The new entry takes its key, tags, pin, importance, metadata, author, thread and expiry.
        If the firewall drops the text, the receipt says so and the entry stays as it is.
        """
        bank = self._bank
        now, old = self._current(checked_id(id))
        draft = drafts.fact(bank.secrets, bank.settings.zone, text)
        if draft.refusal:
            return bank.write([draft])
        if draft.cells["text"] == old.cells["text"]:
            raise InvalidValue("the entry has that text already")
        table, new = bank.table, drafts.correction(draft, old, now)
        steps: list[Step[Any]] = [
            bank_operations.remember(table, new, keeps_id=True),
            *bank.settings.steps,
        ]
        # Both must exist afterwards, so a repeat of a current text takes the whole write back.
        steps += [operations.require(table, old.id), operations.require(table, new.id)]
        if old.key is None:
            steps.append(_amendments.stating(table, new.id, [old.id], "corrected", True))
        try:
            failure = bank.reword(steps, new.id, is_new=True)[1]
        except NotFound:
            self._current(old.id)
            raise InvalidValue("a current entry has that text already") from None
        receipt = Receipt([new.id], stored=1, redacted=new.redacted, embedding_error=failure)
        return with_amended(receipt, lambda: [old.id])

    def retract(self, id: Id, at: Time | None = None) -> None:
        """Ends an entry's validity. It stays in history, and `as_of` still finds it."""
        bank = self._bank
        when = None if at is None else _checks.epoch(at, "at", bank.settings.zone_on_demand())
        bank.change([operations.close(bank.table, checked_id(id), VALIDITY, at=when, hastens=True)])

    # Amendments

    def amendments(self) -> list[Amendment]:
        """The log of which entry amends which, and why, oldest first."""
        return self._bank.amendments()

    def amend(self, id: Id, earlier: Ids, *, reason: str, supersede: bool = False) -> None:
        """States what an entry amends, in place of what its words would.

        With `supersede`, the earlier entries stop being current. `reason` goes in the log.
        """
        ids = checked_id(id), id_list(earlier)
        self._bank.change([_amendments.stating(self._bank.table, *ids, reason, supersede)])

    def unamend(self, id: Id) -> bool:
        """Undoes the newest amendment of an entry, else the one that it makes. Both entries stay.

        Returns whether there was one. An entry that amended by key loses its key.
        """
        bank, id = self._bank, checked_id(id)
        if found := _amendments.concerning(bank.amendments([id]), id):
            bank.change(_amendments.undoing(bank.table, found))
        elif bank.stored(id) is None:
            raise bank.not_found(id)
        return found is not None

    def reject(self, id: Id) -> None:
        """Keeps an entry out of the profile and the mental models for good. Recall still finds it.

        It also takes the id of one line, as `ebbtide rules` and `ebbtide profile` list it.
        """
        self._bank.change([standing.rejection(self._bank, checked_id(id))])

    # Evicting and forgetting

    @several_writes()
    def evict(self, id: str) -> None:
        """Takes a current entry out of recall, as the cap would. `restore` brings it back."""
        bank, id = self._bank, checked_id(id)
        keep = retention(bank.cap is not None, least=1)
        # A swap is derived from the entry, so what it has ended would return once that is away.
        is_cued = CHANGE in self._current(id)[1].cells
        steps: list[Step[Any]] = [
            bank_operations.amend(bank.table, id, one.superseded, one.reason, True, one.kind)
            for one in (bank.amendments([id]) if is_cued else ())
            if one.id == id and one.kind == "swap"
        ]
        if not bank.change([*steps, bank_operations.evict_entry(bank.table, id, keep)])[-1]:
            raise _not_current(id)

    def evicted(self) -> list[Entry]:
        """What `max_records` or `evict` took out, and `restore` can bring back, newest first."""
        return [self._bank.entry(one.key, one.row) for one in buried_in(self._bank.table)]

    @several_writes()
    def restore(self, id: Id) -> Entry:
        """Brings an evicted entry back, and starts its decay afresh. The cap still holds."""
        bank, id = self._bank, checked_id(id)
        # The guard below would let a stored entry pass, and the cap would then evict others.
        if bank.stored(id) is None:
            # Without a tombstone, the call must not evict either.
            steps: list[Step[Any]] = [
                tombstones.restore(bank.table, id, [RELEVANCE]),
                operations.require(bank.table, id),
            ]
            if row := bank.change(steps, adds=id)[0]:
                return bank.entry(id, row)
        raise NotFound(f"the entry {id!r} has not been evicted")

    @several_writes()
    def forget(self, id: Ids) -> bool:
        """Deletes an entry for good, or several. Returns whether there was any.

        A hash of its id stays, so that ingesting the same messages cannot bring it back.
        A claim also leaves the journal, with its restatements.
        """
        return bool(_forgetting.forget(self._bank, id_list(id)))

    def about(self, subject: str) -> list[Entry]:
        """All that the bank holds on a subject, such as "Tom" or "my health", for `forget`.

        It takes in past and evicted entries, and the replies that repeat them. Oldest is first.
        """
        return _forgetting.about(self._bank, subject)

    @several_writes()
    def forget_where(self, **scope: Unpack[Scope]) -> int:
        """Forgets every entry in scope, past and evicted ones too. Returns how many."""
        return _forgetting.forget_in(self._bank, scope)

    @several_writes()
    def erase(self) -> int:
        """Deletes every key of the bank. Returns how many entries it held, history included.

        Records of models whose partition has the bank's name go too, and so do turns that the hook
        on this machine has yet to store.
        """
        return _forgetting.erase(self._bank)

    # Mental models

    @several_writes()
    def set_up_mental_models(self, *names: str, max_tokens: int | None = None) -> list[MentalModel]:
        """Creates or resizes mental models, by default the three of a project. Returns them all."""
        caps = mental_models.checked_caps(names or mental_models.PROJECT_DIMENSIONS, max_tokens)
        mental_models.set_caps(self._bank.table, caps)
        return mental_models.read(self._bank)

    def mental_models(self, *, rebuild: bool = False) -> list[MentalModel]:
        """The bank's standing digests, up to date. `rebuild` reads every entry again."""
        if rebuild:
            snapshots.discard(self._bank.table)
            self._bank.table.drop_mirror()
        return mental_models.read(self._bank)

    def drop_mental_models(self, *names: str) -> None:
        """Deletes mental models, by default all. Their entries stay."""
        caps = mental_models.checked_caps(names or mental_models.DIMENSIONS, None)
        mental_models.set_caps(self._bank.table, dict.fromkeys(caps))

    # The bank as a whole

    @several_writes()
    def embed(self, *, replace: bool = False) -> int:
        """Embeds the entries that lack vectors, and returns how many.

        `replace` first deletes all the bank's vectors, which a change of embedder needs.
        """
        return self._bank.embed_all(replace)

    def export(self, file: "File", *, progress: Progress | None = None) -> "ExportReport":
        """Writes all that `erase` would delete as JSON Lines, to a path or an open file.

        `progress` is called with each number of lines that is done.
        """
        from ebbtide.memory import _export

        _checks.optional_function(progress, "progress")
        return _export.export(self._bank.table, file, progress)

    @several_writes()
    def load(
        self, file: "File", *, agent: str | None = None, progress: Progress | None = None
    ) -> "ImportReport":
        """Adds an export to the bank. What the bank has stays, so loading again adds nothing.

        A bad line does not raise: see the report's `ok` and `problems`. From an export of Popoto's
        hook data it takes the memories of `agent`, by default the one named like the bank.
        """
        from ebbtide.memory import _export

        _checks.optional_function(progress, "progress")
        return _export.load(self._bank.table, file, self._bank.secrets, agent, progress)

    def _get(self, id: Id) -> Entry | None:
        return next(iter(self._bank.labelled({"keys": [checked_id(id)]})), None)

    def _current(self, id: str) -> tuple[float, EntryRow]:
        """The time, and an entry that is current then."""
        table = self._bank.table
        now, ((packed,), counts) = timed_together(
            [operations.get(table, [id]), operations.count(table, columns=RANK_COLUMNS)]
        )
        if not packed:
            raise self._bank.not_found(id)
        if (row := EntryRow(unscored(id, packed))).valid_until <= now:
            raise _not_current(id)
        valid = {"keys": [id], "scope": current()}
        if counts.has_swaps and not engines.find(table, "select", valid):
            raise _not_current(id)
        return now, row

    def _place(self, entry: Id) -> Moment:
        """Of an entry that has expired, only the caller's copy still tells."""
        if place := bank_operations.place(self._bank.table, checked_id(entry)).run():
            return place
        if isinstance(entry, Entry):
            return entry.at.timestamp(), 0.0
        raise self._bank.not_found(entry)


def _not_current(id: str) -> InvalidValue:
    return InvalidValue(f"the entry {id!r} is no longer current")
