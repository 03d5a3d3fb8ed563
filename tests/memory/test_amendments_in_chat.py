"""Friends talk of the same things for months, and seldom mean a change."""

import json
from itertools import groupby
from pathlib import Path

import pytest

LOCOMO = Path(__file__).parents[3] / "shared" / "data" / "locomo-dev.json"


@pytest.mark.skipif(not LOCOMO.exists(), reason="LoCoMo is not in ../shared/data")
def test_ordinary_chat_has_few_links_and_nothing_hidden(memory):
    turns = 0
    for conversation in json.loads(LOCOMO.read_bytes()):
        for session, said in groupby(conversation["turns"], key=lambda turn: turn["session"]):
            turns += memory.ingest(list(said), thread=f"{conversation['id']}/{session}").stored
    assert len(memory) == turns > 2000
    assert len(memory.amendments()) <= turns // 50
