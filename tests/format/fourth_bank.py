"""What came after the first release of format 1: settings, sayings, and the state of threads."""

from ebbtide import Memory
from ebbtide.memory.bank import bank_of
from ebbtide.store.table import Step

BANK = "erin"

_CHAT = [
    {"role": "user", "content": "The wifi password is maple-Otter-4471"},
    {"role": "assistant", "content": "Shall I note the router too?"},
    {"role": "user", "content": "Yes."},
]

_GREETING = {"role": "user", "content": "Hello.", "id": "0" * 32, "time": "2024-05-01T09:00:00Z"}


def fill():
    memory = Memory(BANK, timezone="Asia/Shanghai", language="none")
    for day in ("2024-01-10", "2024-03-10"):
        memory.remember("On call for payments", at=day)
    for message in _CHAT:
        memory.ingest([message], thread="home")
    memory.ingest(
        [{"role": "user", "name": "Erin", "content": "The porch is mine."}], thread="porch"
    )
    call = {"type": "tool_use", "id": "1", "name": "Read", "input": {"file_path": "boiler.md"}}
    memory.retain([{"role": "assistant", "content": [call]}], thread="repairs")
    memory.retain([_GREETING], thread="session:codex:1")
    memory.reject(memory.remember("The porch light is on a timer.").ids[0])
    Memory(BANK, timezone="Asia/Tokyo").remember("The boiler was serviced.")
    Step(bank_of(memory).table, "write.hold_log", {"seconds": 0}).run()
    Step(bank_of(memory).table, "write.snapshot_key", {"key": bytes(32)}).run()


def go_on():
    memory = Memory(BANK)
    assert memory.recall("payments", until="2024-01-31")[0].at.utcoffset().seconds == 9 * 3600
    assert memory.recall("payments", since="2024-03-01")
    assert memory.ingest(_CHAT, thread="home").stored == 0
    assert memory.retain([_GREETING], thread="session:codex:fork").stored == 0
    later = [{"role": "assistant", "content": "And the modem?"}, _CHAT[-1]]
    assert [memory.ingest([message], thread="home").stored for message in later] == [1, 1]
