"""A weekly review comes up around Mondays, and a renewal grows more urgent until it is done."""

from datetime import UTC, datetime, timedelta

import ebbtide
from ebbtide import (
    ContextAssembler,
    CyclicDecayField,
    KeyField,
    Model,
    ObservationProtocol,
    TemporalPeriod,
)

MONDAY = datetime(2025, 3, 3, 9, tzinfo=UTC)


class Routine(Model):
    title = KeyField()
    due = CyclicDecayField(cycles=[(TemporalPeriod.WEEKLY, 1.0, MONDAY.timestamp())])


class Obligation(Model):
    title = KeyField()
    due = CyclicDecayField(pressure_rate=0.1)


# Nothing is asked: a record surfaces when its own score reaches the threshold.
assemblers = [
    ContextAssembler(model, {"due": 1}, surfacing_threshold=1.65, retrieval_mode="composite")
    for model in (Routine, Obligation)
]

# The store's clock is ours, so that three weeks pass at once.
today = MONDAY
with ebbtide.Store(clock=lambda: today) as store, ebbtide.use_store(store):
    records = [Routine.create(title="weekly review"), Obligation.create(title="renew the domain")]
    for _ in range(21):
        today += timedelta(days=1)
        for assembler in assemblers:
            for task in assembler.assemble().proactive:
                print(f"{today:%a %d %b}: {task.title}")
                # Acting on a record strengthens its cycles and resolves its pressure.
                ObservationProtocol.on_context_used([task], {task.pk: "acted"})
    for record in records:
        record.delete()
