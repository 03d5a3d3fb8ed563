"""Random writes, made on a real store and on plain records alike."""

import math
import random
from dataclasses import replace

import pytest

import ebbtide
from ebbtide import ConfidenceField, SupersessionProtocol
from tests.inspection import second_client
from tests.reference.ranking import DAY, Record

WORDS = ["redis", "cache", "cluster", "deploy", "billing", "queue", "python", "the", "port"]


class Note(ebbtide.Model):
    agent = ebbtide.KeyField()
    name = ebbtide.KeyField()
    text = ebbtide.StringField(default="")
    group = ebbtide.IndexedField(type=int)
    importance = ebbtide.FloatField()
    votes = ebbtide.IntField()
    relevance = ebbtide.DecayingSortedField(base_score_field="importance", partition_by="agent")
    confidence = ebbtide.ConfidenceField()
    validity = ebbtide.ValidityField()
    search = ebbtide.BM25Field(source="text")


def assert_ranked_alike(found, expected):
    assert [key for key, _ in found] == [key for key, _ in expected]
    assert [score for _, score in found] == pytest.approx(
        [score for _, score in expected], rel=1e-12, abs=0
    )


class World:
    """Half of the writes come from a second client, behind the back of the first one's mirror."""

    def __init__(self, store, clock, seed):
        self.random, self.clock, self.agent = random.Random(seed), clock, f"agent{seed}"
        self.stores = (store, second_client(store))
        self.records, self.values, self.evidence = {}, {}, {}
        # Few distinct values make ties, and many make many classes.
        self.bases = self.random.choice(
            [
                lambda: self.random.choice([1.0, 0.5, 0.0, -0.5, None]),
                lambda: self.random.uniform(-1, 1),
                lambda: -self.random.uniform(0.1, 4),
                lambda: 2 ** self.random.uniform(-30, 30),
                lambda: 0.5,
            ]
        )
        self.ages = self.random.choice(
            [
                lambda: self.random.choice([-2, 0, 0.005, 1, 10]),
                lambda: self.random.uniform(0, 400),
                lambda: 3 + self.random.random() / 1000,
                lambda: 0,
            ]
        )

    def write(self, count):
        for _ in range(count):
            with ebbtide.use_store(self.random.choice(self.stores)):
                changes = [self._signal, self._signal, self._close, self._edit, self._delete]
                if self.records and self.random.random() < 0.45:
                    key = self.random.choice(sorted(self.records))
                    self.random.choice([*changes, self._touch])(Note.query.get(key))
                else:
                    self._create()

    def some_time(self):
        return self.clock() + self.random.randint(-6, 3) * DAY

    def with_base(self, field):
        return [replace(r, base=self.values[r.key][field]) for r in self.records.values()]

    def _text(self):
        return " ".join(self.random.choices(WORDS, k=self.random.randrange(7)))

    def _create(self):
        name = "".join(self.random.choices("aBé中-:0", k=self.random.randint(1, 5)))
        values = {"importance": self.bases(), "votes": self.random.randint(-3, 9)}
        values |= {"group": self.random.randrange(3), "text": self._text()}
        said, start = self.clock() - self.ages() * DAY, self.some_time()
        note = Note(agent=self.agent, name=name, relevance=said, validity=start, **values)
        if note.pk not in self.records:
            note.save(skip_auto_now=True)
            self.records[note.pk] = Record(note.pk, said, values["importance"], start=start)
            self.values[note.pk], self.evidence[note.pk] = values, 0

    def _signal(self, note):
        signal, record = self.random.choice([0, 1, self.random.random()]), self.records[note.pk]
        ConfidenceField.update_confidence(note, "confidence", signal)
        self.evidence[note.pk] += 1
        record.confidence += (signal - record.confidence) / (min(self.evidence[note.pk], 20) + 1)

    def _close(self, note):
        record = self.records[note.pk]
        at = max(record.start, self.some_time())
        SupersessionProtocol.invalidate(note, at=at)
        record.end = at if record.end == math.inf else record.end

    def _edit(self, note):
        note.importance = self.records[note.pk].base = self.bases()
        note.text = self._text()
        self.values[note.pk] |= {"importance": note.importance, "text": note.text}
        note.save(skip_auto_now=True)

    def _touch(self, note):
        self.records[note.pk].timestamp = note.touch("relevance")

    def _delete(self, note):
        note.delete()
        del self.records[note.pk], self.values[note.pk]
