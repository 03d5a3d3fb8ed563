"""The acceptance tasks of coding memory. Each plays a scenario and says what held."""

from collections.abc import Callable, Iterator

from ebbtide.lab._coding_chats import START, Message, message, tool_call
from ebbtide.lab._scratch import DAY
from ebbtide.memory._coding.loop import CodingMemory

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
