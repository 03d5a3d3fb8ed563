"""Each operation's header says what its body takes."""

import random
import re
from pathlib import Path

import pytest

from ebbtide import _core
from ebbtide.store._scripts import script_for, traits_of

LUA = Path(__file__).parents[2] / "lua"
ARGUMENT = r"\bargs\.(\w+)"
OPERATIONS = sorted(path for path in LUA.glob("*/*.lua") if path.parent.name != "lib")


def name_of(path):
    return f"{path.parent.name}.{path.stem}"


@pytest.mark.parametrize("path", OPERATIONS, ids=name_of)
def test_the_header_lists_the_arguments_that_the_body_reads(path):
    header, body = re.match(r"((?:--.*\n)+)((?s:.*))", path.read_text()).groups()
    code = re.sub(r"--.*", "", body)
    read_here = set(re.findall(ARGUMENT, code))
    # An operation may hand its arguments to a library whole.
    for library in set(re.findall(r"\b(\w+)[.\w\[\]]*\([^()]*\bargs[,)]", code)):
        code += "".join(path.read_text() for path in LUA.glob(f"lib/**/{library}.lua"))
    listed = set(re.findall(r"^-- args\.(\w+):", header, re.MULTILINE))
    assert read_here <= listed <= set(re.findall(ARGUMENT, code))


def test_the_extension_embeds_the_current_sources():
    for path in LUA.rglob("*.lua"):
        assert _core.lua_source(path.relative_to(LUA).as_posix()) == path.read_text()


def test_a_script_of_every_operation_compiles(any_store):
    script = script_for(frozenset(map(name_of, OPERATIONS)))
    assert any_store._transport.client.script_load(script.source) == script.sha


def test_scripts_of_any_size_stay_within_the_limits_of_lua(store):
    names, rng = [name_of(path) for path in OPERATIONS], random.Random(1)
    for chosen in [[name] for name in names] + [rng.sample(names, n) for n in range(2, 60, 2)]:
        script = script_for(frozenset(chosen))
        assert store._transport.client.script_load(script.source) == script.sha


def test_every_trait_is_one_that_scripts_act_on():
    traits = {trait for path in OPERATIONS for trait in traits_of(name_of(path))}
    assert traits == {
        "allowed_when_full",
        "bookkeeping",
        "headless",
        "mending",
        "unlogged",
        "unswept",
    }


def test_only_reads_may_be_sent_twice():
    assert not script_for(frozenset({"read.get", "read.top"})).writes
    assert script_for(frozenset({"read.get", "remove.delete"})).writes
    assert script_for(frozenset({"write.stage_reads"})).writes
