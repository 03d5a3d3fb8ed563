"""Writes a conversation set with a messy copy of each conversation, as people text.

    python benches/messy_set.py CONVERSATION_SET > both.json

Generated chats take strict turns, in full sentences, with the news at the start of a session.
A copy has bursts of short messages, filler, little punctuation, one speaker in lower case, and
sessions that run together. Weights that are fitted on both cannot lean on the tidiness.
"""

import json
import random
import re
import sys

FILLER = [
    "lol",
    "haha",
    "yeah",
    "ok",
    "omg",
    "nice",
    "hmm",
    "true",
    "wait",
    "oh wow",
    "same",
    "idk",
]


def stems(text):
    return {word[:5] for word in re.findall(r"\w{3,}|\d+", str(text).lower())}


def burst(text, is_careless, rng):
    messages = []
    for sentence in re.split(r"(?<=[.!?])\s+", text.strip()):
        if messages and rng.random() < 0.3:
            messages[-1] += f" {sentence}"
        else:
            messages.append(sentence)
    if is_careless:
        messages = [m.lower().rstrip(".!?" if rng.random() < 0.5 else ".!") for m in messages]
    if rng.random() < 0.2:
        messages.insert(0, rng.choice(FILLER))
    return [message for message in messages if message] or [text]


def answering(messages, question):
    """The message that shares most with the answer, then with the question; else the longest."""

    def overlap(message):
        held = stems(message["text"])
        return *(len(held & stems(question[key])) for key in ("answer", "question")), len(held)

    return max(messages, key=overlap)["id"]


def messy(conversation, rng):
    turns = conversation["turns"]
    sessions = list(dict.fromkeys(turn["session"] for turn in turns))
    bursts = {}
    for turn in turns:
        texts = burst(turn["text"], turn["speaker"] == turns[0]["speaker"], rng)
        shared = {**turn, "session": sessions.index(turn["session"]) // 2}
        bursts[turn["id"]] = [
            {**shared, "id": f"{turn['id']}.{at}", "text": text} for at, text in enumerate(texts)
        ]
    questions = [
        {**q, "evidence": [answering(bursts[id], q) for id in q["evidence"] if id in bursts]}
        for q in conversation["questions"]
    ]
    turns = [message for messages in bursts.values() for message in messages]
    return {"id": f"{conversation['id']}-messy", "turns": turns, "questions": questions}


def labelled(conversation, category, group):
    questions = [{**question, "category": category} for question in conversation["questions"]]
    return {**conversation, "group": group, "questions": questions}


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as file:
        conversations = json.load(file)
    rng = random.Random(0)
    both = [labelled(c, "tidy", c["id"]) for c in conversations]
    both += [labelled(messy(c, rng), "messy", c["id"]) for c in conversations]
    json.dump(both, sys.stdout)
