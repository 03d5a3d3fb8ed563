"""The OpenAI Agents session, alone and through the real Runner."""

import asyncio
import base64
import json
import runpy
from pathlib import Path

import pytest

from ebbtide import InvalidType, InvalidValue, Memory, StoreUnavailable, WriteUncertain
from tests.inspection import holds, keys_of
from tests.privacy.made_up import Secrets

run = asyncio.run


@pytest.fixture(scope="module")
def agents():
    # Imported late, so that only the process which runs these tests pays for it.
    import agents
    import agents.testing

    agents.set_tracing_disabled(True)
    return agents


@pytest.fixture
def open_session(agents, memory):
    from ebbtide.integrations.openai_agents import EbbtideSession

    return lambda id="s1", bank=memory, **options: EbbtideSession(id, bank, **options)


def said(*texts):
    return [{"role": "user", "content": text} for text in texts]


def test_the_runner_sees_the_same_history_as_with_the_sdks_own_session(agents, open_session):
    @agents.function_tool
    def weather(city: str) -> str:
        return f"Rain in {city}."

    async def converse(session):
        call = agents.testing.function_call("weather", {"city": "Oslo"}, call_id="call_1")
        replies = [[agents.testing.assistant_message(text)] for text in ("Take a coat.", "Yes.")]
        model = agents.testing.ScriptedModel([[call], *replies])
        agent = agents.Agent("guide", model=model, tools=[weather])
        for question in ("How is Oslo?", "Boots too?"):
            await agents.Runner.run(agent, question, session=session)
        return model.last_call.input, await session.get_items()

    ours, theirs = open_session(), agents.SQLiteSession("s1")
    assert isinstance(ours, agents.Session)
    prompt, items = run(converse(ours))
    assert (prompt, items) == run(converse(theirs))
    theirs.close()
    assert (len(prompt), len(items)) == (5, 6)
    dialogue = [entry.text for entry in ours.memory.entries(thread="s1")]
    assert dialogue == ["How is Oslo?", "Take a coat.", "Boots too?", "Yes."]


def test_limits_count_from_the_end_across_pages(agents, open_session):
    items = [{"type": "function_call_output", "call_id": "c", "output": n} for n in range(450)]
    run(open_session().add_items(items))
    for limit, count in ((None, 450), (1, 1), (200, 200), (201, 201), (999, 450), (0, 0), (-1, 0)):
        assert run(open_session().get_items(limit)) == items[450 - count :]
    limited = open_session(session_settings=agents.SessionSettings(limit=2))
    assert (run(limited.get_items()), run(limited.get_items(3))) == (items[-2:], items[-3:])
    run(limited.clear_session())
    assert run(open_session().get_items()) == []


def test_large_items_come_back_whole(open_session):
    image = "data:image/png;base64," + base64.b64encode(Secrets(1).randbytes(2 << 20)).decode()
    items = [said([{"type": "input_image", "image_url": image}])[0] for _ in range(3)]
    run(open_session().add_items(items))
    assert run(open_session().get_items()) == items


def test_a_pop_takes_back_one_saying_and_a_clear_leaves_the_bank(open_session, memory):
    session = open_session()
    for _ in range(2):
        run(session.add_items(said("yes")))
    assert run(session.pop_item()) == said("yes")[0]
    assert (run(session.get_items()), len(memory)) == (said("yes"), 1)
    run(session.clear_session())
    assert (run(session.pop_item()), len(memory)) == (None, 1)


def test_concurrent_adds_stay_whole_and_concurrent_pops_share_nothing(open_session):
    async def race():
        await asyncio.gather(*(open_session().add_items(said(f"{n}a", f"{n}b")) for n in range(8)))
        texts = [item["content"] for item in await open_session().get_items()]
        return texts, await asyncio.gather(*(open_session().pop_item() for _ in range(16)))

    texts, popped = run(race())
    assert [text[0] for text in texts[::2]] == [text[0] for text in texts[1::2]]
    assert sorted(item["content"] for item in popped) == sorted(set(texts))


@pytest.mark.parametrize("count", [2, 450])
@pytest.mark.parametrize("applies", [False, True])
def test_a_retried_add_stores_each_item_once(open_session, memory, monkeypatch, count, applies):
    session, items = open_session(), said(*(f"Turn {n}." for n in range(count)))
    run(session.add_items(said("Hello.")))
    send = memory.store._transport.run

    def fail_with_the_items(script, keys, *requests, **options):
        if not any(b"write.save" in request for request in requests):
            return send(script, keys, *requests, **options)
        if applies:
            send(script, keys, *requests, **options)
        raise WriteUncertain("lost") if applies else StoreUnavailable("gone")

    with monkeypatch.context() as patch, pytest.raises(StoreUnavailable):
        patch.setattr(memory.store._transport, "run", fail_with_the_items)
        run(session.add_items(items))
    assert len(memory) == len(run(session.get_items())) == 1 + count * applies
    run((session if applies else open_session()).add_items(items))
    assert (run(session.get_items())[1:], len(memory)) == (items, 1 + count)
    run(session.add_items(items))
    assert len(memory) == len(run(session.get_items())) == 1 + 2 * count


def test_a_bad_item_adds_nothing(open_session, memory):
    for bad in ("text", {"role": "user", "content": "x", "extra": object()}):
        with pytest.raises((InvalidType, InvalidValue)):
            run(open_session().add_items([*said("fine"), bad]))
    assert (run(open_session().get_items()), len(memory)) == ([], 0)


def test_secrets_go_and_what_the_api_checks_stays(open_session, store):
    made_up = Secrets(1)
    token, card, call_id = made_up.github(), made_up.card(), "call_" + made_up.opaque()
    reasoning = {"type": "reasoning", "id": "rs_" + made_up.opaque(), "summary": []}
    reasoning["encrypted_content"] = made_up.run(400)
    arguments = json.dumps({"cmd": f"login {token}", "password": 123456789})
    call = {"type": "function_call", "call_id": call_id, "name": "sh", "arguments": arguments}
    output = {"type": "function_call_output", "call_id": call_id, "output": f"card {card}"}
    user = said(f"Use {token}")
    run(
        open_session().add_items([*user, reasoning, call, output, *said("Off the record: I quit.")])
    )
    items = run(open_session().get_items())
    assert items[::4] == said("Use [redacted:credential_prefix]", "[redacted:off_the_record]")
    assert items[1] == reasoning
    assert json.loads(items[2]["arguments"]) == {
        "cmd": "login [redacted:credential_prefix]",
        "password": "[redacted:credential_assignment]",
    }
    assert items[3] == output | {"output": "card [redacted:payment_card]"}
    assert not any(holds(store, secret) for secret in (token, card, "I quit", "123456789"))


def test_without_redaction_items_are_exact_and_the_bank_is_still_clean(open_session, memory):
    items = said(f"Use {Secrets(1).github()}")
    run(open_session(redact=False).add_items(items))
    assert run(open_session().get_items()) == items
    assert memory.entries()[0].text == "Use [redacted:credential_prefix]"


def test_sessions_and_banks_are_apart_and_erasable_on_every_server(open_session, any_store):
    alice, bob = (Memory(name, store=any_store) for name in ("alice", "bob"))
    run(open_session("s1", alice).add_items(said("one", "two")))
    assert run(open_session("s1", alice).pop_item()) == said("two")[0]
    assert run(open_session("s1", alice).get_items()) == said("one")
    assert run(open_session("s2", alice).get_items()) == []
    assert run(open_session("s1", bob).pop_item()) is None
    alice.erase()
    assert keys_of(any_store) == []


def test_the_example_recalls_an_earlier_session(agents, store, capsys):
    runpy.run_path(Path(__file__).parents[2] / "examples" / "agents_session.py")
    assert "user: I am allergic to peanuts." in capsys.readouterr().out


def test_a_compaction_that_adds_items_again_undoes_no_change(open_session, memory):
    session = open_session()
    run(session.add_items(said("I see a therapist.", "I live in Leeds.", "Book the ferry.")))
    first, second, _ = memory.entries()
    memory.forget(first.id)
    memory.correct(second.id, "I live in Porto.")
    items, before = run(session.get_items()), memory.entries(include_history=True)
    run(session.clear_session())
    run(open_session().add_items([*items, {"type": "compaction", "encrypted_content": "x"}]))
    assert run(session.get_items())[:3] == items
    assert memory.entries(include_history=True) == before


def test_what_the_api_must_get_back_comes_back_whole(open_session):
    made_up = Secrets(2)
    noise = base64.b64encode(made_up.randbytes(900)).decode()
    signed = f"https://example.com/cat.png?X-Amz-Signature={made_up.randbytes(32).hex()}"
    parts = [
        {"type": "input_audio", "input_audio": {"data": noise, "format": "wav"}},
        {"type": "input_image", "image_url": signed},
    ]
    items = [
        {"role": "user", "content": parts},
        {"role": "assistant", "content": [{"type": "redacted_thinking", "data": noise}]},
    ]
    run(open_session().add_items(items))
    assert run(open_session().get_items()) == items


def test_it_works_under_the_sdks_encryption(agents, open_session, store):
    from agents.extensions.memory.encrypt_session import EncryptedSession

    session = EncryptedSession("s1", open_session(), encryption_key="a passphrase")
    run(session.add_items(said("Book the ferry.")))
    assert run(session.get_items()) == said("Book the ferry.") and not holds(store, "ferry")


def test_a_secret_is_followed_into_the_reply_of_a_later_call(open_session, store):
    run(open_session().add_items(said("my password is maple-Otter-4471")))
    run(open_session().add_items([{"role": "assistant", "content": "Trying maple-Otter-4471."}]))
    assert len(run(open_session().get_items())) == 2 and not holds(store, "maple-Otter")


def test_a_request_that_is_taken_back_costs_no_later_reply(open_session):
    session, later = open_session(), [*said("Fix it."), {"role": "assistant", "content": "Fixed."}]
    run(session.add_items(said("Off the record, I'm pregnant.")))
    run(session.pop_item())
    run(session.add_items(later))
    assert run(session.get_items()) == later
