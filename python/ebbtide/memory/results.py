"""What `Memory` returns."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from ebbtide.retrieval.recall import Why

# Told the size of each batch that is done.
Progress = Callable[[int], object]


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One remembered text or message. Times are aware, with the offset of the bank's zone.

    `at` is when it was last said, and `source_id` is the id that its message had. Outcomes move
    `confidence`, from 0.5. It is deleted at `expires_at`. From `valid_until` on it is history, and
    `superseded_by` is the id of what replaced it. `amended_by` is the id of its newest amendment.
    A message's `speaker` is its name, or else its `role`, such as "user" or "assistant".
    """

    id: str
    text: str
    at: datetime
    speaker: str | None
    thread: str | None
    source_id: str | None
    key: str | None
    importance: float
    confidence: float
    tags: list[str] = field(hash=False)
    pinned: bool
    metadata: dict[str, Any] = field(hash=False)
    expires_at: datetime | None
    valid_until: datetime | None
    superseded_by: str | None
    amended_by: str | None = None
    role: str | None = None


@dataclass(frozen=True, kw_only=True)
class Hit(Entry):
    """A recalled entry.

    `score` ranks the hits of one query. `relevance`, from 0 to 1, is the chance that the entry
    helps with the query, and means the same for every query and bank.

    For an entry of over 2,000 characters, `text` is the part that matched best and `span` is its
    place in the whole text, which `Memory.get` returns. Otherwise `span` is None.
    """

    score: float
    why: Why = field(hash=False)
    span: tuple[int, int] | None = None
    relevance: float = 0.0


@dataclass
class Receipt:
    """What a write did.

    `ids` has the id of each text that the bank now holds, in order. `stored` counts the new ones
    and `duplicates` the others. `redacted` counts the secrets that were replaced. `dropped` has a
    reason for each text that was not stored. `embedding_error` says why the embedder failed, if it
    did: the texts are stored all the same, and get their vectors later.
    """

    ids: list[str] = field(default_factory=list)
    stored: int = 0
    duplicates: int = 0
    redacted: int = 0
    dropped: list[str] = field(default_factory=list)
    embedding_error: str | None = None

    @property
    def amended(self) -> list[str]:
        """The ids of the entries that these texts amend. The bank is read for it, on first use."""
        if callable(found := vars(self).get("_amended", [])):
            found = vars(self)["_amended"] = found()
        return found  # type: ignore[no-any-return]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_amended": self.amended}


@dataclass
class FileReceipt(Receipt):
    """What an ingest of files did.

    `files` counts those that were read, and `replaced` the entries that are now history because
    their file no longer has them. `skipped` has a name and a reason for all that was left out.
    """

    files: int = 0
    replaced: int = 0
    skipped: list[str] = field(default_factory=list)


def with_amended(receipt: Receipt, find: Callable[[], list[str]]) -> Receipt:
    vars(receipt)["_amended"] = find
    return receipt


@dataclass(frozen=True, slots=True)
class Context:
    """Text for a prompt, and the hits in it, best first. With none it is empty, and false."""

    text: str
    hits: list[Hit]

    def __str__(self) -> str:
        return self.text

    def __bool__(self) -> bool:
        return bool(self.text)


@dataclass(frozen=True, slots=True)
class MentalModel:
    """A standing digest: dated sentences, one a line. `sources` has the ids of their entries."""

    name: str
    text: str
    sources: list[str] = field(hash=False)
    version: int
    max_tokens: int


@dataclass(frozen=True, slots=True)
class Amendment:
    """The entry `id` amends those in `amends`. Those also in `superseded` are no longer current.

    `kind` is "key", "swap", "link" or "stated". Once it is `undone`, both lists are empty.
    """

    id: str
    at: datetime
    kind: str
    reason: str
    amends: list[str] = field(hash=False)
    superseded: list[str] = field(hash=False)
    undone: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class GitImport:
    """What an import of commits did, or would do if it were `applied`.

    `known` ones are stored already or were forgotten. `dropped` ones are empty or must not be
    stored. `sample` has the subjects of the newest of the `new` ones.
    """

    commits: int
    new: int
    known: int
    dropped: int
    redacted: int
    sample: list[str] = field(hash=False)
    applied: bool = False


def total(receipts: Iterable[Receipt]) -> Receipt:
    """One receipt for several writes."""
    whole, each = Receipt(), list(receipts)
    for later in each:
        whole.ids += later.ids
        whole.stored += later.stored
        whole.duplicates += later.duplicates
        whole.redacted += later.redacted
        whole.dropped += later.dropped
        whole.embedding_error = whole.embedding_error or later.embedding_error
    return with_amended(whole, lambda: [id for one in each for id in one.amended])
