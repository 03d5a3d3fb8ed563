"""A linked chunk does what its modules would do under `require`, and defines only what it must."""

import pytest

from ebbtide.store import _linker

MODULES = {
    "sample.counter": """-- Counts.
local counter = {}

counter.STEP = 1 + 1
local NAMES = { "none", "one" }
local count

function counter.add()
  count = (count or 0) + counter.STEP * 2
  return { count = count }
end

local function name(number)
  return NAMES[number]
end

function counter.name(number)
  return name(number) .. " " .. counter.add().count .. " counter.add"
end

function counter.unused()
  return "never linked"
end

return counter
""",
    "sample.eager": """-- Adds twice.
local counter = require("sample.counter")

return function()
  counter.add()
  return counter.add().count
end
""",
    "sample.lazy": """-- Defines what it needs when it is called.

return function(number)
  return require("sample.counter").name(number)
end
""",
    "sample.broken": "-- Does something.\nredis.call('PING')\nreturn function() end\n",
}


@pytest.fixture(autouse=True)
def modules(monkeypatch):
    source_of = _linker.source_of
    monkeypatch.setattr(_linker, "source_of", lambda name: MODULES.get(name) or source_of(name))


@pytest.mark.parametrize("most_locals", [150, 0])
def test_modules_share_their_state_however_they_are_linked(store, monkeypatch, most_locals):
    monkeypatch.setattr(_linker, "_MOST_LOCALS", most_locals)
    chunk, linked = _linker.link(["sample.eager", "sample.lazy"])
    eager, lazy = linked.values()
    source = f"{chunk}return {{ ({lazy})(1), ({eager})(), ({lazy})(2) }}"
    assert store._transport.client.eval(source, 0) == [
        b"none 4 counter.add",
        12,
        b"one 16 counter.add",
    ]
    assert "never linked" not in chunk


def test_a_statement_that_defines_nothing_is_refused():
    with pytest.raises(SyntaxError, match=r"sample\.broken"):
        _linker.link(["sample.broken"])
