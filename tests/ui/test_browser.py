"""The pages in Chromium. Each test also fails on a request to elsewhere, or a broken policy."""

import os
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from ebbtide import Memory
from ebbtide.compaction.rules import STRATEGIES
from ebbtide.lab.simulation.parameters import Parameters
from ebbtide.lab.simulation.simulator import made_up, simulate
from tests.ui.driving import chromium, chromium_path

BANK = "harbour-api"
MARKUP = "\"'></textarea></title><img class=made src=x><script class=made>1</script>{{7*7}}"


@pytest.fixture(scope="module")
def browser():
    if not chromium_path():
        is_required = os.environ.get("EBBTIDE_TEST_BROWSER") == "required"
        (pytest.fail if is_required else pytest.skip)("there is no chromium on PATH")
    expect.set_options(timeout=60_000)
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, site):
    # A zone far from UTC, which must not move any time.
    with browser.new_context(base_url=site.url, timezone_id="Pacific/Auckland") as context:
        context.set_default_timeout(60_000)
        page, requests, said = context.new_page(), [], []
        page.on("request", lambda request: requests.append(request))
        page.on("console", lambda message: said.append(message.text))
        page.on("pageerror", lambda error: said.append(str(error)))
        yield page
        assert requests and all(request.url.startswith(site.url) for request in requests)
        assert not any(site.root in request.headers.get("referer", "") for request in requests)
        assert [line for line in said if "status of 400" not in line] == []
        assert context.cookies() == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_search_and_slider_by_keyboard(page, told):
    page.goto("")
    page.get_by_role("link", name=BANK).press("Enter")
    page.get_by_label("Search this bank").fill("deploy Tuesday Thursday")
    page.keyboard.press("Enter")
    first, slider = page.locator(".hit").first, page.get_by_label("True as of")
    expect(first).to_contain_text("We deploy on Thursday")
    expect(first.get_by_role("rowheader", name="text", exact=True)).to_be_visible()
    slider.press("Home")
    slider.press("ArrowRight")
    expect(page.locator("#results")).to_contain_text("true on 7 Jan 2025, 23:59 UTC")
    expect(first).to_contain_text("We deploy on Tuesday")
    expect(slider).to_be_focused()
    page.reload()
    expect(slider).to_have_value("1")
    page.get_by_label("Date and time").fill("2025-01-01T12:00")
    expect(page.locator("#results")).to_contain_text("Nothing matches")
    press(page, "Now")
    expect(first).to_contain_text("We deploy on Thursday")
    first.get_by_role("link").click()
    expect(page.get_by_role("img", name="Decay curve")).to_be_visible()
    slider.press("Home")
    expect(page.locator("#chain .valid")).to_contain_text("We deploy on Tuesday")


def test_a_thread_narrows_the_search(page, told):
    page.goto("entry?" + urlencode({"bank": BANK, "id": told[1]["chat"][0]}))
    page.get_by_role("link", name="incident-review").click()
    expect(page.locator("#results")).to_contain_text("5 entries are true now")
    page.get_by_label("Speaker").fill("Jonas")
    page.keyboard.press("Enter")
    expect(page.locator("#results")).to_contain_text("2 entries are true now")


def test_pin_correct_forget_and_restore(page, told):
    memory, ids = told
    notice = page.locator(".notice")
    page.goto(f"entry?bank={BANK}&id={ids['thursday']}")
    for name, pinned in (("Pin", True), ("Unpin", False)):
        press(page, name)
        expect(notice).to_contain_text(f"{name}ned.")
        assert memory.current("deploy-day").pinned is pinned
    press(page, "Correct…")
    page.get_by_label("What is true instead").fill("Off the record, we deploy on Monday.")
    press(page, "Save the correction")
    expect(notice).to_contain_text("The firewall blocked this text")
    page.get_by_label("What is true instead").fill("We deploy on Monday.")
    press(page, "Save the correction")
    expect(page.locator("#chain li")).to_have_count(3)
    press(page, "Forget…")
    press(page, "Cancel")
    press(page, "Forget…")
    press(page, "Forget, but keep a copy")
    expect(notice).to_contain_text("you can restore it")
    assert memory.current("deploy-day") is None
    press(page, "Restore")
    expect(notice).to_contain_text("Restored.")
    assert memory.current("deploy-day").text == "We deploy on Monday."
    press(page, "Forget…")
    press(page, "Forget for good")
    expect(notice).to_contain_text("Forgotten for good.")
    assert memory.current("deploy-day") is None and memory.evicted() == []


def test_the_simulator_follows_its_controls(page):
    def cost(**given):
        parameters = Parameters(**given)
        run = simulate(made_up(parameters), STRATEGIES["incremental"], parameters)
        return f"incremental costs ${run.totals()['total_cost']:.2f}"

    page.goto("simulator")
    results, line = page.locator("#results"), page.locator(".chosen path").first
    drawn = line.get_attribute("d")
    page.get_by_label("Strategy", exact=True).select_option("incremental")
    expect(results).to_contain_text(cost())
    assert line.get_attribute("d") != drawn
    page.get_by_label("Coefficient").fill("4000")
    expect(results).to_contain_text(cost(growth="logarithmic", coefficient=4000))
    page.get_by_label("Growth of summaries").select_option("fixed")
    expect(results).to_contain_text(cost())


def test_stored_text_stays_text_on_a_narrow_screen(page, store):
    bank, hostile = f"../{MARKUP}\r\n\0&id=#", f"{MARKUP} \u202eright {'W' * 300}"
    memory = Memory(bank, store=store)
    options = {"key": hostile, "tags": [hostile], "metadata": {hostile: hostile}}
    memory.remember(f"Earlier {hostile}", **options)
    fact = memory.remember(hostile, **options).ids[0]
    turn = {"role": "user", "name": hostile, "id": hostile, "content": f"Said {hostile}"}
    said = memory.ingest([turn], thread=hostile).ids[0]
    memory.amend(said, fact, reason=hostile)
    memory.evict(memory.remember(f"Gone {hostile}").ids[0])
    page.set_viewport_size({"width": 360, "height": 700})

    def check():
        expect(page.locator("main")).to_contain_text("<img class=made")
        expect(page.locator(".made")).to_have_count(0)
        assert "\u202e" not in page.locator("main").inner_text()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

    page.goto("")
    check()
    page.locator(".banks a").click()
    page.get_by_label("Search this bank").fill(MARKUP)
    press(page, "Search")
    expect(page.locator(".hit")).to_have_count(2)
    check()
    for path, id in (("forgotten", ""), ("entry", said), ("entry", fact)):
        page.goto(f"{path}?{urlencode({'bank': bank, 'id': id})}")
        check()
    expect(page.locator("#text")).to_have_value(hostile)
    press(page, "Pin")
    expect(page.locator(".notice")).to_contain_text("Pinned.")
