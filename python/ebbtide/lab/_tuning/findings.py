"""Sets a run's figures beside those that Popoto's tuning guide publishes.

The scenarios are not Popoto's, so a verdict compares the rating or the direction, not the digits.
"""

from collections.abc import Iterator

from ebbtide.lab._tuning import knobs
from ebbtide.lab._tuning.analysis import MEDIUM, most_sensitive
from ebbtide.lab._tuning.trial import NDCG, Record

_RATINGS = {
    "CO_OCCURRENCE_INITIAL_WEIGHT": (0.144, "High"),
    "WILSON_CI_THRESHOLD": (0.130, "High"),
    "CO_OCCURRENCE_DECAY_PER_HOP": (0.112, "High"),
    "WF_MIN_THRESHOLD": (0.068, "Medium"),
    "DECAY_RATE": (0.067, "Medium"),
    "COMPETITIVE_SUPPRESSION_SIGNAL": (0.053, "Medium"),
}
_STRENGTHEN, _IMPORTANCE = "ACTED_CYCLE_STRENGTHEN_FACTOR", "default_importance"
_SCHEDULING = "temporal_scheduling"
_RATE = 648 / 5
_TIER_TITLES = [f"tier {tier}" for tier in knobs.TIERS]
_FIELD_CONSTANTS = [knob.name for tier in knobs.FIELD_TIERS for knob in knobs.GROUPS[tier]]

# Our figure, and whether it agrees: None if the two cannot be compared.
Finding = tuple[str, bool | None]
_NOT_RUN: Finding = ("not measured in this run", None)
_VERDICTS = {True: "reproduced", False: "not reproduced", None: "not comparable"}


class _Comparison:
    def __init__(self, results: Record) -> None:
        self._results = results
        self._swept: dict[str, Record] = {}
        for swept in results["sensitivities"]:
            # A constant of two tiers is rated in the first.
            is_again = swept["experiment"] == "tier 4" and swept["constant"] in _FIELD_CONSTANTS
            if swept["experiment"] in _TIER_TITLES and swept["rating"] and not is_again:
                self._swept[swept["constant"]] = swept

    def rows(self) -> Iterator[tuple[str, str, Finding]]:
        yield "Sensitive constants", "6 of 26 exceed 0.05", self._sensitive()
        for name, (figure, rating) in _RATINGS.items():
            yield name, f"{figure:.3f}, {rating}", self._rating(name, rating)
        yield "Other rated constants", "Low", self._others()
        yield _STRENGTHEN, "cliff under 1.0: scheduling falls 23%", self._strengthening()
        yield _IMPORTANCE, "cliff between 0.1 and 0.3: gap of 1.0", self._importance()
        yield "Pair 3", "strong interaction", self._pairs([3], True)
        yield "Pairs 1, 2, 4, 5", "no interaction", self._pairs([1, 2, 4, 5], False)
        yield "Defaults", "all in safe ranges", self._defaults()
        yield "Full run", "about 648 evaluations in about 5 seconds", self._rate()

    def _sensitive(self) -> Finding:
        count = sum(swept["variance"] > MEDIUM for swept in self._swept.values())
        ours = f"{count} of {len(self._swept)}; the guide does not list its 26"
        return (ours, None) if self._swept else _NOT_RUN

    def _rating(self, name: str, published: str) -> Finding:
        if not (swept := self._swept.get(name)):
            return _NOT_RUN
        figures = (f"{swept['variance']:.3f}, {swept['rating']}", most_sensitive(swept))
        return "; ".join(filter(None, figures)), swept["rating"] == published

    def _others(self) -> Finding:
        others = [name for name in _FIELD_CONSTANTS if name not in (*_RATINGS, _STRENGTHEN)]
        if not self._swept.keys() >= set(others):
            return _NOT_RUN
        above = [name for name in others if self._swept[name]["rating"] != "Low"]
        ours = f"{len(others) - len(above)} of {len(others)} are Low"
        return ours + (f"; not {', '.join(above)}" if above else ""), not above

    def _cliffs(self, name: str) -> list[Record]:
        return [cliff for cliff in self._results["cliffs"] if cliff["constant"] == name]

    def _strengthening(self) -> Finding:
        swept = self._swept.get(_STRENGTHEN)
        if not swept or _SCHEDULING not in swept["families"]:
            return _NOT_RUN
        curve = dict(
            zip(swept["values"], swept["families"][_SCHEDULING]["curves"][NDCG], strict=True)
        )
        falls = any(
            cliff["scenario"] == _SCHEDULING and cliff["beyond"] < cliff["edge"] <= 1
            for cliff in self._cliffs(_STRENGTHEN)
        )
        return "scheduling scores " + ", ".join(
            f"{curve[v]:.2f} at {v}" for v in (0.5, 0.8, 1.0)
        ), falls

    def _importance(self) -> Finding:
        if not (swept := self._swept.get(_IMPORTANCE)):
            return _NOT_RUN
        found: dict[tuple[float, float], float] = {}
        for cliff in self._cliffs(_IMPORTANCE):
            step = cliff["beyond"], cliff["edge"]
            found[step] = max(found.get(step, 0), cliff["drop"])
        steps = [f"cliff between {a} and {b}: gap of {gap:.2f}" for (a, b), gap in found.items()]
        return "; ".join(steps) or f"no cliff; {swept['variance']:.3f}", (0.1, 0.3) in found

    def _pairs(self, numbers: list[int], interact: bool) -> Finding:
        measured = {tuple(one["constants"]): one for one in self._results["interactions"]}
        pairs = [measured.get(knobs.FIELD_PAIRS[number - 1], {}) for number in numbers]
        if not all(pair.get("cells") for pair in pairs):
            return _NOT_RUN
        figures = ", ".join(f"{pair['largest_residual']:.3f}" for pair in pairs)
        return f"largest residual {figures}", all(pair["interacts"] == interact for pair in pairs)

    def _defaults(self) -> Finding:
        if not self._swept:
            return _NOT_RUN
        behind = [name for name, swept in self._swept.items() if _shortfall(swept) > MEDIUM]
        count = len(self._swept)
        ours = f"{count - len(behind)} of {count} are within {MEDIUM} of their best value"
        return ours + (f"; not {', '.join(behind)}" if behind else ""), not behind

    def _rate(self) -> Finding:
        run = self._results["run"]
        if not run["tier_evaluations"]:
            return _NOT_RUN
        rate = run["evaluations_per_second"]
        ours = (
            f"{run['tier_evaluations']:,} in {run['tier_seconds']:.1f} seconds: {rate:.0f} a second"
        )
        # Generated scenarios are several times the size of the fixed ones.
        return ours, None if self._results["generated_scenarios"] else rate >= _RATE


def _shortfall(swept: Record) -> float:
    curve: list[float] = swept["curves"][NDCG]
    return max(curve) - curve[list(swept["values"]).index(swept["default"])]


def compare(results: Record) -> list[Record]:
    return [
        {"subject": subject, "published": published, "ours": ours, "verdict": _VERDICTS[agrees]}
        for subject, published, (ours, agrees) in _Comparison(results).rows()
    ]
