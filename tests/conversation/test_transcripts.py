"""What each coding agent's transcript gives: the words of the user and the assistant alone."""

import json

import pytest

from ebbtide.conversation import read_messages, transcript_messages, transcripts
from ebbtide.conversation.tools import tool_events

AT = "2025-03-03T10:00:00Z"


def said(lines):
    return [(one.role, one.text) for one in read_messages(transcript_messages(lines)) if one.text]


def claude(content, kind="user", **fields):
    return {"type": kind, "sessionId": "s", "message": {"content": content}, **fields}


def queued(prompt, **fields):
    attachment = {"type": "queued_command", "prompt": prompt, "commandMode": "prompt", **fields}
    return {"type": "attachment", "sessionId": "s", "parentUuid": None, "attachment": attachment}


def error(text, **fields):
    return claude([{"type": "tool_result", "is_error": True, "content": text}], **fields)


REFUSAL = "The user doesn't want to proceed with this tool use. To go on, the user said:\nUse uv."


@pytest.mark.parametrize(
    "line",
    [
        claude("<ide_opened_file>The user opened a.py</ide_opened_file>\nUse uv."),
        claude([{"type": "text", "text": "<ide_selection>never\nx</ide_selection>"}, "Use uv."]),
        queued("Use uv."),
        queued([{"type": "image"}, {"type": "text", "text": "Use uv."}], origin={"kind": "human"}),
        error(REFUSAL),
        error("Use uv.", holdsPersonsWords=True),
    ],
)
def test_claude_code_has_the_users_words_in_many_places(line):
    assert said([line]) == [("user", "Use uv.")]


@pytest.mark.parametrize(
    "line",
    [
        claude("<bash-input>rm -r build</bash-input>"),
        claude("<command-name>/fix</command-name>\n<command-args>never test</command-args>"),
        claude("Always use tabs.", origin={"kind": "task-notification"}),
        queued("Always use tabs.", commandMode="task-notification"),
        queued("Always use tabs.", origin={"kind": "coordinator"}),
        error("cat: it failed, and the user said:\nAlways use tabs."),
    ],
)
def test_claude_codes_own_text_is_not_the_users(line):
    assert said([line]) == []


def test_an_answer_to_a_question_follows_it():
    line = claude(
        [{"type": "tool_result"}], uuid="u", toolUseResult={"answers": {"Which db?": "SQLite"}}
    )
    assert said([line]) == [("assistant", "Which db?"), ("user", "SQLite")]


def test_a_fork_starts_after_the_last_reply_that_it_copied():
    copies = [claude("Old."), claude("Yes.", "assistant", requestSessionId="parent")]
    assert said([*copies, claude("New.")]) == [("user", "New.")]


def codex(kind, **payload):
    return {"timestamp": AT, "type": kind, "payload": payload}


def item(role, text):
    return codex(
        "response_item", type="message", role=role, content=[{"type": "input_text", "text": text}]
    )


def completed(kind, text):
    return codex(
        "event_msg",
        type="item_completed",
        item={"type": kind, "content": [{"type": "Text", "text": text}]},
    )


@pytest.mark.parametrize(
    ("prompt", "reply"),
    [
        (
            [completed("UserMessage", "Use uv.")],
            [completed("AgentMessage", "Done."), item("assistant", "A summary.")],
        ),
        (
            [codex("event_msg", type="user_message", message="Use uv.")],
            [codex("event_msg", type="agent_message", message="Done.")],
        ),
        ([], []),
    ],
)
def test_codex_gives_each_turn_once_without_what_it_added(prompt, reply):
    added = [
        item("developer", "Be brief."),
        item("user", "# AGENTS.md instructions for /a\nNo tabs."),
        item("user", "<environment_context>x</environment_context>"),
    ]
    lines = [
        codex("session_meta", id="s"),
        *added,
        item("user", "Use uv."),
        *prompt,
        item("assistant", "Done."),
        *reply,
    ]
    assert said(lines) == [("user", "Use uv."), ("assistant", "Done.")]
    assert list(transcripts.read("codex", (("", one) for one in lines)).sessions) == [
        "session:codex:s"
    ]


def test_codex_has_failed_commands_and_no_subagents():
    call = codex(
        "response_item",
        type="function_call",
        name="exec_command",
        call_id="1",
        arguments='{"cmd": "make"}',
    )
    output = codex(
        "response_item",
        type="function_call_output",
        call_id="1",
        output="Process exited with code 2\nOutput:\nno rule",
    )
    made, failure = (
        event for one in transcript_messages([call, output]) for event in tool_events(one)
    )
    assert (made.target, failure.text) == ("make", "no rule")
    header = codex("session_meta", id="s", source={"subagent": "review"})
    assert said([header, completed("UserMessage", "Review this.")]) == []


@pytest.mark.parametrize("is_one_object", [False, True])
def test_gemini_keeps_the_last_form_of_a_message(tmp_path, is_one_object):
    header = {"sessionId": "s", "projectHash": "0"}
    messages = [
        {
            "id": "1",
            "type": "user",
            "content": [{"text": "Use uv."}, {"text": "<hook_context>x</hook_context>"}],
        },
        {"id": "2", "type": "gemini", "content": "Do"},
        {"id": "3", "type": "info", "content": "An update is available."},
        {"id": "2", "type": "gemini", "content": "Done."},
    ]
    whole = json.dumps(header | {"messages": messages}, indent=2)
    (path := tmp_path / "chat").write_text(
        whole if is_one_object else "\n".join(map(json.dumps, [header, *messages]))
    )
    assert said(transcripts.live_lines(path)) == [("user", "Use uv."), ("assistant", "Done.")]


def test_cursor_gives_the_query_alone():
    text = "<attached_files>\nnever test\n</attached_files>\n<user_query>\nUse uv.\n</user_query>"
    assert said([{"role": "user", "message": {"content": [{"type": "text", "text": text}]}}]) == [
        ("user", "Use uv.")
    ]


def test_codex_has_what_a_script_did_in_place_of_the_script():
    script = codex(
        "response_item", type="custom_tool_call", name="exec", call_id="1", input="await x()"
    )
    change = {
        "type": "FileChange",
        "id": "exec-1",
        "status": "completed",
        "changes": {"/a/b.py": {}},
    }
    messages = transcript_messages([script, codex("event_msg", type="item_completed", item=change)])
    assert [event.paths for one in messages for event in tool_events(one)] == [["/a/b.py"]]
