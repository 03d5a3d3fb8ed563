"""What is written twice, for type checkers or for speed, stays the same."""

import dataclasses
import inspect

from ebbtide import AsyncMemory, Entry, Hit, Memory
from ebbtide.memory.bank import MemoryOptions
from ebbtide.memory.drafts import Changes, entry_id


def keywords(function):
    return {p.name: p.annotation for p in inspect.signature(function).parameters.values()}


def test_the_options_and_the_changes_are_the_arguments_of_memory():
    assert {**MemoryOptions.__annotations__, "bank": str} == keywords(Memory)
    assert {*Changes.__annotations__, "self"} == keywords(Memory.remember).keys()


def test_async_memory_awaits_every_call():
    for name, call in inspect.getmembers(Memory, inspect.isfunction):
        if not name.startswith("_"):
            awaited = getattr(AsyncMemory, name)
            assert inspect.iscoroutinefunction(awaited) and awaited.__wrapped__ is call


def test_entries_and_hits_are_as_their_constructors_would_make_them(memory):
    memory.remember("Deploys go out on Tuesday.", metadata={"team": "web"})
    for kind, made in ((Entry, memory.entries()[0]), (Hit, memory.recall("deploys")[0])):
        assert vars(made) == vars(dataclasses.replace(made)) and type(made) is kind


def test_the_id_of_a_message_is_the_hash_that_stored_banks_have(memory):
    labels = {"thread": "tü", "speaker": "Zoë's"}
    said = [{"name": "Zoë's", "content": "Sí.", "time": time} for time in (None, 1.5, None)]
    first, dated = (entry_id(memory.bank, labels, time, "Sí.") for time in (None, 1.5))
    again = entry_id(bytes.fromhex(first), 2)
    assert memory.ingest(said, thread="tü").ids == [first, dated, again]
