"""Recall's signals, written to be obviously right. Each text is one chunk of regular words.

Queries come already understood: their periods and the kind of answer wanted are given.
"""

import math
import re
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean

from ebbtide._core import tokenize
from tests.reference import meaning

DAY = 86_400
ROLES = ("user", "assistant")
# The days that a phrase means, from the start of the day on which it is said.
MENTIONS = {"yesterday": (-1, 0), "tomorrow": (1, 2), "last week": (-10, 0)}
FIRST_PERSON = r"(?i)\b(i|me|my|we|our)\b"


@dataclass(eq=False)
class Entry:
    text: str
    at: float
    speaker: str | None = None
    thread: str | None = None
    importance: float = 0.5

    @cached_property
    def name(self):
        return [] if self.speaker in (None, *ROLES) else tokenize(self.speaker)

    @cached_property
    def words(self):
        return tokenize(self.text)

    @cached_property
    def terms(self):
        return self.name + self.words

    @property
    def is_assistant(self):
        return self.speaker == "assistant"

    @cached_property
    def manner(self):
        """What its sentences do, in 255ths."""
        sentences = re.split(r"(?<=[.!?]) ", self.text)
        sizes = [len(meaning.words(one)) for one in sentences]

        def chances(head):
            return [chance(meaning.wording(one)[head]) for one in sentences]

        found = {head: max(chances(head)) for head in ("tells", "prefers", "declines")}
        found |= {head: fmean(chances(head), sizes) for head in ("requests", "offers")}
        if not self.thread:
            found |= {"tells": 1, "requests": 0}
        its = ("declines", "offers") if self.is_assistant else ("tells", "prefers", "requests")
        return {head: round(255 * value) / 255 * (head in its) for head, value in found.items()}

    def has(self, pattern):
        return bool(re.search(pattern, self.text))

    def terms_in_sentences(self, pattern):
        sentences = re.split(r"(?<=[.!?]) ", self.text)
        return [term for one in sentences if re.search(pattern, one) for term in tokenize(one)]


@dataclass
class Query:
    text: str
    wants: str = ""
    periods: list = field(default_factory=list)
    # Without its speakers' names.
    topic: str = ""
    asks_assistant: bool = False


def chance(log_odds):
    return 1 / (1 + math.exp(-log_odds))


def rarity(documents, holders):
    return math.log(1 + (documents - holders + 0.5) / (holders + 0.5))


def bm25(documents, terms):
    """The score of each document, given as a dict of lists of terms."""
    lengths = [len(document) for document in documents.values() if document]
    scores = dict.fromkeys(documents, 0.0)
    for term in terms:
        counts = {key: doc.count(term) for key, doc in documents.items() if term in doc}
        for key, count in counts.items():
            length = len(documents[key]) * len(lengths) / sum(lengths)
            saturated = count * 2.2 / (count + 1.2 * (0.25 + 0.75 * length))
            scores[key] += rarity(len(lengths), len(counts)) * saturated
    return scores


def fingerprint(term):
    """Wording is compared by 14 bits of FNV-1a, so two terms are now and then taken for one."""
    state = 0x811C9DC5
    for byte in term.encode():
        state = (state ^ byte) * 0x01000193 % 2**32
    return (state ^ state >> 14) % 2**14


def joined(entries):
    return [term for entry in entries for term in entry.terms]


def scaled(scores, top, among):
    best = max((scores[key] for key in among), default=0)
    return {key: score * top / best if best else 0.0 for key, score in scores.items()}


class Reading:
    """One query's view of entries, oldest first. `cosines` is by entry."""

    def __init__(self, entries, query, cosines=None, floor=0.3):
        self.entries, self.query, self.cosines = entries, query, cosines
        self.threads = {}
        for entry in entries:
            if entry.thread:
                self.threads.setdefault(entry.thread, []).append(entry)
        self.holders = {}
        for entry in entries:
            for term in set(entry.terms):
                self.holders.setdefault(term, []).append(entry)
        self.all_names = {term for entry in entries for term in entry.name}
        self.terms = list(dict.fromkeys(tokenize(query.text)))
        self.names = [term for term in self.terms if term in self.all_names]
        self.topic = [t for t in self.terms if t in self.holders and t not in self.names]
        self.breadth = math.log(min(max(len(self.topic), 1), 8))
        words = len(query.text.split())
        self.emphasis = 6 if words <= min(3, len(self.terms)) and "?" not in query.text else 1
        self.topic_text = query.topic or query.text
        likeness = {e: meaning.cosines(self.topic_text, e.text) for e in entries}
        self.senses = {entry: sense for entry, (sense, _) in likeness.items()}
        self.subjects = {entry: subject for entry, (_, subject) in likeness.items()}
        near = [entry for entry in entries if self.subjects[entry] >= 0.25]
        self.guesses = set(sorted(near, key=self.subjects.get, reverse=True)[:512])
        self.length = min(len(re.findall(r"\w+", query.text)) / 40, 1)
        self._score_keywords(floor)
        if cosines:
            mean = sum(cosines.values()) / (len(cosines) + 1)
            span = max(floor, *cosines.values()) - mean
            self.meaning = {e: max((cosine - mean) / span, -1) for e, cosine in cosines.items()}

    def _score_keywords(self, floor):
        turns = [entry for entry in self.entries if entry.thread]
        text = bm25({entry: entry.terms for entry in self.entries}, self.terms)
        windows = bm25({turn: joined(self.window(turn)) for turn in turns}, self.topic)
        threads = bm25({name: joined(its) for name, its in self.threads.items()}, self.topic)
        self.candidates = [
            entry
            for entry in self.entries
            if text[entry]
            or windows.get(entry)
            or any(start <= entry.at < end for start, end in self.query.periods)
            or (self.cosines and self.cosines[entry] >= floor)
            or entry in self.guesses
        ]
        self.best_text = max(text.values())
        self.text = scaled(text, 1, text)
        top = max((self.text[turn] for turn in turns), default=0) if self.best_text else 1
        self.windows, self.thread = scaled(windows, top, windows), scaled(threads, top, threads)

    def before(self, entry):
        """Nearest first."""
        thread = self.threads.get(entry.thread, [entry])
        return thread[: thread.index(entry)][::-1]

    def after(self, entry):
        thread = self.threads.get(entry.thread, [entry])
        return thread[thread.index(entry) + 1 :]

    def window(self, entry):
        return [*self.before(entry)[:2], entry, *self.after(entry)[:2]]

    def rarity(self, term):
        return rarity(len(self.entries), len(self.holders[term]))

    def coverage(self, terms):
        held = sum(self.rarity(term) for term in self.topic if term in terms)
        return held and held / sum(map(self.rarity, self.topic))

    def related_forms(self, entry):
        total = 0
        for term in self.terms:
            if term in self.names or term in entry.terms:
                continue
            forms = [
                other
                for other in self.holders
                if min(len(term), len(other)) >= 4
                and (term + other).isalpha()
                and (term.startswith(other) or other.startswith(term))
            ]
            if any(form in entry.terms for form in forms):
                holders = sum(len(self.holders[form]) for form in forms)
                total += rarity(len(self.entries), min(holders, len(self.entries)))
        return min(total / self.best_text, 1) if self.best_text else 0

    def nearby(self, entry):
        felt = [(entry, 1)]
        felt += [(turn, 0.85**gap) for gap, turn in enumerate(self.before(entry)[:8], 1)]
        felt += [(turn, 0.7**gap) for gap, turn in enumerate(self.after(entry)[:4], 1)]
        return sum(
            self.coverage([term]) * max((x for turn, x in felt if term in turn.terms), default=0)
            for term in self.topic
        )

    def question_before(self, entry):
        earlier = self.before(entry)[:4]
        while earlier and earlier[0].speaker == entry.speaker:
            earlier.pop(0)
        for turn in earlier:
            if turn.speaker != earlier[0].speaker:
                break
            if "?" in turn.text:
                return turn
        return None

    def asks_the_same(self, entry):
        return entry.manner["requests"] * max(2 * self.senses[entry] - 1, 0)

    def dates(self, entry):
        periods, day = self.query.periods, entry.at // DAY * DAY
        gaps = [max(start - entry.at, entry.at - end, 0) for start, end in periods]
        return {
            "on_date": any(start <= entry.at < end for start, end in periods),
            "near_date": max(((1 + gap / (28 * DAY)) ** -2 for gap in gaps), default=0),
            "mentions_date": any(
                entry.has(phrase) and day + first * DAY < end and start < day + last * DAY
                for phrase, (first, last) in MENTIONS.items()
                for start, end in periods
            ),
        }

    def table_signals(self, entry):
        manner, subject, is_assistant = entry.manner, self.subjects[entry], entry.is_assistant
        words = len(re.findall(r"\w+", self.query.text))
        goes_on = len(re.findall(r"[.?!]( |$)", self.query.text)) > 2
        return {
            "subject": subject,
            "same_subject": max(subject - 0.4, 0),
            "assistant": is_assistant,
            "assistant_subject": is_assistant * subject,
            "assistant_asked": is_assistant and self.query.asks_assistant,
            "assistant_goes_on": is_assistant * goes_on * min(max((words - 20) / 30, 0), 1),
            "prefers_task": manner["prefers"]
            * chance(-meaning.wording(self.query.text)["recalls"]),
            **{head: manner[head] for head in ("tells", "prefers", "declines", "offers")},
        }

    def cheap_signals(self, entry):
        is_turn, text, wants = bool(entry.thread), self.text[entry], self.query.wants
        has_name = entry.has(r"(^| )[a-z]+ [A-Z][a-z]")
        if entry.name:
            is_theirs = bool(self.names) and self.names[0] in entry.name
        else:
            is_theirs = not is_turn and any(name in entry.terms for name in self.names)
        signals = {
            "text": text * self.emphasis,
            "long_text": text * self.length,
            **self.table_signals(entry),
            "related_forms": self.related_forms(entry),
            "window": self.windows.get(entry, text),
            "thread": self.thread.get(entry.thread, text) * self.breadth,
            "speaker": is_theirs,
            "only_speaker": is_theirs and len(self.names) == 1,
            **self.dates(entry),
            "answers_when": wants == "time" and entry.has("|".join(MENTIONS)),
            "answers_which": wants == "name" and has_name,
            "answers_how_many": wants == "number" and entry.has(r"\b(\d+|two)\b"),
            "name": is_turn and has_name,
            "brevity": is_turn and max(1 - len(entry.words) / 16, 0) ** 2,
        }
        if self.cosines:
            signals["meaning"] = self.meaning[entry]
            signals["window_meaning"] = max(map(self.meaning.get, self.window(entry)))
            thread = self.threads.get(entry.thread, [entry])
            signals["thread_meaning"] = max(map(self.meaning.get, thread))
        return signals

    def rough(self, entry, weights):
        signals = self.cheap_signals(entry)
        signals |= {"coverage": signals["window"] * self.breadth, "nearby": signals["window"]}
        return sum(weights[name] * value for name, value in signals.items())

    def rare_terms(self, entry, seeds):
        """`seeds` maps each of the leading turns to its rough match."""
        says = {seed: math.exp((match - max(seeds.values())) / 2) for seed, match in seeds.items()}
        total = 0
        for seed in says.keys() - {entry}:
            shared = set(seed.words) & set(entry.terms) - set(self.terms) - self.all_names
            rare = sum(self.rarity(term) for term in shared if len(self.holders[term]) <= 10)
            total += min(rare / rarity(len(self.entries), 1), 1) * says[seed] / sum(says.values())
        return total

    def signals(self, entry, seeds):
        recent = [term for turn in [entry, *self.before(entry)[:4]] for term in turn.terms]
        signals = self.cheap_signals(entry) | {
            "coverage": self.coverage(recent) * self.breadth,
            "nearby": self.nearby(entry),
            "first_person": self.coverage(entry.terms),
            "window_sense": max(map(self.senses.get, self.window(entry))),
            "nearest_words": meaning.nearest_words(self.topic_text, entry.text),
            "same_question": self.asks_the_same(entry),
        }
        if not entry.is_assistant:
            reply = next((turn for turn in self.after(entry)[:4] if turn.is_assistant), entry)
            signals |= {"reply_sense": self.senses[reply], "reply_subject": self.subjects[reply]}
            if self.cosines:
                signals["reply_meaning"] = self.meaning[reply]
        if entry.thread:
            signals["first_person"] = self.coverage(entry.terms_in_sentences(FIRST_PERSON))
            signals["rare_terms"] = self.rare_terms(entry, seeds)
        for previous in self.before(entry)[:1]:
            known = set(map(fingerprint, previous.words))
            signals["echo"] = sum(fingerprint(t) in known for t in entry.words) / len(entry.words)
        if question := self.question_before(entry):
            signals["asked"] = self.coverage(question.terms_in_sentences(r"\?$"))
            if entry.is_assistant:
                answers = 1 - entry.manner["declines"]
                signals["same_question"] = -answers * self.asks_the_same(question)
            signals["asked_sense"] = self.senses[question]
            if self.cosines:
                signals["asked_meaning"] = self.meaning[question]
        return signals


def with_prior(match, entry, prior, now):
    freshness = (max((now - entry.at) / DAY, 0.01) / 0.01) ** -0.1
    score = match + abs(match) * prior["recency"] * freshness
    return score + abs(score) * prior["importance"] * entry.importance / (1 + entry.importance)


def leaders(reading, weights, prior, now):
    """The signals of the 64 candidates that the first pass puts first."""
    rough = {entry: reading.rough(entry, weights) for entry in reading.candidates}
    best = sorted(rough, key=lambda e: (-with_prior(rough[e], e, prior, now), -e.at))[:64]
    seeds = {entry: rough[entry] for entry in best[:5] if entry.thread}
    return {entry: reading.signals(entry, seeds) for entry in best}
