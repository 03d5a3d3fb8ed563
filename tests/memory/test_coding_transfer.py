from ebbtide import Memory

SESSION = [
    "Indent with tabs.",
    "Actually, indent with spaces instead of tabs.",
    "Always retry webhooks 3 times, and then page the owner.",
    "Correction: retry webhooks 5 times.",
]


def test_an_export_carries_amendments_models_and_the_cursor(memory, tmp_path):
    memory.set_up_mental_models()
    ids = memory.retain(SESSION, thread="one").ids
    memory.unamend(ids[2])
    before = memory.amendments(), memory.mental_models()
    memory.export(tmp_path / "bank.jsonl")
    memory.erase()
    memory.load(tmp_path / "bank.jsonl")
    assert (memory.amendments(), memory.mental_models()) == before
    assert memory.retain(SESSION, thread="one").ids == []
    (late,) = memory.remember("Always indent with tabs.", at="2020-01-01").ids
    assert memory.get(late).amended_by


def test_a_loaded_bank_can_undo_its_amendments(memory, store, tmp_path):
    ids = memory.retain(SESSION, thread="one").ids
    memory.export(tmp_path / "bank.jsonl")
    copy = Memory("copy", store=store)
    copy.load(tmp_path / "bank.jsonl")
    assert copy.unamend(ids[0]) and (len(copy), len(memory)) == (4, 3)
