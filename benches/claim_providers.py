"""Precision and recall of the providers that need no key, on the sets in claim_sets/.

python benches/claim_providers.py [--part tuning] [--errors] [--embedder local] [--locomo FILE]

The rules were fixed before the held-out sets were made. Do not tune on those.
"""

import argparse
import json
from collections import Counter, defaultdict
from datetime import UTC, datetime
from pathlib import Path

from ebbtide.extraction import (
    Candidate,
    RuleResolver,
    RuleVerdict,
    TurnContext,
    WindowTurn,
    generate_candidates,
)
from ebbtide.recipes.reconciliation import TextJudge

CONTEXT = TurnContext("Ann", "2026-03-04T15:00", window=[WindowTurn("0", "Bob", "Hello.")])


def rows(name, part):
    lines = (Path(__file__).with_name("claim_sets") / part / name).read_text("utf-8").splitlines()
    return [[cell.strip() for cell in line.split("|")] for line in lines if line[0] != "#"]


def span(text):
    return Candidate(text, "t", "t:sentence:0", 0, len(text), "sentence")


def day(epoch):
    return datetime.fromtimestamp(epoch, UTC).date().isoformat()


def verdicts(part):
    """Each case is a measure's name, an input, what is wanted, and what was given."""
    for label, text in rows("verdicts.txt", part):
        verdict, _, kind = label.partition(" ")
        found = RuleVerdict().llm_verdict(span(text))
        yield "verdict: accept", text, {verdict} & {"accept"}, {found.verdict} & {"accept"}
        yield "verdict: accept, with its type", text, {kind} - {""}, {found.claim_type} - {None}


def references(part):
    for text, labels, start in rows("references.txt", part):
        found = RuleResolver().resolve_references(span(text), text, CONTEXT)
        given = {
            f"{one.surface}={day(one.resolved_epoch) if one.resolved_epoch else one.resolved_text}"
            for one in found.references
            if one.resolved_text
        }
        wanted = set(labels.split("; ")) - {""}
        for name, is_time in (("resolver: I and you", False), ("resolver: dates", True)):
            yield name, text, *({x for x in s if ("=20" in x) == is_time} for s in (wanted, given))
        onset = {day(found.valid_from)} if found.valid_from else set()
        yield "resolver: start of validity", text, {start} - {""}, onset


def pairs(part, embedder=None):
    judge, name = TextJudge(embedder), "judge with embedder" if embedder else "judge"
    for label, earlier, later in rows("pairs.txt", part):
        found = judge.judge_sameness(later, earlier)
        given = "same" if found.verdict == "same" else "conflict" if found.conflict else "both"
        for kind in ("same", "conflict"):
            yield f"{name}: {kind}", f"{earlier} / {later}", {label} & {kind}, {given} & {kind}


def locomo(path):
    """The same on real chat, read from a conversation set that holds LoCoMo."""
    chats = json.loads(Path(path).read_bytes())
    turns = {(chat["id"], turn["id"]): turn for chat in chats for turn in chat["turns"]}

    def sentence(place):
        chat, turn, number = place.split("/")
        return turns[chat, turn], generate_candidates("t", turns[chat, turn]["text"])[int(number)]

    for place, label in rows("locomo_verdicts.txt", "held_out"):
        said = sentence(place)[1]
        given = {RuleVerdict().llm_verdict(said).verdict} & {"accept"}
        yield (
            "verdict: accept, in LoCoMo",
            said.text,
            {"accept"} if label == "yes" else set(),
            given,
        )
    for place, date, speaker, listener in rows("locomo_references.txt", "held_out"):
        turn, said = sentence(place)
        context = TurnContext("Ann", turn["time"], window=CONTEXT.window)
        found = RuleResolver().resolve_references(said, turn["text"], context).references
        dates = {day(one.resolved_epoch) for one in found if one.resolved_epoch}
        yield "resolver: dates, in LoCoMo", said.text, {date} - {""}, dates
        counts = Counter(one.resolved_text for one in found)
        wanted, given = (
            {f"{name} {n}" for name in ("Ann", "Bob") for n in range(int(people[name]))}
            for people in ({"Ann": speaker, "Bob": listener}, counts)
        )
        yield "resolver: I and you, in LoCoMo", said.text, wanted, given


def scores(cases):
    """For each measure, how many answers were right, given and wanted."""
    totals = defaultdict(Counter)
    for name, _, wanted, given in cases:
        totals[name].update(right=len(wanted & given), given=len(given), wanted=len(wanted))
    return totals


def table(cases):
    return [
        f"| {name} | {n['right']} of {n['given']} | {n['right']} of {n['wanted']} |"
        for name, n in scores(cases).items()
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=["held_out", "tuning"], default="held_out")
    parser.add_argument("--locomo", help="a conversation set that holds LoCoMo")
    parser.add_argument("--errors", action="store_true", help="list each wrong answer")
    parser.add_argument("--embedder", help="also judge with this embedder, such as local")
    options = parser.parse_args()
    cases = list(verdicts("tuning")) if options.part == "tuning" else []
    cases += locomo(options.locomo) if options.locomo else []
    cases += [*references(options.part), *pairs(options.part)]
    cases += pairs(options.part, options.embedder) if options.embedder else []
    print("| Measure | Precision | Recall |", "|---|---|---|", *table(cases), sep="\n")
    for name, text, wanted, given in cases if options.errors else []:
        if wanted != given:
            print(f"{name}: {text} wanted {sorted(wanted)}, given {sorted(map(str, given))}")


if __name__ == "__main__":
    main()
