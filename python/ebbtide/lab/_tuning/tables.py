"""The results as rows of text, for the terminal and for the report. The first row is the header."""

from ebbtide.lab._tuning.analysis import most_sensitive
from ebbtide.lab._tuning.trial import Record

Rows = list[list[str]]


def number(value: float) -> str:
    return f"{value:.4g}"


def gain(mean: float | None, interval: list[float] | None = None) -> str:
    if mean is None:
        return "error"
    return f"{mean:+.3f}" + (f" [{interval[0]:+.3f}, {interval[1]:+.3f}]" if interval else "")


def by_experiment(results: Record) -> dict[str, list[Record]]:
    """Each experiment's sweeps, the most sensitive first."""
    groups: dict[str, list[Record]] = {}
    for swept in results["sensitivities"]:
        groups.setdefault(swept["experiment"], []).append(swept)
    return {
        title: sorted(sweeps, key=lambda swept: -(swept["variance"] or 0))
        for title, sweeps in groups.items()
    }


def cliffs_of(results: Record, swept: Record) -> list[Record]:
    place = ("experiment", "constant")
    return [one for one in results["cliffs"] if all(one[key] == swept[key] for key in place)]


def sensitivities(results: Record, sweeps: list[Record]) -> Rows:
    rows = [
        ["constant", "default", f"range of {sweeps[0]['measure']}", "rating", "cliffs", "widest"]
    ]
    for swept in sweeps:
        figure = "error" if swept["rating"] is None else f"{swept['variance']:.3f}"
        count = str(len(cliffs_of(results, swept)) or "")
        where = most_sensitive(swept) if len(swept["families"]) > 1 else ""
        rows.append(
            [
                swept["constant"],
                number(swept["default"]),
                figure,
                swept["rating"] or "",
                count,
                where,
            ]
        )
    return [row if any(row[-1] for row in rows[1:]) else row[:-1] for row in rows]


def points(swept: Record) -> Rows:
    """Every measure at every value. A star marks the default."""
    rows = [["value", *swept["curves"]]]
    for at, value in enumerate(swept["values"]):
        label = number(value) + "*" * (value == swept["default"])
        rows.append([label, *(f"{curve[at]:.3f}" for curve in swept["curves"].values())])
    if swept["gain_intervals"]:
        curve = swept["curves"][swept["measure"]]
        base = curve[swept["values"].index(swept["default"])]
        rows[0].append("gain [95% interval]")
        for row, mean, interval in zip(rows[1:], curve, swept["gain_intervals"], strict=True):
            row.append("" if row[0].endswith("*") else gain(mean - base, interval))
    return rows


def cliffs(found: list[Record]) -> Rows:
    return [["scenario", "last good value", "next value", "drop", "relative"]] + [
        [
            c["scenario"],
            number(c["edge"]),
            number(c["beyond"]),
            f"{c['drop']:.3f}",
            f"{c['relative_drop']:.0%}",
        ]
        for c in found
    ]


def interactions(results: Record) -> Rows:
    rows = [["pair", "largest residual", "interacts", "largest in a family"]]
    for pair in results["interactions"]:
        name = " × ".join(pair["constants"])
        if not pair["cells"]:
            rows.append([name, "error", "", ""])
            continue
        family, most = max(pair["families"].items(), key=lambda item: item[1])
        where = f"{most:.3f} in {family}" if most else ""
        rows.append(
            [name, f"{pair['largest_residual']:.3f}", "yes" if pair["interacts"] else "no", where]
        )
    return rows


def findings(results: Record) -> Rows:
    columns = ["subject", "published", "ours", "verdict"]
    return [columns] + [[row[column] for column in columns] for row in results["findings"]]


def ratchet_diff(ratchet: Record) -> list[str]:
    """Only an accepted change has - and + lines."""
    lines = [f"Trained on {len(ratchet['training'])}, validated on {len(ratchet['validation'])}."]
    for one in sorted(
        ratchet["decisions"], key=lambda one: ("accept", "reject", "keep").index(one["decision"])
    ):
        name, old, new = one["constant"], number(one["default"]), number(one["proposed"])
        if one["decision"] == "keep":
            lines.append(f"  {name} = {old}: keep, as {one['reason']}")
            continue
        is_accepted = one["decision"] == "accept"
        lines += (
            [f"- {name} = {old}", f"+ {name} = {new}"]
            if is_accepted
            else [f"  {name} = {old}, not {new}"]
        )
        validation = gain(one["validation_gain"], one["validation_interval"])
        lines.append(f"      training {gain(one['training_gain'])}, validation {validation}")
        lines.append(f"      {one['decision']}: {one['reason']}")
    if not ratchet["accepted"]:
        return [*lines, "No change is accepted."]
    joint = gain(ratchet["joint_gain"], ratchet["joint_interval"])
    return [*lines, f"The accepted changes together gain {joint} in validation."]


def headline(results: Record) -> str:
    run, evaluations = results["run"], results["evaluations"]
    parts = [f"{len(evaluations):,} evaluations in {run['wall_seconds']:.1f} s"]
    parts.append(f"{sum(one['error'] is not None for one in evaluations):,} errors")
    parts.append(f"random state {results['random_state']}")
    if run["query_ms"]:
        parts.append(
            "queries " + ", ".join(f"{p} {ms:.2f} ms" for p, ms in run["query_ms"].items())
        )
    return "; ".join(parts)
