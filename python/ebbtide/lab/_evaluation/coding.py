"""`ebbtide eval coding`: acceptance tasks hidden among made-up chats, and labelled amendments."""

import json
import random
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ebbtide.coding.agent_memory import CodingMemory
from ebbtide.lab._scratch import DAY, reached_store, scratch_bank
from ebbtide.memory import Memory
from ebbtide.store.store import Store

Message = dict[str, object]

START = 1_735_689_600.0
CHATS = 140

_AREAS = """
    checkout search onboarding billing inventory shipping profile calendar reporting messaging
    catalogue payroll booking ledger gallery forum survey wishlist audit telemetry
"""
_PARTS = "form endpoint job page query parser client dialog export widget script handler"
# A request, the reply, and what the user says next. Some hold a cue that amends nothing.
_EXCHANGES = (
    ("Why is the {0} so slow?", "It loads every row of {1} twice. I batched the reads.", "Nice."),
    (
        "Add a test for the {0}.",
        "I added two tests beside {1}, for empty input and for a request that times out.",
        "Actually, one more for very long names would be good.",
    ),
    (
        "The {0} shows the wrong total.",
        "A discount was applied twice in {1}. It is fixed, and the tests pass.",
        "No, the total is still off by a cent. Look again.",
    ),
    (
        "Explain how the {0} handles errors.",
        "It catches them in {1}, writes a log line and retries once.",
        "Should it raise instead of logging?",
    ),
    (
        "The {0} no longer loads on my machine.",
        "A package that {1} imports was missing. I added it to the dependencies.",
        "Thanks, it works now.",
    ),
    (
        "Review my change to the {0}.",
        "The logic in {1} is sound. One function is long, and a comment is out of date.",
        "Fix the comment and amend the last commit.",
    ),
    (
        "Write a short description of the {0} for the docs.",
        "I wrote a paragraph from the docstrings in {1}, with one example.",
        "Good. Open a pull request with it.",
    ),
    (
        "Which database tables does the {0} read?",
        "Going by {1}, it reads users and orders, and keeps the result in a cache.",
        "I see. That is all for today.",
    ),
    (
        "The build fails in the {0} after the upgrade.",
        "The new version renamed an option that {1} passes. I updated the config.",
        "Run the linter too, then deploy it to staging.",
    ),
    (
        "Trim the spaces around names in the {0}.",
        "{1} now strips them before it saves a name.",
        "Check the other browser tabs as well.",
    ),
)


def message(role: str, content: object, at: float) -> Message:
    return {"role": role, "content": content, "time": at}


def tool_call(name: str, arguments: dict[str, str], at: float) -> Message:
    return message("assistant", [{"type": "tool_use", "name": name, "input": arguments}], at)


def unrelated_chats() -> Iterator[tuple[str, list[Message]]]:
    """Each thread with its messages, a day apart. They are the same on every run."""
    subjects = [(area, part) for area in _AREAS.split() for part in _PARTS.split()]
    for number, (area, part) in enumerate(random.Random(0).sample(subjects, CHATS)):
        path, at = f"src/{area}/{part}.py", START + number * DAY
        lines = _EXCHANGES[number % len(_EXCHANGES)]
        request, reply, response = (line.format(f"{area} {part}", path) for line in lines)
        yield (
            f"chat-{number}",
            [
                message("user", request, at),
                tool_call("Read", {"file_path": path}, at + 10),
                message("assistant", reply, at + 20),
                message("user", response, at + 60),
            ],
        )


# What must hold, and whether it does.
Checks = Iterator[tuple[str, bool]]

# In the midst of the unrelated chats, so that being the newest does not help.
_EARLIER, _LATER = START + 40.5 * DAY, START + 47.5 * DAY
_TOOL_CALLS, _ARGUMENT_BYTES, _MOST_TOOL_BYTES = 50, 20_000, 8000


def _exchange(request: str, reply: str, at: float) -> list[Message]:
    return [message("user", request, at), message("assistant", reply, at + 5)]


def final_state(coding: CodingMemory) -> Checks:
    old, new = "Indent with tabs.", "Actually, indent with spaces instead of tabs."
    coding.project.set_up_mental_models()
    session = _exchange(old, "Understood.", _EARLIER)
    coding.retain(session, thread="task")
    coding.retain(session + _exchange(new, "Will do.", _EARLIER + 600), thread="task")
    question = "How do we indent?"
    now = [hit.text for hit in coding.context(question, thread="next").hits]
    yield "recall gives spaces, and not tabs", now[:1] == [new] and old not in now
    briefing = coding.briefing()
    yield "the mental models give spaces, and not tabs", new in briefing and old not in briefing
    then = [hit.text for hit in coding.project.recall(question, as_of=_EARLIER + 300)]
    yield "an as-of query gives tabs", then[:1] == [old] and new not in then


def amended_cross_session(coding: CodingMemory) -> Checks:
    old = (
        "Our rule for duplicate suppliers: match them by tax number, keep the oldest record, "
        "and notify the purchasing team of each merge."
    )
    new = "An amendment on duplicate suppliers: keep the newest record. The rest stands."
    sessions = [_exchange(old, "Noted.", _EARLIER), _exchange(new, "Changed.", _LATER)]
    for order, arriving in (("in order", sessions), ("newest first", sessions[::-1])):
        threads = [f"{order} {number}" for number in range(len(arriving))]
        for thread, session in zip(threads, arriving, strict=True):
            coding.retain(session, thread=thread)
        for what, question in (
            ("the changed clause", "Which record do we keep of duplicate suppliers?"),
            ("another clause", "Is the purchasing team notified of a merge?"),
        ):
            hits = coding.context(question).hits[:2]
            holds = [hit.text for hit in hits] == [new, old] and hits[1].amended_by == hits[0].id
            yield f"imported {order}, {what} gives the amendment, then the labelled rule", holds
        for thread in threads:
            coding.project.forget_where(thread=thread)


def not_git_only(coding: CodingMemory) -> Checks:
    decision = "We decided that vouchers round down to whole cents, because the bank asked us to."
    coding.retain(_exchange(decision, "Got it.", _EARLIER), thread="task")
    hits = coding.context("How should I round the value of a voucher?", thread="next").hits
    yield (
        "a new session recalls the user's decision first",
        [h.text for h in hits[:1]] == [decision],
    )
    yield "it starts with that decision", decision in coding.briefing(thread="next", set_up=True)


def tool_noise(coding: CodingMemory) -> Checks:
    decision = "We decided that the throttle allows 40 calls a minute for each tenant."
    session = [message("user", decision, _EARLIER)]
    for number in range(_TOOL_CALLS):
        line = f"throttle = limit(tenant, calls={number}, per='minute'); "
        text = (line * _ARGUMENT_BYTES)[:_ARGUMENT_BYTES]
        write = ("Write", {"file_path": f"src/throttle/tenant_{number}.py", "content": text})
        session.append(tool_call(*(write if number % 2 else ("Bash", {"command": text})), _LATER))
    coding.retain(session, thread="task")
    stored = [entry.text for entry in coding.project.entries(thread="task", speaker="tool")]
    size, lines = sum(len(text.encode()) for text in stored), "\n".join(stored).count("\n") + 1
    is_small = size < _MOST_TOOL_BYTES and lines == _TOOL_CALLS
    yield f"every call has a line, in under 8 KB ({size:,} bytes)", is_small
    hits = coding.context("How many calls a minute does the throttle allow a tenant?").hits
    yield "the decision ranks first", [hit.text for hit in hits[:1]] == [decision]


TASKS: dict[str, Callable[[CodingMemory], Checks]] = {
    "conv-final-state": final_state,
    "amended-cross-session": amended_cross_session,
    "conv-not-git-only": not_git_only,
    "tool-noise": tool_noise,
}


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
