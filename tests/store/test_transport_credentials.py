"""Passwords that rotate, as a cloud's tokens do. No token is ever shown."""

import itertools
import time

import pytest
import redis

import ebbtide
from ebbtide import InvalidType, InvalidValue, Memory, Store, StoreError, StoreUnavailable
from ebbtide.store._connection import channel
from ebbtide.store._transport.delivery import Transport
from ebbtide.store.store import set_REDIS_DB_settings
from tests.inspection import told
from tests.servers import HOST, refusals, start_server
from tests.store.scripts import ADD, GET, KEYS


class Tokens(redis.CredentialProvider):
    def __init__(self, server):
        self.server, self.asked, self._serials = server, 0, itertools.count()
        self.rotate()

    def rotate(self):
        self.token = f"hunter2-{next(self._serials)}"
        rules = ("on", "resetpass", f">{self.token}", "~*", "+@all")
        self.server.admin.execute_command("ACL", "SETUSER", "app", *rules)

    def expire(self):
        self.rotate()
        assert self.server.admin.execute_command("CLIENT", "KILL", "USER", "app")

    def get_credentials(self):
        self.asked += 1
        return "app", self.token

    def __repr__(self):
        return self.token


@pytest.fixture(scope="module")
def server():
    with start_server(requirepass="admin") as server:
        yield server


@pytest.fixture
def tokens(server):
    server.admin.flushall()
    server.admin.config_resetstat()
    return Tokens(server)


@pytest.mark.parametrize("given", ["provider", "function", "settings"])
def test_calls_go_on_through_expiries(server, tokens, given):
    if given == "settings":
        set_REDIS_DB_settings(host=HOST, port=server.port, credential_provider=tokens)
    else:
        provider = tokens if given == "provider" else tokens.get_credentials
        ebbtide.set_default_store(Store(server.url, credential_provider=provider))
    try:
        memory = Memory("alice")
        assert tokens.asked == 0
        memory.remember("I prefer tea.")
        tokens.expire()
        memory.remember("I grow tea.")
        tokens.expire()
        assert len(memory.recall("tea")) == 2
        assert tokens.asked == 3
        assert ebbtide.get_redis().exists("ebbtide:registry")
        shown = [memory.store, vars(memory.store._transport._endpoint), ebbtide.get_redis()]
        assert "hunter2" not in repr(shown)
    finally:
        ebbtide.set_default_store(None)


def test_a_write_on_a_connection_that_lost_its_login_applies_once(server, tokens):
    transport = Transport(server.url, provider=tokens)
    assert transport.run(ADD, KEYS) == 1
    transport.ask(0, b"RESET")
    tokens.rotate()
    assert transport.run(ADD, KEYS) == 2
    assert refusals(server, "NOAUTH") == 1


def test_a_token_that_changes_as_it_is_fetched_is_fetched_again(server, tokens):
    def late():
        login = tokens.get_credentials()
        if tokens.asked == 1:
            tokens.rotate()
        return login

    assert Transport(server.url, provider=late).run(ADD, KEYS) == 1


def test_a_write_takes_no_connection_whose_token_may_be_about_to_expire(
    server, tokens, monkeypatch
):
    transport = Transport(server.url, provider=tokens)
    assert [transport.run(ADD, KEYS), transport.run(ADD, KEYS), tokens.asked] == [1, 2, 1]
    monkeypatch.setattr(channel, "monotonic", lambda: time.monotonic() + 300)
    assert [transport.run(ADD, KEYS), transport.run(ADD, KEYS), tokens.asked] == [3, 4, 2]


def test_a_wrong_token_is_not_tried_for_long(server, tokens):
    tokens.token = "hunter2-wrong"
    with pytest.raises(StoreError, match="user and password") as raised:
        Transport(server.url, provider=tokens, timeout=10**6).run(ADD, KEYS)
    assert tokens.asked == 3
    assert "hunter2" not in told(raised.value)


def test_a_provider_that_fails_is_named_and_asked_again(server, tokens):
    outcomes = [OSError("no hunter2 today")]

    def provider():
        if outcomes:
            raise outcomes.pop()
        return (None, "admin")

    transport = Transport(server.url, provider=provider)
    with pytest.raises(StoreUnavailable, match=r"credential provider raised OSError$") as raised:
        transport.run(ADD, KEYS)
    assert isinstance(raised.value.__cause__, OSError)
    assert transport.run(ADD, KEYS) == 1


@pytest.mark.parametrize("login", ["hunter2", None, ("app", None), ("a", "b", "hunter2")])
def test_an_answer_that_is_no_login_is_refused(server, login):
    with pytest.raises(InvalidType, match="must return") as raised:
        Transport(server.url, provider=lambda: login).run(GET, KEYS)
    assert "hunter2" not in told(raised.value)


def test_bad_settings_are_refused(server, tokens):
    with pytest.raises(InvalidType, match=r"or a function, not str$"):
        Store(server.url, credential_provider="hunter2")
    with pytest.raises(InvalidValue, match="not both"):
        Store(server.url.replace("//", "//app:hunter2@"), credential_provider=tokens)
    with pytest.raises(InvalidValue, match="needs a URL"):
        Store(credential_provider=tokens)
