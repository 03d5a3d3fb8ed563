"""Groups a journal's equivalent claims, and settles those that conflict."""

from typing import Any

from ebbtide import _checks
from ebbtide._interruptions import in_thread
from ebbtide.claims import reconciler
from ebbtide.claims.classes import (
    ClaimClass,
    ClaimMembership,
    confirmations,
    leaders,
    open_entries,
    split_class_id,
)
from ebbtide.claims.entries import (
    ClaimStanding,
    JournalEntry,
    checked_agent,
    checked_entry,
    claim_slot,
    compare,
    slot_for_entry,
)
from ebbtide.claims.erasure import erase_entry
from ebbtide.claims.judge import Sameness, SamenessResult, TextJudge, checked_judge, judge_sameness
from ebbtide.claims.ledger import Ledger
from ebbtide.claims.reconciler import (
    ReconcileOutcome,
    Reconciler,
    is_claim,
    replay,
    shortlist_candidates,
)
from ebbtide.constants import MAX_QUERY_BYTES, module_aliases
from ebbtide.exceptions import ProviderError
from ebbtide.retrieval.embedders import EmbeddingProvider
from ebbtide.store.table import several_writes
from ebbtide.streams import StreamConsumer
from ebbtide.streams.events import Event

__all__ = [
    "ClaimClass",
    "ClaimMembership",
    "ReconcileOutcome",
    "Sameness",
    "SamenessResult",
    "TextJudge",
    "claim_slot",
    "confirmation_count",
    "erase_entry",
    "judge_sameness",
    "reconcile_entry",
    "reconcile_pending",
    "reconciliation_consumer",
    "replay",
    "representative_for",
    "resolve_precedence",
    "shortlist_candidates",
    "slot_for_entry",
]

__getattr__ = module_aliases(
    __name__,
    "M5_SHORTLIST_CAP",
    "M5_SYMMETRY_PROBE_ENABLED",
    "M5_JUDGE_MODEL",
    "M5_JUDGE_MAX_TOKENS",
    "M5_REPLAY_WATERMARK_FIELD",
    "MEGA_CLASS_VELOCITY_ALERT",
)

Provider = EmbeddingProvider | str | None


@several_writes()
def reconcile_entry(
    entry: JournalEntry, *, client: Any = None, provider: Provider = None
) -> ReconcileOutcome:
    """Gives a claim its class, atomically. `client` judges, and `provider` embeds.

    If the client fails, nothing is written and the action is `deferred`.
    """
    return Reconciler(checked_entry(entry), client, provider).run()


@several_writes()
def reconcile_pending(
    agent_id: str, *, client: Any = None, provider: Provider = None
) -> list[ReconcileOutcome]:
    """Reconciles the agent's open claims that have no class yet, in the order written."""
    agent = checked_agent(agent_id)
    placed = {one.entry_id for one in ClaimMembership.query.filter(agent_id=agent)}
    return [
        reconcile_entry(entry, client=client, provider=provider)
        for entry in open_entries(agent, kind__in=["assert", "supersede"])
        if entry.entry_id not in placed and is_claim(entry)
    ]


def confirmation_count(entry: JournalEntry) -> int:
    """How many confirmations of the entry stand."""
    return confirmations(checked_entry(entry).agent_id, [entry.pk])[entry.pk]


def representative_for(class_id: str) -> tuple[JournalEntry | None, bool]:
    """The live member with most confirmations, then the newest; and if any member is disputed."""
    agent = split_class_id(_checks.text(class_id, "class_id", MAX_QUERY_BYTES))[0]
    members = Ledger(agent).members_of(class_id) if agent else []
    best = next((leader.entry for leader in leaders(members)), None)
    return best, any(member.disjunction_id for member in members)


def resolve_precedence(
    challenger: JournalEntry, incumbent: JournalEntry, claim_type: str | None
) -> tuple[JournalEntry | None, JournalEntry | None, str]:
    """The winner, the loser and the basis; or `(None, None, "tie")`."""
    ours, theirs = (
        ClaimStanding(checked_entry(one).stated, confirmation_count(one), one.captured_at)
        for one in (challenger, incumbent)
    )
    wins, basis = compare(ours, theirs, claim_type)
    if basis == "tie":
        return None, None, basis
    return (challenger, incumbent, basis) if wins else (incumbent, challenger, basis)


def reconciliation_consumer(
    *,
    agent_id: str | None = None,
    consumer_name: str,
    group_name: str = "m5-reconciler",
    client: Any = None,
    provider: Provider = None,
) -> StreamConsumer:
    """A consumer that reconciles each new claim. One that is deferred is tried again.

    With an `agent_id` the group is that agent's own, so other agents' claims are not used up.
    """
    agent, judge = None if agent_id is None else checked_agent(agent_id), checked_judge(client)

    def handle(events: list[Event]) -> None:
        keys = [
            fields["pk"]
            for _, fields in events
            if fields["op"] == "create"
            and fields["kind"] not in ("merge", "disjoin")
            and agent in (None, fields["agent_id"])
        ]
        deferred = 0
        for entry in filter(None, JournalEntry.query.get_many(keys)):
            if is_claim(entry):
                outcome = reconcile_entry(entry, client=judge, provider=provider)
                deferred += outcome.action == "deferred"
            elif entry.target:
                reconciler.follow(entry)
        if deferred:
            raise ProviderError(f"the judge failed, so claims are deferred: {deferred}")

    group = group_name if agent is None else f"{group_name}:{agent}"
    return StreamConsumer(
        "stream:journal", group, consumer_name, lambda events: in_thread(handle, events)
    )
