"""`Memory`: one bank of entries."""

from ebbtide.exceptions import InvalidType
from ebbtide.memory._calls.correcting import Correcting
from ebbtide.memory._calls.editing import Editing
from ebbtide.memory._calls.reading import Reading
from ebbtide.memory._calls.storing import Storing
from ebbtide.memory._calls.upkeep import Upkeep


class Memory(Storing, Correcting, Editing, Reading, Upkeep):
    """A bank of memories. Its name is any non-empty string. Banks never see each other.

    With an `embedder`, recall also matches by meaning. It is a provider, or `"local"` for a small
    model from the `embed` extra. A `reranker`, which may be `"local"` too, reorders the best hits.
    With `max_records`, the lowest decayed scores past that many become restorable tombstones.
    `secrets="redact"` replaces each secret with a marker, and `"drop"` refuses the whole text.
    What a regular expression in `keep` matches is never taken for a secret.
    `weights`, a file or a dict, and `fusion` and `rrf_k` change how recall's signals add up.
    `cues` are the phrases that amend an earlier entry. With None, only keys do.
    Threads and forks may share a Memory.

    The bank remembers its `timezone`, `language` and `embedder`, so other processes need not be
    told. `timezone` is an IANA name, by default that of the machine which makes the bank.
    `language` picks the stems and the stop words, and is "english" at first. With
    `embedder="none"`, the bank's embedder is not used.
    """

    def __repr__(self) -> str:
        return f"Memory({self.bank!r})"


def checked_memory(memory: object) -> Memory:
    if not isinstance(memory, Memory):
        raise InvalidType(f"memory must be a Memory, not {type(memory).__name__}")
    return memory
