"""Plays a sequence through the public API that Popoto and ebbtide share."""

import importlib
from dataclasses import dataclass

from tests.differential.sequences import KEYS

FIELDS = (
    "agent", "name", "kind", "tags", "text", "importance", "bonus", "uses", "rank",
    "relevance", "confidence", "validity",
)  # fmt: skip
EVERY = 1000


@dataclass(frozen=True)
class Raised:
    """An error, as the names of its classes, the most exact first."""

    names: tuple
    message: str = ""


def declare(lib, name, shape):
    """A model with every field and mixin that is compared."""
    partition = "agent" if shape.partitioned else ()
    decay = {"decay_rate": shape.decay_rate, "base_score_field": "importance"}
    if shape.cycles:
        decay |= {"cycles": list(shape.cycles), "pressure_rate": shape.pressure_rate}
    decay_field = lib.CyclicDecayField if shape.cycles else lib.DecayingSortedField
    body = {
        "agent": lib.KeyField(),
        "name": lib.KeyField(),
        "kind": lib.IndexedField(),
        "tags": lib.TagField(),
        "text": lib.StringField(default=""),
        "importance": lib.FloatField(default=1.0),
        "bonus": lib.FloatField(),
        "uses": lib.IntField(default=0),
        "rank": lib.SortedField(type=float, partition_by=partition, default=0.0),
        "relevance": decay_field(partition_by=partition, **decay),
        "confidence": lib.ConfidenceField(
            initial_confidence=shape.initial_confidence, evidence_cap=shape.evidence_cap
        ),
        "validity": lib.ValidityField(),
        "search": lib.BM25Field(source="text"),
        "links": lib.CoOccurrenceField(symmetric=shape.symmetric, max_edges=shape.max_edges),
        "seen": lib.ExistenceFilter(capacity=1000, fingerprint_fn=lambda note: note.text),
        "frequency": lib.FrequencySketch(fingerprint_fn=lambda note: note.text),
        "compute_filter_score": lambda note: abs(note.importance),
        # Popoto's reads lapse by the server's clock, which a sequence cannot move.
        "_staged_ttl_seconds": 10**9,
        "__module__": __name__,
    }
    mixins = ("NeverRecordMixin", "WriteFilterMixin", "AccessTrackerMixin", "PredictionLedgerMixin")
    return type(lib.Model)(name, (*(getattr(lib, mixin) for mixin in mixins), lib.Model), body)


def keys_of(records):
    return [record.pk for record in records]


class Player:
    """Each action of a sequence is a method. Its result is plain data."""

    def __init__(self, library, model_name, shape):
        self.lib = lib = importlib.import_module(library)
        self.shape = shape
        self.model = declare(lib, model_name, shape)
        self.graph = self.model._meta.fields["links"]
        self.history = lib.SupersessionProtocol
        self.held = None
        self.now = 0.0

    def play(self, steps):
        """For each step, its result and then the state of the records that it names."""
        trace = []
        for step in steps:
            self.now = step.now
            result = self.attempt(getattr(self, step.action), **step.args)
            trace.append({"result": result, "records": self.states(_named_keys(step.args))})
        return [*trace, {"model": self.summary(), "records": self.states(KEYS)}]

    def attempt(self, call, /, **args):
        try:
            return call(**args)
        except Exception as error:  # noqa: BLE001 - any error is a result to compare
            return Raised(tuple(kind.__name__ for kind in type(error).__mro__), str(error))

    # Records

    def new(self, key, **values):
        return self.model(agent=key[0], name=key[1], **values)

    def pk(self, key):
        return self.new(key).pk

    def load(self, key):
        return self.model.query.filter(agent=key[0], name=key[1]).no_track().first()

    def record(self, key):
        """A fresh copy of the record, or an unsaved instance if there is none."""
        return self.load(key) or self.new(key)

    def states(self, keys):
        return {key: self.state(key) for key in keys}

    def state(self, key):
        state = {"links": self.linked(key, min_weight=0.0)}
        if (record := self.load(key)) is None:
            return state
        valid = self.model.query.filter(agent=key[0], name=key[1], validity__current=True)
        return state | {
            "fields": {name: getattr(record, name) for name in FIELDS},
            "confidence": self.lib.ConfidenceField.get_confidence_data(record, "confidence"),
            "accesses": (record.access_count, record.last_accessed),
            "is_current": valid.count(),
            "chain": self.chain(record),
            "prediction": self.prediction(record),
        }

    def prediction(self, record):
        data = self.model.get_prediction_data(record)
        return data and {**data, "resolved_at": data["resolved_at"] and float(data["resolved_at"])}

    def summary(self):
        log = self.model.never_record_log()
        return {
            "keys": sorted(keys_of(self.model.query.all())),
            "drops": self.model.never_record_counts(),
            "log": [(entry["reason"], entry["detector"], entry["at"]) for entry in log],
            "pending": [self.pending(partition) for partition in (None, "inbox")],
            "errors": self.highest_errors(),
        }

    def highest_errors(self):
        return self.model.get_highest_errors(self.model, limit=EVERY)

    # Writes

    def save(self, record, **options):
        return record.save(**options)

    def create(self, key, values):
        return self.save(self.new(key, **values), skip_auto_now="relevance" in values)

    def edit(self, key, changes, how):
        if (record := self.load(key)) is None:
            return None
        options = {"update_fields": list(changes), "skip_auto_now": True}
        return self.save(_edited(record, changes), **{how: options[how]} if how in options else {})

    def hold(self, key):
        self.held = self.load(key)

    def edit_held(self, changes):
        """Saves a copy that other steps may have made stale."""
        record, self.held = self.held, None
        return record and (self.save_copy(record, changes), self.state((record.agent, record.name)))

    def save_copy(self, record, changes):
        return self.save(_edited(record, changes))

    def increment(self, key, delta):
        return self.record(key).atomic_increment("uses", delta)

    def rename(self, key, values, to, allowed):
        if not self.create(key, values):
            return None
        moved = self.save(_edited(self.load(key), {"name": to}), migrate_key=allowed)
        return moved, self.state((key[0], to))

    def delete(self, key):
        return self.record(key).delete()

    def batch(self, keys, text):
        pipeline = self.lib.batch()
        records = [record for key in keys if (record := self.load(key))]
        for record in records[:1]:
            self.save(_edited(record, {"text": text}), pipeline=pipeline)
        queued = [
            record.touch("relevance", pipeline=pipeline) is pipeline for record in records[1:]
        ]
        pipeline.execute()
        return queued

    def touch(self, key):
        return self.record(key).touch("relevance")

    def signal(self, key, signal):
        return self.lib.ConfidenceField.update_confidence(self.record(key), "confidence", signal)

    def outcome(self, keys, outcomes, heir):
        records = [self.record(key) for key in keys]
        if heir:
            records[0]._superseded_by = self.record(heir)
        return self.observe(records, {self.pk(key): value for key, value in outcomes.items()})

    def observe(self, records, outcomes):
        return self.lib.ObservationProtocol.on_context_used(records, outcomes)

    def settle(self, key, confirm):
        record = self.record(key)
        return record.confirm_access() if confirm else record.discard_staged_access()

    # The graph

    def link(self, ends, weight=None):
        options = {} if weight is None else {"initial_weight": weight}
        return self.graph.link(self.model, *map(self.pk, ends), **options)

    def strengthen(self, ends, **options):
        return self.graph.strengthen(self.model, *map(self.pk, ends), **options)

    def unlink(self, ends):
        return self.graph.unlink(self.model, *map(self.pk, ends))

    def weaken(self, key, **options):
        return self.graph.weaken_all(self.model, self.pk(key), **options)

    def linked(self, key, **options):
        return self.graph.get_linked(self.model, self.pk(key), **options)

    def propagate(self, seeds, **options):
        return self.graph.propagate(self.model, list(map(self.pk, seeds)), **options)

    # Supersession

    def identity(self, key, identity):
        return identity

    def chain(self, record):
        return keys_of(self.history.chain(record))

    def supersede(self, key, identity, at=None):
        identity = self.identity(key, identity)
        return self.history.supersede(self.record(key), identity_key=identity, at=at)

    def invalidate(self, key, heir=None, at=None):
        successor = heir and self.record(heir)
        return self.history.invalidate(self.record(key), at=at, superseded_by=successor)

    def save_and_supersede(self, key, values, identity, at=None):
        new, identity = self.new(key, **values), self.identity(key, identity)
        return self.history.save_and_supersede(new, identity_key=identity, at=at).closed_key

    def save_and_invalidate(self, key, values, closes, at=None):
        new = self.new(key, **values)
        return self.history.save_and_invalidate(new, closes=self.record(closes), at=at).closed_key

    # Queries. Their results stage reads, which later steps confirm.

    def get(self, key):
        record = self.model.query.get(agent=key[0], name=key[1])
        return record and record.pk

    def filter(self, terms):
        return self.model.query.filter(**terms)

    def select(self, terms, order, limit):
        count = self.filter(terms).no_track().count()
        if order is None:
            return count, sorted(keys_of(self.filter(terms).all()))
        query = self.filter(terms).order_by(order)
        return count, keys_of((query.limit(limit) if limit else query).all())

    def top(self, terms, n, **options):
        return self.ranking(self.by_decay, terms, n, **options)

    def composite(self, terms, limit, **options):
        return self.ranking(self.by_weights, terms, limit, **options)

    def keywords(self, terms, limit, text):
        return self.ranking(self.by_keywords, terms, limit, text=text)

    def fuse(self, terms, limit, **options):
        return self.ranking(self.by_fusion, terms, limit, **options)

    def ranking(self, rank, terms, limit, **options):
        """Pairs of a key and a score, best first."""
        return rank(self.filter(terms), limit, **options)

    def by_decay(self, query, limit, **options):
        return [(record.pk, None) for record in query.top_by_decay(n=limit, **options)]

    def by_weights(self, query, limit, indexes, reject=None, **options):
        """A composite ranking with its scores, which only a post filter gets to see."""
        scores, rejected = {}, reject and self.pk(reject)
        for name in {"similarity_boost", "co_occurrence_boost"} & options.keys():
            options[name] = {self.pk(key): score for key, score in options[name].items()}

        def keep(key, score):
            scores[key] = score
            return key != rejected

        found = query.composite_score(indexes, limit=limit, post_filter=keep, **options)
        return [(key, scores[key]) for key in keys_of(found)]

    def by_keywords(self, query, limit, text):
        return [(found.pk, found._bm25_score) for found in query.keyword_search(text, limit=limit)]

    def by_fusion(self, query, limit, lists, **options):
        lists = {name: [(self.pk(k), score) for k, score in lists[name]] for name in lists}
        found = query.fuse(limit=limit, **options, **lists)
        return [(record.pk, record._rrf_score) for record in found]

    # Cycles, proposals, predictions and sketches

    def scale_cycles(self, key, method, **options):
        return getattr(self.record(key), method)("relevance", **options)

    def resolve_pressure(self, key):
        return self.record(key).resolve_pressure("relevance")

    def pending(self, partition):
        return self.lib.RecallProposal.get_pending(self.model, partition)

    def surface(self, keys, partition):
        records = [record for key in keys if (record := self.load(key))]
        self.lib.ObservationProtocol.on_surfaced(records, partition=partition)
        return self.pending(partition)

    def settle_proposals(self, key, partition, ttl):
        proposals = self.lib.RecallProposal
        resolved = proposals.resolve(self.record(key), "used", partition)
        return resolved, proposals.expire_stale(self.model, partition, ttl), self.pending(partition)

    def predict(self, key, values):
        return self.model.record_prediction(self.record(key), values)

    def resolve_prediction(self, key, values):
        return self.model.resolve_prediction(self.record(key), values), self.highest_errors()

    def sketches(self, text):
        seen, frequency = (self.model._meta.fields[name] for name in ("seen", "frequency"))
        return seen.might_exist(self.model, text), frequency.get_frequency(self.model, text)


def _edited(record, changes):
    for name, value in changes.items():
        setattr(record, name, value)
    return record


def _named_keys(args):
    named = [args.get(name) for name in ("key", "heir", "closes")]
    return [key for key in [*named, *args.get("keys", ()), *args.get("ends", ())] if key]
