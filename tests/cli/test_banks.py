"""Which bank a command takes, on which server, and the list of banks."""

import time
import uuid
from datetime import datetime

import pytest

from ebbtide import Memory
from ebbtide.coding.bank_names import directory_bank
from ebbtide.integrations import settings
from ebbtide.integrations.clones import follow_remote

API, OTHER_API = "api-3f2a9c41d07b", "api-0123456789ab"


def texts(done):
    return [entry["text"] for entry in done.json]


def test_a_short_name_is_read_unless_it_is_unclear_or_a_banks_own(command, live):
    for name in (API, "api-gateway-0123456789ab"):
        Memory(name, store=live).remember(f"In {name}.")
    done = command("list", "--bank", "api", "--json")
    assert texts(done) == [f"In {API}."] and API in done.err
    Memory(OTHER_API, store=live).remember("Another.")
    unclear = command("list", "--bank", "api")
    assert unclear.code == 1 and API in unclear.err and OTHER_API in unclear.err
    Memory("api", store=live).remember("Its own.")
    assert texts(command("list", "--bank", "api", "--json")) == ["Its own."]


def test_only_a_person_can_have_a_short_name_written_to_or_erased(command, live):
    project = Memory(API, store=live)
    project.remember("Tom owns billing.")
    for words in (["erase"], ["erase", "--yes"], ["forget", "--about", "Tom", "--yes"]):
        assert API in command(*words, "--bank", "api").err
    command("erase", "--yes", "--bank", "api", typed="y\n")
    command("remember", "Typed.", "--bank", "api", typed="y\n")
    assert API in command("remember", "Scripted.", "--bank", "api").err
    assert [entry.text for entry in project] == ["Tom owns billing.", "Typed."]
    assert live.banks() == ["api", API]


def test_banks_are_listed_with_counts_or_by_name(command, live):
    memory = Memory("notes", store=live)
    memory.remember_many(["Use npm for installs.", "Use pnpm instead of npm for installs.", "Tea."])
    assert command("banks").out.splitlines()[1].split()[:3] == ["notes", "2", "1"]
    assert (command("banks", "--names").out, command("banks", "--json").json) == (
        "notes\n",
        ["notes"],
    )
    (found,) = command("banks", "--json", "--counts").json
    assert abs(datetime.fromisoformat(found["written_at"]).timestamp() - time.time()) < 60


@pytest.fixture
def apps_redis(command, store, monkeypatch):
    monkeypatch.delenv("EBBTIDE_URL")
    monkeypatch.setenv("REDIS_URL", store.url)


def test_a_project_never_uses_the_apps_redis(apps_redis, command, live, enter, monkeypatch):
    folder, customer = enter("api"), str(uuid.uuid4())
    bank = directory_bank(folder)
    assert "not at REDIS_URL" in command("remember", "Ours.").err
    assert command("list").err == ""
    command("remember", "Mine.", "--user")
    command("remember", "The app's.", "--bank", customer)
    monkeypatch.chdir(folder.parent)
    command("remember", "Plain.")
    assert live.banks() == sorted([customer, "default"])
    assert command("banks", "--json").json == sorted([bank, customer, "default", "user-wide"])
    assert command("doctor", "--json").json["records"] == 4

    monkeypatch.setenv("REDIS_URL", f"unix://{folder}/stopped.sock")
    for name in (bank, "api"):
        assert texts(command("list", "--bank", name, "--json")) == ["Ours."]
    assert command("list", "--bank", "notes").code == 1
    listed = command("banks")
    assert listed.code == 1 and bank in listed.out and "stopped.sock" in listed.err


def test_an_apps_commands_start_no_private_server(apps_redis, command, private_home):
    for words in (["remember", "x"], ["list", "--bank", "api"], ["banks"], ["doctor"]):
        assert command(*words).code == 0
    assert not private_home.exists()


def test_a_project_is_on_its_chosen_server_from_anywhere(command, live, store, enter, monkeypatch):
    monkeypatch.delenv("EBBTIDE_URL")
    folder = enter("api")
    settings.choose_url(store.url, folder)
    command("remember", "Ours.")
    command("remember", "Beside it.", "--bank", "notes")
    assert live.banks() == [directory_bank(folder), "notes"]
    monkeypatch.chdir(folder.parent)
    assert texts(command("list", "--bank", "api", "--json")) == ["Ours."]


@pytest.mark.parametrize("first_remote", [None, "git@a.test:team/api"])
def test_a_clone_made_after_a_change_of_remote_shares(
    command, store, enter, monkeypatch, first_remote
):
    enter("api", first_remote)
    command("remember", "Ours.")
    enter("api", "git@a.test:team/billing")
    assert "remote has changed" in command("list").err
    assert command("list").err == ""

    monkeypatch.delenv("EBBTIDE_URL")
    settings.choose_url(store.url, enter("clone", "https://a.test/team/billing.git"))
    assert [texts(command("list", "--json")) for _ in range(2)] == [["Ours."], ["Ours."]]


def test_a_template_that_became_a_project_can_leave_its_bank(command, enter):
    enter("shop", "git@a.test:team/starter")
    command("remember", "Of the starter.")
    enter("shop", "git@a.test:team/shop")
    assert "follow-remote" in command("list").err
    assert command("banks", "follow-remote", "--json").json["bank"].startswith("shop-")
    for name in ("shop", "clone"):
        enter(name, "git@a.test:team/shop")
        assert texts(command("list", "--json")) == []


def test_clones_that_have_parted_are_told(command, enter):
    enter("api", "git@a.test:team/api")
    command("remember", "Mine.")
    enter("clone", "git@a.test:team/billing")
    command("remember", "Theirs.")
    enter("api", "git@a.test:team/billing")
    done = command("list", "--json")
    assert texts(done) == ["Mine."] and "other clones" in done.err
    command("banks", "follow-remote")
    assert texts(command("list", "--json")) == ["Theirs."]


def test_a_private_project_stays_private_under_a_new_bank(store, enter):
    settings.choose_url(store.url, enter("other"), for_all=True)
    settings.choose_url(None, folder := enter("shop", "git@a.test:team/starter"))
    before = directory_bank(folder)
    enter("shop", "git@a.test:team/shop")
    assert follow_remote(store, folder) != before and settings.chosen_url(folder) is None
