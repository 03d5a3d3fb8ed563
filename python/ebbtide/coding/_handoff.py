"""Says where a session stopped. It quotes the entries, so what is forgotten is gone from it."""

import re
from collections.abc import Iterator

from ebbtide import _core
from ebbtide.coding.turns import nudge_in
from ebbtide.conversation.tools import EDITS, NEW_TASK, TASK_STATUS
from ebbtide.conversation.transcripts import SESSION_PREFIX
from ebbtide.memory import bookkeeping
from ebbtide.memory.bank import Bank
from ebbtide.memory.results import Entry
from ebbtide.memory.schema import has, has_role
from ebbtide.memory.scope import before, current, equals, within
from ebbtide.memory.sessions import BRANCH, PLAN
from ebbtide.privacy import fence
from ebbtide.retrieval.budget import cut_to_fit, estimate_tokens
from ebbtide.store.mirror import Condition

_MOST_TOKENS = 300
# Whatever the script, so that it fits a hook's output beside the briefing.
_MOST_CHARS_PER_TOKEN = 6
_MOST_THREADS, _MOST_FILES, _CLOSING_SENTENCES, _LEAST_TERMS = 20, 12, 2, 3
_TASK = re.compile(rf"({NEW_TASK}|{TASK_STATUS}) #(\d+) (.+)")
_FAILURE = re.compile(r"failed(: |$)")
# These only choose which sentences of a reply are quoted first.
_UNFINISHED = re.compile(
    r"\?$|\b(?:still|yet|next|left|remain\w*|to-?do|pending|open|unfinished|blocked|fail\w*"
    r"|ha(?:ve|s)n't|(?:have|has|did) not|didn't|couldn't|needs?)\b",
    re.IGNORECASE,
)


def handoff(bank: Bank, own: Condition, thread: str | None) -> str:
    """Of that thread, or else of the last session among the `own` entries that had a task."""
    for name in _threads(bank, own, thread):
        entries = bank.labelled(
            {"scope": within(current(), equals("thread", name)), "order_by": "at"}
        )
        if parts := _parts(entries):
            which = "this session stood" if name == thread else "the last session stopped"
            return _fitted(f"Where {which} ({entries[-1].at.date()}):", parts)
    return ""


def _threads(bank: Bank, own: Condition, first: str | None) -> Iterator[str]:
    yield from [first] if first else []
    # A document's thread is its path.
    conditions = [own, has_role("user"), has("thread"), {"not": {"startswith": ("thread", "/")}}]
    for _ in range(_MOST_THREADS):
        with bank.table.mirror() as mirror:
            rows = before(mirror, within(current(), *conditions), None, 1)
        if not rows or not (thread := rows[0].entry(bank.settings.zone).thread):
            return
        if thread.startswith(SESSION_PREFIX) or bookkeeping.is_session(bank.table, thread):
            yield thread
        conditions.append({"not": equals("thread", thread)})


def _parts(entries: list[Entry]) -> dict[str, str]:
    tools = [line for one in entries if one.speaker == "tool" for line in one.text.split("\n")]
    prompts = [one for one in entries if one.role == "user" and not nudge_in(one.text)]
    # What a later message has changed must not come back as a task.
    tasks = [one.text for one in prompts if not one.amended_by]
    # "Pick up from yesterday" names no task.
    tasks = [text for text in tasks if len(_core.tokenize(text)) >= _LEAST_TERMS] or tasks
    if not (prompts or _changed_files(tools)):
        return {}
    branches = (one.metadata.get(BRANCH) for one in reversed(entries))
    last = next(one for one in reversed(entries) if one.speaker != "tool" or one is entries[0])
    is_unanswered = last.role == "user" and not nudge_in(last.text)
    parts = {
        "Branch": str(next(filter(None, branches), "")),
        "Task": "".join(tasks[:1]),
        "Last request" + " (not answered)" * is_unanswered: "".join(tasks[1:][-1:]),
        "Files changed": _changed_files(tools),
        "Still to do": _open_tasks(tools),
        "The assistant's last word": _last_word(entries, prompts[-1] if prompts else entries[0]),
    }
    return {label: " ".join(text.split()) for label, text in parts.items() if text}


def _open_tasks(tools: list[str]) -> str:
    """Of the last whole list, or else of a list that was made one task at a time."""
    if plans := [line.removeprefix(PLAN) for line in tools if line.startswith(PLAN)]:
        return "" if plans[-1] == "nothing" else plans[-1]
    said: dict[str, dict[str, str]] = {NEW_TASK: {}, TASK_STATUS: {}}
    for name, number, words in (one.groups() for one in map(_TASK.fullmatch, tools) if one):
        said[name][number] = words
    statuses = said[TASK_STATUS].items()
    closed = {number for number, status in statuses if status not in ("pending", "in_progress")}
    return "; ".join(words for number, words in said[NEW_TASK].items() if number not in closed)


def _changed_files(tools: list[str]) -> str:
    """The latest come first."""
    calls = (line.partition(" ") for line in reversed(tools))
    paths = [path for name, _, path in calls if name in EDITS and not _FAILURE.match(path)]
    more = len(paths := list(dict.fromkeys(filter(None, paths)))) - _MOST_FILES
    return ", ".join(paths[:_MOST_FILES]) + (f" and {more:,} more" if more > 0 else "")


def _last_word(entries: list[Entry], prompt: Entry) -> str:
    """What sounds unfinished in the last reply, and how that ends."""
    replies = [one for one in entries[entries.index(prompt) :] if one.role == "assistant"]
    if not replies or prompt.amended_by:
        return ""
    # After thanks comes "You're welcome", and the news is in the reply before.
    telling = [one for one in replies if not nudge_in(one.text)] or replies
    sentences = _core.split_sentences(telling[-1].text)
    closing = max(len(sentences) - _CLOSING_SENTENCES, 0)
    earlier = [one for one in sentences[:closing] if _UNFINISHED.search(one)]
    return " ".join([*earlier, *sentences[closing:]])


def _cost(text: str) -> int:
    return max(estimate_tokens(text), len(text) // _MOST_CHARS_PER_TOKEN)


def _fitted(heading: str, parts: dict[str, str]) -> str:
    """The parts share the room equally, and a short one leaves what it spares to the others."""
    items = dict.fromkeys(parts, "")
    for done, label in enumerate(sorted(parts, key=lambda label: _cost(parts[label]))):
        used = _cost(fence.enclose([heading, *items.values()]))
        share = (_MOST_TOKENS - used) // (len(parts) - done) - 1

        def fits(text: str, label: str = label, share: int = share) -> bool:
            return _cost(fence.item(f"{label}: {text}")) <= share

        text = parts[label] if fits(parts[label]) else cut_to_fit(parts[label], 0, fits)
        items[label] = fence.item(f"{label}: {text}") if text else ""
    return fence.enclose([heading, *filter(None, items.values())])
