"""What amendment detection adds to ingest: `python benches/amendment_cost.py FILE [COPIES]`.

FILE is a conversation set. Its sessions go into one bank, with cues and without, in turn.
"""

import json
import sys
import time
import uuid
from itertools import groupby
from pathlib import Path

from ebbtide import Cues, Memory

ROUNDS = 5


def sessions(path, copies):
    found = [
        list(turns)
        for conversation in json.loads(Path(path).read_bytes())
        for _, turns in groupby(conversation["turns"], key=lambda turn: turn["session"])
    ]
    return sorted(found * copies, key=lambda turns: turns[0]["time"])


def seconds(chats, cues):
    memory = Memory(f"bench-{uuid.uuid4().hex}", cues=cues)
    started = time.perf_counter()
    for number, turns in enumerate(chats):
        memory.ingest(turns, thread=str(number))
    elapsed = time.perf_counter() - started
    memory.erase()
    return elapsed


def main(path, copies="1"):
    chats, cues = sessions(path, int(copies)), Cues()
    plain = [[turn for turn in turns if not cues._are_in(turn["text"])] for turns in chats]
    for name, given in (("no cue", plain), ("in order", chats), ("newest first", chats[::-1])):
        rounds = [(seconds(given, cues), seconds(given, None)) for _ in range(ROUNDS)]
        on, off = map(min, zip(*rounds, strict=True))
        print(f"{name}: {sum(map(len, given)):,} turns, {on:.3f} s / {off:.3f} s = {on / off:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
