"""Builds a script from the Lua operations that a call needs, and their libraries.

A server has no `require`, so each module becomes a function that runs it once. A script starts
afresh on every call; a `require` inside a branch therefore costs nothing until it is taken.
"""

import re
from functools import cache

from ebbtide import _core
from ebbtide.store.transport import Script

_REQUIRE = re.compile(r'require\("([\w.]+)"\)')

# Reading must go on working when the server is full, and these are part of reading.
_BOOKKEEPING = frozenset(
    {"write.stream_claim", "write.stream_list", "write.stage_reads", "write.build_rank"}
)


def _local(module: str) -> str:
    return module.replace(".", "_")


def _define(module: str, definitions: dict[str, str]) -> None:
    if module in definitions:
        return
    source = _core.lua_source(module.replace(".", "/") + ".lua")
    if source is None:
        raise LookupError(f"there is no Lua module {module}")
    for required in _REQUIRE.findall(source):
        _define(required, definitions)
    body = _REQUIRE.sub(lambda found: f"{_local(found[1])}()", source)
    cached = f"loaded[{len(definitions) + 1}]"
    definitions[module] = (
        f"local function {_local(module)}()\n"
        f"if not {cached} then {cached} = (function()\n{body}end)() end\nreturn {cached} end\n"
    )


@cache
def script_for(operations: frozenset[str]) -> Script:
    """The script that can run these operations, named by folder and file: `write.save`."""
    names = sorted(operations)
    definitions: dict[str, str] = {}
    for module in ("lib.run", *names):
        _define(module, definitions)
    writes = not all(name.startswith("read.") for name in names)
    grows = any(name.startswith("write.") for name in operations - _BOOKKEEPING)
    grows = grows and "remove.freeing" not in operations
    flags = "" if grows else " flags=allow-oom" if writes else " flags=no-writes"
    table = ", ".join(f'["{name}"] = {_local(name)}()' for name in names)
    # A table that has its size from the start need not grow.
    opening = f"#!lua{flags}\nlocal loaded = {{ {'false, ' * len(definitions)}}}\n"
    source = f"{opening}{''.join(definitions.values())}return lib_run()({{ {table} }})\n"
    return Script("+".join(names), source.encode(), writes)
