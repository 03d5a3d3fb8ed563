"""Fits recall's weights and the calibration of relevance, through the pipeline itself."""

import json
import random
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from ebbtide.lab._evaluation import fitting, metrics
from ebbtide.lab._evaluation.bench import Arm, Bench
from ebbtide.lab._evaluation.sets import Case, Question, read_set
from ebbtide.memory.context import hits_for
from ebbtide.retrieval import weights as shipped
from ebbtide.retrieval.weights import Tuning

FOLDER = Path(shipped.__file__).parent
LIVES = sorted(Path(__file__).with_name("lives").glob("*.json"))
PLAIN, EMBEDDED = ARMS = Arm("default"), Arm("local", {"embedder": "local"})

# Whatever its size, a set counts as this many questions at least, and at most.
_SET_WEIGHT = (150, 500)
# Embedding is slow, so only conversations up to this long are read with an embedder.
_MOST_EMBEDDED_CHARS = 300_000
_FOLDS = 4
_BORROWED_PROMPTS = 20
# A small bank counts for little. Its questions mostly lack an answer, as few real prompts do.
_SMALL_BANK_WEIGHT, _UNANSWERED_WEIGHT = 0.15, 0.5

Sets = dict[str, list[Case]]
Sections = dict[str, dict[str, float]]


def read_sets(paths: Iterable[Path]) -> Sets:
    return {path.stem: _grouped(path.stem, read_set(str(path)).cases) for path in paths}


def _grouped(name: str, cases: list[Case]) -> list[Case]:
    """Ids such as "ann-week" and "ann-month" are one person's, and so are held out together."""
    stems = [case.group.rsplit("-", 1)[0] for case in cases]
    groups = stems if len(set(stems)) > 1 else [case.group for case in cases]
    pairs = zip(cases, groups, strict=True)
    return [replace(case, id=f"{name}/{case.id}", group=group) for case, group in pairs]


def _arms(case: Case) -> tuple[Arm, ...]:
    is_short = sum(len(message.text) for message in case.messages) <= _MOST_EMBEDDED_CHARS
    return ARMS if is_short else (PLAIN,)


class _Collected(NamedTuple):
    fold: int
    arm: Arm
    between_people: bool
    examples: list[fitting.Example]


class Trainer:
    """A bench embeds all its banks or none, so each arm has its own."""

    def __init__(self, benches: dict[str, Bench], sets: Sets) -> None:
        self._benches, self._sets = benches, sets
        self._collected = [one for cases in sets.values() for one in self._collect(cases)]

    @staticmethod
    def _fold(case: Case, cases: list[Case]) -> int:
        return list(dict.fromkeys(other.group for other in cases)).index(case.group) % _FOLDS

    def _collect(self, cases: list[Case]) -> Iterator[_Collected]:
        asked = sum(bool(question.evidence) for case in cases for question in case.questions)
        weight = np.clip(asked, *_SET_WEIGHT) / asked
        for case in cases:
            for arm in _arms(case):
                bench = self._benches[arm.name]
                examples = [
                    one._replace(shares=one.shares * weight)
                    for one in fitting.collect(bench, case, arm)
                ]
                shape = bench.is_between_people(case, arm)
                yield _Collected(self._fold(case, cases), arm, shape, examples)

    def fitted(self, without_fold: int | None = None) -> Sections:
        sections = {}
        for shape in sorted({one.between_people for one in self._collected}):
            for arm in ARMS:
                examples = [
                    example
                    for one in self._collected
                    if (one.arm, one.between_people) == (arm, shape) and one.fold != without_fold
                    for example in one.examples
                ]
                sections[fitting.section_of(arm, shape)] = fitting.fit(
                    examples, arm, from_scratch=True
                )
        return self._with_borrowed(sections)

    def _with_borrowed(self, sections: Sections) -> Sections:
        """A signal that one shape of chat never shows takes its weight from the other shape."""
        for arm in ARMS:
            for shape in (False, True):
                ours, theirs = (
                    sections.get(fitting.section_of(arm, one)) for one in (shape, not shape)
                )
                some = [
                    one for one in self._collected if (one.arm, one.between_people) == (arm, shape)
                ]
                if ours and theirs:
                    seen = np.any(
                        [e.values.any(axis=0) for one in some for e in one.examples], axis=0
                    )
                    ours |= {
                        name: theirs[name]
                        for name, does in zip(ours, seen, strict=True)
                        if not does
                    }
        return sections

    def held_out(self) -> Iterator[tuple[str, str, float]]:
        """Each set's recall@10 for each arm, by weights that were fitted on the other folds."""
        tunings = [_tuning(self.fitted(fold)) for fold in range(_FOLDS)]
        for name, cases in self._sets.items():
            for arm in ARMS:
                if all(arm in _arms(case) for case in cases):
                    ask = self._benches[arm.name].ask
                    found = [
                        metrics.measures(answer.ids, answer.question.evidence)["recall@10"]
                        for case in cases
                        for answer in ask(
                            case, arm, tunings[self._fold(case, cases)], metrics.DEPTH
                        )
                        if answer.question.evidence
                    ]
                    yield name, arm.name, fmean(found)

    def calibration(self, sections: Sections) -> Sections:
        """Whether a bank has anything for a query, and which of its hits that is."""
        tuning, queries, hits = _tuning(sections), _Regression(), _Regression()
        for case, weight in self._calibration_cases():
            held = {message.id for message in case.messages}
            for arm in ARMS if weight == 1 else [PLAIN]:
                for asked in self._benches[arm.name].candidates(case, arm, tuning, hits_for(800)):
                    evidence = asked.question.evidence
                    has_answer = bool(evidence & held)
                    share = _UNANSWERED_WEIGHT if evidence and not has_answer else 1
                    if asked.hits:
                        queries.add(asked.grounds[0][0], has_answer, weight * share)
                    if has_answer:
                        for (_, grounds), id in zip(asked.grounds, asked.ids, strict=True):
                            hits.add(grounds, id in evidence, weight)
        return {"query": queries.weights(), "hit": hits.weights()}

    def _calibration_cases(self) -> Iterator[tuple[Case, float]]:
        """Each bank gets off-topic prompts, and some are asked again while they are still small."""
        draw = random.Random(0)
        cases = [case for some in self._sets.values() for case in some if _arms(case) == ARMS]
        off_topic = [one for case in cases for one in case.questions if not one.evidence]
        for case in cases:
            if all(question.evidence for question in case.questions):
                yield (
                    replace(
                        case, questions=case.questions + draw.sample(off_topic, _BORROWED_PROMPTS)
                    ),
                    1,
                )
            else:
                yield case, 1
                for size in (1, 4):
                    yield _small(case, size, draw), _SMALL_BANK_WEIGHT


def _small(case: Case, size: int, draw: random.Random) -> Case:
    """A few of its threads, or a few of its statements as facts."""
    evidence = {id for question in case.questions for id in question.evidence}
    if len(case.threads) > size and draw.random() < 0.5:
        threads, facts = dict(draw.sample(list(case.threads.items()), size)), []
    else:
        said = [one for one in case.messages if one.id in evidence and one.role == "user"]
        threads, facts = {}, draw.sample(said, min(2 * size, len(said)))
    questions: list[Question] = [replace(one, asked_at=case.asked_at) for one in case.questions]
    return replace(case, id=f"{case.id}/{size}", threads=threads, facts=facts, questions=questions)


class _Regression:
    def __init__(self) -> None:
        self._names: list[str] = []
        self._rows: list[tuple[list[float], bool, float]] = []

    def add(self, grounds: list[tuple[str, float]], is_so: bool, weight: float) -> None:
        self._names = [name for name, _ in grounds]
        self._rows.append(([value for _, value in grounds], is_so, weight))

    def weights(self) -> dict[str, float]:
        model = LogisticRegression(C=3, fit_intercept=False, solver="newton-cholesky")
        fitted = model.fit(*map(np.array, zip(*self._rows, strict=True))).coef_[0]
        return dict(zip(self._names, fitted.round(3).tolist(), strict=True))


def _tuning(sections: Sections) -> Tuning:
    return Tuning(shipped.default_weights() | sections)


def write(url: str, public: list[Path]) -> None:
    with (
        Bench(url, [PLAIN], "english", lambda: None) as plain,
        Bench(url, [EMBEDDED], "english", lambda: None) as embedded,
    ):
        trainer = Trainer({PLAIN.name: plain, EMBEDDED.name: embedded}, read_sets(LIVES + public))
        for name, arm, recall in trainer.held_out():
            print(f"{name}, {arm}: held-out recall@10 is {recall:.3f}")
        sections = trainer.fitted()
        written = {
            "weights": shipped.default_weights() | sections,
            "relevance": trainer.calibration(sections),
        }
    for name, values in written.items():
        (FOLDER / f"{name}.json").write_text(json.dumps(values, indent=2) + "\n")
