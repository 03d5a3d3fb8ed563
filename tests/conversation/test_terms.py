import random
import unicodedata

import pytest

from ebbtide._core import LANGUAGES, estimate_tokens, split_sentences, tokenize
from ebbtide.exceptions import InvalidValue

NOTES = {
    "我们的数据库使用端口五四三二，部署在上海。": ["数据库", "上海", "数据库端口是多少？"],
    "本番環境のデプロイは金曜日に禁止です。": ["デプロイ", "金曜日", "ﾃﾞﾌﾟﾛｲ"],
    "हमारा डेटाबेस मुंबई में है": ["डेटाबेस"],
    "Die Verbindung läuft über die Hauptstraße.": [
        "HAUPTSTRASSE",
        unicodedata.normalize("NFD", "läuft"),
    ],
    "get_user_by_id, src/auth/session_store.py, parseHttpResponse": [
        "getUserById",
        "session store",
        "parse http response",
        "SessionStore",
    ],
    "We write Go and C++, with CI on S3.": ["Go", "C++", "CI", "S3", "ｓ３"],
    "We deployed the migrations at the café.": ["deploy", "migration", "cafe"],
    "她的猫很可爱": ["猫"],
    "犬が好きです": ["犬"],
    "서울에서 회의가 있습니다": ["서울", "회의"],
    "ฐานข้อมูลอยู่ที่กรุงเทพ": ["กรุงเทพ"],
    "Caroline’s e-mail about the U.S. GPUs": ["Caroline", "email", "US", "gpu"],
    "用Redis做缓存": ["redis", "缓存"],
    "Node.js 20.11.1 needs 8GB and 1,000 files": ["nodejs", "v20.11", "8 GB", "1000"],
    "ASP.NET, F# and infra\u00adstructure in Łódź": [".NET", "f#", "infrastructure", "lodz"],
}


def notes_found_by(query):
    return [note for note in NOTES if set(tokenize(note)) & set(tokenize(query))]


@pytest.mark.parametrize(("note", "query"), [(n, q) for n in NOTES for q in NOTES[n]])
def test_a_query_finds_its_note_and_no_other(note, query):
    assert notes_found_by(query) == [note]


@pytest.mark.parametrize(
    "query",
    ["thanks!", "kubernetes ingress", "What's it about?", "C#", "我们的晚上", "寒いです", "2011"],
)
def test_an_unrelated_query_finds_nothing(query):
    assert notes_found_by(query) == []


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("redis cache redis", "redi cach redi"),
        ("redis cluster setup guide", "redi cluster setup guid"),
        ("I don't think she'll, e.g., go", "think go"),
        ("Tell us if it broke", "tell broke"),
        ("Tell IT in the US", "tell it us"),
        ("SHIP TO THE PORT", "ship port"),
        ("Will will win in May", "will win may"),
        ("C, C++17, C#", "c c++ 17 c#"),
        (".NET wait...net", ".net net wait net"),
        ("3.11 311 python3.11", "3.11 311 python3.11 3.11 python"),
        ("2024-03-01 09:30", "2024-03-01 2024 03 01 09:30 09 30"),
        ("1,2,3 the 8th", "1 2 3 8th 8"),
        ("S3 3f2a9c41", "s3 3f2a9c41"),
        ("HTTPServer __init__", "httpserver http server init"),
        ("**bold** `code` 'quoted'", "bold code quot"),
        ("thé", "the"),
        ("\x1b[1;31mfailed\x1b[m", "fail"),
        ("🎉 --- ...", ""),
    ],
)
def test_exact_terms(text, terms):
    assert tokenize(text) == terms.split()


@pytest.mark.parametrize(
    ("language", "note", "query"),
    [
        ("german", "die Häuser", "das Haus"),
        ("french", "l'équipe a déployé", "déployer"),
        ("french", "les équipes déployées", "deployees"),
        ("spanish", "las informaciones", "la información"),
        ("spanish", "la información", "informacion"),
        ("russian", "наши ёлки", "елка"),
        ("turkish", "İSTANBUL'da", "istanbul"),
        ("greek", "ο δρόμος", "ΔΡΟΜΟΣ"),
        ("italian", "usiamo AI", "AI"),
    ],
)
def test_other_languages(language, note, query):
    assert set(tokenize(note, language)) & set(tokenize(query, language))


def test_stop_words_follow_the_language():
    assert tokenize("und für die", "german") == []
    assert tokenize("The migrations", "none") == ["the", "migrations"]


def test_an_unknown_language_lists_the_known_ones():
    with pytest.raises(InvalidValue, match=r"klingon.*english.*turkish"):
        tokenize("x", "klingon")
    assert len(LANGUAGES) == 19


@pytest.mark.parametrize("unit", ["a", "aB", "a.", "1.", "a_", "é", "e\u0301\u0301", "数", "'s"])
def test_text_without_spaces_gives_short_terms(unit):
    terms = tokenize(unit * 100_000 + "x")
    assert 0 < max(len(term.encode()) for term in terms) <= 96


@pytest.mark.parametrize(
    "sentences",
    [
        ["Use uv.", "Ask Dr. Okafor before editing e.g. the billing module."],
        ["ok.", "ship 3.11 to example.com!", "really?!", "yes"],
        ["It is in C.", "The author is J. K. Lee of Acme Inc. in the U.S. Navy."],
        ["See fig. 3 and No. 5.", "I said no.", "It took 5 ms.", "Fine."],
        ["Tabs, spaces, etc. are fine, as are commas etc.", "Nobody minds."],
        ['She said "stop."', '"Why?" he asked.', "Well... maybe."],
    ],
)
def test_sentences_in_a_line(sentences):
    assert split_sentences(" ".join(sentences)) == sentences


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_sentences_in_markdown(newline):
    sentences = [
        "# Plan",
        "first things",
        "1. Build it",
        "2. Test it.",
        "- ship",
        "```\nx = 1. Then\n\ny = 2\n```",
        "This line is long enough that an editor must have wrapped it before\nFriday came.",
    ]
    sentences = [sentence.replace("\n", newline) for sentence in sentences]
    assert split_sentences(newline.join(sentences)) == sentences


def test_sentences_without_spaces():
    sentences = ["今日は雨。", "「行く？」と聞いた。", "好！"]
    assert split_sentences("".join(sentences)) == sentences
    assert split_sentences(" \n ") == []


def test_token_estimate_examples():
    assert [estimate_tokens(t) for t in ("Deploy at 09:30 UTC.", "日本語", "")] == [10, 7, 0]
    assert [estimate_tokens(t) for t in ("é", "ééé")] == [2, 4]  # 1.5 and 4.5, half to even


def test_token_estimate_follows_its_formula():
    draw = random.Random(1)
    for _ in range(2000):
        pieces = draw.choices(["a", " ", "\x1c", "Z", "\\u00e9", "\\ux", "é", "😀"], k=30)
        plain = "".join(piece for piece in pieces if piece != "\\u00e9")
        ascii_only = [c for c in plain if c.isascii()]
        low = sum(c.islower() or c.isspace() for c in ascii_only)
        wide = len(plain.encode()) - len(ascii_only)
        escapes = pieces.count("\\u00e9")
        tokens = 0.2 * low + 0.85 * (len(ascii_only) - low) + 3.7 * escapes + 0.75 * wide
        assert estimate_tokens("".join(pieces)) == round(tokens)
