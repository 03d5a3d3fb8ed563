import io
import json
import re
from pathlib import Path

import pytest

from ebbtide.conversation import Message
from ebbtide.conversation.contents import Conversation
from ebbtide.conversation.files import read_files
from ebbtide.exceptions import UnreadableFile

DATA = Path(__file__).parents[3] / "shared" / "data"
CHAT = [
    {"role": "user", "name": "Zoë", "content": "Which\u2028port?", "id": 1, "time": "1970-01-02"},
    {"role": "assistant", "content": [{"type": "text", "text": "8080"}]},
]
MESSAGES = [Message("user", "Which\u2028port?", "Zoë", "1", 86400.0), Message("assistant", "8080")]


def read_conversations(path):
    return [content for file in read_files([path]).files for content in file.contents]


def lines(items):
    return "".join(json.dumps(item, ensure_ascii=False) + "\n" for item in items)


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="chat.json"):
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_conversations(str(tmp_path / name))

    return write_and_read


def texts(conversations):
    return {c.thread: [message.text for message in c.messages] for c in conversations}


@pytest.mark.parametrize("name", ["chat.json", "chat.JSONL", "chat.txt", "chat"])
@pytest.mark.parametrize(
    "content",
    [
        json.dumps(CHAT, indent=2),
        json.dumps({"model": "any", "messages": CHAT}),
        lines(CHAT),
        "\ufeff\r\n" + lines(CHAT).replace("\n", "\r\n \r\n"),
        "".join("\ufeff" + json.dumps(message, indent=1) + "\n" for message in CHAT),
        json.dumps({"Messages": [{key.upper(): m[key] for key in m} for m in CHAT]}),
        lines(CHAT).replace('"time"', '"Created At"').replace("1970-01-02", "2 Jan 1970"),
    ],
)
def test_messages_as_people_save_them(read, tmp_path, content, name):
    assert read(content, name) == [Conversation(str(tmp_path.resolve() / name), MESSAGES)]


def test_standard_input_has_no_thread(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(lines(CHAT).encode())))
    assert read_conversations("-") == [Conversation(None, MESSAGES)]


def test_a_file_has_one_thread_from_any_folder(read, tmp_path, monkeypatch):
    (tmp_path / "sub").mkdir()
    first, namesake = read("Hello", "notes.md"), read("Hello", "sub/notes.md")
    monkeypatch.chdir(tmp_path / "sub")
    assert read_conversations("../notes.md") == first
    assert namesake[0].path != first[0].path


def test_a_long_path_still_makes_a_valid_thread(read, tmp_path):
    folder = "/".join(["é" * 100] * 3)
    (tmp_path / folder).mkdir(parents=True)
    (document,) = read("Hello", f"{folder}/notes.md")
    assert len(document.path.encode()) <= 512
    assert document.path.endswith("/notes.md")


def test_a_conversation_set_has_a_thread_for_each_session(read):
    turns = [
        {"session": session, "text": text} for session, text in [(1, "a"), (2, "b"), (1.0, "c")]
    ]
    sets = [{"id": "x", "turns": turns, "questions": []}, {"id": "y", "turns": turns[:1]}]
    expected = {"x/1": ["a", "c"], "x/2": ["b"], "y/1": ["a"]}
    assert texts(read(sets)) == texts(read(lines(sets))) == expected
    assert texts(read({"conversations": sets})) == expected


def test_conversations_without_ids_stay_apart(read, tmp_path):
    name = str(tmp_path.resolve() / "chat.json")
    content = lines([{"messages": ["a"]}, {"messages": ["b"]}, {"thread": "t", "text": "c"}])
    assert texts(read(content)) == {name: ["a"], f"{name}/2": ["b"], "t": ["c"]}


def test_a_date_and_a_time_of_day_combine(read):
    (conversation,) = read([{"text": "a", "date": "1970-01-02", "time": "00:01"}])
    assert conversation.messages[0].time == 86460


def test_numbered_sessions(read):
    sessions = {
        "speaker_a": "Ana",
        "session_10": [{"speaker": "Ana", "dia_id": "D10:1", "text": "b"}],
        "session_2": [{"speaker": "Ana", "dia_id": "D2:1", "text": "a", "blip_caption": "a dog"}],
        "session_2_date_time": "1:00 am on 1 January, 1970",
        "session_11_date_time": "2:00 am on 1 January, 1970",
    }
    assert read([{"sample_id": "s", "conversation": sessions, "qa": []}]) == [
        Conversation("s/2", [Message("user", "a [image: a dog]", "Ana", "D2:1", 3600.0)]),
        Conversation("s/10", [Message("user", "b", "Ana", "D10:1")]),
    ]


@pytest.mark.skipif(not DATA.is_dir(), reason="the LoCoMo data is not beside the checkout")
def test_published_locomo_equals_its_conversation_set():
    converted = read_conversations(str(DATA / "locomo-dev.json"))
    published = read_conversations(str(DATA / "locomo-original-sample.json"))
    assert sum(len(conversation.messages) for conversation in converted) == 2760
    assert published == converted[:19]


def transcript_line(kind, content, uuid, **extra):
    line = {"type": kind, "uuid": uuid, "sessionId": "s1", "timestamp": "1970-01-01T00:00:01.000Z"}
    return line | {"message": {"id": "m", "role": kind, "content": content}} | extra


def test_a_transcript_gives_the_dialogue_and_reports_broken_lines(read, tmp_path):
    before = [
        {"type": "summary", "summary": "no", "leafUuid": "u0"},
        transcript_line("user", "<system-reminder>\nno\n</system-reminder>Use uv.", "u1"),
        transcript_line("user", "no", "u2", isMeta=True),
        transcript_line("assistant", "no", "u3", isSidechain=True),
        transcript_line("user", "no", "u4", isCompactSummary=True),
    ]
    after = [
        transcript_line("assistant", [{"type": "thinking", "thinking": "no"}], "u5"),
        transcript_line("assistant", [{"type": "text", "text": "A <system-reminder> tag"}], "u6"),
        transcript_line("user", [{"type": "tool_result", "content": "no"}], "u7"),
        transcript_line("user", "<task-notification>no</task-notification>", "u8"),
        {"type": "something-new"},
    ]
    (conversation,) = read(lines(before) + '{"type":\n' + lines(after) + '{"ty', "s1.jsonl")
    assert conversation.thread == "session:claude-code:s1"
    assert conversation.messages == [
        Message("user", "Use uv.", None, "u1", 1.0),
        Message("assistant", "A <system-reminder> tag", None, "u6", 1.0),
    ]
    skipped = read_files([tmp_path / "s1.jsonl"]).skipped
    assert [re.search(r"s1.jsonl: line (\d+)", problem)[1] for problem in skipped] == ["6", "12"]


def test_a_transcript_saved_as_one_list(read):
    transcript = [transcript_line("user", "Use uv.", "u1")]
    assert texts(read(transcript)) == {"session:claude-code:s1": ["Use uv."]}


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "  \n"])
def test_markdown_paragraphs(read, newline):
    paragraphs = [
        "# Notes\n\n## Deploys\n\nOn Tuesday,\nbefore noon.",
        "Run:\n````sh\n# not a heading\n\n```\n\nmake\n````",
        "Billing\n-------\n\n- Postgres\n- Redis",
        "## Empty",
    ]
    text = "\n\n---\n\n".join(paragraphs).replace("## Deploys\n\n", "## Deploys\n")
    (document,) = read("\ufeff" + text.replace("\n", newline), "notes.md")
    assert document.paragraphs == paragraphs


@pytest.mark.parametrize(
    "text",
    [
        "[09:30] Ana: hi",
        "[[wiki]] page",
        "{{name}} is set",
        "[] todo",
        "[2024-01-13 09:00] Call: budget\nMore.",
    ],
)
def test_prose_may_open_with_a_bracket(read, text):
    assert read(text, "notes.txt")[0].paragraphs == [text]


@pytest.mark.parametrize("content", ["", " \n", "[]", '{"messages": []}'])
def test_an_empty_file_has_no_conversations(read, content):
    assert read(content, "chat.jsonl") == []


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", "", "not valid JSON: the file is empty"),
        ("a.json", '```json\n["a"]\n```', "line 1.*Markdown fence"),
        ("a.json", [{"text": "a", "session": float("nan")}], "item 1: .*finite"),
        ("a.json", "Just words.", "line 1, column 1: not valid JSON"),
        ("a.json", '[\n"a",\n]', "line [23].*comma"),
        ("a.json", '[\n// note\n"a"]', "line 2.*comments"),
        ("a.txt", "[{'content': 'a'}]", "line 1.*double quotes"),
        ("a.json", '[\n"a",', "line 1.*cut short"),
        ("a.jsonl", '{"text": "a"}\n{"text": "b"\n{"text": "c"}', "line 2.*cut short"),
        ("a.json", "[" * 100_000, "line 1.*nested"),
        ("a.jsonl", '"a"\n\n{"body": "b"}', "line 3: .*'content' or 'text', but has 'body'"),
        ("a.json", ["a", None], "item 2: .*null"),
        ("a.json", [{"turns": ["a", {"text": "b", "time": "1/2/2024"}]}], "item 1: message 2: "),
        ("a.json", [{"text": "a", "Text": "b"}], "item 1: .*disagree"),
        ("a.json", '[{"text": "a", "text": "b"}]', "line 1: .*'text' twice"),
        ("a.json", {"type": "Feature", "id": 1}, "JSON of unknown shape, with the keys 'type'"),
        ("a.json", [{"from": "Ana", "text": "a"}], "item 1: .*unknown shape: it has 'from'"),
        ("a.json", [{"sender_name": "Ana", "content": "a"}], "item 1: .*unknown shape"),
        ("a.json", [{"timestamp_ms": 1, "content": "a"}], "item 1: .*its time may be under"),
        ("a.json", [{"is_from_me": 0, "text": "a"}], "item 1: .*it has 'isfromme'"),
        ("a.csv", "is_from_me,text\n0,a", "the column 'is_from_me' may tell who speaks"),
        ("a.csv", "type,text\nhuman,a\nAI,b", "the column 'type' may tell who speaks"),
        ("a.csv", "Datum;Text\n25.03.2024;a", "the column 'Datum' may tell when"),
        ("_chat.txt", "[25/3/2567 BE, 21:30:00] A: a", "line 1: cannot read the time"),
        ("_chat.txt", "[25/3/2567 21:30:00] A: a", "line 1: .*another calendar"),
        ("a.html", "<p>a</p>", "cannot read .html"),
        ("a.xlsx", "a", "cannot read .xlsx"),
        ("a.zip", "a", "not a whole zip"),
        ("a.csv", "Date,Note\n2024-01-01,a,b", "line 2: it has more cells"),
        ("a.csv", 'Date,Note\n2024-01-01,"a\n2024-01-02,b', "line 2: not valid CSV"),
        ("a.csv", "Date,Note\n13/1/24,a\n1/13/24,b", "line 2: .*day first, unlike line 3"),
        ("a.json", {"id": "x" * 600, "messages": ["a"]}, "the thread is over the limit"),
        ("a.md", "a\ncafé".encode("cp1252"), "line 2: not UTF-8"),
        ("a.md", "a".encode("utf-16"), "line 1: not UTF-8"),
        ("a.md", "a".encode("utf-16-le"), "line 1: .*UTF-8"),
        ("a.md", "a\n\n" + "b" * (11 << 20), "line 3: .*10 MiB"),
        ("a.csv", "a,b", "a table of unknown shape, which starts 'a,b'"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_error_names_the_file_the_place_and_the_cause(read, name, content, cause):
    with pytest.raises(UnreadableFile, match=f"{name}: {cause}"):
        read(content, name)


def test_a_missing_file(tmp_path):
    with pytest.raises(UnreadableFile, match=r"gone\.md: No such file"):
        read_conversations(str(tmp_path / "gone.md"))
