"""The statement model in Rust equals its plain version, and no text upsets it."""

import json
import random
from pathlib import Path

import pytest

from ebbtide import _core
from tests.reference import statements

CASES = json.loads(
    (Path(__file__).parents[2] / "training/held_out/standing-rules-b.json").read_bytes()
)
ODD = [
    "Zoë's café ISN'T on getUser()... v2.10 -> v3!! ça va, señor Müller",
    "look:\n```\nuse tabs\n```\n> never push\n- we don’t use yarn\n  ok?",
    "just moved to Porto!! 📦 boxes everywhere",
]


def test_the_kinds_are_those_of_the_plain_version():
    for text in [*ODD, *(case["after"][0]["text"] for case in CASES[::4])]:
        ours = _core.kinds_of_sentences(text, False)
        plain = [
            (sentence, pytest.approx(list(kinds.values()), abs=2e-3))
            for (_, sentence, _), kinds in zip(
                statements.sentences(text), statements.kinds(text), strict=True
            )
            if not statements.is_quotation(sentence)
        ]
        assert ours == plain


def test_the_relations_are_those_of_the_plain_version():
    pairs = [(case["before"][0]["text"], case["after"][0]["text"]) for case in CASES[::4]]
    for earlier, later in [*zip(ODD, ODD[::-1], strict=True), *pairs]:
        if len(later) < 150:
            plain = statements.relations(earlier, later)
            assert _core.relation(earlier, later) == pytest.approx(
                (plain["replaces"], plain["repeats"]), abs=5e-3
            )


def test_any_text_is_read(memory):
    rng = random.Random(0)
    pieces = [
        *"aZé9'’.?>`~-\n\r\t ́\u2028ǅ数😀",
        "```",
        "\n\n",
        " use tabs ",
        "instead of ",
        "x" * 700,
    ]
    texts = ["".join(rng.choices(pieces, k=rng.randrange(1, 40))) + "." for _ in range(300)]
    memory.remember_many({"text": text, "pinned": at % 9 == 0} for at, text in enumerate(texts))
    roles = ("user", "assistant")
    memory.ingest({"role": roles[at % 2], "content": text} for at, text in enumerate(texts))
    memory.set_up_mental_models()
    assert memory.profile() and memory.entries() and memory.about("tabs")
    for text in texts[:40]:
        memory.context(text)
