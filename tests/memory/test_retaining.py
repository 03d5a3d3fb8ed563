from concurrent.futures import ThreadPoolExecutor

import pytest

from ebbtide import InvalidValue, Memory, StoreUnavailable
from ebbtide.conversation import transcript_messages
from ebbtide.memory import _writing
from tests.inspection import dump, holds, keys_of, second_client

THREAD = "session:claude-code:one"


def user(text, **labels):
    return {"role": "user", "content": text, **labels}


def assistant(content, **labels):
    return {"role": "assistant", "content": content, **labels}


def call(name, id="c1", **arguments):
    return assistant([{"type": "tool_use", "id": id, "name": name, "input": arguments}])


def result(text, id="c1", **flags):
    return user([{"type": "tool_result", "tool_use_id": id, "content": text, **flags}])


def said(memory):
    return [(entry.speaker, entry.text) for entry in memory]


def tool_text(memory, *messages, **options):
    memory.retain([user("Go on."), *messages], thread=THREAD, **options)
    return "\n--\n".join(entry.text for entry in memory.entries(speaker="tool"))


def test_a_session_keeps_both_voices_tool_lines_and_errors(any_store):
    memory = Memory("project", store=any_store)
    thinking = {"type": "thinking", "thinking": "Hmm."}
    session = [
        {"role": "system", "content": "Be brief."},
        user("Run the tests."),
        call("Bash", command="pytest -q\necho done", description="tests"),
        result("E" * 900, is_error=True),
        call("Read", id="c2", file_path="app.py"),
        result("the whole file", id="c2"),
        assistant([thinking, {"type": "text", "text": "One fails."}]),
        user("Thanks."),
    ]
    memory.retain(session, thread=THREAD)
    assert said(memory) == [
        ("user", "Run the tests."),
        ("assistant", "One fails."),
        ("tool", f"Bash pytest -q\nBash failed: {'E' * 500}\nRead app.py"),
        ("user", "Thanks."),
    ]


def chat_call(arguments):
    function = {"name": "grep", "arguments": arguments}
    return assistant(None, tool_calls=[{"id": "1", "type": "function", "function": function}])


@pytest.mark.parametrize(
    ("message", "line"),
    [
        (chat_call('{"id": "7", "path": " ", "pattern": "todo"}'), "grep todo"),
        (chat_call('{"pattern": "to'), 'grep {"pattern": "to'),
        (chat_call("[1]"), "grep"),
        (assistant(None, tool_calls=[{"custom": {"name": "sql", "input": "END"}}]), "sql END"),
        ({"type": "function_call", "name": "get", "arguments": '{"url": "a/b"}'}, "get a/b"),
        (call("Bash", command="x " * 200), "Bash" + " x" * 50),
        (call("Read", file_path="x/" * 200), "Read " + "x/" * 150),
        (call("shell", command=["ls", "-l"]), "shell ls -l"),
        (
            call("apply_patch", input="*** Update File: a.py\n+x\n*** Add File: b.py"),
            "apply_patch a.py\napply_patch b.py",
        ),
        (call("Read", file_path="a\ud800b"), "Read a\ufffdb"),
    ],
)
def test_a_tool_line_has_the_name_and_one_target(memory, message, line):
    assert tool_text(memory, message) == line


def test_whole_arguments_can_be_kept_less_their_secrets(memory):
    text = tool_text(
        memory, call("Login", host="db", password="hunter22"), compact_tool_calls=False
    )
    assert '"host": "db"' in text and "hunter22" not in text


def test_our_own_calls_and_their_errors_are_left_out(memory):
    ours = [call("mcp__ebbtide__memory_search", query="tabs"), result("down", is_error=True)]
    assert tool_text(memory, *ours, call("Bash", command="ebbtide recall tabs")) == ""


def test_a_secret_at_the_cut_is_not_half_stored(memory, store):
    secret = "ghp_" + "aB3dE5gH7j" * 4
    command, error = "echo " * 17 + secret, "fail " * 97 + secret
    tool_text(memory, call("Bash", command=command), result(error, is_error=True))
    assert not holds(store, secret[:10])


def test_a_growing_session_is_sent_once(memory, store):
    session = [user("One."), assistant("Two.")]
    assert memory.retain(session, thread=THREAD).stored == 2
    receipt = memory.retain([*session, user("One.")], thread=THREAD)
    assert (receipt.stored, receipt.duplicates) == (1, 0)
    before = dump(store)
    assert memory.retain([*session, user("One.")], thread=THREAD).ids == []
    assert dump(store) == before


def test_a_turn_that_grows_keeps_one_entry_of_tool_lines(memory):
    first, second = call("Read", file_path="a.py"), call("Edit", file_path="b.py")
    tool_text(memory, first)
    assert tool_text(memory, first, second, assistant("Done.")) == "Read a.py\nEdit b.py"
    assert tool_text(memory, first) == "Read a.py\nEdit b.py"


def test_a_rewound_session_is_rescanned_and_revives_nothing(memory):
    ids = memory.retain([user("One."), assistant("Two."), user("Three.")], thread=THREAD).ids
    memory.forget(ids[0])
    receipt = memory.retain([user("One."), assistant("Two."), user("Four.")], thread=THREAD)
    assert (receipt.stored, receipt.duplicates, receipt.dropped) == (1, 1, ["forgotten"])
    assert [text for _, text in said(memory)] == ["Two.", "Three.", "Four."]


@pytest.mark.parametrize("later", [Memory.retain, Memory.ingest])
def test_a_reply_seen_before_its_transcript_line_is_stored_once(memory, later):
    memory.retain([user("Yes.", id="u1"), assistant("Done.")], thread=THREAD)
    whole = [user("Yes.", id="u1"), assistant("Done.", id="a1"), assistant("Done.", id="a2")]
    later(memory, whole, thread=THREAD)
    later(memory, whole[1:], thread=THREAD)
    assert [text for _, text in said(memory)] == ["Yes.", "Done.", "Done."]


def test_an_interrupted_retain_leaves_no_cursor_ahead_of_its_entries(memory, monkeypatch):
    session = [user(f"Message {number}.") for number in range(450)]
    run, calls = _writing.run_capped, []

    def fail_third(steps, meanwhile):
        calls.append(steps)
        if len(calls) == 3:
            raise StoreUnavailable("gone")
        return run(steps, meanwhile)

    monkeypatch.setattr(_writing, "run_capped", fail_third)
    with pytest.raises(StoreUnavailable):
        memory.retain(session, thread=THREAD)
    assert memory.retain(session, thread=THREAD).stored == 50
    assert len(memory) == 450


def test_concurrent_retains_leave_one_copy(memory, store):
    session = [m for n in range(20) for m in (user(f"Do {n}."), call("Read", path=f"{n}.py"))]

    def retain(length):
        with second_client(store) as client:
            return Memory("alice", store=client).retain(session[:length], thread=THREAD).stored

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(retain, [40, 10, 40, 25, 40, 3])) == len(memory) == 40


def test_erase_takes_the_cursor(memory, store):
    memory.retain([user("One.")], thread=THREAD)
    memory.erase()
    assert not [key for key in keys_of(store) if b"alice" in key]
    assert memory.retain([user("One.")], thread=THREAD).stored == 1


def test_a_bad_message_stores_nothing(memory):
    with pytest.raises(InvalidValue, match=r"messages\[1\]"):
        memory.retain([user("One."), user("Two.", time="soon")], thread=THREAD)
    assert len(memory) == 0


def test_transcript_lines_keep_their_tool_blocks(memory):
    lines = [
        {"type": "queue-operation", "content": "noise"},
        {"type": "user", "uuid": "1", "message": user("Go.<system-reminder>x</system-reminder>")},
        {"type": "assistant", "uuid": "2", "message": call("Read", file_path="a.py")},
        {"type": "user", "uuid": "3", "message": result("no such file", is_error=True)},
        {"type": "user", "isSidechain": True, "message": user("Aside.")},
        "broken",
    ]
    memory.retain(transcript_messages(lines), thread=THREAD)
    assert said(memory) == [("user", "Go."), ("tool", "Read a.py\nRead failed: no such file")]
