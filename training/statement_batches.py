"""Makes the arrays that the statement model learns from: messages, and pairs of statements."""

import random
import re
from collections import Counter, defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np

from tests.reference import meaning, statements
from tests.reference.statements import KINDS, NEEDS, RELATIONS, SUBJECTS, WORDS
from training.statement_examples import ASSISTANTS, LASTING, PASSING, Group, Line, borrowed, retyped

_VARIANTS = 3
# What one step holds.
_ALONE, _JOINED, _TERMS, _GROUPS, _PER_GROUP = 110, 14, 64, 32, 10
_MOST_TOKENS, _MOST_COMPARED = 64, 28
# Two groups whose first lines are this alike may well be about one rule.
_SAME_RULE = 0.62

_KINDS_OF = {label: (label,) for label in PASSING + ASSISTANTS}
_KINDS_OF |= dict.fromkeys(("old", "same", "also", "detail"), ("states",))
_KINDS_OF |= dict.fromkeys(("new", "again"), ("changes",))
_KINDS_OF |= {"other": ("states", "changes"), "fact": ("states", "changes"), "aside": PASSING}
_KINDS_OF |= {"term": KINDS}
_ALLOWED = {name: np.isin(KINDS, kinds) for name, kinds in _KINDS_OF.items()}

_NEAR_MISSES = ("request", "question", "fault", "guess", "event", "pasted", "chat")
# For an earlier label and a later one. Other pairs of a group are in doubt.
_RELATION_OF = {
    **{("old", later): "apart" for later in (*_NEAR_MISSES, "also", "other")},
    **{(earlier, later): "repeats" for earlier in ("old", "same") for later in ("old", "same")},
    **{(earlier, "new"): "replaces" for earlier in ("old", "same")},
    **{("new", later): "apart" for later in ("detail", "question", "fault", "chat")},
    **{(earlier, "old"): "apart" for earlier in ("also", "other")},
    ("old", "proposal"): "replaces",
    ("new", "again"): "replaces",
    ("new", "old"): "replaces",
    ("new", "new"): "repeats",
    **{("fact", later): "apart" for later in (*_NEAR_MISSES, "fact")},
}
# Some pairs are many and easy, or only mostly right.
_SHARE_OF = {("new", "old"): 0.2, ("new", "new"): 0.15, ("old", "old"): 0.3, ("fact", "fact"): 0.3}
_SHARE_OF |= {("new", later): 0.2 for later in ("question", "fault", "chat")}
_SHARE_OF |= {("fact", later): 0.5 for later in _NEAR_MISSES}
_SHARE_OF |= {("also", "old"): 0.4, ("other", "old"): 0.4, ("same", "old"): 0.3}


class Sentence(NamedTuple):
    """`opens` is None where it is not known whether a new statement starts here."""

    tokens: list[tuple[int, int]]
    label: str
    subjects: tuple[str, ...]
    opens: bool | None


# Its sentences, and the subjects that it calls for if those are known.
Message = tuple[list[Sentence], tuple[str, ...] | None]


class Read(NamedTuple):
    line: Line
    sentences: list[Sentence]
    statement: Sentence

    @property
    def length(self) -> int:
        return sum(len(sentence.tokens) for sentence in self.sentences)


class Batches:
    def __init__(self, groups: list[Group], seed: int) -> None:
        self._rng, self._types = random.Random(seed), {"": 0}
        self._groups = [group for group in groups if group.kind != "loose"]
        lines = [line for group in groups for line in group.lines]
        counts = Counter(
            statements.spelling(token.word)
            for line in dict.fromkeys(lines)
            for token in statements.tokens(line.text.replace("`", "'").lstrip(">~"))
        )
        marks = [statements.SAME_LINE, statements.QUOTATION, "`"]
        self.vocabulary = [*marks, *(word for word, n in counts.most_common(WORDS - 3) if n > 2)]
        extra = self._rng.sample(borrowed(), min(len(lines) // 6, len(borrowed())))
        self._reads = {line: self._variants(line) for line in (*lines, *extra)}
        self._lines = list(self._reads)
        # The lines of a group are also met in its pairs, but without what surrounds their marks.
        grouped = {line for group in self._groups for line in group.lines if "⟦" not in line.text}
        self._terms = [line for line in self._lines if line.label == "term"]
        said = [line for line in self._lines if line.label != "term"]
        self._alone_lines = said + 2 * [line for line in said if line not in grouped]
        self._asked = [
            sentence
            for line in self._lines
            for sentence in self._reads[line][0].sentences
            if line.label == "reply" and sentence.tokens[-1][0] == self._types.get("?")
        ]
        self._fillers = {
            is_project: [
                line
                for group in groups
                if group.is_project == is_project
                for line in group.lines
                if line.label not in (*ASSISTANTS, "yes", "pick", "term") and not line.asked
            ]
            for is_project in (False, True)
        }
        self._is_project = np.array([group.is_project for group in self._groups])
        # Lives of one language meet, or the model would take the language for the topic.
        self._circles: dict[str, list[int]] = defaultdict(list)
        for at, group in enumerate(self._groups):
            self._circles["projects" if group.is_project else group.language].append(at)
        self._likeness = self._likeness_of_groups()

    def word_tables(self) -> dict[str, np.ndarray]:
        """What the network is told of each distinct word."""
        words, known = list(self._types), {word: at for at, word in enumerate(self.vocabulary)}
        spellings = list(map(statements.spelling, words))
        bands = WORDS + np.array(list(map(statements.band, spellings)))
        return {
            "row": np.array([known.get(one, b) for one, b in zip(spellings, bands, strict=True)]),
            "band": bands,
            "edges": np.array(list(map(statements.edges, spellings))),
            "directions": np.array(list(map(statements.directions, spellings)), np.float32),
            "identity": np.array([statements.identity(word) >> 33 for word in words], np.int32),
            "signs": np.array(list(map(statements.signs, words)), np.float32),
            "sums": np.array(list(map(statements.sums, spellings)), np.float32),
            "is_content": np.array(
                [one.isalpha() and (meaning.row_of(one) or 9999) > 1500 for one in spellings]
            ),
        }

    def next(self) -> dict[str, np.ndarray]:
        """Statements come first, each as a message of one sentence, and then whole messages."""
        owners, reads = self._related()
        messages: list[Message] = [([read.statement], None) for read in reads]
        messages += [self._alone() for _ in range(_ALONE)]
        messages += [self._joined() for _ in range(_JOINED)]
        terms = self._rng.sample(self._terms, min(_TERMS, len(self._terms)))
        messages += [(self._reads[line][0].sentences, None) for line in terms]
        made = arrays(messages)
        return (
            made
            | self._pairs(owners, reads)
            | self._across(owners, reads, made["subjects"][: len(reads)])
        )

    def _tokens(self, text: str, opens_line: bool, is_assistant: bool) -> list[tuple[int, int]]:
        return [
            (self._types.setdefault(token.word, len(self._types)), token.shape)
            for token in statements.tokens(text, opens_line, is_assistant)
        ]

    def _variants(self, line: Line) -> list[Read]:
        variants = [line, *(retyped(line, self._rng) for _ in range(_VARIANTS))]
        return list(map(self._read, dict.fromkeys(variants)))

    def _read(self, line: Line) -> Read:
        is_assistant, pieces = line.label in ASSISTANTS, re.split("[⟦⟧]", line.text)
        ends = np.cumsum(list(map(len, pieces)))
        marked = list(zip(ends[::2], ends[1::2], strict=False)) or [(0, ends[-1])]
        parts = list(statements.sentences("".join(pieces)))
        found: list[Sentence] = []
        for start, text, opens_line in parts:
            label = line.label
            if not any(a < start + len(text) - 1 and start < b - 1 for a, b in marked):
                label = "reply" if is_assistant else "aside"
            elif len(parts) > 1 and label in _NEAR_MISSES and label != "pasted":
                label = "aside"
            subjects = line.subjects if label in (*LASTING, "proposal", "term") else ()
            goes_on = bool(found) and found[-1].label == label and len(subjects) == 1
            tokens = self._tokens(text, opens_line, is_assistant)
            found.append(Sentence(tokens, label, subjects, False if goes_on else None))
        if line.asked:
            found.insert(0, Sentence(self._tokens(line.asked, True, True), "reply", (), None))
        whole = [
            token
            for _, text, opens_line in statements.sentences(line.marked)
            for token in self._tokens(text, opens_line, is_assistant)
        ]
        return Read(line, found, Sentence(whole[:_MOST_COMPARED], line.label, line.subjects, None))

    def _draw(self, line: Line) -> Read:
        return self._rng.choice(self._reads[line])

    def _alone(self) -> Message:
        read = self._draw(self._rng.choice(self._alone_lines))
        said, is_bare = read.sentences, read.sentences[0].label not in ASSISTANTS
        if is_bare and read.length <= 12 and self._rng.random() < 0.2:
            said = [self._rng.choice(self._asked), *said]
        return said, read.line.needs

    def _joined(self) -> Message:
        """Several lines as one message."""
        rng = self._rng
        fillers, is_list, said = self._fillers[rng.random() < 0.55], rng.random() < 0.3, []
        for line in rng.sample(fillers, rng.randint(2, 4)):
            first, *rest = self._draw(line).sentences
            follows_one = bool(said) and said[-1].label in LASTING and first.label in LASTING
            tokens = first.tokens
            if said and not is_list and "pasted" not in (line.label, said[-1].label):
                tokens = [*self._tokens("", False, False), *tokens[1:]]
                if said[-1].tokens[-1][1] % 6 != 5:
                    stop = (self._types["."], 11)
                    said[-1] = said[-1]._replace(tokens=[*said[-1].tokens, stop])
            said += [first._replace(tokens=tokens, opens=follows_one or None), *rest]
        return said, None

    def _likeness_of_groups(self) -> np.ndarray:
        def sense(group: Group) -> np.ndarray:
            texts = [line.marked for line in group.lines if line.label in ("old", "new", "fact")]
            return meaning.vectors(" ".join([group.about] * 3 + texts))[0]

        senses = np.array(list(map(sense, self._groups)))
        senses -= senses.mean(axis=0)
        senses /= np.linalg.norm(senses, axis=1, keepdims=True)
        return senses @ senses.T

    def _related(self) -> tuple[list[int], list[Read]]:
        """Groups come with their neighbours, whose lines make hard cases of no relation."""
        rng, owners, reads = self._rng, [], []
        projects, *lives = sorted(self._circles.items(), key=lambda pair: pair[0] != "projects")
        circle = rng.choices([it for _, it in lives], [len(it) for _, it in lives])[0]
        chosen = rng.sample(circle, _GROUPS * 3 // 8)
        while len(chosen) < _GROUPS:
            seed = rng.choice(projects[1])
            near = (
                rng.choice(np.argsort(-self._likeness[seed])[1:80]) if rng.random() < 0.5 else seed
            )
            chosen = list(dict.fromkeys([*chosen, seed, near]))
        for at in chosen:
            lines = self._groups[at].lines
            for place in sorted(rng.sample(range(len(lines)), min(_PER_GROUP, len(lines)))):
                owners.append(at)
                reads.append(self._draw(lines[place]))
        return owners, reads

    def _pairs(self, owners: list[int], reads: list[Read]) -> dict[str, np.ndarray]:
        labels = [read.line.label for read in reads]
        pairs = [
            (a, b, RELATIONS.index(relation))
            for a, earlier in enumerate(labels)
            for b in range(max(a - _PER_GROUP, 0), min(a + _PER_GROUP, len(reads)))
            if a != b and owners[a] == owners[b]
            if (relation := _RELATION_OF.get((earlier, labels[b])))
            and self._rng.random() < _SHARE_OF.get((earlier, labels[b]), 1)
            and (earlier != "fact" or b > a)
        ]
        return {"pairs": np.array(pairs)}

    def _across(
        self, owners: list[int], reads: list[Read], subjects: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Which statements are surely on one topic, and which surely on two."""
        labels, owner = np.array([read.line.label for read in reads]), np.array(owners)
        is_project, is_own = self._is_project[owner], owner[:, None] == owner[None]
        is_slot = np.array([self._groups[at].kind != "together" for at in owners])
        is_alike = self._likeness[np.ix_(owner, owner)] > np.where(
            np.outer(is_slot, is_slot), _SAME_RULE, 0.3
        )
        may_clash = np.where(np.outer(is_project, is_project), is_alike, subjects @ subjects.T > 0)
        is_lasting = np.isin(labels, (*LASTING, "proposal"))
        on_topic = np.isin(labels, ("old", "new", "again", "same", "proposal"))
        # A prompt finds the rule that it bears on by its topic too.
        on_topic |= np.isin(labels, ("request", "question")) & is_slot & is_project
        is_one_life = np.outer(~is_project, ~is_project) & (subjects @ subjects.T > 0)
        together = (
            is_own
            & (is_lasting & ~is_slot)[:, None]
            & ~is_one_life
            & ~np.eye(len(owners), dtype=bool)
        )
        return {
            "same": (is_own | is_one_life)
            & np.outer(on_topic, on_topic)
            & (labels[:, None] != labels[None]),
            "apart": (~is_own & ~may_clash | together)
            & np.outer(is_lasting | is_project, is_lasting),
        }


def _clipped(sentences: list[Sentence]) -> list[Sentence]:
    ends = np.cumsum([len(one.tokens) for one in sentences])
    kept = [one for one, end in zip(sentences, ends, strict=True) if end <= _MOST_TOKENS]
    return kept or [sentences[0]._replace(tokens=sentences[0].tokens[:_MOST_TOKENS])]


def arrays(messages: list[Message]) -> dict[str, np.ndarray]:
    """All tokens end to end, and a row of labels for each sentence. -1 is unknown."""
    kept = [_clipped(said) for said, _ in messages]
    sentences = [one for said in kept for one in said]
    needs = (
        [-1] * NEEDS if its is None else [one in its for one in SUBJECTS[:NEEDS]]
        for _, its in messages
    )
    return {
        "tokens": np.array([token for one in sentences for token in one.tokens]),
        "sentence_lengths": np.array([len(one.tokens) for one in sentences]),
        "message_lengths": np.array([sum(len(one.tokens) for one in said) for said in kept]),
        "sentence_counts": np.array(list(map(len, kept))),
        "kinds": np.array([_ALLOWED[one.label] for one in sentences]),
        "subjects": np.array([_subject_row(one.subjects) for one in sentences]),
        "opens": np.array(
            [-1 if one.opens is None else one.opens for one in sentences], np.float32
        ),
        "needs": np.array(list(needs), np.float32),
    }


@cache
def _subject_row(subjects: tuple[str, ...]) -> np.ndarray:
    return np.isin(SUBJECTS, subjects).astype(np.float32)
