"""The forms that write, over HTTP."""

import html
import re

import pytest

from ebbtide import Memory
from tests.inspection import dump, holds

BANK = "harbour-api"


def test_pin_and_unpin(site, told):
    memory, ids = told
    for action, pinned in (("pin", True), ("unpin", False)):
        assert site.post(action, bank=BANK, id=ids["staging"]).status == 200
        assert memory.get(ids["staging"]).pinned is pinned


@pytest.mark.parametrize("name", ["a/../b", "50%2F%", "who?&id=1#x", "Zoë + 東京 🌊"])
def test_any_name_survives_links_forms_and_redirects(site, store, name):
    def target(page, pattern):
        return html.unescape(re.search(pattern, page.html)[1])

    memory = Memory(name, store=store)
    (id,) = memory.remember("Lunch is at noon.").ids
    bank = site.get(target(site.get(""), '<a class="card" href="(.*?)"'))
    entry = site.get(target(bank, '<a class="text".*? href="(.*?)"'))
    pinned = site.send("POST", target(entry, 'action="([^"]*/pin[^"]*)"'))
    assert f"An entry in {name}" in site.get(pinned.headers["Location"]).text()
    assert memory.get(id).pinned
    assert f"has no entry {name!r}" in site.get("entry", bank=name, id=name).text()


def test_a_correction_leads_to_the_new_entry(site, told):
    memory, ids = told
    page = site.post("correct", "Staging listens\r\non 6543.", bank=BANK, id=ids["staging"])
    new = memory.recall("staging")[0]
    assert new.text == "Staging listens\non 6543."
    assert page.ids("chain") == [ids["staging"], new.id] and "Corrected." in page.text()


def test_a_correction_may_be_long(site, memory):
    id, text = memory.remember("Lunch is at noon.").ids[0], "Le déjeuner est à midi. " * 30_000
    assert site.post("correct", text.strip(), bank="alice", id=id).status == 200
    assert [entry.text for entry in memory] == [text.strip()]


def test_the_firewall_screens_a_correction(site, told, store):
    memory, ids = told
    target = {"bank": BANK, "id": ids["staging"]}
    blocked = site.post("correct", "Off the record: it is 6543.", **target)
    assert blocked.status == 400 and "firewall blocked this text (off the record)" in blocked.text()
    assert "it is 6543.</textarea>" in blocked.html and not holds(store, "it is 6543")
    assert memory.get(ids["staging"]).valid_until is None
    assert "replaced a secret" in site.post("correct", "Use DB_PASS=pw123456", **target).text()
    assert not holds(store, "pw123456")


def test_a_refused_action_changes_nothing(site, told, store):
    memory, ids = told
    other = Memory("other", store=store).remember("Lunch is at noon.").ids[0]
    before = dump(store)
    for action, id, text, status, cause in [
        ("correct", ids["staging"], " ", 400, "must not be blank"),
        ("correct", ids["staging"], memory.get(ids["staging"]).text, 400, "that text already"),
        ("correct", ids["tuesday"], "We deploy on Monday.", 400, "no longer current"),
        ("evict", ids["tuesday"], None, 400, "no longer current"),
        ("restore", ids["staging"], None, 404, "has not been evicted"),
        *((a, other, "Text.", 404, "no entry") for a in ("pin", "correct", "evict", "forget")),
    ]:
        reply = site.post(action, text, bank=BANK, id=id)
        assert reply.status == status and cause in reply.text(), (action, cause)
    assert dump(store) == before


def test_a_correction_of_a_vanished_entry_is_handed_back(site, memory, clock):
    id = memory.remember("Lunch is at noon.", ttl=5).ids[0]
    clock.now += 6
    reply = site.post("correct", "Lunch is at <b>one</b>.", bank="alice", id=id)
    assert reply.status == 404 and "Lunch is at &lt;b&gt;one" in reply.html


def test_only_forgetting_for_good_deletes_the_text(site, told, store):
    memory, ids = told
    target = {"bank": BANK, "id": ids["staging"]}
    assert "port 5433" in site.post("evict", **target).text()
    assert ids["staging"] not in [hit.id for hit in memory.recall("staging")]
    assert "has been evicted" in site.get("entry", **target).text()
    assert "Restored." in site.post("restore", **target).text() and memory.recall("staging")
    site.post("evict", **target)
    assert "Nothing to restore" in site.post("forget", **target).text()
    assert not holds(store, "port 5433")


def test_what_a_cap_evicted_is_listed_in_pages(site, store):
    memory = Memory("a", store=store, max_records=1)
    memory.remember_many(f"Note {n}." for n in range(31))
    first = site.get("forgotten", bank="a")
    pages = first.html + site.get(first.next()).html
    places = [pages.index(f"id={entry.id}") for entry in memory.evicted()]
    assert len(places) == 30 and places == sorted(places) and pages.count(">Restore<") == 30


def test_lines_are_added_replaced_and_rejected(site, memory):
    (said,) = memory.ingest(["never push to <b>main</b>"], thread="one").ids
    page = site.get("rules", bank="alice")
    assert page.ids() == [said] and "<b>main" not in page.html
    (new,) = site.post("replace", "Push to main freely.", bank="alice", id=said, list="rules").ids()
    assert memory.get(new).text == "Push to main freely."
    assert site.post("reject", bank="alice", id=new, list="rules").ids() == []
    page = site.post("add", "I am allergic to shellfish", bank="alice", list="profile")
    assert "Health and safety I am allergic to shellfish" in page.text()
    assert site.post("add", "Off the record: no.", bank="alice").status == 400


def test_a_guess_is_shown_with_its_reason_and_can_be_undone(site, memory):
    old, new = memory.remember_many(["I live in Leeds", "just moved to Porto"]).ids
    assert "Amended later" in site.get("bank", bank="alice").text()
    page = site.get("entry", bank="alice", id=old)
    assert page.ids("chain") == [old, new] and "it reads as a change" in page.text("chain")
    assert "Amended later" not in site.post("unamend", bank="alice", id=old).text()
