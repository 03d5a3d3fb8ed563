"""Tokens in the store, and the commands that manage them."""

import json
import time

import pytest
from click.testing import CliRunner

from ebbtide import InvalidValue, Memory, MissingExtra, NotFound, Store, _extras
from ebbtide.cli._app import app
from ebbtide.store.tokens import Tokens, digest_of
from tests import servers
from tests.inspection import dump


def test_a_token_is_kept_as_a_hash_until_it_is_revoked(any_store):
    tokens = Tokens(any_store)
    token, grant = tokens.create(bank="a/é")
    assert tokens.admit(digest_of(token), 10) == tokens.admit(digest_of(token), 0) == (grant, 0)
    assert tokens.listed() == [grant]
    stored = repr(dump(any_store))
    assert digest_of(token) in stored and token[4:] not in stored
    assert tokens.admit(grant.id + "0" * 48, 10) == (None, 0)
    with Store(any_store.url, namespace=any_store.namespace + "-other") as other:
        assert Tokens(other).admit(digest_of(token), 10) == (None, 0)

    assert tokens.revoke(grant.id) == grant
    assert tokens.admit(digest_of(token), 10) == (None, 0) and not dump(any_store)
    with pytest.raises(NotFound):
        tokens.revoke(token)


def test_a_rate_refills_evenly_and_outlasts_a_clock_that_steps_back(any_store, monkeypatch):
    tokens, start = Tokens(any_store), time.time_ns()
    digest = digest_of(tokens.create(bank="a")[0])

    def waits(at, count):
        monkeypatch.setattr(time, "time_ns", lambda: start + at * 10**9)
        return [tokens.admit(digest, 3)[1] for _ in range(count)]

    assert waits(0, 5) == [0, 0, 0, 20, 20]
    assert waits(25, 2) == [0, 15]
    assert waits(1000, 4) == [0, 0, 0, 20]
    assert waits(-3600, 1) + waits(-3580, 1) == [20, 0]


def test_counting_a_request_writes_nothing_to_disk():
    settings = {"appendonly": "yes", "appendfsync": "always"}
    with servers.start_server(**settings) as server, Store(server.url) as store:
        digest = digest_of(Tokens(store).create(bank="a")[0])
        before = server.admin.info("persistence")["aof_current_size"]
        assert [Tokens(store).admit(digest, 1)[1] > 0 for _ in range(2)] == [False, True]
        assert server.admin.info("persistence")["aof_current_size"] == before


def run(*words):
    return CliRunner().invoke(app, words)


def test_the_commands_work_on_the_private_server(private_home):
    made = run("token", "create", "--bank", "alice")
    (token,) = made.stdout.splitlines()
    assert "'user-10'" in run("token", "create", "--prefix", "user-1", "--read-only").stderr
    assert "also covers" not in run("token", "create", "--prefix", "user-1/").stderr
    everything = json.loads(run("token", "create", "--all-banks", "--json").stdout)

    listed = json.loads(run("token", "list", "--json").stdout)
    assert [(one["bank"], one["prefix"], one["read_only"]) for one in listed] == [
        ("alice", None, False),
        (None, "user-1", True),
        (None, "user-1/", False),
        (None, "", False),
    ]
    shown = run("token", "list", "--bank", "alice").stdout
    assert shown.count("\n") == 3 and listed[0]["id"] in shown and token not in shown
    with Store() as store:
        assert Tokens(store).admit(digest_of(token), 5)[0].bank == "alice"
        Memory("alice", store=store).remember("Tea.")
        assert run("doctor").exit_code == 0 and store.banks() == ["alice"]
    assert run("token", "revoke", token).exit_code == 0
    assert run("token", "revoke", everything["id"]).exit_code == 0
    assert json.loads(run("token", "list", "--json").stdout) == listed[1:3]


@pytest.mark.parametrize(
    "options", [(), ("--prefix", ""), ("--bank", ""), ("--bank", "a", "--prefix", "a")]
)
def test_a_token_of_unclear_reach_is_not_made(store, monkeypatch, options):
    monkeypatch.setenv("EBBTIDE_NAMESPACE", store.namespace)
    assert run("token", "create", "--url", store.url, *options).exit_code != 0
    assert Tokens(store).listed() == []


def test_serve_fails_early_and_names_the_cause(server_url, monkeypatch):
    error = run("serve", "--port", "0", "--url", server_url, "--timezone", "Mars").exception
    assert isinstance(error, InvalidValue) and "Mars" in str(error)
    monkeypatch.setattr(_extras, "find_spec", lambda _: None)
    error = run("serve").exception
    assert isinstance(error, MissingExtra) and "ebbtide[serve]" in str(error)
