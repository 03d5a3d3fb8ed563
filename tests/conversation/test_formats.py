"""Each format, from a file into a bank."""

import json
import os
import zipfile
from datetime import UTC, datetime

import pytest

from ebbtide import Memory
from ebbtide.conversation.files import read_files
from ebbtide.exceptions import UnreadableFile

T = 1_700_000_000


@pytest.fixture
def memory(store):
    return Memory("alice", store=store, timezone="UTC")


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path.resolve() / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if name.endswith(".zip"):
            with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
                for member, inner in content.items():
                    archive.writestr(
                        member, inner if isinstance(inner, str | bytes) else json.dumps(inner)
                    )
        else:
            path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        os.utime(path, (T, T))
        return path

    return write


def said(memory):
    return [(entry.speaker, entry.text) for entry in memory]


def times(memory):
    return [f"{entry.at:%Y-%m-%d %H:%M}" for entry in memory]


def chatgpt(*turns, **fields):
    """Each turn is its parent's number, a role, a text and more of the message."""
    mapping = {"0": {"message": None, "parent": None}}
    for number, (parent, role, text, *more) in enumerate(turns, 1):
        message = {"id": f"m{number}", "author": {"role": role}, "create_time": T + 60 * number}
        message |= {"content": {"content_type": "text", "parts": [text]}, **(more or [{}])[0]}
        mapping[str(number)] = {"message": message, "parent": str(parent)}
    return [{"id": "c1", "title": "Trip", "create_time": T, "mapping": mapping, **fields}]


EDITED = [
    (0, "user", "no", {"metadata": {"is_visually_hidden_from_conversation": True}}),
    (1, "user", "To Porto?"),
    (1, "user", {"content_type": "audio_transcription", "text": "To Faro?"}),
    (3, "assistant", "no", {"recipient": "web"}),
    (4, "tool", "no"),
    (5, "assistant", "By train. \ue200cite\ue202turn0\ue201", {"create_time": None}),
]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"current_node": "6"}, [("user", "To Faro?"), ("assistant", "By train.")]),
        ({"current_node": "2"}, [("user", "To Porto?")]),
        ({}, [("user", "To Faro?"), ("assistant", "By train.")]),
    ],
)
def test_chatgpt_gives_the_branch_that_it_shows(memory, write, fields, expected):
    feedback = [{"role": "user", "content": "no"}]
    export = {"conversations.json": chatgpt(*EDITED, **fields), "message_feedback.json": feedback}
    receipt = memory.ingest_file(write("x.zip", export | {"file-1-a.txt": "no", "chat.html": ""}))
    assert said(memory) == expected
    assert (len(receipt.skipped), memory.entries()[0].metadata) == (3, {"title": "Trip"})
    assert {(it.thread, it.at.year) for it in memory} == {("chatgpt:c1", 2023)}


def claude(account, *messages):
    fields = {"uuid": f"c-{account}", "name": "Title", "account": {"uuid": account}}
    return fields | {"created_at": "2024-01-02T10:00:00Z", "chat_messages": list(messages)}


def test_claude_ai_reads_blocks_and_leaves_out_edits(memory, write):
    blocks = [{"type": "thinking", "thinking": "no"}, {"type": "text", "text": "Yes."}]
    export = claude(
        "a",
        {"uuid": "1", "parent_message_uuid": "0", "sender": "human", "text": "Old?"},
        {"uuid": "2", "parent_message_uuid": "0", "sender": "human", "text": "New?"},
        {
            "uuid": "3",
            "parent_message_uuid": "2",
            "sender": "assistant",
            "text": "no",
            "content": blocks,
        },
    )
    memory.ingest_file(write("x.zip", {"conversations.json": [export], "users.json": [{}]}))
    assert said(memory) == [("user", "New?"), ("assistant", "Yes.")]
    assert times(memory) == ["2024-01-02 10:00"] * 2


def test_sharegpt_has_the_time_of_its_file(memory, write):
    turns = [{"from": who, "value": who} for who in ("system", "human", "observation", "gpt")]
    memory.ingest_file(write("a.json", [{"id": "x", "conversations": turns}]))
    assert said(memory) == [("user", "human"), ("assistant", "gpt")]
    assert {(entry.thread, entry.at.timestamp()) for entry in memory} == {("x", T)}


def mem0(id, text, **fields):
    return {"id": id, "memory": text, "user_id": "ana", "created_at": "2024-01-01T00:00Z", **fields}


def test_mem0_gives_facts_with_their_voices_and_expiry(memory, write):
    items = [
        mem0("1", "I am vegetarian.", role="assistant"),
        mem0("2", "I have a trial plan.", expiration_date="2030-01-31"),
        mem0("3", "I have a cold.", expiration_date="2024-01-05"),
    ]
    assert memory.ingest_file(write("a.json", {"results": items})).dropped == ["expired"]
    reply, fact = memory
    assert (reply.role, fact.speaker, fact.thread) == ("assistant", None, None)
    assert fact.expires_at == datetime(2030, 2, 1, tzinfo=UTC)
    assert "vegetarian" not in memory.profile().text


def test_a_later_mem0_export_updates_and_revives_nothing(memory, write):
    items = [mem0("1", "Has a cat"), mem0("2", "Likes tea"), mem0("3", "Plays chess")]
    memory.forget(memory.ingest_file(write("a.json", items)).ids[1])
    items[0] = mem0("1", "Has two cats", updated_at="2024-02-01T00:00Z")
    receipt = memory.ingest_file(write("b.json", items))
    assert (receipt.stored, receipt.duplicates, receipt.replaced) == (1, 1, 1)
    assert [entry.text for entry in memory] == ["Plays chess", "Has two cats"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", [mem0("1", "Likes tea"), mem0("2", "Likes gin", user_id="bo")]),
        ("a.csv", "user_id,text\nana,Likes tea\nbo,Likes gin"),
        (
            "a.json",
            [
                claude("ana", {"sender": "human", "text": "Likes tea"}),
                claude("bo", {"sender": "human", "text": "Likes gin"}),
            ],
        ),
    ],
)
def test_several_people_never_share_a_bank_unasked(memory, write, name, content):
    path = write(name, content)
    with pytest.raises(UnreadableFile, match=r"2 people \('ana', 'bo'\).*--user-id"):
        memory.ingest_file(path)
    with pytest.raises(UnreadableFile, match="'cy', only 'ana', 'bo'"):
        memory.ingest_file(path, user_id="cy")
    memory.ingest_file(path, user_id="bo")
    assert [entry.text for entry in memory] == ["Likes gin"]


def test_an_observation_has_its_entitys_name(memory, write):
    graph = [
        {"type": "entity", "name": "Ana", "entityType": "person", "observations": ["Likes tea"]},
        {"type": "relation", "from": "Ana", "to": "Acme", "relationType": "works_at"},
    ]
    memory.ingest_file(write("memory.json", "\n".join(map(json.dumps, graph))))
    assert said(memory) == [(None, "Ana (person): Likes tea"), (None, "Ana works at Acme")]


@pytest.mark.parametrize(
    "content",
    [
        "Day,Time,Who,Note,Mood\n2024-02-01,08:00,Ana,a,ok\n2024-02-13,14:30,bot,b,\n",
        "My log\n\nDate;Time;Sender;Text;Mood\n1.2.24;8.00;Ana;a;ok\n;;;;\n13.2.24;2:30 pm;bot;b",
        'created_at\tauthor\tmessage\tMood\n2/1/2024 8:00\tAna\t"a"\tok\n2/13/2024 14:30\tbot\tb',
    ],
)
def test_a_table(memory, write, content):
    memory.ingest_file(write("a.csv", content))
    assert said(memory) == [("Ana", "a"), ("assistant", "b")]
    assert times(memory) == ["2024-02-01 08:00", "2024-02-13 14:30"]
    assert memory.entries()[0].metadata == {"Mood": "ok"}


def test_a_rows_number_does_not_make_it_another_files_row(memory, write):
    for text in "ab":
        memory.ingest_file(write(f"{text}.csv", f"id,date,text\n1,2024-01-01,{text}"))
    assert len(memory) == 2


@pytest.mark.parametrize("is_zipped", [True, False])
def test_slack(memory, write, tmp_path, is_zipped):
    posts = [
        {"subtype": "channel_join", "user": "U1", "text": "<@U1> has joined"},
        {"user": "U1", "text": "<@U2> see <https://a.b|this> &amp; <#C1>", "thread_ts": f"{T}.1"},
        {"user": "U2", "text": "Done.", "thread_ts": f"{T}.1"},
        {"bot_id": "B1", "username": "CI", "text": "", "attachments": [{"fallback": "Passed"}]},
    ]
    export = {
        "users.json": [
            {"id": "U1", "real_name": "Ana"},
            {"id": "U2", "profile": {"real_name": "Bo"}},
        ],
        "channels.json": [{"id": "C1", "name": "ops"}],
        "ops/2023-11-14.json": [post | {"ts": f"{T}.{n}"} for n, post in enumerate(posts)],
    }
    for name, content in export.items():
        write(f"export/{name}", content)
    memory.ingest_file(write("export.zip", export) if is_zipped else tmp_path / "export")
    assert [(it.speaker, it.role, it.thread, it.text) for it in memory] == [
        ("Ana", "user", f"slack:ops/{T}.1", "@Bo see this (https://a.b) & #ops"),
        ("Bo", "user", f"slack:ops/{T}.1", "Done."),
        ("CI", "assistant", "slack:ops", "Passed"),
    ]
    assert times(memory) == ["2023-11-14 22:13"] * 3
    export["users.json"][1] = {"id": "U2", "real_name": "Bo Berg"}
    assert memory.ingest_file(write("later.zip", export)).stored == 0


@pytest.mark.parametrize("is_whole", [True, False])
def test_telegram(memory, write, is_whole):
    post = {
        "type": "message",
        "date": "2023-11-14T01:00:00",
        "date_unixtime": str(T),
        "from": "Ana",
    }
    posts = [
        post | {"id": 1, "type": "service", "text": "no"},
        post | {"id": 2, "text": ["un", {"type": "bold", "text": "believ"}, "able"]},
        post | {"id": 3, "text": "I am ill.", "forwarded_from": "Bo"},
    ]
    chat = {"name": "Ana", "type": "personal_chat", "id": 7, "messages": posts}
    memory.ingest_file(write("result.json", {"chats": {"list": [chat]}} if is_whole else chat))
    assert said(memory) == [("Ana", "unbelievable"), ("Bo", "I am ill.")]
    assert {(entry.thread, entry.at.timestamp()) for entry in memory} == {("telegram:7", T)}


@pytest.mark.parametrize(
    "lines",
    [
        ("01/02/2024, 00:05 - ", "13/02/2024, 21:30 - "),
        ("[2/1/24, 12:05:00\u202fAM] ", "\u200e[2/13/24, 9:30:00\u202fPM] "),
        ("1/2/24 12:05 a.\xa0m. - ", "13/2/24 9:30 p.\xa0m. - "),
        ("[1.2.2024 klo 0.05.00] ", "[13.2.2024 klo 21.30.00] "),
        ("2024/2/1 上午12:05 - ", "2024/2/13 下午9:30 - "),
    ],
)
def test_whatsapp(memory, write, lines):
    early, late = lines
    text = (
        f"{early}Ana made this group\n{early}Ana: One\n\ntwo: three\n{early}Bo: <Media omitted>\n"
    )
    text += f"{late}Bo: \u200eimage omitted\n{late}~\u202fBo: Yes\n{late}~\u202fBo: Yes\n"
    memory.ingest_file(write("a.zip", {"_chat.txt": text, "00000001-PHOTO.jpg": ""}))
    assert said(memory) == [("Ana", "One\n\ntwo: three"), ("Bo", "Yes"), ("Bo", "Yes")]
    assert times(memory) == ["2024-02-01 00:05", *["2024-02-13 21:30"] * 2]


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.txt", "\n01/02/24, 09:00 - Ana: Hi"), ("a.csv", "date,text\n01/02/24 09:00,Hi")],
)
def test_an_ambiguous_date_needs_its_order(memory, write, name, text):
    with pytest.raises(UnreadableFile, match=r"line 2: the date '01/02/24' .*--date-order"):
        memory.ingest_file(path := write(name, text))
    memory.ingest_file(path, date_order="mdy")
    assert times(memory) == ["2024-01-02 09:00"]


@pytest.mark.parametrize(
    ("name", "text", "title", "day", "stored"),
    [
        ("2024-03-01.md", "Ran.", "2024-03-01", "2024-03-01", "Ran."),
        ("March 3rd, 2024.md", "Ran.", "March 3rd, 2024", "2024-03-03", "Ran."),
        ("notes.md", "# Runs\nRan.", "Runs", "2023-11-14", "# Runs\n\nRan."),
        ("Faro trip.md", "Ran.", "Faro trip", "2023-11-14", "# Faro trip\n\nRan."),
        ("a.md", "---\ntitle: No\ndate: 2022-05-06\n---\nRan.", "No", "2022-05-06", "# No\n\nRan."),
        ("Up.md", '---\nby: ["[[Pete]]"]\n---\n', "Up", "2023-11-14", "# Up\n\nby: Pete"),
    ],
)
def test_a_note_keeps_its_title_and_date(memory, write, name, text, title, day, stored):
    memory.ingest_file(write(name, text))
    (entry,) = memory
    assert (entry.metadata["document"], f"{entry.at:%F}", entry.text) == (title, day, stored)


@pytest.mark.parametrize("front", ["date: {{date}}", "a: b: c", "a: &a [x]\nb: [*a, *a]"])
def test_odd_front_matter_does_not_cost_the_note(memory, write, front):
    assert memory.ingest_file(write("a.md", f"---\n{front}\n---\n\nRan.")).skipped
    assert said(memory)[-1] == ("user", "Ran.")


def turns(count):
    return [
        {"role": ("user", "assistant")[n % 2], "content": f"Turn number {n}"} for n in range(count)
    ]


EXPORTS = {
    "list.json": turns,
    "chatgpt.json": lambda count: chatgpt(*((n, "user", f"Turn number {n}") for n in range(count))),
    "chat.txt": lambda count: "".join(
        f"13/1/24, 9:0{n} - A: Turn number {n}\n" for n in range(count)
    ),
    "timed.csv": lambda count: (
        "date,text\n" + "".join(f"2024-01-01,Turn number {n}\n" for n in reversed(range(count)))
    ),
    "bare.csv": lambda count: "text\n" + "".join(f"Turn number {n}\n" for n in range(count)),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_a_chat_under_another_name_adds_only_what_is_new(memory, write, name):
    memory.ingest_file(write(name, EXPORTS[name](5)))
    memory.forget([entry for entry in memory if entry.text == "Turn number 1"])
    counts = {"copy": 5, "longer": 7, "older": 3, "again": 5}
    receipts = [
        memory.ingest_file(write(f"{n} {name}", EXPORTS[name](it))) for n, it in counts.items()
    ]
    assert [receipt.stored for receipt in receipts] == [0, 2, 0, 0]
    assert len(memory) == 6 and len({entry.thread for entry in memory}) == 1


def test_chats_that_only_begin_alike_stay_apart(memory, write):
    for name in ("a", "b", "b (1)"):
        memory.ingest_file(write(f"{name}.json", [*turns(2), f"About {name[0]}"]))
    assert len(memory) == 6 and len({entry.thread for entry in memory}) == 2


def test_a_folder_reports_what_it_skips(memory, write, tmp_path):
    contents = {"a/note.md": "Kept.", "b.png": "", ".git/x.txt": "no", "__MACOSX/a.md": "no"}
    contents |= {"empty.jsonl": "", "broken.json": '["no", ', "package.json": '{"name": "x"}'}
    for name, content in contents.items():
        write(f"in/{name}", content)
    (tmp_path / "in" / "link.md").symlink_to(write("outside.md", "no"))
    done = []
    receipt = memory.ingest_file(tmp_path / "in", progress=done.append)
    assert (said(memory), receipt.files, sum(done)) == ([("user", "Kept.")], 1, 1)
    names = {os.path.basename(line.split(": ")[0]) for line in receipt.skipped}
    assert names == {name.split("/")[0] for name in contents} - {"a"} | {"link.md"}


def test_a_named_file_of_another_kind_does_not_stop_the_rest(write):
    contents = {"a.png": "", "b.json": {"name": "x"}, "c.jsonl": "", "d.md": "Kept."}
    found = read_files([write(name, content) for name, content in contents.items()])
    assert (len(found.files), len(found.skipped)) == (1, 3)


def test_an_archive_past_a_limit_is_refused_whole(memory, write, monkeypatch):
    inner = write("1.zip", {"../../a.md": "Kept."})
    middle = write("2.zip", {"1.zip": inner.read_bytes()})
    with pytest.raises(UnreadableFile, match=r"3\.zip: 2\.zip/1\.zip is past the limit of 2 arch"):
        memory.ingest_file(write("3.zip", {"a.md": "no", "2.zip": middle.read_bytes()}))
    for limit, cause in (
        ("ARCHIVE_FILES", "files"),
        ("ARCHIVE_BYTES", "GiB"),
        ("FILE_BYTES", "MiB"),
    ):
        with monkeypatch.context() as patch, pytest.raises(UnreadableFile, match=f"limit.*{cause}"):
            patch.setattr(f"ebbtide.conversation.archives.MAX_{limit}", 1)
            memory.ingest_file(write("4.zip", {"a.md": "n", "b.md": "no"}))
    memory.ingest_file(middle)
    assert [entry.thread for entry in memory] == [f"{middle}/1.zip/a.md"]


@pytest.mark.parametrize("key", ["sender", "author"])
def test_a_sender_tells_the_role_and_stays_the_speaker(memory, write, key):
    chat = [{key: "human", "text": "Use uv."}, {key: "Bot", "text": "Will do."}]
    memory.ingest_file(path := write("a.json", chat))
    assert [(it.speaker, it.role) for it in memory] == [("human", "user"), ("Bot", "assistant")]
    named = [{"speaker": turn[key], "text": turn["text"]} for turn in chat]
    assert memory.ingest(named, thread=str(path)).stored == 0


def slack_day(text, edited):
    post = {"user": "U1", "ts": f"{T}.1", "text": text}
    return [post | ({"edited": {"ts": f"{T + edited}.000000"}} if edited else {})]


def telegram_chat(text, edited):
    post = {"id": 1, "type": "message", "date": T, "from": "Ana", "text": text}
    return {"id": 7, "messages": [post | ({"edited_unixtime": str(T + edited)} if edited else {})]}


@pytest.mark.parametrize("export", [slack_day, telegram_chat])
def test_a_message_has_the_text_of_its_latest_edit(memory, write, export):
    def stored(text, edited):
        receipt = memory.ingest_file(write("a.json", export(text, edited)))
        return receipt.stored, receipt.duplicates

    stored("Deploy on Monday", 0)
    (first,) = memory
    assert stored("Deploy on Friday", 20) == (1, 0)
    assert stored("Deploy on Friday", 30) == stored("Deploy on Sunday", 25) == (0, 1)
    assert stored("Deploy on Monday", 0) == (0, 1)
    assert [(it.id, it.at, it.text) for it in memory] == [(first.id, first.at, "Deploy on Friday")]
    assert memory.recall("Friday")[0].id == first.id
    memory.update(first.id, text="Never deploy")
    assert stored("Deploy today", 40) == (0, 1)
    memory.forget(first.id)
    assert stored("Deploy now", 50) == (0, 0) and not len(memory)


def test_of_several_exports_in_one_call_the_latest_edit_wins(memory, write):
    exports = {f"{n}.json": telegram_chat(f"Edit {it}", it) for n, it in enumerate([0, 20, 10])}
    memory.ingest_file(write("all.zip", exports))
    assert said(memory) == [("Ana", "Edit 20")]


@pytest.mark.parametrize(
    "start", ["٢٥\u200f/٣\u200f/٢٠٢٤، ٩:٣٠ م", "2024-03-25 21 h 30", "25.03.24 г., 21:30 ч."]
)
def test_whatsapp_in_other_languages(memory, write, start):
    lines = ["Jo hat den Betreff zu „Plan: Rom“ geändert.", "Jo: <3 >", "Bo: da \u200eBild fehlt"]
    memory.ingest_file(write("_chat.txt", "".join(f"{start} - {line}\n" for line in lines)))
    assert said(memory) == [("Jo", "<3 >"), ("Bo", "da")]
    assert set(times(memory)) == {"2024-03-25 21:30"}


def test_a_note_about_whatsapp_is_a_note(memory, write):
    assert memory.ingest_file(write("WhatsApp.txt", "3 groups to mute - soon")).stored == 1


def test_chatgpt_keeps_the_words_in_its_markup(memory, write):
    text = 'See <entity|["city","Faro",0]> on <url|a map|https://a.b> <cite|t0>.<image_group|{}>'
    marked = text.translate(str.maketrans("<>|", "\ue200\ue201\ue202"))
    memory.ingest_file(write("a.json", chatgpt((0, "assistant", f"\ue203{marked}\ue204"))))
    assert said(memory) == [("assistant", "See Faro on a map (https://a.b).")]


def test_words_stay_their_authors(memory, write):
    shared = {"is_share": True, "author_name": "Ana", "text": "I am ill."}
    posts = [{"text": "", "attachments": [shared]}, {"text": "By an app", "bot_id": "B1"}]
    chat = telegram_chat("I am well.", 0)
    chat["messages"][0] |= {"forwarded_from": None, "date": T + 1}
    export = {
        "users.json": [{"id": "U1", "name": "Bo", "is_bot": False}],
        "ops/day.json": [post | {"user": "U1", "ts": f"{T}.{n}"} for n, post in enumerate(posts)],
        "result.json": chat,
    }
    memory.ingest_file(write("a.zip", export))
    assert [(it.speaker, it.role) for it in memory] == [
        (name, "user") for name in ("Ana", "Bo", "Deleted Account")
    ]


def test_an_empty_column_settles_what_another_is_not(memory, write):
    memory.ingest_file(write("a.csv", "Due,Actor,Note,date,speaker\n2030-01-01,Bo,See it,,"))
    assert (said(memory), times(memory)) == ([("user", "See it")], ["2023-11-14 22:13"])


@pytest.mark.parametrize("is_nested", [True, False])
def test_a_log_of_several_users_gives_one_with_their_replies(memory, write, is_nested):
    log = []
    for user in ("ana", "bo"):
        ask, reply = {"role": "user", "content": user}, {"role": "assistant", "content": f"{user}!"}
        owner = {"user_id": user}
        log += [owner | {"messages": [ask, reply]}] if is_nested else [owner | ask, reply]
    with pytest.raises(UnreadableFile, match=r"2 people \('ana', 'bo'\)"):
        memory.ingest_file(path := write("log.json", log))
    memory.ingest_file(path, user_id="bo")
    assert said(memory) == [("user", "bo"), ("assistant", "bo!")]


def test_named_members_of_a_chat_share_a_bank(memory, write):
    chat = [{"user_id": id, "speaker": name, "text": "Hi"} for id, name in enumerate(("A", "B"))]
    assert memory.ingest_file(write("a.json", chat)).stored == 2


def as_claude(*turns, current_node):
    messages = [
        {"uuid": f"m{number}", "parent_message_uuid": f"m{parent}", "sender": role, "text": text}
        | {"created_at": T + 60 * number}
        for number, (parent, role, text) in enumerate(turns, 1)
    ]
    return [claude("a", *messages) | {"current_leaf_message_uuid": f"m{current_node}"}]


@pytest.mark.parametrize("export", [chatgpt, as_claude])
@pytest.mark.parametrize("order", ["ab", "ba", "aba", "bab", "abc", "abcb", "bca"])
@pytest.mark.parametrize("thread", [None, "t"])
def test_what_was_edited_away_is_history(memory, write, export, order, thread):
    turns = [(0, "user", "Hi"), (1, "user", "To Porto?"), (1, "user", "To Faro?")]
    exports = {
        "a": export(*turns[:2], current_node="2"),
        "b": export(*turns, current_node="3"),
        # The user has gone back to the first branch.
        "c": export(*turns, current_node="2"),
    }
    for name in order:
        memory.ingest_file(write(f"{name}.json", exports[name]), thread=thread)
    assert [entry.text for entry in memory] == [
        "Hi",
        "To Porto?" if order.rstrip("a").endswith("c") else "To Faro?",
    ]
    assert (len(memory), len(memory.entries(include_history=True))) == (2, 3)


def test_a_shorter_export_retires_nothing(memory, write):
    turns = [(0, "user", "Hi"), (1, "user", "To Porto?")]
    for count in (1, 2, 1):
        assert memory.ingest_file(write("a.json", chatgpt(*turns[:count]))).replaced == 0
    assert len(memory) == 2


@pytest.mark.parametrize(("name", "is_read"), [("Café".encode(), True), (b"Caf\x82s", False)])
def test_a_zip_that_does_not_say_how_its_names_are_written(memory, write, name, is_read):
    path = write("a.zip", {"xxxxx.md": "Open late."})
    path.write_bytes(path.read_bytes().replace(b"xxxxx", name))
    if is_read:
        memory.ingest_file(path)
        assert memory.entries()[0].metadata == {"document": "Café"}
    else:
        with pytest.raises(UnreadableFile, match="names of its files are not in UTF-8"):
            memory.ingest_file(path)


@pytest.mark.parametrize(
    ("deleted", "edited"),
    [
        ("This message was deleted", "This message was edited"),
        ("Se eliminó este mensaje.", "Se editó este mensaje."),
        ("Diese Nachricht wurde gelöscht.", "Diese Nachricht wurde bearbeitet."),
        ("Ce message a été supprimé", "Ce message a été modifié"),
        ("Mensagem apagada", "Mensagem editada"),
    ],
)
def test_androids_notices_are_not_messages(memory, write, deleted, edited):
    start = "13/02/2024, 21:30 - Ana: "
    memory.ingest_file(write("a.txt", f"{start}{deleted}\n{start}Ok <{edited}>\n"))
    assert said(memory) == [("Ana", "Ok")]
