"""What comes back, in which order, and why."""

import math

import pytest

from ebbtide import Memory
from tests.inspection import dump

UNRELATED = ["Lunch is at noon on Fridays.", "The logo is teal.", "The database is backed up."]


def texts(hits):
    return [hit.text for hit in hits]


@pytest.mark.parametrize("gap", [0, 0.001, 60, 86_400 * 40])
def test_of_two_equal_matches_the_newer_wins(store, clock, gap):
    for bank in map(Memory, "abcdef"):
        bank.remember("The staging port is 8080.")
        clock.advance(gap)
        bank.remember("The staging port is 9090.")
        assert texts(bank.recall("staging port"))[0] == "The staging port is 9090."


def test_of_two_equal_matches_the_more_important_wins(store):
    memory = Memory("alice", cues=None)
    memory.remember("Cache size is large", importance=0.9)
    memory.remember("Cache size is small", importance=0.3)
    assert texts(memory.recall("cache size"))[0] == "Cache size is large"


def test_a_good_old_match_beats_a_poor_new_one(memory, clock):
    memory.remember("The billing service retries failed invoices twice.", importance=0.3)
    clock.advance(days=900)
    memory.remember("The search service has a new logo.", importance=0.9)
    assert "billing" in memory.recall("billing service failed invoices")[0].text


def test_a_thrice_contradicted_entry_falls_below_its_rival(memory, clock):
    memory.remember("The API gateway listens on internal port 8080")
    clock.advance(days=30)
    wrong = memory.remember("The gateway port is 9090").ids
    assert memory.recall("gateway port")[0].id in wrong
    for _ in range(3):
        memory.report(wrong, "contradicted")
    assert memory.recall("gateway port")[1].id in wrong


@pytest.mark.parametrize("query", ["kubernetes ingress", "thanks!", "", "  ", "the", "?!", "2024"])
def test_an_unrelated_query_finds_nothing(memory, query):
    memory.remember_many(UNRELATED)
    assert memory.recall(query) == []
    assert str(memory.context(query)) == ""


def test_equal_texts_collapse(memory):
    for day in range(15):
        memory.ingest(["Deploy finished fine."], thread=str(day))
    memory.remember("The deploy needs a manual approval from the release channel.")
    assert len(memory) == 16
    assert len(memory.recall("deploy")) == len(memory.recall("deploy", 2)) == 2


@pytest.mark.parametrize("size", [0, 1, 2])
def test_tiny_banks_give_finite_scores(memory, size):
    memory.remember_many(["deploy today", "deploy tomorrow"][:size])
    hits = memory.recall("deploy")
    assert len(hits) == size
    assert all(0 < hit.score < math.inf for hit in hits)


@pytest.mark.parametrize(
    ("note", "queries"),
    [
        ("我们的数据库使用端口五四三二，部署在上海。", ["数据库", "上海", "数据库端口是多少？"]),
        ("本番環境のデプロイは金曜日に禁止です。", ["デプロイ", "金曜日"]),
        ("हमारा डेटाबेस मुंबई में है", ["डेटाबेस"]),
        ("Die Verbindung läuft über die Hauptstraße.", ["HAUPTSTRASSE", "la\u0308uft"]),
        (
            "get_user_by_id, src/auth/session_store.py, parseHttpResponse",
            ["getUserById", "session store", "parse http response"],
        ),
        ("We write Go and C++, with CI on S3.", ["Go", "C++", "CI", "S3"]),
        ("We deployed the migrations at the café.", ["deploy", "migration", "cafe"]),
    ],
)
def test_each_query_finds_its_note(memory, note, queries):
    memory.remember_many([*UNRELATED, note])
    for query in queries:
        assert texts(memory.recall(query)) == [note], query


def test_the_language_picks_the_stems(store):
    Memory("a").remember("Die Häuser stehen am Fluss.")
    assert len(Memory("a", language="german").recall("Haus")) == 1
    assert Memory("a").recall("Haus") == []


def test_the_shares_add_up_and_name_the_words(memory):
    memory.ingest(
        [
            {"name": "Ada", "content": "Did the migrations run?", "time": "2023-05-08"},
            {"name": "Bo", "content": "They ran yesterday.", "time": "2023-05-08"},
        ]
    )
    memory.report(memory.recall("ran")[0], "acted")
    hits = memory.recall("When did Bo run the Migrations in May 2023?")
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    for hit in hits:
        assert sum(hit.why.values()) == pytest.approx(hit.score, rel=1e-12)
    by_speaker = {hit.speaker: hit.why for hit in hits}
    assert by_speaker["Ada"].terms == ["run", "migrations"]
    assert {"speaker", "on_date", "confidence"} <= by_speaker["Bo"].keys()


@pytest.mark.parametrize("text_weight", [1, -100])
def test_importance_is_a_reason_only_where_it_is_not_the_default(store, text_weight):
    memory = Memory("alice", weights={"signals": {"text": text_weight}}, cues=None)
    memory.remember("Cache size is large", importance=0.9)
    memory.remember("Cache size is medium")
    memory.remember("Cache size is small", importance=0.1)
    high, usual, low = hits = memory.recall("cache size")
    assert [hit.importance for hit in hits] == [0.9, 0.5, 0.1]
    assert high.why["importance"] > 0 > low.why["importance"]
    assert "importance" not in usual.why
    for hit in hits:
        assert sum(hit.why.values()) == pytest.approx(hit.score, rel=1e-12)


def test_recalling_writes_nothing(any_store):
    memory = Memory("alice")
    memory.remember_many(UNRELATED)
    before = dump(any_store)
    assert memory.recall("logo") == memory.context("logo").hits
    assert dump(any_store) == before


def test_other_banks_do_not_move_a_score(memory):
    memory.remember_many([*UNRELATED, "My salary is 10"])
    before = memory.recall("salary database")
    Memory("bob").remember_many(f"salary database {number}" for number in range(3000))
    assert memory.recall("salary database") == before


def test_a_later_turn_lends_no_match_to_the_past(memory):
    turns = [{"content": "Hello there.", "time": 100}, {"content": "Zeppelins!", "time": 200}]
    memory.ingest(turns, thread="t")
    assert memory.recall("zeppelin", as_of=150) == []


@pytest.mark.parametrize(
    ("scope", "expected"),
    [
        ({}, "1234"),
        ({"since": 200}, "234"),
        ({"until": "1970-01-01T00:03:20"}, "12"),
        ({"as_of": 250}, "12"),
        ({"thread": "t"}, "34"),
        ({"speaker": "Ada"}, "3"),
        ({"tags": ["a", "b"]}, "12"),
        ({"tags": "b"}, "2"),
        ({"tags": ["a", "b"], "tag_match": "all"}, "2"),
        ({"where": {"n": 1.0}}, "1"),
        ({"where": {"n": True}}, "2"),
        ({"where": {"d": {"y": 2, "x": 1}}}, "1"),
        ({"where": {"n": 1, "missing": 1}}, ""),
        ({"tags": [], "where": {}, "thread": None}, "1234"),
    ],
)
def test_scope_narrows_recall_and_listing_alike(memory, scope, expected):
    memory.remember("note 1", at=100, tags=["a"], metadata={"n": 1, "d": {"x": 1, "y": 2}})
    memory.remember("note 2", at=200, tags=["a", "b"], metadata={"n": True})
    turns = [{"name": "Ada", "content": "note 3", "time": 300}, {"content": "note 4", "time": 400}]
    memory.ingest(turns, thread="t")
    wanted = [f"note {digit}" for digit in expected]
    assert sorted(texts(memory.recall("note", **scope))) == texts(memory.entries(**scope)) == wanted


def test_scope_applies_before_the_limit(memory):
    memory.remember_many(f"deploy {number}" for number in range(50))
    weak = memory.remember("one deploy among many other words", tags=["x"], importance=0.01).ids
    first = memory.recall("deploy", 3)
    assert [hit.id for hit in memory.recall("deploy", 1, tags=["x"])] == weak
    assert memory.recall("deploy", 2, exclude=[first[0].id])[0].id == first[1].id


def test_a_longer_correction_still_beats_what_it_restates(memory):
    memory.remember_many(["The staging port is 8080.", "The staging port is now set to 9090."])
    first = memory.recall("staging port")[0]
    assert "9090" in first.text and first.why["restatement"] > 0


def test_bare_words_find_their_turn_before_its_neighbours(memory):
    news = "I moved our billing jobs to Kafka, rewrote the consumer and added retries with backoff."
    memory.ingest([news, "ERR_4711?", news.replace("billing", "search")], thread="t")
    assert memory.recall("ERR_4711")[0].text == "ERR_4711?"


def test_a_question_counts_for_the_whole_run_of_messages_that_answers_it(memory):
    asked = [{"name": "Ada", "content": text} for text in ("favourite film?", "be honest")]
    answer = "alien for sure, ive seen it so many times"
    memory.ingest([*asked, *({"name": "Bo", "content": t} for t in ("hmm", answer))], thread="t")
    hits = memory.recall("What is Bo's favourite film?")
    assert {hit.text for hit in hits if "asked" in hit.why} == {"hmm", answer}


def test_the_words_of_asking_are_no_terms(memory):
    memory.remember_many(["Flights are long.", "She is kind.", "We bought a bike."])
    hits = memory.recall("how long ago did we buy it, and what kind of thing?")
    assert texts(hit for hit in hits if hit.why.terms) == ["We bought a bike."]


def test_a_query_of_many_terms_names_them_all(memory):
    words = [f"w{a}{b}" for a in "bcdfghj" for b in "kmpqvxz"]
    memory.remember(" ".join(words))
    assert memory.recall(" ".join(words))[0].why.terms == words
