"""The pages that read, over HTTP."""

import json
import random
import re
from datetime import UTC
from importlib.resources import files

import pytest

from ebbtide import Memory, Store
from ebbtide.memory import inspector
from ebbtide.memory.inspector import DAY, Inspector
from ebbtide.ui import _display, _slider
from tests import servers
from tests.embedders import Words
from tests.inspection import dump, keys_of
from tests.ui.driving import serving
from tests.ui.requesting import Client

BANK = "harbour-api"


def test_banks_are_listed_filtered_and_paged(site, store):
    assert "No banks yet" in site.get("").text()
    for n in range(27):
        Memory(f"Bank-{n:02}", store=store).remember("Lunch is at noon.")
    first = site.get("")
    assert "27 banks" in first.text() and "Bank-24 1 entry" in first.text()
    assert re.findall(r"<bdi>(.*?)<", site.get(first.next()).html) == ["Bank-25", "Bank-26"]
    assert "7 banks" in site.get("", q="bank-2").text()
    assert "No bank matches" in site.get("", q="zebra").text()


@pytest.mark.parametrize("embedder", [None, Words()])
def test_hits_have_the_scores_and_shares_of_recall(store, told, embedder):
    memory = Memory(BANK, store=store, embedder=embedder)
    if embedder:
        memory.embed()
    hits = memory.recall("when do we deploy webhooks?")
    with serving(store, embedder=embedder) as url:
        page = Client(url).get("bank", bank=BANK, q="when do we deploy webhooks?")
    assert page.ids() == [hit.id for hit in hits] and "leave them out" not in page.text()
    for hit, shown in zip(hits, page.html.split('class="hit"')[1:], strict=True):
        assert f"Score </span>{hit.score:.2f}<" in shown
        shares = re.findall(r'"row">(\w+)<.*?"number">(.*?)<', shown.replace("−", "-"), re.S)
        assert dict(shares) == {name: f"{share:+.2f}" for name, share in hit.why.items()}
    assert any("meaning" in hit.why for hit in hits) == bool(embedder)


def test_scores_that_leave_vectors_out_say_so(site, store):
    Memory("a", store=store, embedder=Words()).remember("The dog sleeps.")
    assert "vectors from words" in site.get("bank", bank="a", q="dog").text()


def test_an_entry_opens_under_another_embedder(store):
    id = Memory("a", store=store, embedder=Words()).remember("The dog sleeps.").ids[0]
    with serving(store, embedder=Words("other")) as url:
        assert "words" in Client(url).get("bank", bank="a", q="dog").text()
        page = Client(url).get("entry", bank="a", id=id)
        assert page.status == 200 and "words" in page.text("neighbours")


@pytest.mark.parametrize(
    ("given", "scope"),
    [
        ({"thread": "incident-review"}, {}),
        ({"speaker": "Maya"}, {}),
        ({"tag": "release"}, {"tags": ["release"]}),
        ({"since": "2025-01-10", "until": "2025-05-01"}, {}),
    ],
)
def test_a_scope_narrows_the_hits_and_the_list(site, told, given, scope):
    memory, scope = told[0], scope or given
    hits = [hit.id for hit in memory.recall("deploy", **scope)]
    assert 0 < len(hits) < len(memory.recall("deploy"))
    assert site.get("bank", bank=BANK, q="deploy", **given).ids() == hits
    listed = site.get("bank", bank=BANK, **given).ids()
    assert listed[::-1] == [entry.id for entry in memory.entries(**scope)]


def test_older_entries_keep_the_scope(site, memory):
    memory.remember("Lunch is at noon.")
    ids = memory.remember_many([{"text": f"Note {n}", "tags": ["a"]} for n in range(26)]).ids
    assert site.get(site.get("bank", bank="alice", tag="a").next()).ids() == ids[:1]


@pytest.mark.parametrize("filler", ["Some filler here. " * 60, "A line\n" * 9])
def test_a_hit_shows_the_part_that_matched(site, memory, filler):
    memory.remember(filler + "The okapi is shy.")
    shown = re.search(
        '<a class="text".*?>(.*?)<', site.get("bank", bank="alice", q="okapi").html, re.S
    )[1]
    assert shown.startswith("…") and "okapi" in shown[:100] and "\n" not in shown


def test_each_signal_is_explained_and_a_bar_is_as_long_as_its_score():
    weights = json.loads(files("ebbtide.retrieval").joinpath("weights.json").read_text())
    shares, _ = _display.split({**weights["signals"], **weights["signals_with_vectors"]}, 1)
    assert all(share.about for share in shares)
    _, bands = _display.split({"text": 3, "recency": 1, "brevity": -2}, 4)
    assert bands == [("words", 0, 37.5), ("standing", 37.5, 12.5)]


def test_a_time_shows_what_was_true_then(site, told):
    _, ids = told
    then = site.get("bank", bank=BANK, as_of="2025-02-01")
    assert then.ids() == [ids["pinned"], ids["tuesday"]]
    assert "2 entries are true on 1 Feb 2025" in then.text()
    assert site.get("bank", bank=BANK, q="Tuesday", as_of="2025-02-01").ids()[0] == ids["tuesday"]
    assert ids["tuesday"] not in site.get("bank", bank=BANK, q="Tuesday").ids()
    assert "Nothing matches" in site.get("bank", bank=BANK, q="zzz").text()
    assert "No entries" in site.get("bank", bank=BANK, as_of="0001-01-01").text()


@pytest.mark.parametrize("age", [0, 5, 7200, 30 * DAY, 2000 * 365 * DAY])
def test_the_slider_spans_a_bank_of_any_age(age):
    now = 1_750_000_000.5
    stops = _slider.over(now - age, now, None, UTC)
    assert stops.position == stops.last <= 501
    assert abs(stops.first - (now - age)) < stops.step
    assert stops.first + (stops.last - 1) * stops.step < now
    assert _slider.over(now - age, now, now - age - 1e9, UTC).position == 0


def test_pages_hold_each_entry_once_newest_first(site, memory, clock):
    times = random.Random(1).choices([clock.now - day * DAY for day in range(3)], k=80)
    memory.remember_many({"text": f"Note {n}.", "at": at} for n, at in enumerate(times))
    expected, page = [entry.id for entry in memory][::-1], site.get("bank", bank="alice")
    listed = page.ids()
    # The way on must outlive the entry that it starts from.
    memory.forget(listed[-1])
    while page.next():
        listed += (page := site.get(page.next())).ids()
    assert listed == expected
    assert len(site.get("bank", bank="alice", q="note", n=35).ids()) == 35


def test_the_firewalls_drops_are_counted(site, told):
    text = site.get("bank", bank=BANK).text("firewall")
    assert "Credential assignment 3 Off the record 1" in text


def test_an_entry_shows_its_confidence_chain_and_neighbours(site, told):
    memory, ids = told
    page = site.get("entry", bank=BANK, id=ids["thursday"])
    assert f"Confidence {memory.get(ids['thursday']).confidence:.2f}" in page.text("standing")
    assert page.ids("chain") == [ids["tuesday"], ids["thursday"]]
    assert "This entry is true now" in page.text() and ids["pinned"] in page.ids("neighbours")
    then = site.get("entry", bank=BANK, id=ids["thursday"], as_of="2025-02-01").text("chain")
    assert "This entry is not true" in then and "True then We deploy on Tuesday" in then
    linked = site.get("entry", bank=BANK, id=ids["retries"])
    assert linked.ids("chain") == [ids["retries"], ids["correction"]]
    assert memory.amendments()[0].reason in linked.text("chain")


def test_neighbours_said_at_one_time_go_by_arrival(memory):
    turns = [{"role": "user", "content": f"Turn {n}."} for n in range(9)]
    ids = memory.ingest(turns, thread="a").ids
    memory.ingest(turns, thread="b")
    before, after = Inspector(memory).neighbours(ids[7], None)
    assert [entry.id for entry in before + after] == [ids[5], ids[6], ids[8]]


def test_the_curve_is_the_decay_formula(memory, clock):
    id = memory.remember("Lunch is at noon.", importance=0.8).ids[0]
    start = clock.now
    memory.report(id, "contradicted")
    clock.advance(days=10)
    decay, confidence = Inspector(memory).decay(id), memory.get(id).confidence
    assert decay.curve[0][0] == start and decay.curve[-1][0] > clock.now
    assert (clock.now, decay.score) in decay.curve
    for time, score in decay.curve:
        days = max((time - start) / DAY, 0.01)
        rate = 0.1 * (2 ** (0.5 - confidence) if days > 1 else 1)
        assert score == pytest.approx(0.8 * days**-rate)


def test_no_page_unpacks_more_than_a_page_of_a_bank(site, memory, monkeypatch):
    values = memory.remember_many({"text": f"Port {n}.", "key": "port"} for n in range(300)).ids
    turns = memory.ingest([{"role": "user", "content": f"Port {n}?"} for n in range(300)]).ids
    memory.amend(turns[-1], turns[:-1], reason="stated")
    unpacked, unpack = [], inspector.EntryRow.__init__
    monkeypatch.setattr(inspector.EntryRow, "__init__", lambda *a: unpacked.append(unpack(*a)))
    assert site.get("bank", bank="alice").status == 200
    assert 0 < len(unpacked) < 100
    page = site.get("entry", bank="alice", id=values[150])
    assert page.ids("chain") == values[140:161] and "The chain goes on" in page.text()
    chain, is_cut = Inspector(memory).chain(turns[0], None)
    assert is_cut and len(chain) == 20


def test_a_long_text_is_shown_a_part_at_a_time(site, memory):
    id = memory.remember("Some filler here. " * 3000 + "The needle is green.").ids[0]
    assert len(site.get("bank", bank="alice").html) < 10_000
    page = site.get("entry", bank="alice", id=id)
    assert "needle" not in page.html and "1 to 20,000 of 54,020" in page.text()
    assert "needle" in site.get(site.get(page.next()).next()).html
    assert re.search(r"start=5\d{4}\b", site.get("bank", bank="alice", q="needle").html)


@pytest.mark.parametrize(
    "options",
    [
        {"importance": 0},
        {"importance": -2},
        {"importance": 1.7e308},
        {"at": "0001-01-01"},
        {"at": "9999-12-31", "ttl": 1e10},
        {"metadata": {"nested": {"a": [1, b"\xff"]}}, "tags": [f"t{n}" for n in range(99)]},
    ],
)
def test_an_unusual_entry_has_its_pages(site, memory, options):
    id = memory.remember("Lunch is at noon.", **options).ids[0]
    assert site.get("bank", bank="alice", q="lunch").ids() == [id]
    assert site.get("entry", bank="alice", id=id).status == 200


def test_reading_writes_nothing_and_makes_no_bank(site, told, store):
    _, ids = told
    before = dump(store)
    for bank, status in ((BANK, 200), ("absent", 404)):
        for path, query in (("bank", {}), ("bank", {"q": "deploy"}), ("forgotten", {})):
            assert site.get(path, bank=bank, **query).status == status
        assert site.get("entry", bank=bank, id=ids["thursday"]).status == status
    assert site.get("").status == 200 and dump(store) == before


def test_no_action_makes_a_bank(site, store):
    for action in ("pin", "unpin", "correct", "evict", "forget", "restore"):
        assert site.post(action, "Text.", bank="absent", id="a").status == 404
    assert keys_of(store) == []


def test_bad_input_names_its_cause(site, told):
    for path, query, status, cause in [
        ("bank", {"bank": ""}, 400, "value for bank"),
        ("bank", {"bank": "b" * 600}, 400, "512 bytes"),
        ("bank", {"bank": "absent"}, 404, "no bank named 'absent'"),
        ("bank", {"as_of": "last week"}, 400, "ISO 8601"),
        ("bank", {"q": "a", "n": "many"}, 400, "whole number from 1 to 100"),
        ("bank", {"q": "a" * 70_000}, 400, "64 KiB"),
        ("bank", {"before": "x"}, 400, "link to older entries"),
        ("entry", {}, 400, "value for id"),
        ("entry", {"id": "absent"}, 404, "has no entry 'absent'"),
        ("forgotten", {"start": -1}, 400, "whole number"),
        ("simulator", {"strategy": "magic"}, 400, "one of full-compaction"),
        ("simulator", {"growth": "cubic"}, 400, "fixed, logarithmic"),
        ("simulator", {"coefficient": "nan"}, 400, "finite"),
        ("simulator", {"coefficient": "1,2"}, 400, "one value"),
        ("simulator", {"cycles": 10**6}, 400, "1 to 2,000"),
        ("nowhere", {}, 404, "Not Found"),
    ]:
        reply = site.get(path, **{"bank": BANK} | query)
        assert reply.status == status and cause in reply.text(), (path, cause)


def test_the_page_for_a_missing_file_has_its_stylesheet(site):
    reply = site.get("static/absent.css")
    assert reply.status == 404 and f'href="{site.root}static/ui.css"' in reply.html


def test_a_server_that_is_down_is_no_empty_bank():
    with servers.start_server() as server, Store(server.url) as store, serving(store) as url:
        Memory("a", store=store).remember("Lunch is at noon.")
        site = Client(url)
        server.stop()
        reply = site.get("bank", bank="a", q="lunch")
        assert reply.status == 503 and "cannot be reached" in reply.text()
        server.start()
        assert site.get("").status == 200


def test_the_simulator_gives_the_published_costs(site):
    page = site.get("simulator")
    assert "lcm-subagent costs $6.47" in page.text() and "full-compaction $14.06" in page.text()
    assert page.html.count('class="chosen"') == 2 and page.html.count('class="other"') == 10


def test_a_search_shows_the_context_or_why_there_is_none(site, memory):
    memory.remember("I work at <b>Northgate</b>.")

    def page(query):
        return site.get("bank", bank="alice", q=query).text()

    assert "] I work at <b>Northgate</b>." in page("where do I work?")
    assert "reads as a general question" in page("how does a black hole work?")
    assert "no entry matches" in page("zzz")
