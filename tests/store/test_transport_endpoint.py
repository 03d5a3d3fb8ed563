"""URLs, settings, passwords and TLS."""

import itertools
from urllib.parse import quote

import pytest
import redis.crc

from ebbtide.exceptions import InvalidType, InvalidValue, StoreError, StoreUnavailable
from ebbtide.integrations.settings import choose_url
from ebbtide.store._transport.delivery import Transport
from ebbtide.store._transport.nodes import key_slot
from ebbtide.terminal.banks import Finder
from tests import servers
from tests.inspection import told
from tests.servers import HOST, free_port, start_server
from tests.store.scripts import ADD, GET, KEY, KEYS

PASSWORD = "hunter2/@#?:é"
QUOTED = quote(PASSWORD, safe="")


@pytest.fixture(scope="module")
def locked_server():
    with start_server(requirepass=PASSWORD) as server:
        rights = ("~*", "+@scripting", "+@string")
        server.admin.execute_command("ACL", "SETUSER", "app", "on", f">{PASSWORD}", *rights)
        yield server


@pytest.fixture
def server(locked_server):
    locked_server.admin.flushall()
    return locked_server


@pytest.mark.parametrize(
    "url, address, db",
    [
        ("redis://:{pw}@{tcp}", "redis://{tcp}", 0),
        (" REDIS://default:{pw}@{tcp}/3\n", "redis://{tcp}/3", 3),
        ("valkey://:{pw}@{tcp}/1?client_name=app", "redis://{tcp}/1", 1),
        ("redis://app:{pw}@{tcp}/", "redis://{tcp}", 0),
        ("redis://{tcp}?password={pw}&db=2", "redis://{tcp}/2", 2),
        ("redis://:{pw}@{tcp}?protocol=3&decode_responses=1&max_connections=1", "redis://{tcp}", 0),
        ("unix://:{pw}@{socket}?db=4", "unix://{socket}?db=4", 4),
    ],
)
def test_urls(server, url, address, db):
    parts = {"pw": QUOTED, "tcp": f"{HOST}:{server.port}", "socket": server.socket}
    transport = Transport(url.format(**parts))
    assert transport.run(ADD, KEYS) == 1
    assert transport.run(GET, KEYS) == transport.client.get(KEY) == b"1"
    assert list(server.admin.info("keyspace")) == [f"db{db}"]
    assert transport.address == address.format(**parts)
    assert "hunter2" not in repr(transport) + repr(vars(transport))


@pytest.mark.parametrize("unix", [False, True])
def test_settings(server, unix):
    transport = Transport.from_settings(
        host=HOST,
        port=server.port,
        db=5,
        password=PASSWORD,
        unix_socket_path=server.socket if unix else None,
        ssl=False,
        ssl_cert_reqs="required",
        decode_responses=True,
        retry_on_timeout=True,
    )
    assert transport.run(ADD, KEYS) == 1
    assert transport.run(GET, KEYS) == b"1"
    assert list(server.admin.info("keyspace")) == ["db5"]
    assert transport.address.startswith("unix" if unix else "redis")


@pytest.mark.parametrize("unix", [False, True])
def test_a_local_url_without_a_login_reaches_its_database(unix):
    with start_server(unix=unix) as server:
        transport = Transport(server.url + ("?db=2" if unix else "/2"))
        assert transport.run(ADD, KEYS) == 1
        assert transport.client.get(KEY) == b"1"
        assert list(server.admin.info("keyspace")) == ["db2"]
        with pytest.raises(StoreError, match="out of range"):
            Transport(server.url + ("?db=99" if unix else "/99")).run(GET, KEYS)


def test_one_server_under_two_spellings_is_one(redis_url, private_home, monkeypatch):
    choose_url(redis_url, ".")
    monkeypatch.setenv("REDIS_URL", redis_url.replace("redis", "valkey"))
    with Finder(None) as finder:
        assert finder.project_url() != finder.general_url()
        assert len(finder.urls()) == 1


def test_a_keys_slot_is_the_one_that_redis_py_finds():
    for length in range(7):
        for key in map(bytes, itertools.product(b"{}ab", repeat=length)):
            assert key_slot(key) == redis.crc.key_slot(key)


@pytest.mark.parametrize(
    "url, address",
    [
        ("redis://u:hunter2@[::1]:7000/1", "redis://[::1]:7000/1"),
        ("VALKEYS://u:hunter2@host", "rediss://host:6379"),
        (
            "valkeys+sentinel://u:hunter2,@one,[::1]:7,one/a%2Fb/2?sentinel_password=hunter2",
            "rediss+sentinel://one:26379,[::1]:7/a%2Fb/2",
        ),
    ],
)
def test_an_address_is_a_url_in_one_spelling(url, address):
    assert Transport(url).address == Transport(address).address == address


@pytest.mark.parametrize(
    "url, cause",
    [
        ("", "must start with"),
        ("localhost:7000", "must start with"),
        ("http://:hunter2@host", "must start with"),
        ("redis://:hunter2/x@host", "percent-encode"),
        ("redis://:hunter2#x@host", "percent-encode"),
        ("redis://user:123/hunter2@host", "percent-encode"),
        ("redis://user:123?hunter2=x@host", "percent-encode"),
        ("redis://user:[hunter2]@host", "percent-encode"),
        ("redis://:hunter2@host:99999", "port"),
        ("redis://:hunter2@host/main", "database number"),
        ("redis://:hunter2@host?db=main", "for .db. in"),
        ("redis://:hunter2@host?colour=red", "colour"),
        ("redis://:hunter2@host?socket_timeout=0", "socket_timeout"),
        ("rediss://:hunter2@host?ssl_cert_reqs=maybe", "maybe"),
        ("valkey://:hunter2/x@host", "percent-encode"),
        ("redis+sentinel://:hunter2@one,two", "their service"),
        ("redis+sentinel://:hunter2@one,,two/main", "their service"),
        ("redis+sentinel://:hunter2@one,two:x/main", "port"),
        ("redis+sentinel://:hunter2@one/main/first", "database number"),
        ("redis+sentinel://:hunter2/x@one/main", "percent-encode"),
        ("redis+sentinel://:hunter2?x@one/main", "percent-encode"),
        ("redis+sentinel://one/main?sentinel_password=hunter2@", "percent-encode"),
        ("redis+sentinel://one/main?sentinel_pasword=hunter2", "sentinel_pasword"),
        ("redis+sentinel://one/main&sentinel_password=hunter2", "before its options"),
        ("redis+sentinel://one,password=hunter2/main", "before its options"),
        ("redis://one,password=hunter2", "before its options"),
        ("unix://relative/socket", "unix:///path"),
        ("unix://", "unix:///path"),
        ("unix:///:hunter2@/run/socket", "unix:///path"),
        ("unix:///run/socket&password=hunter2", "unix:///path"),
    ],
)
def test_a_bad_url_is_refused_without_its_password(url, cause):
    with pytest.raises(InvalidValue, match=cause) as raised:
        Transport(url)
    assert "hunter2" not in told(raised.value)


def test_bad_arguments_are_refused():
    with pytest.raises(InvalidType, match="must be a string"):
        Transport(b"redis://host")
    with pytest.raises(InvalidValue, match="timeout must be positive"):
        Transport("redis://host", timeout=0)
    with pytest.raises(InvalidValue, match="hots"):
        Transport.from_settings(hots="host")
    with pytest.raises(InvalidValue, match=r"port|many"):
        Transport.from_settings(port="many")


@pytest.mark.parametrize("login", ["", ":hunter2@", "nobody:hunter2@"])
def test_a_wrong_login_says_so(server, login):
    with pytest.raises(StoreError, match="user and password") as raised:
        Transport(server.url.replace("//", f"//{login}")).run(ADD, KEYS)
    assert "hunter2" not in told(raised.value)


@pytest.mark.parametrize("password", ["hunter2", "hunter2" * 30, "hunter2%0Ax"])
def test_a_password_that_the_server_quotes_back_is_hidden(password):
    with start_server(rename_command="AUTH ENTER") as server:
        with pytest.raises(StoreError, match="unknown command") as raised:
            Transport(server.url.replace("//", f"//:{password}@")).run(ADD, KEYS)
        assert "hunter2" not in told(raised.value)


def test_a_missing_socket_is_unavailable(tmp_path):
    transport = Transport(f"unix://:hunter2@{tmp_path}/none")
    for use in (lambda: transport.run(ADD, KEYS), lambda: transport.client):
        with pytest.raises(StoreUnavailable, match="/none") as raised:
            use()
        assert "hunter2" not in told(raised.value)


def test_tls_checks_the_certificate_and_notices_a_restart(tmp_path):
    tls, port = servers.tls_settings(tmp_path), free_port()
    certificate = tls["tls_cert_file"]
    with start_server(servers.valkey_binary(), tls_port=port, appendonly="yes", **tls) as server:
        with pytest.raises(StoreUnavailable, match="certificate"):
            Transport(f"rediss://{HOST}:{port}").run(ADD, KEYS)
        with pytest.raises(StoreUnavailable, match="not valid for 'localhost'"):
            Transport(f"rediss://localhost:{port}?ssl_ca_certs={certificate}").run(ADD, KEYS)
        assert Transport(f"rediss://localhost:{port}?ssl_cert_reqs=none").run(GET, KEYS) is None
        by_url = Transport(f"valkeys://{HOST}:{port}?ssl_ca_certs={certificate}")
        by_name = Transport.from_settings(host=HOST, port=port, ssl=True, ssl_ca_certs=certificate)
        assert [by_url.run(ADD, KEYS), by_name.run(ADD, KEYS)] == [1, 2]
        opened = server.admin.info()["total_connections_received"]
        assert by_url.run(ADD, KEYS) == 3
        assert server.admin.info()["total_connections_received"] == opened
        server.restart()
        assert by_url.run(ADD, KEYS) == 4
        assert by_url.client.get(KEY) == b"4"
