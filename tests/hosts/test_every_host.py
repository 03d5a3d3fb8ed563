"""What must hold in each program. `seen` is what its model was sent."""

import json

import pytest

from tests import servers

RULE = "Always indent with tabs in this project."
FACT = "The staging database listens on port 6543."
QUESTION = "Which port does the staging database listen on?"
TASK = "Raise the rate in the cart to two."
REPLY = "I raised the rate."
NOTE = "src/cart.py is generated from a template, so edits to it get lost."

# Codex writes its tool calls down in two ways.
with_tools = pytest.mark.parametrize("host", ["claude", "codex", "older_codex"], indirect=True)


@with_tools
def test_a_turn_is_stored_without_what_the_program_adds(host, user):
    for name in ("AGENTS.md", "CLAUDE.md"):
        (user.project / name).write_text("Never deploy on a Friday.\n")
    user.ebbtide("remember", "--user", "Answer briefly.")
    run = host.run(TASK, *host.edit("src/cart.py"), host.shell("ls absent.txt"), REPLY)
    assert "Friday" in run.seen()
    assert (user.project / "src/cart.py").read_text() == "RATE = 2\n"
    assert user.said() == [TASK]
    stored = "\n".join(user.stored())
    for kept in (REPLY, "src/cart.py", "ls absent.txt", "No such file"):
        assert kept in stored
    for left_out in ("Friday", "briefly", "RATE"):
        assert left_out not in stored


def test_the_next_session_starts_with_the_rule(host):
    host.run(RULE, "Understood.")
    host.run(TASK, REPLY)  # So that the hand-over is not what carries the rule.
    assert RULE in host.run("Good morning.").seen()


def test_a_prompt_recalls_what_matches_it(host):
    answer = "The checkout timed out because the coupon cache was cold."
    host.run("Look at the logs.", answer)
    host.run(TASK, REPLY)
    assert answer not in host.run("Good morning.").seen()
    assert answer in host.run("Why did the checkout time out with the coupon cache?").seen()


def test_a_full_briefing_in_another_script_arrives_whole(host, user):
    # Codex counts bytes, and cuts the middle out of what is too long.
    for model in ("conventions", "decisions", "architecture"):
        for number in range(7):
            text = f"Правило {model} {number}: " + "всегда проверяйте корзину перед выпуском, " * 8
            user.ebbtide("remember", "--tag", model, text)
    seen = host.run("Good morning.").seen()
    assert "Правило" in seen
    assert "tokens truncated" not in seen


def test_a_resumed_session_is_stored_once(host, user):
    first = host.run(TASK, REPLY)
    host.run(QUESTION, FACT, resume=first.session)
    assert user.stored() == [TASK, REPLY, QUESTION, FACT]


def test_ingest_adds_nothing_to_what_the_hook_stored(host, user):
    run = host.run(TASK, *host.edit("src/cart.py"), REPLY)
    before = user.stored()
    user.ebbtide("ingest", host.transcript(run.session))
    assert TASK in before
    assert user.stored() == before


@pytest.mark.parametrize("compacted", [False, True])
def test_a_fork_stores_no_copy_and_brings_back_nothing_forgotten(host, user, compacted):
    parent = host.run(TASK, REPLY).session
    if compacted:
        host.after_compaction(parent, "We changed a rate.", "Carry on.")
    host.run(QUESTION, FACT, resume=parent)
    user.ebbtide("forget", *(e["id"] for e in user.entries() if e["text"] in (QUESTION, FACT)))
    expected = [*user.stored(), "Try it another way.", "I tried."]
    fork = host.run(*expected[-2:], resume=parent, fork=True)
    assert fork.session != parent
    assert user.stored() == expected
    user.ebbtide("ingest", host.transcript(fork.session))
    assert user.stored() == expected


@pytest.mark.parametrize("first", [True, False])
def test_a_prompt_that_another_hook_blocks_is_not_stored(host, user, first):
    host.add_hook("UserPromptSubmit", "if grep -q Falcon; then echo Private >&2; exit 2; fi")
    session = None if first else host.run(TASK, REPLY).session
    blocked = host.run("Always call the merger Project Falcon.", resume=session)
    assert blocked.requests == []
    assert "Falcon" not in host.run("What do we always call the merger?").seen()
    assert "Falcon" not in "\n".join(user.stored())


def test_ingest_alone_stores_no_copy_of_a_forks_parent(host, user):
    user.ebbtide("install", host.NAME, "--uninstall")
    parent = host.run(TASK, REPLY).session
    fork = host.run(QUESTION, FACT, resume=parent, fork=True).session
    user.ebbtide("ingest", host.transcript(fork), host.transcript(parent))
    assert user.stored() == [TASK, REPLY, QUESTION, FACT]


def test_what_another_hook_says_at_a_stop_is_not_the_users(host, user):
    once = "if ! grep -q '\"stop_hook_active\": *true'; then echo Always lint. >&2; exit 2; fi"
    host.add_hook("Stop", once)
    assert "Always lint." in host.run(TASK, REPLY, "I linted.").seen()
    assert user.stored() == [TASK, REPLY, "I linted."]


def test_a_session_without_a_transcript_is_stored(host, user):
    host.run(TASK, REPLY, options=[host.NO_TRANSCRIPT])
    assert user.stored() == [TASK, REPLY]


@with_tools
def test_the_next_session_gets_a_hand_over(host):
    host.run(TASK, *host.edit("src/cart.py"), REPLY)
    seen = host.run("Good morning.").seen()
    assert TASK in seen
    assert "Files changed: src/cart.py" in seen


def test_rules_and_hand_over_return_after_a_compaction(host, user):
    user.ebbtide("rules", "add", RULE)
    session = host.run(TASK, *host.edit("src/cart.py"), REPLY).session
    host.run(QUESTION, FACT, resume=session)
    seen = host.after_compaction(session, "We changed a number.", "Carry on.").seen()
    assert "We changed a number." in seen
    assert REPLY not in seen
    assert RULE in seen
    assert "Files changed: src/cart.py" in seen
    assert "We changed a number." not in "\n".join(user.stored())


@with_tools
def test_an_edit_brings_the_notes_on_that_file(host):
    host.run("Look around.", NOTE)
    host.run(QUESTION, FACT)
    steps = *host.edit("src/tax.py"), *host.edit("src/cart.py")
    run = host.run("Carry on.", *steps)
    assert NOTE not in run.seen(-2)
    assert NOTE in run.seen(-1)


def test_a_session_in_a_subfolder_shares_the_bank(host, user):
    host.run(TASK, REPLY, cwd=user.project / "src")
    assert user.stored() == [TASK, REPLY]


@with_tools
def test_mcp_reads_the_projects_bank(host, user):
    user.ebbtide("ingest", "-", input=json.dumps([{"role": "assistant", "content": FACT}]))
    search = "memory_search", {"query": QUESTION}
    run = host.run_memory_tool("Good morning.", *search, cwd=user.project / "src")
    assert FACT not in run.seen(-2)
    assert FACT in run.seen(-1)
    assert "memory_search" not in "\n".join(user.stored())


def test_hook_and_mcp_use_the_server_named_at_install(host, user):
    with servers.start_server(unix=True) as server:
        user.install(host, "--url", server.url)
        run = host.run_memory_tool(TASK, "memory_status", {})
        assert str(server.socket) in run.seen()
        assert user.said("--url", server.url) == [TASK]


def test_a_turn_made_while_the_server_is_away_is_stored_later(host, user):
    with servers.start_server(unix=True) as server:
        user.install(host, "--url", server.url)
        server.stop()
        assert TASK in host.run(TASK, REPLY).seen()
        server.start()
        host.run(QUESTION, FACT)
        assert user.stored("--url", server.url) == [TASK, REPLY, QUESTION, FACT]


def test_after_uninstalling_nothing_is_added_or_stored(host, user):
    user.ebbtide("rules", "add", RULE)
    user.ebbtide("install", host.NAME, "--uninstall")
    seen = host.run(TASK, REPLY).seen()
    assert RULE not in seen
    assert user.stored() == [RULE]


def test_installing_imports_the_sessions_from_before(host, user):
    user.ebbtide("install", host.NAME, "--uninstall")
    host.run(RULE, "Understood.")
    host.run(TASK, REPLY)
    user.ebbtide("install", host.NAME, "--import")
    assert RULE in host.run("Good morning.").seen()
