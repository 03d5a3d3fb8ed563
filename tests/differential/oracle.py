"""Popoto as the oracle. Every difference that is allowed is one named exemption, here.

An exemption turns what Popoto does into what ebbtide documents, through Popoto's public calls, so
the rest of the result is still compared. docs/migrating.md has a line for each name.
"""

from collections import Counter
from functools import partial
from unittest import mock

from tests.differential.player import EVERY, Player, Raised
from tests.differential.sequences import AGENTS, KEYS, NAMES

EXEMPTIONS = (
    "save-returns-true",
    "stale-copy",
    "update-fields-converts",
    "update-fields-reindexes",
    "delete-removes-state",
    "migrate-moves-state",
    "cross-partition",
    "literal-lookups",
    "touch-shows",
    "confidence-shows",
    "start-shows",
    "rankings-obey-filters",
    "rankings-gated",
    "ties",
    "post-filter-first",
    "query-decay-rate",
    "statistics-per-partition",
    "priority-follows",
    "outcome-clears-proposals",
    "identity-per-partition",
    "starts-at",
    "failed-close",
    "filtered-successor",
    "own-successor",
    "history-stages-no-reads",
    "link-weight",
    "strengthen-limits",
)


def _refusal(name):
    return Raised((name,))


class Oracle(Player):
    """Popoto, with the exemptions. `used` counts the times that each one changed something."""

    def __init__(self, model_name, shape):
        super().__init__("popoto", model_name, shape)
        self.used = Counter()
        self.holders = {}
        self.has_left_terms = False
        self.copies = 0

    def differs(self, exemption, applies=True):
        """Notes that an exemption applies, if it does."""
        assert exemption in EXEMPTIONS
        if applies:
            self.used[exemption] += 1
        return applies

    def instead(self, exemption, theirs, ours):
        self.differs(exemption, theirs != ours)
        return ours

    def crosses(self, *keys):
        return self.shape.partitioned and len({key[0] for key in keys}) > 1

    # Records

    def load(self, key):
        if record := super().load(key):
            touched = self.model._meta.fields["relevance"].score(record, "relevance")
            record.relevance = self.instead("touch-shows", record.relevance, touched)
        return record

    def state(self, key):
        state = super().state(key)
        if fields := state.get("fields"):
            current = state["confidence"]["confidence"]
            fields["confidence"] = self.instead("confidence-shows", fields["confidence"], current)
            fields["validity"] = self.instead("start-shows", fields["validity"], self.start(key))
        return state

    def save(self, record, **options):
        if names := options.get("update_fields"):
            if self.differs("update-fields-converts", isinstance(record.uses, str)):
                record.uses = int(record.uses)
            # Popoto updates an index only if it is named too.
            self.differs("update-fields-reindexes", "text" in names)
            options["update_fields"] = [*names, "search", "seen", "frequency"]
        result = super().save(record, **options)
        if result is not False:
            self.has_left_terms |= options.get("migrate_key", False)
            self.drop_old_priority(record)
        return True if self.differs("save-returns-true", type(result) is int) else result

    def drop_old_priority(self, record):
        """Popoto has no call for this, so the entry goes from its sorted set."""
        if abs(record.importance) < self.lib.Defaults.WF_PRIORITY_THRESHOLD:
            index = f"$WF:{self.model.__name__}:priority"
            self.differs("priority-follows", self.lib.get_redis().zrem(index, record.pk))

    def save_copy(self, record, changes):
        fresh = self.load((record.agent, record.name))
        # An assignment of the value that the copy already has is no change.
        changed = {name: value for name, value in changes.items() if getattr(record, name) != value}
        if self.differs("stale-copy", fresh is None):
            return _refusal("ModelException")
        self.differs("stale-copy", fresh.to_dict() != record.to_dict())
        return super().save_copy(fresh, changed)

    def delete(self, key):
        record, pk = self.record(key), self.pk(key)
        left = self.clear_proposals(record, (None, "inbox"))
        existed = super().delete(key)
        left += self.clear_remains(pk)
        for other in KEYS:
            if pk in dict(self.linked(other, min_weight=0.0)):
                self.cut(self.pk(other), pk)
                left += 1
        self.differs("delete-removes-state", left)
        self.holders = {digest: held for digest, held in self.holders.items() if held != key}
        return existed

    def clear_remains(self, pk):
        """Popoto has no call that removes a prediction, or a link to a deleted record."""
        server, name = self.lib.get_redis(), self.model.__name__
        left = server.zrem(f"$PL:{name}:errors:default", pk) + server.delete(
            f"$PL:{name}:meta:{pk}"
        )
        for links in (f"$ValidityF:{name}:validity:chain:{way}" for way in ("fwd", "rev")):
            for source, target in server.hgetall(links).items():
                left += server.hdel(links, source) if target.decode() == pk else 0
        return left

    def clear_proposals(self, record, partitions):
        return sum(self.lib.RecallProposal.resolve(record, "used", one) for one in partitions)

    def observe(self, records, outcomes):
        result = super().observe(records, outcomes)
        for record in records:
            self.differs("outcome-clears-proposals", self.clear_proposals(record, ["inbox"]))
        return result

    # The graph

    def link(self, ends, weight=None):
        if self.differs("cross-partition", self.crosses(*ends)):
            return _refusal("ValueError")
        if self.differs("link-weight", weight is not None and weight < 0):
            return _refusal("ValueError")
        before = dict(self.linked(ends[0], min_weight=0.0)).get(self.pk(ends[1]))
        true = before if before is not None else 0.1 if weight is None else weight
        result = super().link(ends, weight)
        return true if self.differs("link-weight", result == int(true) != true) else result

    def strengthen(self, ends, **options):
        if self.differs("cross-partition", self.crosses(*ends)):
            return _refusal("ValueError")
        if self.differs("strengthen-limits", ends[0] == ends[1]):
            return _refusal("ValueError")
        weight = super().strengthen(ends, **options)
        for source in ends if self.shape.symmetric else ends[:1]:
            surplus = self.linked(source, min_weight=0.0)[self.shape.max_edges :]
            for target, _ in surplus if self.differs("strengthen-limits", bool(surplus)) else ():
                self.cut(self.pk(source), target)
        return weight

    def cut(self, source, target):
        """Removes an edge in one direction only."""
        self.graph.symmetric = False
        self.graph.unlink(self.model, source, target)
        self.graph.symmetric = self.shape.symmetric

    def unlink(self, ends):
        if self.differs("cross-partition", self.crosses(*ends)):
            return _refusal("ValueError")
        return super().unlink(ends)

    # Supersession

    def identity(self, key, identity):
        if self.differs("identity-per-partition", self.shape.partitioned):
            return f"{key[0]} {identity[0]}", identity[1]
        return identity

    def chain(self, record):
        with mock.patch.object(self.model, "on_read") as on_read:
            chain = super().chain(record)
        self.differs("history-stages-no-reads", on_read.called)
        return chain

    def start(self, key):
        return self.lib.ValidityField.get_valid_from(self.model, "validity", self.pk(key))

    def digest(self, key, identity):
        return self.history.identity_key(*self.identity(key, identity))

    def supersede(self, key, identity, at=None):
        closed = super().supersede(key, identity, at)
        self.holders[self.digest(key, identity)] = key
        return closed

    def invalidate(self, key, heir=None, at=None):
        return self.bad_heir(key, heir) or super().invalidate(key, heir, at)

    def bad_heir(self, key, heir):
        if self.differs("own-successor", key == heir):
            return _refusal("ValidityError")
        if self.differs("cross-partition", self.crosses(key, heir or key)):
            return _refusal("ValueError")
        return None

    def save_and_supersede(self, key, values, identity, at=None):
        digest = self.digest(key, identity)
        call = partial(super().save_and_supersede, identity=identity)
        closed = self.save_and(call, key, values, self.holders.get(digest), at)
        if not isinstance(closed, Raised):
            self.holders[digest] = key
        return closed

    def save_and_invalidate(self, key, values, closes, at=None):
        call = partial(super().save_and_invalidate, closes=closes)
        self.new(key, **values)  # A bad value is the first error.
        return self.bad_heir(closes, key) or self.save_and(call, key, values, closes, at)

    def save_and(self, call, key, values, closes, at):
        new, is_new = self.new(key, **values), self.load(key) is None
        if self.lib.scan_never_record(new.text):
            return call(key, values, at=at)
        least = self.lib.Defaults.WF_MIN_THRESHOLD
        if self.differs("filtered-successor", abs(new.importance) < least):
            return _refusal("SupersedeDeclinedError")
        conflicts = not is_new and "validity" in values
        if closes not in (None, key) and not conflicts:
            start = self.start(closes)
            if start is None or start > (at or self.now):
                # Alone, the close fails in the same way and saves nothing.
                failure = self.attempt(super().invalidate, key=closes, at=at)
                if self.differs("failed-close", failure is not None):
                    return failure
        if self.differs("starts-at", is_new and bool(at) and "validity" not in values):
            values = {**values, "validity": at}
        closed = call(key, values, at=at)
        self.drop_old_priority(new)
        return closed

    # Rankings

    def filter(self, terms):
        if self.differs("literal-lookups", terms.get("name__endswith") == "*"):
            terms = {term: value for term, value in terms.items() if term != "name__endswith"}
            terms["name__in"] = [name for name in terms.get("name__in", NAMES) if name[-1] == "*"]
        return super().filter(terms)

    def ranking(self, rank, terms, limit, **options):
        """Popoto's whole ranking is filtered, its ties are ordered, and then it is cut."""
        if self.differs("query-decay-rate", options.get("decay_rate") == 0):
            return _refusal("QueryException")
        with mock.patch.object(self.model, "_track_reads", False):
            theirs, whole = (rank(self.filter(terms), n, **options) for n in (limit, EVERY))
            records = {one.pk: self.load((one.agent, one.name)) for one in self.filter(terms).all()}
        if rank == self.by_keywords:
            whole = self.rescored(whole, options["text"])
        whole = self.instead("rankings-obey-filters", whole, [x for x in whole if x[0] in records])
        is_cyclic = rank == self.by_decay and self.shape.cycles
        if is_cyclic or rank in (self.by_keywords, self.by_fusion):
            whole = self.instead("rankings-gated", whole, self.gated(whole, options.get("as_of")))
        if rank in (self.by_weights, self.by_keywords):
            by_rule = sorted(whole, key=lambda x: (-x[1], -records[x[0]].relevance, x[0]))
            whole = self.instead("ties", whole, by_rule)
        page = whole[:limit]
        if page == theirs:
            return super().ranking(rank, terms, limit, **options)
        self.differs("post-filter-first", "reject" in options and len(theirs) < len(page))
        for key, _ in page:
            records[key].on_read()
        return page

    def gated(self, ranking, as_of):
        valid_at = partial(self.lib.ValidityField.is_valid_at, self.model, "validity")
        return [found for found in ranking if valid_at(found[0], as_of or self.now)]

    def rescored(self, ranking, text):
        """Popoto's scores on a fresh copy of each partition."""
        if not (self.shape.partitioned or self.has_left_terms):
            return ranking
        records, fresh = self.model.query.all(), []
        for agents in [(agent,) for agent in AGENTS] if self.shape.partitioned else [AGENTS]:
            texts = {record.pk: record.text for record in records if record.agent in agents}
            fresh += self.search_among(texts, text)
        fresh = sorted(fresh, key=lambda found: -found[1])
        cause = "statistics-per-partition" if self.shape.partitioned else "migrate-moves-state"
        self.differs(cause, dict(fresh) != dict(ranking))
        return fresh

    def search_among(self, texts, query):
        self.copies += 1
        lib, name = self.lib, f"{self.model.__name__}Copy{self.copies}"
        body = {"of": lib.KeyField(), "text": lib.StringField(), "by": lib.BM25Field(source="text")}
        copy = type(lib.Model)(name, (lib.Model,), {**body, "__module__": __name__})
        for key, text in texts.items():
            copy.create(of=key, text=text)
        return [(one.of, one._bm25_score) for one in copy.query.keyword_search(query, limit=EVERY)]
