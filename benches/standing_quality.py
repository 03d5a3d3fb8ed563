"""How often the statement model is wrong, on sets that no weight was fitted on.

    python -m benches.standing_quality [--errors] [SET.json...]

The sets are those of training/held_out by default. Each is one of three kinds:

  rules   a rule, and a later message that changes it or only seems to. Each has its own bank
  lives   months of a user's chat, with the facts that changed and those that did not
  crowd   200 rules, 70 of them changed later, in one bank of 20,000 turns of other work
"""

import argparse
import json
import random
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from ebbtide import CodingMemory, Memory, Store
from ebbtide.memory import overruling
from tests import servers

HELD_OUT = Path(__file__).parents[1] / "training/held_out"
_DAY, _START, _LABEL, _CROWD_TURNS = 86_400, 1_750_000_000, "amended later", 20_000
# For these measures, true is an error.
_HARMS = ("stale", "wrongly", "junk")
# A measure, its value, the group that it also counts for, and what to print if it is an error.
Finding = tuple[str, bool, str, str]


def _unlabelled(text: str) -> str:
    return "\n".join(line for line in text.splitlines() if _LABEL not in line)


def _tell(memory: Memory, messages: list[dict[str, str]], day: float) -> list[str]:
    dated = [
        {"role": one["role"], "content": one["text"], "time": _START + day * _DAY + 30 * at}
        for at, one in enumerate(messages)
    ]
    return memory.ingest(dated, thread=f"day {day}").ids


def rules(cases: list[dict[str, Any]], store: Store) -> Iterator[Finding]:
    for case in cases:
        coding = CodingMemory(bank="project", user_bank="user", store=store)
        shown = f"{case['kind']}: " + " => ".join(
            " / ".join(one["text"] for one in case[part]) for part in ("before", "after")
        )
        told = _tell(coding.project, case["before"], 0)
        before = _unlabelled(coding.briefing(set_up=True))
        _tell(coding.project, case["after"], 9)
        after = _unlabelled(coding.briefing(set_up=True)).splitlines()
        yield "briefed", (case["stale"] or case["current"]) in before, "", shown
        if case["stale"]:
            is_stale = any(case["stale"] in line and case["current"] not in line for line in after)
            yield "followed", case["current"] in "".join(after) and not is_stale, "", shown
        else:
            rule = coding.project.get(told[0])
            yield "wrongly_amended", bool(rule and rule.amended_by), "", shown
            if case["kind"] not in ("near/other-scope", "near/addition", "near/reaffirm"):
                yield "junk_briefed", bool({*after} - {*before.splitlines()}), "", shown
        coding.project.erase()


def lives(people: list[dict[str, Any]], store: Store) -> Iterator[Finding]:
    for person in people:
        memory, language = Memory(person["id"], store=store), person["language"]
        for session, turns in groupby(person["turns"], key=lambda turn: turn["session"]):
            memory.ingest(list(turns), thread=str(session))
        entries = {entry.source_id: entry for entry in memory}
        for asked in person["questions"]:
            found = [hit.source_id for hit in memory.recall(asked["question"])]
            first = next((id for id in found if id in asked["evidence"] + asked["stale"]), None)
            said = (entries[id].text for id in (asked["stale"][0], asked["evidence"][0]))
            yield "current_first", first in asked["evidence"], language, " => ".join(said)
        for entry in map(entries.__getitem__, person["unchanged"]):
            later = entry.amended_by and memory.get(entry.amended_by)
            yield (
                "wrongly_amended",
                bool(later),
                language,
                f"{entry.text} => {later and later.text}",
            )
        profile = _unlabelled(memory.profile().text)
        for kind, texts in person["profile"].items():
            for text in texts:
                whole = next(one.text for one in entries.values() if text in one.text)
                yield f"profile_{kind}", text in profile, language, whole
        memory.erase()


def crowd(made: dict[str, Any], store: Store) -> Iterator[Finding]:
    """The other work is repeated, in other sessions, until the bank is full."""
    coding, rng = CodingMemory(bank="crowd", user_bank="user", store=store), random.Random(0)
    sessions: list[list[str]] = [[] for _ in range(1000)]
    for at in range((_CROWD_TURNS - 600) // 2):
        sessions[rng.randrange(1000)] += made["work"][at % len(made["work"])]
    for rule in made["rules"]:
        sessions[rng.randrange(600)] += [rule["said"], "Noted."]
        sessions[rng.randrange(600, 1000)] += (
            [rule["changed"], "Noted."] if "changed" in rule else []
        )
    for day, texts in enumerate(sessions):
        roles = ("user", "assistant")
        _tell(
            coding.project,
            [{"role": roles[at % 2], "text": text} for at, text in enumerate(texts)],
            day / 4,
        )
    entries = {entry.text: entry for entry in coding.project.entries(role="user")}
    listed = {
        line.hit.text
        for lines in overruling.listed(coding.project, "rules").values()
        for line in lines
    }
    for rule in made["rules"]:
        later = (
            by := entries[rule["said"]].amended_by if rule["said"] in entries else None
        ) and coding.project.get(by)
        shown = f"{rule['said']} => {rule.get('changed')} / {later and later.text}"
        if "changed" in rule:
            hits = [hit.text for hit in coding.context(rule["query"]).hits]
            first = next((text for text in hits if text in (rule["said"], rule["changed"])), None)
            is_linked = rule["said"] not in entries or bool(later and later.text == rule["changed"])
            yield "followed", is_linked, "", shown
            yield "new_before_old", first == rule["changed"], "", shown
        else:
            yield "wrongly_amended", bool(later), "", shown
            yield "listed", rule["said"] in listed, "", shown
    for said, _ in made["work"]:
        yield "junk_listed", said in listed, "", said
    stated = " ".join(" ".join([rule["said"], rule.get("changed", "")]) for rule in made["rules"])
    for line in coding.briefing(set_up=True).splitlines():
        if line.startswith("- "):
            yield (
                "junk_in_briefing",
                line.partition("] ")[2] not in " ".join(stated.split()),
                "",
                line,
            )
    coding.project.erase()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sets", nargs="*", type=Path, default=sorted(HELD_OUT.glob("standing-*.json"))
    )
    parser.add_argument("--errors", action="store_true")
    given = parser.parse_args()
    with servers.start_server() as server, Store(server.url) as store:
        for path in given.sets:
            read, found = json.loads(path.read_bytes()), defaultdict(list)
            play = crowd if isinstance(read, dict) else lives if "turns" in read[0] else rules
            for measure, value, group, shown in play(read, store):  # type: ignore[operator]
                for name in {"", group}:
                    found[name, measure].append(value)
                if given.errors and value == any(harm in measure for harm in _HARMS):
                    print(f"  {measure}: {shown!r}")
            for group, measures in groupby(sorted(found.items()), key=lambda pair: pair[0][0]):
                means = (
                    f"{name} {sum(all) / len(all):.2f} ({len(all)})" for (_, name), all in measures
                )
                print(f"{path.stem} {group}".strip() + ":", ", ".join(means), flush=True)


if __name__ == "__main__":
    main()
