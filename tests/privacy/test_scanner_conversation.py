"""What the scanner offers to a firewall that follows a conversation."""

import pytest

from ebbtide.privacy import redact, scan_never_record
from ebbtide.privacy.scanner import as_answer, asks_for_secret, find_echoes, fingerprint, scrub
from tests.privacy.made_up import Secrets

PASSWORD = "Tr0ub4dor" + "&3"
MARKER = "[redacted:credential_assignment]"


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Ship it. <private>I am leaving</private>", "Ship it."),
        ("<PRIVATE>I am\nleaving</Private>\nShip it.", "Ship it."),
        ("Ship <private>a</private> it <private>b</private> now.", "Ship it now."),
        ("Ship it.\n<private>\nI am leaving\n</private>\nToday.", "Ship it.\nToday."),
        ("Ship it. <private>I am leaving", "Ship it."),
        ("Ship it. <private>a <private>b</private> c</private> Today.", "Ship it. Today."),
        ("Ship it. <private>off the record, I am leaving</private>", "Ship it."),
        ("Use `<private>` so: <private>I am leaving</private>", "Use `<private>` so:"),
        ("<private>I am leaving</private>", ""),
    ],
)
def test_a_private_span_is_cut(text, kept):
    result = redact(text)
    assert (result.text, set(result.counts)) == (kept, {"private"})
    assert scan_never_record(text)


@pytest.mark.parametrize(
    "text",
    [
        "Wrap it in `<private>` and `</private>` to hide it.",
        "What does the <private> tag do?",
        "Write `<private>...</private>` around it.",
        "<repo><private>true</private></repo>",
        "fn sign(key: &PKey<Private>) -> Vec<u8>",
    ],
)
def test_a_mention_of_the_tag_is_kept(text):
    assert redact(text).text == text


def test_scrub_lists_what_it_took_out():
    token = Secrets(1).github()
    found = scrub(f"password={PASSWORD} <private>mine is {token}</private>")
    assert (found.text, found.reason) == (f"password={MARKER}", "private")
    assert set(found.values) == {
        ("credential_assignment", PASSWORD),
        ("credential_prefix", token),
        ("private", f"mine is {token}"),
    }
    assert PASSWORD not in repr(found)
    assert scrub("Nothing here.") is None


def test_scrub_can_leave_out_requests_and_random_text():
    text = f"Off the record: {Secrets(1).opaque()}"
    assert scrub(text).reason == "off_the_record"
    assert scrub(text, requests=False).counts == {"high_entropy": 1}
    assert scrub(text, requests=False, is_key=True) is None


def test_a_kept_span_outlasts_the_markers_before_it():
    ours = Secrets(1).opaque()
    text = f"é🌊 <private>x</private> password={PASSWORD} see {ours}"
    start = text.index(ours)
    assert scrub(text, keep=[(start, len(text))]).text == f"é🌊 password={MARKER} see {ours}"
    assert ours not in scrub(text, keep=[(start + 1, len(text) + 9)]).text


@pytest.mark.parametrize("value", [PASSWORD, "swordfish", "4821", "correct horse", "pässwörd!"])
@pytest.mark.parametrize(
    "frame", ["§", "🌊 `§`.", 'is "§"', "mysql -p§ shop", "db://a:§@host", "a\\n§", "是§吗"]
)
def test_an_echo_is_found(value, frame):
    known = [fingerprint("another1", 7), fingerprint(value, 7)]
    start = frame.index("§")
    text = frame.replace("§", value.upper())
    assert find_echoes(text, known, 7) == [(start, start + len(value), 1)]


def test_an_echo_is_a_whole_token():
    assert find_echoes("swordfishes, aswordfish", [fingerprint("swordfish", 7)], 7) == []
    assert find_echoes("", [fingerprint("", 7), (10**9, 1)], 7) == []


def test_chance_echoes_are_rare():
    made = Secrets(4)
    text = " ".join(made.run(made.randint(2, 12), "etaoinshr") for _ in range(100_000))
    assert (
        find_echoes(text, [fingerprint(made.run(n % 9 + 4) + "1", 7) for n in range(32)], 7) == []
    )


def test_a_fingerprint_does_not_single_out_a_pin():
    assert sum(fingerprint(f"{pin:04}", 7) == fingerprint("4821", 7) for pin in range(10_000)) > 20


@pytest.mark.parametrize(
    ("text", "asks"),
    [
        ("I can log in for you. What's the password?", True),
        ("Please enter your PIN.", True),
        ("And the CVV?", True),
        ("Password:", True),
        ("Could you paste your API key here? I will only use it once.", True),
        ("Can you read me the 6-digit code we sent?", True),
        ("¿Cuál es tu contraseña?", True),
        ("Which password manager do you use?", False),
        ("Never share your password.", False),
        ("Have you changed your password?", False),
        ("What is the token limit?", False),
        ("I need the password later. What is your name?", False),
        ("", False),
    ],
)
def test_a_question_for_a_secret(text, asks):
    assert asks_for_secret(text) == asks


@pytest.mark.parametrize("value", [PASSWORD, "swordfish", "123", "482 913"])
@pytest.mark.parametrize("frame", ["§", "it's §", "Sure, it is §.", 'ok: "§"'])
def test_an_answer_is_redacted(frame, value):
    found = as_answer(frame.replace("§", value))
    assert found.text == frame.replace("§", MARKER)
    assert found.values == [("credential_assignment", value)]


@pytest.mark.parametrize(
    "text", ["no", "I don't know", "one sec", "Why?", "it's in the vault", "Thanks!", "", MARKER]
)
def test_other_replies_are_kept(text):
    assert as_answer(text) is None


def test_stored_fingerprints_stay_valid():
    values = [PASSWORD, "4821", "Correct hörse"]
    assert [fingerprint(value, 7) for value in values] == [(11, 5866093), (4, 76), (13, 12891669)]
