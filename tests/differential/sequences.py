"""Seeded sequences of calls. A sequence is plain data, and depends on neither library."""

import random
from dataclasses import dataclass

DAY = 86_400.0
START = 20_000 * DAY

AGENTS = ("ann", "b:ob")
NAMES = ("a", "b-1", "c/*", "d")
KEYS = tuple((agent, name) for agent in AGENTS for name in NAMES)
# Both libraries cut these into the same tokens.
WORDS = ("redis", "python", "docker", "kafka", "linux", "graph", "token", "vector")
SECRETS = ("password=" + "hunter22", "keep this off the record", "4111 " + "1111 " * 3)
KINDS = ("fact", "fable", "rule", None)
TAGS = ("x", "y", "z", 7)
OUTCOMES = ("acted", "used", "dismissed", "deferred", "contradicted")
IDENTITIES = (("user", "plan"), (" User ", "PLAN"), ("user", "city"))


@dataclass(frozen=True)
class Shape:
    """The options of a sequence's model."""

    partitioned: bool
    decay_rate: float
    cycles: tuple
    pressure_rate: float
    initial_confidence: float
    evidence_cap: int
    symmetric: bool
    max_edges: int


@dataclass(frozen=True)
class Step:
    """A call of a `Player` method, and the time at which it is made."""

    now: float
    action: str
    args: dict


@dataclass(frozen=True)
class Sequence:
    seed: int
    shape: Shape
    steps: tuple


def generate(seed, length=50):
    maker = _Maker(seed)
    return Sequence(seed, maker.shape, tuple(maker.step(at) for at in range(length)))


# How often each action is drawn.
ACTIONS = {
    "create": 6, "edit": 5, "hold": 2, "edit_held": 2, "increment": 1, "rename": 1, "delete": 2,
    "batch": 2, "touch": 2, "signal": 4, "outcome": 6, "get": 2, "settle": 2,
    "link": 5, "strengthen": 3, "unlink": 1, "weaken": 1, "linked": 1, "propagate": 3,
    "supersede": 3, "invalidate": 2, "save_and_supersede": 2, "save_and_invalidate": 1,
    "select": 5, "top": 6, "composite": 6, "keywords": 3, "fuse": 2,
    "scale_cycles": 2, "resolve_pressure": 1, "surface": 2, "settle_proposals": 1,
    "predict": 3, "resolve_prediction": 2, "sketches": 2,
}  # fmt: skip


class _Maker:
    """Each action has a method of its name, which draws its arguments."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.now = START
        self.created = []
        is_cyclic = self.chance(0.4)
        self.shape = Shape(
            partitioned=self.chance(0.6),
            decay_rate=self.pick((0.1, 0.5, 1.0)),
            cycles=((DAY, 2.0), (7 * DAY, 0.02, 3600.0)) if is_cyclic else (),
            pressure_rate=self.pick((0.0, 0.1, 0.1)) if is_cyclic else 0.0,
            initial_confidence=self.pick((0.5, 0.5, 0.8, 0.05)),
            evidence_cap=self.pick((20, 2)),
            symmetric=self.chance(0.6),
            max_edges=self.pick((500, 2)),
        )

    def step(self, position):
        self.now += self.pick((1, 60, 3600, DAY, 5 * DAY)) * self.random.uniform(0.5, 1.5)
        self.now = round(self.now, 3)
        action = self.random.choices(list(ACTIONS), list(ACTIONS.values()))[0]
        action = "create" if position < 6 else action
        return Step(self.now, action, getattr(self, action)())

    def chance(self, probability):
        return self.random.random() < probability

    def number(self, low, high, *rare):
        """A number in the range or, now and then, an edge case or a bad value."""
        return self.pick(rare) if rare and self.chance(0.12) else self.random.uniform(low, high)

    def some(self, items, least=1, most=3):
        return self.random.sample(items, self.random.randint(least, min(most, len(items))))

    def maybe(self, probability, **values):
        return {name: value for name, value in values.items() if self.chance(probability)}

    def agent(self):
        return AGENTS[self.chance(0.25)]

    def any_key(self, agent=None):
        return (agent or self.agent(), self.pick(NAMES))

    def key(self, agent=None):
        """Most often the key of a record that was created, which may be gone by now."""
        known = [key for key in self.created if agent in (None, key[0])]
        return self.pick(known) if known and self.chance(0.92) else self.any_key(agent)

    def pair(self):
        first = self.key()
        agent = first[0] if self.chance(0.95) else None
        second = self.key(agent)
        return first, (self.key(agent) if second == first else second)

    def time(self):
        return round(self.now + self.random.uniform(-8, 1) * DAY, 3)

    def text(self):
        return " ".join(self.random.choices(WORDS, k=self.random.randint(1, 5)))

    def values(self):
        return {
            "text": self.pick(SECRETS) if self.chance(0.05) else self.text(),
            "kind": self.pick(KINDS),
            "tags": self.some(TAGS, 0),
            "importance": self.number(0.1, 2, 0.05, -0.6, -1.3) + self.random.random() / 100,
            "bonus": self.number(-1, 3),
            "uses": self.pick((0, 1, 2, "3")) if self.chance(0.97) else "x",
            "rank": self.number(-1, 1, 0.0),
        }

    def changes(self):
        values = self.values()
        return {name: values[name] for name in self.some(list(values), 1, 2)}

    def terms(self):
        choices = {
            "kind": self.pick(KINDS[:3]),
            "kind__in": self.some(KINDS[:3], 0),
            "kind__isnull": self.chance(0.5),
            "kind__startswith": "fa",
            "name__in": self.some(NAMES),
            "name__endswith": self.pick(NAMES)[-1],
            "tags__contains": self.pick(TAGS),
            "tags__any": self.some(TAGS, 0),
            "tags__all": self.some(TAGS, 0, 2),
            "rank__gte": self.number(-1, 0.5, 0.0),
            "rank__lt": self.number(-0.5, 1, 0.0),
            "uses": self.pick((0, 1, 3)),
            "validity__current": self.chance(0.6),
            "validity__as_of": self.time(),
        }
        terms = {name: choices[name] for name in self.some(list(choices), 1, 2)}
        terms = terms if self.chance(0.5) else {}
        if self.chance(0.95 if self.shape.partitioned else 0.3):
            terms["agent"] = self.agent()
        return terms

    def scores(self):
        return {self.key(): self.random.random() for _ in range(3)}

    def create(self):
        fresh = [self.any_key() for _ in range(3)]
        key = next((key for key in fresh if key not in self.created), fresh[0])
        self.created.append(key)
        dated = self.maybe(0.2, validity=self.time(), relevance=self.time())
        return {"key": key, "values": self.values() | dated}

    def edit(self):
        how = self.pick(("whole", "skip_auto_now", "update_fields"))
        return {"key": self.key(), "changes": self.changes(), "how": how}

    def hold(self):
        return {"key": self.key()}

    delete = touch = get = resolve_pressure = hold

    def edit_held(self):
        return {"changes": self.changes()}

    def increment(self):
        return {"key": self.key(), "delta": self.pick((1, -2))}

    def rename(self):
        names = [f"{word}{self.random.randrange(10**6)}" for word in ("old", "new")]
        key = (self.agent(), names[0])
        return {"key": key, "values": self.values(), "to": names[1], "allowed": self.chance(0.7)}

    def batch(self):
        return {"keys": list(dict.fromkeys(self.key() for _ in range(3))), "text": self.text()}

    def signal(self):
        return {"key": self.key(), "signal": self.number(0, 1, 0.5, 0.0, 1.0, 1.5, None)}

    def outcome(self):
        first, second = self.pair()
        keys = list(dict.fromkeys([first, self.key(), self.key()]))
        outcomes = {key: self.pick(OUTCOMES) for key in keys if self.chance(0.9)}
        outcomes |= {first: "ignored"} if self.chance(0.04) else {}
        has_heir = first != second and first[0] == second[0] and self.chance(0.4)
        return {"keys": keys, "outcomes": outcomes, "heir": second if has_heir else None}

    def settle(self):
        return {"key": self.key(), "confirm": self.chance(0.7)}

    def link(self):
        return {"ends": self.pair(), **self.maybe(0.8, weight=self.number(0.1, 1, 1.0, 1.5, -0.2))}

    def strengthen(self):
        return {"ends": self.pair(), **self.maybe(0.8, delta=self.number(0.01, 0.7, 0.0))}

    def unlink(self):
        return {"ends": self.pair()}

    def weaken(self):
        return {"key": self.key(), **self.maybe(0.8, factor=self.number(0, 1, 0.002, 0.0, 1.1))}

    def linked(self):
        options = self.maybe(0.6, min_weight=self.number(0, 0.6), limit=self.pick((1, 2)))
        return {"key": self.key(), **options}

    def propagate(self):
        options = self.maybe(
            0.6,
            depth=self.pick((0, 1, 3)),
            decay_per_hop=self.number(0.3, 0.95, 1.0),
            threshold=self.number(0.001, 0.2),
        )
        return {"seeds": [self.key() for _ in range(self.pick((1, 1, 2)))], **options}

    def supersede(self):
        identity = self.pick(IDENTITIES)
        return {"key": self.key(), "identity": identity, **self.maybe(0.3, at=self.time())}

    def invalidate(self):
        key, heir = self.pair()
        return {"key": key, **self.maybe(0.4, heir=heir, at=self.time())}

    def save_and_supersede(self):
        return self.create() | {"identity": self.pick(IDENTITIES)} | self.maybe(0.3, at=self.time())

    def save_and_invalidate(self):
        args = self.create()
        return args | {"closes": self.key(args["key"][0])} | self.maybe(0.3, at=self.time())

    def select(self):
        order = self.pick((None, "importance", "-importance"))
        terms = self.terms() | ({"nothing": 1} if self.chance(0.03) else {})
        return {"terms": terms, "order": order, "limit": order and self.pick((None, 1, 3))}

    def top(self):
        options = self.maybe(
            0.25, as_of=self.time(), decay_rate=self.number(0.1, 2, 0.0), base_score_field="bonus"
        )
        return {"terms": self.terms(), "n": self.pick((0, 1, 2, 3, 10, 10)), **options}

    def composite(self):
        names = self.some(["relevance", "confidence", "rank", "access_count", "priority"], 1, 4)
        options = self.maybe(
            0.25,
            aggregate=self.pick(("MIN", "MAX", "max", "MEAN")),
            min_score=self.number(0, 1),
            temperature=self.number(0.2, 3, 0.0),
            as_of=self.time(),
            similarity_boost=self.scores(),
            co_occurrence_boost=self.scores(),
            reject=self.key(),
        )
        indexes = {name: self.number(0.1, 1, -0.5) for name in names}
        return {"terms": self.terms(), "indexes": indexes, "limit": self.pick((2, 10)), **options}

    def keywords(self):
        return {"terms": self.terms(), "text": self.text(), "limit": self.pick((2, 10))}

    def fuse(self):
        lists = {name: list(self.scores().items()) for name in self.some(["one", "two", "six"], 0)}
        options = self.maybe(0.4, k=self.pick((1, 10)), weights={"one": self.number(0.2, 3)})
        return {"terms": self.terms(), "lists": lists, "limit": self.pick((2, 10)), **options}

    def scale_cycles(self):
        method = self.pick(("strengthen_cycle", "weaken_cycle"))
        factor = self.maybe(0.5, factor=self.number(0.1, 2, 80.0, 0.0))
        return {"key": self.key(), "method": method, **factor}

    def surface(self):
        return {"keys": [self.key(), self.key()], "partition": self.pick((None, None, "inbox"))}

    def settle_proposals(self):
        partition, ttl = self.pick((None, None, "inbox")), self.pick((None, 3 * DAY))
        return {"key": self.key(), "partition": partition, "ttl": ttl}

    def predict(self):
        guess = {"x": self.random.uniform(-10, 10), "s": self.pick("ab"), "n": self.pick((0, 5))}
        return {"key": self.key(), "values": {name: guess[name] for name in self.some(list(guess))}}

    resolve_prediction = predict

    def sketches(self):
        return {"text": " ".join(self.some([*WORDS, "zebra"], 1, 2))}
