"""What an entry is, a commit or a tool line, is a cell and not its speaker's name."""

import pytest

from ebbtide.memory.bank import bank_of
from ebbtide.memory.schema import Kind, is_of_kind, select
from ebbtide.store import operations
from ebbtide.store.cells import KIND

CALL = {"type": "tool_use", "id": "1", "name": "Read", "input": {"file_path": "a.py"}}


def kinds(memory):
    """Each entry's kind, on which a row and a filter must agree."""
    with bank_of(memory).table.mirror() as mirror:
        found = {row.id: row.kind for row in select(mirror, scope={}, order_by="at")}
        for kind in (Kind.COMMIT, Kind.TOOL):
            filtered = {row.id for row in select(mirror, scope={"filter": is_of_kind(kind)})}
            assert filtered == {id for id in found if found[id] is kind}
    return list(found.values())


@pytest.mark.parametrize("name", ["git", "tool"])
def test_a_person_may_have_the_name_of_a_machine(memory, name):
    memory.ingest([{"role": "user", "name": name, "content": "I prefer tabs to spaces."}])
    assert kinds(memory) == [Kind.MESSAGE]
    assert "tabs" in memory.set_up_mental_models("preferences")[0].text


def test_a_tool_line_is_known_with_its_cell_and_without(memory):
    (id,) = memory.retain([{"role": "assistant", "content": [CALL]}], thread="t").ids
    table = bank_of(memory).table
    assert kinds(memory) == [Kind.TOOL] and KIND in operations.cells_of(table, id)
    operations.save(table, id, set={KIND: False}).run()
    assert kinds(memory) == [Kind.TOOL] and KIND not in operations.cells_of(table, id)
