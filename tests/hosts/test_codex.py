"""What only Codex does, and a bank that it shares with Claude Code."""

import time

from tests.hosts.api import Call

TASK = "Set up the basket page."


def test_codex_finds_no_fault_in_the_settings(codex, user):
    user.install(codex)
    run = codex.run(TASK, trusted=False, options=["--strict-config"])
    items = [event["item"] for event in run.events if "item" in event]
    assert [item["type"] for item in items] == ["agent_message"], items


def test_hooks_wait_for_trust_and_the_installer_says_so(codex, user):
    assert "/hooks" in user.install(codex)
    codex.run(TASK, trusted=False)
    assert user.stored() == []


def test_the_open_steps_of_a_plan_are_handed_over(older_codex, user):
    user.install(older_codex)
    plan = [
        {"step": "Draw the table", "status": "completed"},
        {"step": "Wire the coupon field", "status": "pending"},
    ]
    options = ["--config", "tools.update_plan.enabled=true"]
    older_codex.run(TASK, Call("update_plan", {"plan": plan}), options=options)
    seen = older_codex.run("Good morning.").seen()
    assert "Wire the coupon field" in seen
    assert "Draw the table" not in seen


def test_a_subagents_session_is_not_imported(codex, user):
    def slowly():
        time.sleep(1)  # Parent and child share the script, and the child must have begun.
        return "It is set up."

    spawn = Call("spawn_agent", {"task_name": "look", "message": "Skip no file."}, "collaboration")
    codex.run(TASK, spawn, slowly, slowly)
    assert len(list(user.home.glob(".codex/sessions/**/*.jsonl"))) == 2
    user.ebbtide("install", "codex", "--import")
    assert user.said() == [TASK]


def test_work_begun_in_claude_code_is_handed_over(claude, codex, user):
    user.install(claude)
    user.install(codex)
    claude.run(TASK, *claude.edit("src/cart.py"))
    seen = codex.run("Good morning.").seen()
    # Codex itself tells its model of none of these.
    for known in (TASK, "src/cart.py", "feature/basket"):
        assert known in seen


def test_a_rule_changed_in_codex_is_the_only_version_in_the_next_briefing(claude, codex, user):
    old, new = "Always use npm to install packages.", "We install packages with pnpm from now on."
    user.install(claude)
    user.install(codex)
    claude.run(old, "Understood.")
    assert old in codex.run(new, "Understood.").seen()
    codex.run(TASK)  # So that the hand-over is not what carries the rule.
    for program in (claude, codex):
        seen = program.run("Good morning.").seen()
        assert new in seen
        assert old not in seen
