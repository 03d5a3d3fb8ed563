"""`AsyncMemory`: the calls of `Memory`, run in a worker thread."""

from collections.abc import AsyncIterator, Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar, Unpack

from ebbtide._interruptions import in_thread
from ebbtide.memory._memory import Memory
from ebbtide.memory.bank import MemoryOptions
from ebbtide.memory.results import Entry
from ebbtide.store.store import Store

P = ParamSpec("P")
R = TypeVar("R")


def _awaited(
    method: Callable[Concatenate[Memory, P], R],
) -> Callable[Concatenate["AsyncMemory", P], Coroutine[Any, Any, R]]:
    @wraps(method)
    async def call(self: "AsyncMemory", /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await in_thread(method, self._memory, *args, **kwargs)

    return call


class AsyncMemory:
    """A `Memory` whose calls are awaited, from any event loop. `async for` lists its entries.

    Each call takes the arguments of the one in `Memory`, and runs it in a worker thread.
    """

    bank: str
    """The bank's name."""
    store: Store
    """Where it is kept."""

    def __init__(self, bank: str, **options: Unpack[MemoryOptions]) -> None:
        """Takes the arguments of `Memory`."""
        self._memory = Memory(bank, **options)
        self.bank, self.store = self._memory.bank, self._memory.store

    remember = _awaited(Memory.remember)
    remember_many = _awaited(Memory.remember_many)
    ingest = _awaited(Memory.ingest)
    ingest_file = _awaited(Memory.ingest_file)
    retain = _awaited(Memory.retain)
    import_git = _awaited(Memory.import_git)
    ingest_turn = _awaited(Memory.ingest_turn)
    recall = _awaited(Memory.recall)
    context = _awaited(Memory.context)
    report = _awaited(Memory.report)
    get = _awaited(Memory.get)
    current = _awaited(Memory.current)
    history = _awaited(Memory.history)
    entries = _awaited(Memory.entries)
    update = _awaited(Memory.update)
    correct = _awaited(Memory.correct)
    evict = _awaited(Memory.evict)
    retract = _awaited(Memory.retract)
    amendments = _awaited(Memory.amendments)
    amend = _awaited(Memory.amend)
    unamend = _awaited(Memory.unamend)
    set_up_mental_models = _awaited(Memory.set_up_mental_models)
    profile = _awaited(Memory.profile)
    reject = _awaited(Memory.reject)
    about = _awaited(Memory.about)
    mental_models = _awaited(Memory.mental_models)
    drop_mental_models = _awaited(Memory.drop_mental_models)
    evicted = _awaited(Memory.evicted)
    restore = _awaited(Memory.restore)
    forget = _awaited(Memory.forget)
    forget_where = _awaited(Memory.forget_where)
    erase = _awaited(Memory.erase)
    embed = _awaited(Memory.embed)
    export = _awaited(Memory.export)
    load = _awaited(Memory.load)
    stats = _awaited(Memory.stats)

    async def __aiter__(self) -> AsyncIterator[Entry]:
        """The current entries, oldest first."""
        for entry in await self.entries():
            yield entry

    def __repr__(self) -> str:
        return f"AsyncMemory({self.bank!r})"
