"""A made-up project's bank, for the tests and the manual's picture."""

from datetime import UTC, date, datetime

from ebbtide import Memory

NOW = datetime(2025, 6, 20, 9, tzinfo=UTC).timestamp()

_CHAT = [
    ("Maya", "Why did last night's deploy roll back?"),
    ("Jonas", "The billing migration locked the orders table, so the health check timed out."),
    ("Maya", "Can we run migrations before the deploy window?"),
    ("Jonas", "Yes. I will run the next one the evening before we deploy."),
    ("Maya", "Good. I will tell support."),
]


def fill(store):
    """Returns the bank, and the ids of the entries that tests look at."""
    memory = Memory("harbour-api", store=store)

    def remember(text, month, day, **options):
        return memory.remember(text, at=f"{date(2025, month, day)}T10:15", **options).ids[0]

    ids = {
        "tuesday": remember("We deploy on Tuesday mornings.", 1, 6, key="deploy-day"),
        "pinned": remember("Never deploy on a Friday.", 1, 20, pinned=True, importance=0.9),
        "retries": remember("Retry webhooks 3 times, and then page the owner.", 2, 3),
        "staging": remember("The staging database listens on port 5433.", 2, 17, tags=["infra"]),
        "correction": remember("Correction: retry webhooks 5 times.", 4, 8),
        "thursday": remember(
            "We deploy on Thursday, after the stand-up.", 4, 22, key="deploy-day", tags=["release"]
        ),
    }
    turns = [
        {"role": "user", "name": name, "content": text, "time": f"2025-05-16T09:{minute:02}"}
        for minute, (name, text) in enumerate(_CHAT)
    ]
    ids["chat"] = memory.ingest(turns, thread="incident-review").ids
    memory.report(ids["thursday"], "acted")
    memory.remember("Off the record: the launch slips a week.")
    strict = Memory(memory.bank, store=store, secrets="drop")
    strict.remember_many([f"DB_PASS=pw12345{n}" for n in range(3)])
    return memory, ids
