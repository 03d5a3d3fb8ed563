"""Builds a script from the Lua operations that a call needs, and their libraries.

A server has no `require`, so each module becomes a local that is defined before its users.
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
    body = _REQUIRE.sub(lambda found: _local(found[1]), source)
    definitions[module] = f"local {_local(module)} = (function()\n{body}end)()\n"


@cache
def script_for(operations: frozenset[str]) -> Script:
    """The script that can run these operations, named by folder and file: `write.save`."""
    names = sorted(operations)
    definitions: dict[str, str] = {}
    for module in ("lib.run", *names):
        _define(module, definitions)
    writes = not all(name.startswith("read.") for name in names)
    grows = any(name.startswith("write.") for name in operations - _BOOKKEEPING)
    flags = "" if grows else " flags=allow-oom" if writes else " flags=no-writes"
    table = ", ".join(f'["{name}"] = {_local(name)}' for name in names)
    source = f"#!lua{flags}\n{''.join(definitions.values())}return lib_run({{ {table} }})\n"
    return Script("+".join(names), source.encode(), writes)
