"""Brings classes up to date with the journal, without a judge."""

from ebbtide import _checks
from ebbtide._checks import Time
from ebbtide.claims._classes import ClaimClass, ClaimMembership, open_entries
from ebbtide.claims._entries import JournalEntry, checked_agent
from ebbtide.claims._ledger import Ledger
from ebbtide.claims._members import Decision
from ebbtide.claims._reconciler import Reconciler, is_claim
from ebbtide.constants import Defaults
from ebbtide.exceptions import InvalidValue
from ebbtide.models.db_key import split_key
from ebbtide.store._parts import in_parts

_STEPS_PER_SCRIPT = 500


def follow(annotation: JournalEntry) -> None:
    """A confirmation or a closure may give the target's class another representative."""

    def refresh(ledger: Ledger) -> None:
        ledger.changed = {one.class_id for one in ledger.find([key])} - {""}

    # An annotation of an annotation may take back a confirmation.
    target = JournalEntry.query.get(annotation.target)
    key = target.target if target and target.kind == "confirm" else annotation.target
    place = {"agent_id": annotation.agent_id, "entry_id": split_key(key)[-1]}
    # Most journals are never reconciled, and this one read spares them a mirror.
    if ClaimMembership.query.get(**place) is None:
        return
    if is_claim(annotation) and key == annotation.target:
        Reconciler(annotation, None, None).run()
    else:
        Ledger.run(annotation.agent_id, refresh)


@in_parts()
def replay(agent_id: str, *, since: Time | None = None, rebuild: bool = False) -> int:
    """Applies the journal's decisions again, with no judge. Returns how many.

    `since` skips those up to that time. `rebuild` starts from no classes, so it also undoes a
    decision whose annotation has been retracted.
    """
    if rebuild and since is not None:
        raise InvalidValue("rebuild needs every decision, so it cannot be given with since")
    after = float("-inf") if since is None else _checks.epoch(since, "since")
    return Ledger.run(checked_agent(agent_id), lambda ledger: _replay(ledger, after, rebuild))


def _replay(ledger: Ledger, after: float, rebuild: bool) -> int:
    agent = ledger.agent_id
    log = [
        (annotation, decision)
        for annotation in open_entries(agent, kind__in=["merge", "disjoin"])
        if getattr(annotation, Defaults.M5_REPLAY_WATERMARK_FIELD) > after
        and (decision := Decision.of(annotation))
    ]
    log.sort(key=lambda item: item[0].captured_at)
    if rebuild:
        for model in (ClaimClass, ClaimMembership):
            ledger.changed |= {one.class_id for one in model.query.filter(agent_id=agent)}
        ledger.load(ledger.changed)
        for member in ledger.members.values():
            member.class_id = member.disjunction_id = ""
    ledger.find([annotation.target for annotation, _ in log])
    for annotation, decision in log:
        ledger.apply(annotation.target, decision)
    ledger.commit(_STEPS_PER_SCRIPT)
    return len(log)
