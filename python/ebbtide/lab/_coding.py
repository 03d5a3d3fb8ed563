"""Runs `ebbtide eval coding`: the acceptance tasks, and the labelled amendments."""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ebbtide.lab._coding_chats import CHATS, START, message, unrelated_chats
from ebbtide.lab._coding_tasks import TASKS
from ebbtide.lab._scratch import DAY, reached_store, scratch_bank
from ebbtide.memory import Memory
from ebbtide.memory._coding.loop import CodingMemory
from ebbtide.store._store import Store

HALVES = ("tuning", "held-out")

_NOW = START + (CHATS + 1) * DAY
_RULE_SAID = START + 100.5 * DAY

Case = dict[str, Any]


def run(url: str | None, halves: tuple[str, ...] = HALVES) -> dict[str, Any]:
    with reached_store(url, _NOW) as store:
        tasks = {}
        for name, task in TASKS.items():
            with _among_chats(store) as coding:
                tasks[name] = dict(task(coding))
        with _among_chats(store) as coding:
            stray = len(coding.project.amendments())
            scores = {half: _score(coding.project, half) for half in halves}
    return {
        "chats": CHATS,
        "passed": all(all(checks.values()) for checks in tasks.values()),
        "tasks": tasks,
        "amendments_among_chats": stray,
        "amendments": scores,
    }


@contextmanager
def _among_chats(store: Store) -> Iterator[CodingMemory]:
    """A scratch bank, which stands in for the user's own too."""
    with scratch_bank(store) as bank:
        coding = CodingMemory(bank=bank, user_bank=bank, store=store)
        for thread, messages in unrelated_chats():
            coding.retain(messages, thread=thread)
        yield coding


def _score(memory: Memory, half: str) -> dict[str, Any]:
    """An amendment of anything but the case's rule is a false one."""
    listed = json.loads(Path(__file__).with_name("amendment_cases.json").read_bytes())["cases"]
    cases = [case | _outcome(memory, case) for case in listed if case["half"] == half]
    right = sum(case["amends"] and case["is_exact"] for case in cases)
    made = sum(bool(case["kind"]) for case in cases)
    wanted = sum(case["amends"] for case in cases)
    errors = [c for c in cases if (not c["is_exact"] if c["amends"] else c["kind"])]
    return {
        "amendments": wanted,
        "near_misses": len(cases) - wanted,
        "found": right,
        "false": made - right,
        "precision": right / made if made else None,
        "recall": right / wanted,
        "hidden": sum(case["kind"] == "swap" for case in cases),
        "wrongly_hidden": sum(case["kind"] == "swap" for case in errors),
        "errors": [{name: c[name] for name in ("amends", "rule", "then", "kind")} for c in errors],
    }


def _outcome(memory: Memory, case: Case) -> Case:
    thread = uuid.uuid4().hex
    opening = [
        message("user", case["rule"], _RULE_SAID),
        message("assistant", "OK.", _RULE_SAID + 5),
    ]
    ids = memory.retain(opening, thread=thread).ids
    is_next = case["setting"] == "next turn"
    content = case["then"]
    if case["setting"] == "tool error":
        content = [{"type": "tool_result", "is_error": True, "content": content}]
    role = "assistant" if case["setting"] == "assistant" else "user"
    then = message(role, content, _RULE_SAID + (60 if is_next else 7 * DAY))
    if is_next:
        ids += memory.retain([*opening, then], thread=thread).ids
    else:
        ids += memory.retain([then], thread=f"{thread} later").ids
    made = next((found for found in memory.amendments() if found.id == ids[-1]), None)
    for id in ids:
        memory.forget(id)
    return {"kind": made and made.kind, "is_exact": bool(made and made.amends == ids[:1])}
