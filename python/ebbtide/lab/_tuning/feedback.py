"""True and false notes under feedback that is wrong some of the time."""

from collections.abc import Callable
from functools import partial

from ebbtide.fields.access_tracker import AccessTrackerMixin
from ebbtide.lab._tuning import measures
from ebbtide.lab._tuning.notes import Notes, names, noisy_outcome
from ebbtide.lab._tuning.trial import Scenario, Trial
from ebbtide.recipes.memory_lifecycle import MemoryLifecycle

NOISE_LEVELS = (0.0, 0.1, 0.2, 0.3, 0.4)
_DRAWS, _TOPICS, _DAYS = 6, 3, 24
_BY_DECAY = {"relevance": 1.0}


class _World:
    """Each topic has three true notes and five false. Some are used daily, and others seldom."""

    def __init__(self, trial: Trial, noise: float, *mixins: type) -> None:
        self._trial, self._noise, self.notes = trial, noise, Notes(trial, *mixins)
        every = names(trial, 8 * _TOPICS)
        self.true, self.false = every[: 3 * _TOPICS], every[3 * _TOPICS :]
        self._use = {name: trial.random.random() ** 2 for name in every}
        for at, name in enumerate(every):
            self.notes.add(name, trial.random.uniform(0.4, 0.8), topic=at % _TOPICS)

    def live_a_day(self) -> None:
        trial, notes = self._trial, self.notes
        used = [name for name, chance in self._use.items() if trial.random.random() < chance]
        for name in used:
            if isinstance(note := notes.kept.get(name), AccessTrackerMixin):
                note.on_read(notes.pipeline)
        notes.report({name: noisy_outcome(trial, name in self.true, self._noise) for name in used})
        notes.wait(1)

    def ask(self) -> None:
        for topic in range(_TOPICS):
            self.notes.ask(dict.fromkeys(self.true[topic::_TOPICS], 1.0), _BY_DECAY, topic=topic)


def modulation(noise: float, trial: Trial) -> None:
    """Ranks by decay alone, so confidence counts only through modulation."""
    world = _World(trial, noise)
    for _ in range(_DAYS):
        world.live_a_day()
    for days in (2, 28):
        world.notes.wait(days)
        world.ask()
    world.notes.calibrate(world.true)


def lifecycle(noise: float, trial: Trial) -> None:
    """A tick every third day should forget the false notes, and none of the true."""
    world = _World(trial, noise, AccessTrackerMixin)
    keeper = MemoryLifecycle(world.notes.model, "relevance", tier_field=None)
    for day in range(1, _DAYS + 1):
        world.live_a_day()
        if day % 3 == 0:
            keeper.tick()
    world.ask()
    left = {note.name for note in world.notes.model.query.all()}
    for measure, group in (("true_forgotten", world.true), ("false_forgotten", world.false)):
        trial.measures[measure] = measures.share(len(set(group) - left), len(group))


def scenarios(design: Callable[[float, Trial], None], random_state: int) -> list[Scenario]:
    return [
        Scenario(f"{design.__name__}_{noise}_{draw}", f"{noise:.0%} noise", play, random_state)
        for noise in NOISE_LEVELS
        for play in [partial(design, noise)]
        for draw in range(_DRAWS)
    ]
