"""Seeded uses of sketches, streams, policies and trajectories, which either library can run.

Each keeps clear of the differences that docs/migrating.md lists, which have tests of their own.
"""

import asyncio
import importlib
import json
import os
import random
import time
from datetime import date

WORDS = ["redis", "python", "docker", "kafka", "linux", "nginx", "rust", "vault"]
DAY = 86_400


def connect(url):
    os.environ["REDIS_URL"] = url


def play(library, scenario, seed):
    """What a scenario observes."""
    return list(scenario(importlib.import_module(library), random.Random(seed), f"S{seed}"))


def model(lib, name, *mixins, **body):
    return type(lib.Model)(name, (*mixins, lib.Model), {**body, "__module__": __name__})


def _module(lib, name):
    return importlib.import_module(f"{lib.__name__}.{name}")


def statistics(lib, rng, name):
    cache = _module(lib, "recipes.policy_cache")
    values = [1, 2.5, "é", None, True, [1, {"b": 1, "a": 2}], date(2024, 1, 1)]
    for _ in range(10):
        features = {word: rng.choice(values) for word in rng.sample(WORDS, rng.randint(0, 5))}
        yield cache.compute_fingerprint(features, rng.choice([None, list(features)[:2]]))
        total = rng.randint(0, 500)
        yield cache.wilson_ci_lower(rng.randint(0, total), total, rng.uniform(0.5, 3))
        yield cache.chi_squared_uniform(rng.choices(range(20), k=7), rng.randint(-1, 9))
        weekdays = rng.choices(
            range(7), [rng.random() ** 2 for _ in range(7)], k=rng.randint(4, 30)
        )
        times = [
            (7 * (2800 + week) + day + rng.random()) * DAY for week, day in enumerate(weekdays)
        ]
        entries = [(f"{n}-0", {"ts": str(ts)}) for n, ts in enumerate([*times, "soon"])]
        yield asyncio.run(cache.temporal_discovery_handler(entries))


def policies(lib, rng, name):
    cache, entries = _module(lib, "recipes.policy_cache"), []
    for state in (f"{name}{word}" for word in WORDS[:4]):
        event = {"agent_id": name, "state_fingerprint": state, "action_type": rng.choice(WORDS)}
        for _ in range(rng.randint(4, 20)):
            outcome = "success" if rng.random() < 0.9 else "failure"
            details = {"outcome": outcome, "action_spec": json.dumps([rng.randint(0, 9)])}
            entries.append((f"{len(entries)}-0", event | details))
    asyncio.run(cache.crystallization_handler(entries))
    made = cache.PolicyEntry.query.filter(agent_id=name)
    for policy in sorted(made, key=lambda policy: policy.state_fingerprint):
        yield policy.state_fingerprint, policy.action_type, str(policy.action_spec)
        for _ in range(5):
            yield float(cache.PolicyEntry.query.get(redis_key=policy.db_key.redis_key).q_value)
            yield cache.update_q_value(policy, rng.uniform(-1, 1), rng.random(), rng.random())


def sketches(lib, rng, name):
    seen, often = (
        kind(fingerprint_fn=lambda note: note.text)
        for kind in (lib.ExistenceFilter, lib.FrequencySketch)
    )
    note = model(lib, f"{name}Note", text=lib.StringField(), seen=seen, often=often)
    for _ in range(8):
        note.create(text=" ".join(rng.choices(WORDS[:6], k=3)))
        query = " ".join(rng.sample(WORDS, rng.randint(1, 2)))
        yield seen.might_exist(note, query), often.get_frequency(note, query)


def events(lib, rng, name):
    fields = {"key": lib.KeyField(), "text": lib.StringField(), "trust": lib.ConfidenceField()}
    settings = {"_stream_name": name, "_stream_metadata_fields": ("text",)}
    mixins = (lib.EventStreamMixin, lib.PredictionLedgerMixin)
    tasks = model(lib, f"{name}Task", *mixins, **fields, **settings)
    for key in WORDS[:3]:
        task = tasks.create(key=key)
        for _ in range(4):
            task.text = rng.choice(WORDS)
            task.save(update_fields=rng.choice([None, ["text"]]))
            lib.ConfidenceField.update_confidence(task, "trust", rng.random())
            tasks.record_prediction(task, {"x": rng.randint(0, 9)})
            if rng.random() < 0.5:
                tasks.resolve_prediction(task, {"x": rng.randint(0, 9)})
            else:
                outcome = rng.choice(["acted", "used", "deferred", "contradicted"])
                lib.ObservationProtocol.on_context_used([task], {task.db_key.redis_key: outcome})
        task.delete()
    batches = []

    async def handler(entries):
        batches.append(entries)

    yield lib.StreamConsumer(f"stream:{name}", "g", "c", handler, 500).process_batch_sync()
    for _, event in batches[0]:
        numbers = {"signal", "new_confidence", "prediction_error"}
        yield {k: float(v) if k in numbers else v for k, v in event.items() if k != "ts"}


def trajectories(lib, rng, name):
    def keys():
        return {"id": lib.AutoKeyField(), "partition": lib.KeyField(), "task": lib.KeyField()}

    episode = model(
        lib,
        f"{name}Episode",
        **keys(),
        trajectory=lib.ListField(),
        outcome=lib.DictField(),
        recorded_at=lib.SortedField(type=float, default=time.time),
    )
    pattern = model(
        lib,
        f"{name}Pattern",
        **keys(),
        canonical_sequence=lib.ListField(),
        confidence=lib.ConfidenceField(),
        last_reinforced=lib.DecayingSortedField(partition_by="partition"),
    )
    memory = _module(lib, "recipes").TrajectoryMemory(episode, pattern, ["task"])

    def shown(patterns):
        read = lib.ConfidenceField.get_confidence
        return sorted((p.task, list(p.canonical_sequence), read(p, "confidence")) for p in patterns)

    for _ in range(30):
        task, outcome = rng.choice(WORDS[:3]), rng.choice([True, False, 0.3, 4, "yes"])
        memory.record_episode({"task": task}, rng.choices("ab", k=2), {"success": outcome}, name)
        if rng.random() < 0.3:
            yield shown(memory.crystallize(name))
            yield shown(memory.recall({"task": task}, name))


SCENARIOS = [statistics, policies, sketches, events, trajectories]
