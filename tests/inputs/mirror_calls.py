"""Records what real use sends to the core's mirror, as the stuff of damaged input."""

from unittest import mock

from ebbtide import Memory, _core
from tests.format.specimen import Letters, Note, fill


def recorded(store, clock):
    """For each mirror, its calls in order: the method, and its changes or its query."""
    fill(store, clock)
    store._mirrors.drop()
    runs, real = [], _core.Mirror

    class Recorder:
        def __init__(self):
            self._mirror, self._calls = real(), []
            runs.append(self._calls)

        def __getattr__(self, method):
            def call(*args):
                if args and method != "pinned":
                    self._calls.append((method, args[0]))
                return getattr(self._mirror, method)(*args)

            return call

    with (
        mock.patch.object(_core, "Mirror", Recorder),
        mock.patch.dict("os.environ", EBBTIDE_ENGINE="mirror"),
    ):
        memory, notes = Memory("alice", embedder=Letters()), Note.query.filter(agent="ada")
        for text in ("Bo sings in May.", "Ada asks: which part?"):
            memory.recall("When did Ada join the choir in May 2024?", since=0)
            memory.entries(tags=["a"], where={"flag": False})
            memory.forget(memory.remember(text).ids[0])
            notes.top_by_decay("relevance"), notes.filter(text=text).count()
            Note.links.propagate(Note, [Note.create(agent="ada", name="cake", text=text).pk])
    return [calls for calls in runs if calls]
