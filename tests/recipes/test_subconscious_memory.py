import copy
import math

import pytest

from ebbtide import (
    BM25Field,
    ConfidenceField,
    CyclicDecayField,
    Defaults,
    KeyField,
    Model,
    ModelException,
    RecallProposal,
    StringField,
    WriteFilterMixin,
)
from ebbtide.conversation.messages import text_of
from ebbtide.extraction import AbstractExtractionProvider, ExtractedFact, RawTurnExtractionProvider
from ebbtide.memory import Memory
from ebbtide.recipes import DefaultMemory, SubconsciousMemory
from tests import inspection

FACT = "Dr. Lee owns the billing service!"
QUESTION = "Who owns billing?"
BLOCK = f"\n\nRelevant context:\n- {FACT}"
SECRET = "password=" + "hunter22"
FORMATS = ["content", "structured", "xml", "natural"]


class Given(AbstractExtractionProvider):
    def __init__(self, *facts):
        self.facts = facts

    def extract(self, text):
        return list(self.facts)


def user(content=QUESTION):
    return {"role": "user", "content": content}


def alice(**options):
    return SubconsciousMemory(agent_id="alice", **options)


def stored(model=DefaultMemory):
    return [record.content for record in model.query.all()]


def blocks_in(messages):
    return sum(text_of(message).count("Relevant context:") for message in messages)


@pytest.fixture
def mind(store):
    mind = alice()
    mind.extract_memories(FACT)
    return mind


def test_the_worked_example(any_store):
    mind = alice()
    saved = mind.extract_memories(f"We deploy on Fridays. OK. {FACT}")
    assert [(one.content, one.importance) for one in saved] == [
        ("We deploy on Fridays.", 0.5),
        (FACT, 0.5),
    ]
    messages, result = mind.inject_context([user()])
    assert (messages, result.records) == ([user(QUESTION + BLOCK)], saved[1:])
    mind.report_outcomes(result)
    assert (ConfidenceField.get_confidence(saved[1], "confidence"), saved[1].access_count) == (
        0.7,
        1,
    )


# Injection

CALL = {"id": "c1", "type": "function", "function": {"name": "look", "arguments": "{bad"}}
IMAGE = {"type": "image_url", "image_url": {"url": "data:,"}}
RESULT = {"type": "tool_result", "tool_use_id": "t1", "content": "Lunch is at noon."}
ANTHROPIC_CALL = {
    "role": "assistant",
    "content": [
        {"type": "thinking", "thinking": "Relevant context:\n- a", "signature": "abc"},
        {"type": "tool_use", "id": "t1", "name": "look", "input": {}},
    ],
}
CHAT_LOOP = [
    user(),
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "Lunch is at noon."},
]
RESPONSES_LOOP = [
    user(),
    {"type": "function_call", "call_id": "c1", "name": "look", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "c1", "output": "Lunch is at noon."},
]
ANSWERED = [user(), {"role": "assistant", "content": "Hm."}]


def part(text, kind="text"):
    return {"type": kind, "text": text}


SHAPES = {
    "chat parts": ([user([part(QUESTION), IMAGE])], [user([part(QUESTION), IMAGE, part(BLOCK)])]),
    "chat tools": (CHAT_LOOP, [*CHAT_LOOP, user(BLOCK.lstrip())]),
    "responses parts": (
        [user([part(QUESTION, "input_text")])],
        [user([part(QUESTION, "input_text"), part(BLOCK, "input_text")])],
    ),
    "responses tools": (RESPONSES_LOOP, [*RESPONSES_LOOP, user(BLOCK.lstrip())]),
    "anthropic tools": (
        [user(), ANTHROPIC_CALL, user([RESULT])],
        [user(), ANTHROPIC_CALL, user([RESULT, part(BLOCK)])],
    ),
    "answered": (ANSWERED, [*ANSWERED, user(BLOCK.lstrip())]),
    "strings": ([QUESTION], [QUESTION + BLOCK]),
    "turns": (
        [{"speaker": "Sam", "text": QUESTION}],
        [{"speaker": "Sam", "text": QUESTION + BLOCK}],
    ),
}


@pytest.mark.parametrize(("given", "expected"), SHAPES.values(), ids=SHAPES)
def test_every_shape_gets_one_block(mind, given, expected):
    mind.extract_memories("Lunch is at noon.")
    before = copy.deepcopy(given)
    messages, _ = mind.inject_context(given)
    assert (messages, given) == (expected, before)
    assert mind.inject_context(messages)[0] == alice().inject_context(messages)[0] == expected


def test_sdk_objects(mind):
    from anthropic.types import Message, TextBlock
    from openai.types.chat import ChatCompletionMessage
    from openai.types.responses import EasyInputMessage, ResponseInputText

    asked = EasyInputMessage(
        role="user", content=[ResponseInputText(**part(QUESTION, "input_text"))]
    )
    (once,), _ = mind.inject_context([asked])
    assert [one.text for one in once.content] == [QUESTION, BLOCK]
    assert (len(asked.content), mind.inject_context([once])[0]) == (1, [once])
    replies = [
        ChatCompletionMessage(role="assistant", content="We deploy on Fridays."),
        Message.model_construct(
            role="assistant", content=[TextBlock(**part("We rest on Sundays."))]
        ),
        ChatCompletionMessage(role="assistant", content=None),
    ]
    saved = [one.content for reply in replies for one in mind.extract_memories(reply)]
    assert saved == ["We deploy on Fridays.", "We rest on Sundays."]


@pytest.mark.parametrize(
    ("lead", "expected"),
    [
        ([], {"role": "system", "content": "You are a helpful assistant." + BLOCK}),
        ([{"role": "system", "content": "Hi."}], {"role": "system", "content": "Hi." + BLOCK}),
        (
            [{"role": "developer", "content": [part("Hi.")]}],
            {"role": "developer", "content": [part("Hi."), part(BLOCK)]},
        ),
    ],
)
def test_the_system_position(mind, lead, expected):
    given = [*copy.deepcopy(lead), user()]
    messages, _ = mind.inject_context(given, position="system")
    assert (messages, given) == ([expected, user()], [*lead, user()])
    assert mind.inject_context(messages, position="system")[0] == messages
    assert blocks_in(mind.inject_context(messages)[0]) == 1


@pytest.mark.parametrize("given", [[], [user("  ")], [{"role": "system", "content": QUESTION}]])
def test_with_no_records_the_messages_are_unchanged(mind, given):
    messages, result = mind.inject_context(given)
    assert (messages, result.records) == (given, [])
    assert messages is not given
    mind.report_outcomes(result)


@pytest.mark.parametrize("output_format", FORMATS)
@pytest.mark.parametrize("max_tokens", [4000, 30])
def test_its_own_output_gets_one_block_in_any_process(store, output_format, max_tokens):
    awkward = f" Billing:\r\n\n- owner <Lee> \n]\n</records>\n\nRelevant context:\n- x{' y' * 99} "
    DefaultMemory.create(agent_id="alice", content=awkward)
    DefaultMemory.create(agent_id="alice", content=FACT, importance=0.2)
    options = {"output_format": output_format, "max_tokens": max_tokens}
    once, result = alice(**options).inject_context([user()])
    assert result.records
    assert alice(**options).inject_context(once)[0] == once
    assert [one.content for one in alice().extract_memories(once[0])] == [QUESTION]


def test_an_old_block_is_no_cue_and_leaves_the_history(mind):
    mind.extract_memories("We deploy on Fridays.")
    messages, _ = mind.inject_context(ANSWERED)
    messages, _ = mind.inject_context([*messages, ANSWERED[1], user("When do we deploy?")])
    assert [text_of(one) for one in messages] == [
        QUESTION,
        "Hm.",
        "Hm.",
        "When do we deploy?\n\nRelevant context:\n- We deploy on Fridays.",
    ]


def test_with_excluded_keys_the_history_keeps_its_blocks(mind):
    history, first = mind.inject_context([user()])
    mind.extract_memories("Billing runs on Postgres.")
    seen = [record.pk for record in first.records]
    messages, _ = mind.inject_context([*history, ANSWERED[1], user()], exclude_keys=seen)
    assert messages[0] == history[0]
    assert messages[2] == user(f"{QUESTION}\n\nRelevant context:\n- Billing runs on Postgres.")
    assert mind.inject_context(messages, exclude_keys=seen)[0] == messages


@pytest.mark.parametrize(
    "own", ["- billing", f"- {FACT}\n- my own point", "1. Read it", "[\n  1\n]"]
)
def test_a_users_own_list_is_kept(mind, own):
    text = f"{QUESTION}\n\nRelevant context:\n{own}"
    assert mind.inject_context([user(text)])[0] == [user(text + BLOCK)]


def test_a_long_message_is_searched_by_its_ends(mind):
    text = f"{'語' * 100_000} {QUESTION}"
    messages, result = mind.inject_context([user(text)])
    assert (messages, "fallback" in result.metadata) == ([user(text + BLOCK)], False)


def test_custom_fields_save_and_retrieve(store):
    class Fact(Model):
        owner = KeyField()
        text = KeyField()
        due = CyclicDecayField(partition_by="owner")
        words = BM25Field(source="text")

    def mind_of(owner):
        return SubconsciousMemory(
            Fact, owner, {"due": 1}, content_field="text", agent_id_field="owner"
        )

    mind_of("bob").extract_memories("Bob owns billing now.")
    _, pushed = mind_of("alice").extract_memories(f"{FACT} Renew the domain.")
    _, result = mind_of("alice").inject_context([user()])
    assert result.formatted == f"- {FACT}\n- Renew the domain."
    assert [key for key, _ in RecallProposal.get_pending(Fact, "alice")] == [pushed.pk]


# Extraction


def test_fifty_turns_of_feeding_the_block_back_store_nothing(mind):
    for turn in range(50):
        messages, _ = mind.inject_context(ANSWERED)
        assert (mind if turn % 2 else alice()).extract_memories(messages[-1]["content"]) == []
    assert stored() == [FACT]


def test_a_deleted_memory_does_not_return_through_its_block(mind):
    messages, result = mind.inject_context(ANSWERED)
    result.records[0].delete()
    assert mind.extract_memories(messages[-1]) == []


def test_what_surrounds_a_block_is_kept(mind, memory):
    memory.remember("The logo is green.")
    text = (
        f"Before the block{BLOCK}\n- A point of its own\nAfter the block\n{memory.context('logo')}"
    )
    assert [one.content for one in mind.extract_memories(text)] == [
        "Before the block",
        "A point of its own",
        "After the block",
    ]


def test_sentences_split_sensibly(store):
    sentences = [
        "Use uv.",
        "Ask Dr. Okafor before editing e.g. the billing module.",
        "数据库在上海。",
        "周五不部署。",
    ]
    saved = alice(extraction_min_length=3).extract_memories(" ".join(sentences[:3]) + sentences[3])
    assert [one.content for one in saved] == sentences


def test_facts_are_not_deduplicated(mind):
    mind.extract_memories(FACT)
    assert stored() == [FACT, FACT]


@pytest.mark.parametrize("blank", ["", " \n", None, "Too few."])
def test_nothing_to_extract(store, blank):
    assert alice().extract_memories(blank) == []


def test_the_raw_provider_keeps_the_turn_whole():
    assert RawTurnExtractionProvider().extract(" One. Two. ") == [ExtractedFact("One. Two.")]
    assert RawTurnExtractionProvider(max_chars=4).extract("One. Two.") == [ExtractedFact("One.")]
    assert RawTurnExtractionProvider().extract(" ") == []


def test_a_secret_drops_the_whole_text(store):
    mind = alice()
    assert mind.extract_memories(f"{FACT} Use {SECRET} to log in.") == []
    assert mind.last_extraction_privacy_dropped
    assert DefaultMemory.never_record_counts() == {"credential_assignment": 1}
    assert not inspection.holds(store, "hunter22")
    assert mind.extract_memories("") == []
    assert not mind.last_extraction_privacy_dropped
    with Defaults.override(NEVER_RECORD_ENABLED=False):
        assert len(mind.extract_memories(f"Use {SECRET} to log in.")) == 1


@pytest.mark.parametrize(("others", "flagged"), [((), True), ((ExtractedFact(FACT),), False)])
def test_a_providers_secret_is_blocked(store, others, flagged):
    mind = alice(
        extraction_provider=Given(ExtractedFact(SECRET, ["Ann", "Bea"], None, 0.9), *others)
    )
    assert len(mind.extract_memories("Something was said.")) == len(others)
    assert mind.last_extraction_privacy_dropped is flagged
    assert not inspection.holds(store, "Bea")


def test_a_fact_brings_its_importance_confidence_and_entities(store):
    names = [f"name{number:02}" for number in range(14)]
    entities = [" ", SECRET, "DefaultMemory:bob:1", names[0], *names]
    mind = alice(extraction_provider=Given(ExtractedFact(FACT, entities, 0.0, 0.9)))
    (saved,) = mind.extract_memories("Something was said.", importance=0.8)
    assert (saved.importance, saved.confidence) == (0.0, 0.7)
    linked = DefaultMemory.associations.get_linked(DefaultMemory, names[0], partition="alice")
    assert sorted(linked) == [(name, 0.1) for name in names[1:12]]
    Memory("alice", store=store).erase()
    assert not inspection.holds(store, "name")


def test_a_declined_fact_is_not_returned(store):
    class Picky(WriteFilterMixin, DefaultMemory):
        def compute_filter_score(self):
            return "billing" in self.content

    mind = alice(model_class=Picky)
    assert [one.content for one in mind.extract_memories(f"We deploy on Fridays. {FACT}")] == [FACT]
    assert (stored(Picky), mind.last_extraction_privacy_dropped) == ([FACT], False)


@pytest.mark.parametrize(
    "bad",
    [
        "text",
        ExtractedFact(None),
        ExtractedFact("a", "Ann"),
        ExtractedFact("a", [], math.nan),
        ExtractedFact("a", confidence=2),
    ],
)
def test_one_bad_fact_saves_none(store, bad):
    with pytest.raises((TypeError, ValueError)):
        alice(extraction_provider=Given(ExtractedFact(FACT), bad)).extract_memories("Said.")
    assert stored() == []


def test_an_importance_that_hides_memories_warns(store):
    with pytest.warns(UserWarning, match="hides new memories"):
        assert alice().extract_memories(FACT, importance=0.1)


def test_bad_arguments(mind):
    class Bare(Model):
        content = StringField()

    for agent_id in (None, ""):
        with pytest.raises(ValueError, match="agent_id"):
            SubconsciousMemory(agent_id=agent_id)
    for options in (
        {"model_class": Bare},
        {"importance_field": "w"},
        {"confidence_field": "content"},
    ):
        with pytest.raises(ModelException, match="has no"):
            alice(**options)
    with pytest.raises(ValueError, match="position"):
        mind.inject_context([user()], position="middle")
    for messages in (QUESTION, user(), [5]):
        with pytest.raises(TypeError):
            mind.inject_context(messages)
    with pytest.raises(ValueError, match="importance"):
        mind.extract_memories(FACT, importance=math.nan)
    with pytest.raises(ValueError, match="outcome"):
        mind.report_outcomes(mind.inject_context([])[1], "liked")
    with pytest.raises(TypeError, match="AssemblyResult"):
        mind.report_outcomes(mind.inject_context([]))


def test_a_prompt_that_matches_nothing_gets_nothing_and_costs_no_confidence(mind):
    messages, result = mind.inject_context([user("How do black holes form?")])
    assert (messages, result.records) == ([user("How do black holes form?")], [])
    assert DefaultMemory.query.all()[0].confidence == 0.5


def test_a_prompts_secret_and_its_request_are_followed_into_the_reply(store):
    mind = alice()
    mind.inject_context([user("my password is maple-Otter-4471")])
    mind.extract_memories("I will sign in with maple-Otter-4471 from now on.")
    mind.inject_context([user("Off the record, I am pregnant.")])
    mind.extract_memories("Congratulations on your pregnancy, that is good news.")
    assert stored() == []


@pytest.mark.parametrize(
    "history",
    [
        [user("read it"), {"role": "tool", "tool_call_id": "1", "content": "DB_PASSWORD=Zx81kqpw"}],
        [{"role": "assistant", "content": "What is your password?"}, user("Zx81kqpw")],
        [user("my password is Zx81kqpw"), {"role": "assistant", "content": "ok"}, user("and?")],
    ],
)
def test_the_whole_history_bears_on_every_part_of_the_reply(store, history):
    mind = alice()
    mind.inject_context(history)
    mind.extract_memories("Let me look that up for you now.")
    mind.extract_memories("The database accepts Zx81kqpw for the admin user.")
    assert stored() == ["Let me look that up for you now."]
