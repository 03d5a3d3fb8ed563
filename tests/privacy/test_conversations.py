"""The firewall follows a secret, or a request not to record, into the messages after it."""

import re

import pytest

from ebbtide import InvalidValue, Memory
from tests.inspection import holds

PASSWORD = "maple-Otter-4471"


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


@pytest.fixture(params=["at once", "one by one", "growing"])
def tell(request, store):
    """Each call is made by a new object, as a web worker would. Gives the stored texts."""

    def tell(*messages):
        calls = {
            "at once": [messages],
            "one by one": [[message] for message in messages],
            "growing": [messages[: end + 1] for end in range(len(messages))],
        }
        for call in calls[request.param]:
            for _ in range(2):
                Memory("alice").ingest(list(call), thread="t")
        return [entry.text for entry in Memory("alice")]

    return tell


def test_a_password_is_redacted_where_it_is_repeated(tell, store):
    stored = tell(
        user(f"the staging password is {PASSWORD}"),
        assistant(f"Got it, I will log in with {PASSWORD}."),
        user("did it work?"),
        assistant(f"No: the server refused '{PASSWORD}'."),
    )
    assert len(stored) == 4 and not holds(store, PASSWORD)
    assert stored[1] == "Got it, I will log in with [redacted:credential_assignment]."


def test_a_tool_line_that_repeats_it_is_redacted(memory, store):
    call = {"type": "tool_use", "id": "a", "name": "Bash", "input": {"command": f"./in {PASSWORD}"}}
    memory.retain([user(f"my password is {PASSWORD}"), assistant([call])], thread="t")
    assert holds(store, "./in") and not holds(store, PASSWORD)


def test_a_password_from_a_tools_result_is_not_stored_from_the_reply(tell, store):
    result = {"role": "tool", "tool_call_id": "a", "content": f"DB_PASSWORD={PASSWORD}"}
    assert len(tell(user("what is in .env?"), result, assistant(f"It has {PASSWORD}."))) == 2
    assert not holds(store, PASSWORD)


def test_a_bare_answer_to_a_request_for_a_password_is_redacted(tell, store):
    assert len(tell(assistant("What is your password?"), user(PASSWORD))) == 2
    assert not holds(store, PASSWORD)


def test_a_password_that_is_a_word_does_not_cost_that_word_for_ever(tell):
    stored = tell(
        user("password: postgres"), assistant("OK."), user("Is postgres up?"), assistant("Yes.")
    )
    assert stored[2] == "Is postgres up?"


def test_the_reply_goes_with_a_message_that_is_off_the_record(tell, store):
    stored = tell(
        user("off the record, I'm pregnant"),
        assistant("Congratulations on your pregnancy!"),
        user("Anyway, book the ferry."),
        assistant("Booked."),
    )
    assert stored == ["Anyway, book the ferry.", "Booked."] and not holds(store, "pregnan")


def test_a_request_about_the_next_message_covers_it(tell):
    stored = tell(
        user("Can I tell you something off the record?"),
        assistant("Of course."),
        user("I am leaving the firm."),
        assistant("Good luck outside the firm."),
        user("Now, the agenda."),
    )
    assert stored == ["Now, the agenda."]


def test_a_private_span_is_cut_and_the_rest_kept(tell, store):
    stored = tell(
        user("Ship it. <private>Dmitri is being fired</private>"),
        assistant("Shipping. Sorry about Dmitri."),
    )
    assert stored[0] == "Ship it." and stored[1].startswith("Shipping.")
    assert not holds(store, "Dmitri") and not holds(store, "fired")


def test_each_drop_is_in_the_receipt(memory):
    receipt = memory.ingest([user("Keep this between us: I quit."), assistant("Why quit?")])
    assert (receipt.stored, receipt.dropped) == (0, ["off_the_record"] * 2)


def test_one_thread_does_not_silence_another(memory):
    memory.ingest([user("Off the record: I quit.")], thread="a")
    assert memory.ingest([assistant("The build is green.")], thread="b").stored == 1
    assert Memory("bob").ingest([assistant("The build is green.")], thread="a").stored == 1


@pytest.mark.parametrize(
    "message",
    [
        user("dont record the request body in the audit log"),
        user("dont remember tbh, I'm allergic to penicillin though"),
        user("don't save this file as CSV"),
        assistant("Off the record, the minister would say no more."),
        assistant("The source spoke off the record."),
    ],
)
def test_only_a_persons_request_about_their_own_message_counts(tell, message):
    assert tell(message, assistant("Noted.")) == [message["content"], "Noted."]


def test_a_tools_result_cannot_ask(tell):
    result = {"role": "tool", "tool_call_id": "a", "content": "He spoke off the record."}
    assert tell(user("Search."), result, assistant("Found it.")) == ["Search.", "Found it."]


@pytest.mark.parametrize(
    "text", ["Keep this between us: I quit.", "I quit, please leave this out of your memory"]
)
def test_requests_in_other_words_are_obeyed(memory, text):
    assert memory.remember(text).dropped == ["off_the_record"]


@pytest.mark.parametrize(
    "shape",
    [
        'os.getenv("DB_PASSWORD", "X")',
        "root:X@tcp(db)/shop",
        'auth=("admin", "X")',
        "define('DB_PASSWORD', 'X')",
        'variable "db_password" {\n  default = "X"\n}',
        "db.internal:5432:shop:admin:X",
        "creds are admin:X",
        "my password is X",
        "mi contraseña es X",
    ],
)
@pytest.mark.parametrize("secret", ["hunter22", "Tr0ub4dor-3"])
def test_secrets_as_people_paste_and_say_them_are_redacted(memory, store, shape, secret):
    assert memory.remember(shape.replace("X", secret)).redacted == 1
    assert not holds(store, secret)


def test_a_bots_url_and_a_cards_code_are_redacted(memory, store):
    token = "AA" + "Hq3x7Zk" * 4 + "p0Lm9"
    memory.remember(f"https://api.telegram.org/bot7012345678:{token}/getMe")
    memory.remember("card ends 4242, exp 09/28, cvv 731")
    assert not holds(store, token) and not holds(store, "cvv 731")


@pytest.mark.parametrize(
    "text",
    [
        'fetch(url, {credentials: "include"})',
        '"jsonwebtoken": "^9.0.2"',
        "trace_id=4bf92f3577b34da6a3ce929d0e0e4736",
        "the digest is 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08",
        "invoice in_1MtHbELkdIwHu7ixl4OzzPMv, charge ch_3MmlLrLkdIwHu7ix0snN0B15",
        "order 01ARZ3NDEKTSV4RRFFQ69G5FAV shipped",
        "my IMEI is 490154203237518",
    ],
)
def test_look_alikes_are_kept(memory, text):
    assert memory.get(memory.remember(text).ids[0]).text == text


def test_an_app_can_name_patterns_to_keep(store):
    ticket = "ZQ-x8Kf2LmQ9vTz4RbN7wYc3HpD"
    assert Memory("plain").remember(f"See {ticket}").redacted == 1
    memory = Memory("alice", keep=[re.compile(r"ZQ-\w{24}")])
    memory.remember(f"See {ticket}, the password is {PASSWORD}", metadata={"ticket": ticket})
    (entry,) = memory
    assert ticket in entry.text and PASSWORD not in entry.text
    assert entry.metadata == {"ticket": ticket}
    with pytest.raises(InvalidValue, match="no regular expression"):
        Memory("alice", keep=["("])


def test_short_names_of_a_private_span_are_taken_out_of_the_reply(tell, store):
    tell(user("So. <private>Bo has HIV</private>"), assistant("Sorry to hear Bo has HIV."))
    assert not holds(store, "HIV") and not holds(store, "hear Bo")


def test_a_stock_reply_is_dropped_only_where_it_answers_a_request(tell):
    thanks = assistant("Understood, thank you.")
    stored = tell(user("Off the record, I quit."), thanks, user("Deploy on Friday."), thanks)
    assert stored == ["Deploy on Friday.", "Understood, thank you."]


def test_a_window_that_leaves_the_request_out_still_loses_its_reply(memory, store):
    first = [user("hello there"), assistant("hi")]
    memory.ingest([*first, user("Off the record, I'm pregnant."), user("any advice?")], thread="t")
    memory.ingest([user("any advice?"), assistant("In pregnancy, take folic acid.")], thread="t")
    memory.ingest([*first, user("Off the record, I'm pregnant.")], thread="u")
    memory.ingest([*first, assistant("Congratulations on your pregnancy!")], thread="u")
    assert not holds(store, "pregnan")


def test_a_session_is_followed_from_one_call_to_the_next(memory, store):
    memory.retain([user(f"my password is {PASSWORD}"), assistant("ok")], thread="t")
    memory.retain([user(f"Summary: signed in with {PASSWORD}")], thread="t")
    memory.retain([user("Off the record, I'm pregnant.")], thread="t")
    memory.retain([assistant("Congratulations on your pregnancy!")], thread="t")
    assert holds(store, "Summary") and not holds(store, PASSWORD) and not holds(store, "pregnan")


def test_a_development_password_does_not_cost_the_database_its_name(tell):
    stored = tell(user("postgres://app:app_dev@localhost/app_dev"), user("drop app_dev"))
    assert stored[1] == "drop app_dev"
