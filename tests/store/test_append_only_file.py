"""Where a torn append-only file is cut."""

import pytest
from hiredis import pack_command

from ebbtide.store.server.append_only_file import cut_torn_tail

MULTI, EXEC = pack_command((b"MULTI",)), pack_command((b"EXEC",))
# Values that look like the file's own framing, or like what a power cut leaves.
WRITES = [
    pack_command((b"SELECT", b"0")),
    MULTI + pack_command((b"SET", b"a", EXEC)) + pack_command((b"SET", b"b", b"\0\0")) + EXEC,
    pack_command((b"set", b"c", MULTI)),
    MULTI + pack_command((b"DEL", b"a", b"")) + EXEC,
]
WHOLE = b"".join(WRITES)


def after_cut(folder, content):
    files = folder / "appendonlydir"
    files.mkdir(exist_ok=True)
    manifest = "file base seq 1 type b\nfile old seq 1 type i\nfile new seq 2 type i\n"
    (files / "appendonly.aof.manifest").write_text(manifest)
    (files / "new").write_bytes(content)
    cut_torn_tail(folder)
    return (files / "new").read_bytes()


@pytest.mark.parametrize("zeros", [0, 3, 70_000])
def test_a_tear_at_any_byte_keeps_exactly_the_whole_writes(tmp_path, zeros):
    prefixes = [b"".join(WRITES[:count]) for count in range(len(WRITES) + 1)]
    for cut in range(len(WHOLE) + 1):
        expected = max(prefix for prefix in prefixes if len(prefix) <= cut)
        assert after_cut(tmp_path, WHOLE[:cut] + bytes(zeros)) == expected


def test_a_file_of_many_chunks(tmp_path):
    whole = WHOLE * 1000 + pack_command((b"SET", b"big", bytes(300_000)))
    assert after_cut(tmp_path, whole + MULTI + b"*2\r\n$3") == whole


@pytest.mark.parametrize(
    "damage",
    [
        b"rubbish",
        bytes(50),
        b":1\r\n",
        b"+OK\r\n",
        b"*0\r\n",
        b"*1\r\n:1\r\n",
        b"*01\r\n$0\r\n\r\n",
    ],
)
def test_other_damage_is_left_alone(tmp_path, damage):
    assert after_cut(tmp_path, WHOLE + damage + WHOLE) == WHOLE + damage + WHOLE
