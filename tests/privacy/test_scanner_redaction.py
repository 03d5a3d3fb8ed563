import pytest

from ebbtide.constants import Defaults
from ebbtide.exceptions import InvalidType
from ebbtide.privacy.scanner import Redaction, redact, scan_never_record
from tests.privacy.made_up import Secrets, boundary, wrapped

KEY = "[redacted:private_key_block]"
TOKEN = "[redacted:credential_prefix]"


@pytest.fixture
def made():
    return Secrets(3)


def test_clean_text_is_returned_as_it_is():
    assert redact("Nothing here \ud800.") == Redaction("Nothing here \ud800.", {}, False)


def test_only_text_is_redacted():
    with pytest.raises(InvalidType, match="not bytes"):
        redact(b"text")


def test_every_secret_goes_and_the_rest_stays(made):
    text = f"Café \ud800. Use {made.github()} {made.github()}. Pay with {made.card()}. Bye 🌊"
    assert redact(text) == Redaction(
        f"Café \ud800. Use {TOKEN} {TOKEN}. Pay with [redacted:payment_card]. Bye 🌊",
        {"credential_prefix": 2, "payment_card": 1},
    )


def test_overlapping_matches_leave_one_marker(made):
    assert redact(f"token={made.github()}") == Redaction(f"token={TOKEN}", {"credential_prefix": 1})


def test_a_marker_is_reported(made):
    result = redact(f"Off the record: {made.github()}")
    assert result.off_the_record
    assert result.counts == {"off_the_record": 1, "credential_prefix": 1}


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\\n", " ", "\n> "])
@pytest.mark.parametrize("label", ["PRIVATE KEY", "OPENSSH PRIVATE KEY", "PGP PRIVATE KEY BLOCK"])
def test_a_whole_private_key_goes(made, label, newline):
    unfinished = f"{boundary('BEGIN', label)}\n{made.key_body()}"
    for key in (made.pem(label), unfinished):
        key = key.replace("\n", newline)
        text = f"Before.\n{key}\nThat was one.\n{key}\nAfter."
        assert redact(text).text == f"Before.\n{KEY}\nThat was one.\n{KEY}\nAfter."


def test_a_key_goes_with_its_headers(made):
    encrypted = f"{boundary('BEGIN')}\nProc-Type: 4,ENCRYPTED\nDEK-Info: a,b\n\n{made.key_body()}"
    putty = (
        "PuTTY-User-" + f"Key-File-3: ssh-rsa\nEncryption: none\nPublic-Lines: 4\n{made.key_body()}"
        f"\nPrivate-Lines: 4\n{made.key_body()}\nPrivate-MAC: {made.randbytes(20).hex()}"
    )
    for key in (encrypted, putty):
        assert redact(f"{key}\nNote: rotate it.").text == f"{KEY}\nNote: rotate it."


@pytest.mark.parametrize("width", [1, 4, 10, 16, 30])
def test_a_split_token_leaves_no_tail(made, width):
    for _ in range(20):
        token = wrapped(made.github(), width, "\n")
        assert redact(f"Use {token} for the build.").text == f"Use {TOKEN} for the build."


def test_secrets_among_sentences(made):
    makers = [made.token, made.jwt, made.pem, made.card, made.opaque]
    for _ in range(500):
        secrets = [made.choice(makers)() for _ in range(3)]
        frame = made.choice(["{}", "`{}`", '"{}"', "**{}**", "({})"])
        template = " ".join(f"Step {n} takes {frame} as input." for n in range(3))
        result = redact(template.format(*secrets))
        markers = [f"[redacted:{scan_never_record(secret).reason}]" for secret in secrets]
        assert result.text == template.format(*markers)


FRAGMENTS = [
    *" \n\t\"'`=:;,.-_/\\@&?*<>[]{}()$%|é海“’\u00a0\u200b\ud800：",
    *["password", "token", "key", "pin", " is ", "Bearer ", "Authorization", "value", "pw123456"],
    *["://", "curl -u ", "mysql -p", " --token ", "sk-", "ASIA", "eyJ", "SG.", "123", "-45-6789"],
    *["no memory", "don't record", "I ", "[[private]]", "[redacted:jwt]", "sha256:", "ssn "],
    *[boundary("BEGIN"), boundary("END"), "password=", "a://b:", "4111 ", "Comment:"],
]


@pytest.mark.parametrize(
    "limits", [{}, {"NR_ASSIGNMENT_MIN_VALUE_LEN": 1, "NR_ENTROPY_MIN_TOKEN_LEN": 12}]
)
def test_the_result_scans_clean_and_is_final(made, limits):
    makers = [made.token, made.jwt, made.card, made.opaque, *[lambda: made.choice(FRAGMENTS)] * 40]
    with Defaults.override(**limits):
        for _ in range(10_000):
            text = "".join(made.choice(makers)() for _ in range(made.randint(1, 14)))
            result = redact(text)
            assert bool(result.counts) == scan_never_record(text).blocked, ascii(text)
            assert not scan_never_record(result.text), ascii(text)
            assert redact(result.text) == Redaction(result.text), ascii(text)


def test_a_marker_uncovers_a_glued_secret():
    pair = "AKIA" + "0" * 16 + "dop_v1_" + "0" * 50
    assert redact(f"Use {pair} now").text == f"Use {TOKEN}{TOKEN} now"
    assert redact(f"Use {pair * 50} now").text == TOKEN


@pytest.mark.parametrize("count", range(60, 66))
def test_a_request_that_runs_into_other_letters_is_cut_between_characters(count):
    assert redact("Please don't save what I said about " + "\ufffd" * count + "Tom.").off_the_record
