"""The three fixed scenarios of tiers 1 to 3."""

from itertools import pairwise

from ebbtide.lab._tuning.notes import Notes
from ebbtide.lab._tuning.trial import Scenario, Trial

# Name, importance, and age in days.
_FACTS = [
    ("penicillin_allergy", 0.95, 60),
    ("contract_deadline", 0.9, 5),
    ("backup_policy", 0.8, 30),
    ("manager_name", 0.7, 90),
    ("time_zone", 0.65, 14),
    ("preferred_editor", 0.5, 2),
    ("team_size", 0.45, 45),
    ("meeting_room", 0.35, 1),
    ("coffee_order", 0.3, 7),
    ("parking_spot", 0.2, 0.5),
    ("lunch_menu", 0.15, 0.1),
    ("weather", 0.1, 0.2),
    ("greeting", 0.05, 0),
]
_CHAIN = [("alert", 0.6, 4), ("slow_query", 0.5, 4), ("missing_index", 0.45, 3), ("fix", 0.55, 3)]
_DISTRACTORS = [
    ("roadmap", 0.65, 6),
    ("hiring", 0.55, 2),
    ("offsite", 0.5, 1),
    ("licence", 0.45, 5),
    ("printer", 0.35, 1),
]
# Name, importance, and whether it has just been done.
_TASKS = [
    ("backups", 0.8, True),
    ("invoices", 0.7, False),
    ("triage", 0.6, False),
    ("standup", 0.55, True),
    ("metrics", 0.5, False),
    ("inbox", 0.4, False),
    ("logs", 0.35, True),
    ("plants", 0.3, False),
]


def factual_recall(trial: Trial) -> None:
    """The facts of importance 0.5 or more should lead, in that order."""
    notes = Notes(trial)
    for fact in _FACTS:
        notes.add(*fact)
    notes.ask({name: importance for name, importance, _ in _FACTS if importance >= 0.5})


def multi_step_reasoning(trial: Trial) -> None:
    """A chain was followed twice. Each of its steps should bring back the other three."""
    notes, chain = Notes(trial), [name for name, _, _ in _CHAIN]
    for note in _CHAIN + _DISTRACTORS:
        notes.add(*note)
    for edge in pairwise(chain):
        notes.link(*edge)
        notes.strengthen(*edge)
        notes.strengthen(*edge)
    for step in chain:
        notes.ask_around(step, dict.fromkeys(chain, 1.0))


def temporal_scheduling(trial: Trial) -> None:
    """After ten days, three daily tasks are done. The others should lead all through that day."""
    notes = Notes(trial, cyclic=True)
    for name, importance, _ in _TASKS:
        notes.add(name, importance)
    notes.wait(10)
    notes.report({name: "acted" for name, _, is_done in _TASKS if is_done})
    for _ in range(4):
        notes.wait(0.25)
        notes.ask({name: 1.0 for name, _, is_done in _TASKS if not is_done}, {"relevance": 1.0})


SCENARIOS = [
    Scenario(play.__name__, play.__name__, play)
    for play in (factual_recall, multi_step_reasoning, temporal_scheduling)
]
