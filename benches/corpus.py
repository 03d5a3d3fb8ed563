"""Text for benchmarks: a conversation set if EBBTIDE_BENCH_SET names one, else generated chat."""

import json
import os
import random
from functools import cache
from itertools import accumulate
from pathlib import Path

_SYLLABLES = [head + vowel for head in "bdfgklmnprstvz" for vowel in "aeiou"]
_GLUE = ["the", "a", "and", "to", "of", "I", "you", "it", "was", "that", "my", "for", "with"]


@cache
def _talk() -> tuple[list[tuple[str, str]], list[str]]:
    if path := os.environ.get("EBBTIDE_BENCH_SET"):
        chats = json.loads(Path(path).read_text(encoding="utf-8"))
        turns = [(turn["speaker"], turn["text"]) for chat in chats for turn in chat["turns"]]
        return turns, [asked["question"] for chat in chats for asked in chat["questions"]]
    rng = random.Random(0)
    words = ["".join(rng.choices(_SYLLABLES, k=rng.randint(2, 4))) for _ in range(4000)]
    zipf = list(accumulate(1 / rank for rank in range(10, len(words) + 10)))

    def sentence(length: int) -> str:
        drawn = rng.choices(words, cum_weights=zipf, k=length)
        return " ".join(f"{rng.choice(_GLUE)} {word}" for word in drawn)

    speakers = [word.title() for word in words[-10:]]
    turns = [(rng.choice(speakers), sentence(rng.randint(4, 22)) + ".") for _ in range(3000)]
    return turns, [f"What did {rng.choice(speakers)} {sentence(3)}?" for _ in range(700)]


def questions(count: int) -> list[str]:
    return random.Random(1).choices(_talk()[1], k=count)


def turn(rng: random.Random) -> tuple[str, str]:
    """A speaker and a text. Two halves of different turns keep any number of them distinct."""
    (speaker, first), (_, second) = rng.sample(_talk()[0], 2)
    opening, ending = first.split(), second.split()
    return speaker, " ".join(opening[: (len(opening) + 2) // 2] + ending[len(ending) // 2 :])


def line(rng: random.Random) -> str:
    return ": ".join(turn(rng))


def threads(entries: int, seed: int = 0) -> dict[str, list[dict[str, object]]]:
    """Conversations of 25 messages, one an hour, as `Memory.ingest` takes them."""
    rng, made = random.Random(seed), {}
    for number in range(entries):
        speaker, text = turn(rng)
        message = {"role": "user", "name": speaker, "content": text}
        made.setdefault(f"t{number // 25}", []).append(message | {"time": 1.7e9 + number * 144})
    return made
