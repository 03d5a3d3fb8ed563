"""Made-up coding chats, which the tasks of `ebbtide eval coding` are hidden among."""

import random
from collections.abc import Iterator

from ebbtide.lab._scratch import DAY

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
