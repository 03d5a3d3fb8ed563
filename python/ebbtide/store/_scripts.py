"""Builds a script from the Lua operations that a call needs.

An operation's header may have a line such as `-- traits: unswept, unlogged`:

- `bookkeeping`: it is part of reading, which must go on working when the server is full.
- `allowed_when_full`: the writes that share its script only tidy up after deletes.
- `unlogged`: it changes nothing that a mirror holds.
- `unswept`: it runs while expired records wait to be swept.
- `mending`: it runs on a table that has lost keys.
- `headless`: it gets its table as an absent one, since the head may be unreadable.
"""

import re
from functools import cache

from ebbtide.store import _linker
from ebbtide.store._transport.delivery import Script

_TRAITS = re.compile(r"^-- traits: (.*)", re.MULTILINE)


class Bundle(Script):
    """A script of operations. `logs` is whether it may change what a mirror holds."""

    __slots__ = ("logs",)

    def __init__(self, name: str, source: bytes, writes: bool, logs: bool) -> None:
        super().__init__(name, source, writes)
        self.logs = logs


def traits_of(operation: str) -> list[str]:
    found = _TRAITS.search(_linker.source_of(operation))
    return found[1].split(", ") if found else []


def _table(entries: dict[str, str]) -> str:
    fields = ", ".join(f'["{name}"] = {value}' for name, value in entries.items())
    return f"{{ {fields} }}" if fields else "nil"


@cache
def script_for(operations: frozenset[str]) -> Bundle:
    """The script that can run these operations, named by folder and file: `write.save`."""
    traits = {name: traits_of(name) for name in sorted(operations)}
    writers = [name for name in traits if not name.startswith("read.")]
    grows = any(name.startswith("write.") and "bookkeeping" not in traits[name] for name in writers)
    grows = grows and not any("allowed_when_full" in declared for declared in traits.values())
    logs = any("unlogged" not in traits[name] for name in writers)
    flags = "" if grows else " flags=allow-oom" if writers else " flags=no-writes"
    chunk, linked = _linker.link(["lib.engine.run", *traits])
    arguments = [_table({name: linked[name] for name in traits})] + [
        _table({name: "true" for name in traits if trait in traits[name]})
        for trait in ("unswept", "headless", "mending")
    ]
    source = f"#!lua{flags}\n{chunk}return ({linked['lib.engine.run']})({', '.join(arguments)})\n"
    return Bundle("+".join(traits), source.encode(), bool(writers), logs)
