import random

import pytest

from ebbtide import InvalidValue, Memory
from ebbtide.retrieval.budget import estimate_tokens
from tests.inspection import holds


def lines(memory, name, **options):
    (model,) = [model for model in memory.mental_models(**options) if model.name == name]
    return [line.partition("] ")[2] for line in model.text.splitlines()]


def test_sentences_go_to_their_dimension_verbatim_and_dated(any_store):
    memory = Memory("project", store=any_store)
    said = "Hello. Never push to main. Refunds are capped at 500 euros."
    said += " The mail service talks to Redis."
    reply = {"role": "assistant", "content": "I will always do that."}
    id = memory.retain([said, reply, "Fix the lint error.", "Must we?"], thread="one").ids[0]
    assert memory.mental_models() == []
    assert [(model.name, model.text, model.sources) for model in memory.set_up_mental_models()] == [
        ("architecture", "- [2024-10-04] The mail service talks to Redis.", [id]),
        ("conventions", "- [2024-10-04] Never push to main.", [id]),
        ("decisions", "- [2024-10-04] Refunds are capped at 500 euros.", [id]),
    ]


def test_a_tag_overrides_the_model(memory):
    memory.set_up_mental_models()
    memory.remember("Never more than one writer.", tags="architecture")
    assert (lines(memory, "architecture"), lines(memory, "conventions")) == (
        ["Never more than one writer."],
        [],
    )


def test_lines_are_distinct_and_ranked_by_confidence_then_recency(memory, clock):
    a, b, c = "Never push to main.", "Always write tests.", "Name files in lower case."
    ids = []
    for text in (a, b, c, b.upper()):
        clock.advance(days=1)
        ids += memory.remember(text, tags="conventions").ids
    memory.set_up_mental_models()
    assert lines(memory, "conventions") == [b.upper(), c, a]
    memory.report(ids[0], "acted")
    memory.forget(ids[3])
    assert lines(memory, "conventions") == [a, c, b]


def test_an_amendment_comes_before_its_labelled_rule(memory, clock):
    memory.set_up_mental_models("conventions")
    memory.remember("Always retry webhooks 3 times, and page the owner.", tags="conventions")
    clock.advance(days=1)
    memory.remember("Correction: retry webhooks 5 times.")
    assert memory.mental_models()[0].text.splitlines() == [
        "- [2024-10-05] Correction: retry webhooks 5 times.",
        "- [2024-10-04, amended later] Always retry webhooks 3 times, and page the owner.",
    ]


def test_an_amendment_without_keywords_takes_the_place_of_its_rule(memory):
    memory.set_up_mental_models()
    memory.retain(["Use moment.", "No, date-fns, not moment."], thread="one")
    assert lines(memory, "conventions") + lines(memory, "decisions") == [
        "No, date-fns, not moment."
    ]


def test_sources_leave_at_once(memory, store, clock):
    ids = memory.remember_many([f"Never use {name}." for name in ("Ada", "Go", "Lua")]).ids
    memory.remember_many([{"text": "Never use C.", "ttl": 5}, "Indent with tabs."])
    memory.set_up_mental_models()
    memory.forget(ids[0])
    assert not holds(store, ids[0], logs=False) and not holds(store, "Ada")
    memory.retract(ids[1])
    memory.update(ids[2], text="Hello.")
    clock.advance(10)
    memory.remember("Actually, indent with spaces instead of tabs.")
    assert lines(memory, "conventions") == ["Actually, indent with spaces instead of tabs."]


@pytest.mark.parametrize("seed", range(2))
def test_following_changes_equals_reading_afresh(memory, clock, seed):
    rng = random.Random(seed)

    def rule():
        return f"Never use {'very ' * rng.randrange(12)}tool {rng.randrange(3)}."

    memory.set_up_mental_models("conventions", max_tokens=70)
    for _ in range(70):
        clock.advance(rng.choice([0, 100]))
        ids = [entry.id for entry in memory.entries(include_history=True)]
        match rng.randrange(8) if ids else 0:
            case 0 | 1 | 2:
                at, ttl = clock.now - rng.randrange(3000), rng.choice([None, None, 500])
                memory.remember(f"{rule()} {rule()}", at=at, ttl=ttl)
            case 3:
                memory.remember(rule(), key=str(rng.randrange(2)))
            case 4:
                memory.forget(rng.choice(ids))
            case 5:
                memory.report(rng.choice(ids), rng.choice(["acted", "contradicted"]))
            case 6:
                memory.update(rng.choice(ids), text=rule())
            case 7:
                memory.retract(rng.choice(ids), at=clock.now + rng.choice([0, 150]))
        (delta,) = memory.mental_models()
        assert memory.mental_models(rebuild=True) == [delta]
        assert estimate_tokens(delta.text) <= 70


def test_bad_setup_is_refused(memory):
    with pytest.raises(InvalidValue, match="architecture"):
        memory.set_up_mental_models("style")
    with pytest.raises(InvalidValue):
        memory.set_up_mental_models(max_tokens=0)
    assert memory.mental_models() == []


def test_an_errand_or_a_secret_after_an_amendment_is_no_decision(memory):
    change = "Actually, indent with spaces instead of tabs."
    memory.retain(["Indent with tabs."], thread="one")
    memory.retain([f"{change} Fix the build. My password is Tr0ub4dor&3"], thread="two")
    memory.set_up_mental_models()
    assert [line for name in ("conventions", "decisions") for line in lines(memory, name)] == [
        change
    ]
