import dataclasses
import json
import string
from pathlib import Path

import pytest

from ebbtide.constants import Defaults
from ebbtide.privacy import NeverRecordVerdict, scan_never_record
from ebbtide.privacy.firewall import Firewall
from ebbtide.privacy.scanner import redact
from tests.privacy.made_up import ALNUM, URL_SAFE, VENDORS, Secrets, boundary, wrapped
from tests.reference.entropy import bits_per_character

LOCOMO = Path(__file__).parents[3] / "shared" / "data" / "locomo-dev.json"
PASSWORD = "hunter" + "22"


def scan_key(text):
    return Firewall().verdict(text, is_key=True)


@pytest.fixture
def made():
    return Secrets(2)


def in_order_of_precedence(made):
    return [
        ("off_the_record", "marker_prose", "Off the record."),
        ("off_the_record", "marker_markup", "[[private]]"),
        ("private_key_block", "pem_header", made.pem()),
        ("credential_prefix", "vendor_token", made.token()),
        ("jwt", "jwt_triplet", made.jwt()),
        ("government_id", "us_ssn", "-".join(["123", "45", "6789"])),
        ("credential_assignment", "assignment", f"password={PASSWORD}"),
        ("url_userinfo", "url_userinfo", f"https://bob:{PASSWORD}@example.com"),
        ("payment_card", "luhn", made.card()),
        ("high_entropy", "shannon", made.opaque()),
    ]


def test_the_first_detector_wins(made):
    rows = in_order_of_precedence(made)
    for index, (reason, detector, _) in enumerate(rows):
        verdict = scan_never_record(" ; ".join(text for *_, text in reversed(rows[index:])))
        assert (verdict.blocked, verdict.reason, verdict.detector) == (True, reason, detector)


def test_verdicts_agree_with_popoto(made):
    theirs = pytest.importorskip("popoto.privacy").scan_never_record
    for _ in range(100):
        texts = [text for *_, text in in_order_of_precedence(made)]
        texts += [
            wrapped(made.github(), 13, "\n"),
            wrapped(made.jwt(), 50),
            wrapped(made.card(), 4),
        ]
        for text in texts:
            text = f"Here it is: {text} (from Monday)"
            ours, expected = scan_never_record(text), theirs(text)
            assert (ours.reason, ours.detector) == (expected.reason, expected.detector), text


@pytest.mark.parametrize("text", ["", " \n", None, 7, b"password=" + PASSWORD.encode(), "\ud800"])
def test_blank_text_and_other_types_are_clean(text):
    assert scan_never_record(text) == NeverRecordVerdict(False, None, None, ())


def test_a_verdict_is_frozen_and_holds_no_text():
    verdict = scan_never_record(f"password={PASSWORD}")
    assert verdict and PASSWORD not in repr(verdict)
    with pytest.raises(dataclasses.FrozenInstanceError):
        verdict.blocked = False


def test_spans_count_characters(made):
    first, second = made.github(), made.github()
    text = f"é🌊 “\u00a0{first}” \ud800\u200b 海 {second}"
    assert [text[start:end] for start, end in scan_never_record(text).spans] == [first, second]


@pytest.mark.parametrize(("prefix", "alphabet", "least", "_"), VENDORS)
def test_a_vendor_token_needs_its_length_and_a_word_start(made, prefix, alphabet, least, _):
    token = prefix + made.run(least, alphabet)
    assert scan_key(token).detector == "vendor_token"
    assert not scan_key(token[:-1])
    assert not scan_key("x" + token)


def test_tokens_with_dots_need_every_run(made):
    for prefix, lengths in [("SG.", [20, 20]), ("eyJ", [8, 8, 8])]:
        runs = [made.run(length, URL_SAFE) for length in lengths]
        assert scan_key(prefix + ".".join(runs))
        for short in range(len(runs)):
            cut = [run[:-1] if index == short else run for index, run in enumerate(runs)]
            assert not scan_key(prefix + ".".join(cut))


@pytest.mark.parametrize("gap", [" ", "\n", "\r\n  ", "\t", "\u00a0"])
@pytest.mark.parametrize("width", [1, 3, 4, 9])
def test_whitespace_does_not_hide_a_token(made, width, gap):
    for text, detector in [
        (made.github(), "vendor_token"),
        ("AKIA" + made.run(16, string.ascii_uppercase + "234567"), "vendor_token"),
        (made.jwt(), "jwt_triplet"),
        (boundary("BEGIN"), "pem_header"),
    ]:
        assert scan_never_record(wrapped(text, width, gap)).detector == f"{detector}_dewhitespaced"


@pytest.mark.parametrize("invisible", ["\ud800", "\udfff", "\u200b", "\ufeff", "\u00ad"])
def test_an_invisible_character_hides_nothing(made, invisible):
    for reason, _, text in in_order_of_precedence(made):
        for at in range(min(len(text), 60) + 1):
            assert scan_never_record(text[:at] + invisible + text[at:]).reason == reason
    assert scan_key(f"word{invisible}{made.github()}")


@pytest.mark.parametrize("length", range(12, 21))
def test_a_card_has_13_to_19_digits(made, length):
    card = made.card(length=length)
    for text in [card, wrapped(card, 4), wrapped(card, 4, "-"), wrapped(card, 4, "\n")]:
        assert bool(scan_never_record(text)) == (13 <= length <= 19)


def test_entropy_equals_the_reference(made):
    for _ in range(300):
        alphabet = made.sample("BCDFGHJKLMNPQRSTVWXZ0123456789", made.randint(4, 30))
        token = "7Z" + made.run(made.randint(18, 60), alphabet)
        for margin, blocked in [(-1e-9, True), (1e-9, False)]:
            with Defaults.override(NR_ENTROPY_MIN_BITS=bits_per_character(token) + margin):
                assert scan_never_record(token).blocked == blocked, token


def test_few_random_tokens_pass_for_names(made):
    tokens = [made.run(31, ALNUM) + "7" for _ in range(5000)]
    assert sum(not scan_never_record(token) for token in tokens) <= 5


@pytest.mark.parametrize("template", ["PASSWORD=%s", "password: %s", '{"password": "%s"}'])
def test_few_generated_passwords_pass_for_code(made, template):
    passwords = [made.run(16, ALNUM + "!@#$%^&*()-_+.[]{}") for _ in range(2000)]
    assert sum(not scan_never_record(template % password) for password in passwords) <= 20


def test_thresholds_are_read_at_each_call(made):
    token = made.opaque()
    with Defaults.override(NR_ENTROPY_MIN_TOKEN_LEN=len(token) + 1, NR_ASSIGNMENT_MIN_VALUE_LEN=3):
        assert not scan_never_record(token)
        assert scan_never_record("password=a1b")
    assert scan_never_record(token)
    assert not scan_never_record("password=a1b")


def test_a_key_may_be_random_or_numeric(made):
    for reason, _, text in in_order_of_precedence(made):
        expected = None if reason in ("payment_card", "high_entropy") else reason
        assert getattr(scan_key(text), "reason", None) == expected
        assert scan_key([text]) == scan_key(text)


def test_values_are_scanned_at_any_depth(made):
    token = made.github()
    for value in [token, [1, (token,)], {token}, frozenset([token]), {"a": [token]}, {token: 1}]:
        assert Firewall().verdict(value).reason == "credential_prefix"
    assert not Firewall().verdict({"a": [1, 2.5, None, True, b"x", "text", 10**5000], 3: {"b"}})


@pytest.mark.parametrize(
    ("value", "blocked"),
    [
        ({"password": PASSWORD}, True),
        ({"db": [{"apiKey": PASSWORD}]}, True),
        ({"password": 12345678}, True),
        ({"password": f'a"\\{PASSWORD}\n'}, True),
        ({"Authorization": [f"Bearer {PASSWORD}"]}, True),
        ({"password": "changeme"}, False),
        ({"password": None, "token": True}, False),
        ({"password": {"policy": "strict2"}}, False),
        ({"user": PASSWORD}, False),
    ],
)
def test_a_dict_key_names_its_value(value, blocked):
    assert bool(Firewall().verdict(value)) == blocked


@pytest.mark.skipif(not LOCOMO.exists(), reason="the LoCoMo data is not beside the checkout")
def test_ordinary_conversation_is_untouched():
    turns = [turn["text"] for chat in json.loads(LOCOMO.read_bytes()) for turn in chat["turns"]]
    assert turns
    assert [text for text in turns if redact(text).text != text] == []
