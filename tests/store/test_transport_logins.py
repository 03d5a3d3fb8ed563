"""The whole library behind TLS and a login, on a cluster. No password is ever shown."""

import logging
import os
import re
import subprocess
import sys
import uuid
from pathlib import Path
from urllib.parse import quote

import pytest

import ebbtide
from ebbtide import Memory, Store, StoreError
from ebbtide.memory.bank import bank_of
from ebbtide.recipes import DefaultMemory
from tests import servers
from tests.inspection import told
from tests.servers import HOST

STEM = "hunter2"
PASSWORD = f"{STEM}/@#?:é"
PAGE = Path(__file__).parents[2] / "docs/cluster.md"


def admit(node):
    """Adds the user that the docs describe."""
    rights = re.search(r"ACL SETUSER app on >\S+ (.+)", PAGE.read_text())[1].split()
    node.admin.execute_command("ACL", "SETUSER", "app", "on", f">{PASSWORD}", *rights)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    tls = servers.tls_settings(tmp_path_factory.mktemp("tls"))
    settings = {"tls_cluster": "yes", "requirepass": PASSWORD, **tls}
    with servers.start_cluster(servers.valkey_binary(), **settings) as cluster:
        for node in cluster.nodes:
            admit(node)
        yield cluster


def url(cluster, user="app", password=PASSWORD, is_trusted=True):
    settings = cluster.nodes[0].settings
    query = f"?ssl_ca_certs={settings['tls-cert-file']}" * is_trusted
    return f"rediss://{user}:{quote(password, safe='')}@{HOST}:{settings['tls-port']}{query}"


def command(url, *arguments):
    words, variables = [sys.executable, "-m", "ebbtide", *arguments], {"EBBTIDE_URL": url}
    done = subprocess.run(words, env=os.environ | variables, capture_output=True, text=True)
    assert STEM not in done.stdout + done.stderr
    return done


@pytest.fixture(autouse=True)
def no_password_is_logged(caplog):
    caplog.set_level(logging.DEBUG)
    yield
    assert STEM not in "".join(map(caplog.handler.format, caplog.get_records("call")))


@pytest.mark.parametrize("user", ["", "app"], ids=["password", "acl user"])
def test_banks_on_every_node_work_and_follow_a_reshard(cluster, user):
    for node in cluster.nodes:
        node.admin.acl_log_reset()
    with Store(url(cluster, user)) as store, ebbtide.use_store(store):
        memories = [Memory(f"bank{number}") for number in range(9)]
        for memory in memories:
            memory.remember("Deploys are on Tuesday.", key="day")
            DefaultMemory.create(agent_id=memory.bank, content="a record")
        assert all(node.admin.dbsize() for node in cluster.nodes)
        cluster.begin_migration(bank_of(memories[0]).table.keys.keys[0]).finish()
        for memory in memories:
            memory.report(memory.remember("Deploys are on Friday.", key="day").ids, "acted")
            assert [hit.text for hit in memory.recall("deploys")] == ["Deploys are on Friday."]
        assert DefaultMemory.query.count() == len(store.banks()) == 9
        client = ebbtide.get_redis()
        assert client.exists("ebbtide:registry")
        shown = [store, vars(store), vars(store._transport), memory, vars(memory), client]
        assert STEM not in repr(shown)
        assert [memory.erase() for memory in memories] == [2] * 9
    for node in cluster.nodes:
        assert [(entry["reason"], entry["object"]) for entry in node.admin.acl_log()] == []
        assert STEM not in (node.folder / "log").read_text()


def test_the_commands_work_and_fail_without_the_password(cluster):
    assert "Thursday" in command(url(cluster), "demo").stdout
    assert "user and password" in command(url(cluster, password=f"{STEM}x"), "list").stderr


@pytest.mark.parametrize(
    "mistake, namespace, cause",
    [
        ({"password": f"{STEM}x"}, "ebbtide", "user and password"),
        ({"user": "nobody"}, "ebbtide", "user and password"),
        ({"is_trusted": False}, "ebbtide", "certificate"),
        ({}, "other", "NOPERM"),
    ],
)
def test_a_refusal_names_its_cause(cluster, mistake, namespace, cause):
    with pytest.raises(StoreError, match=cause) as raised:
        Memory("alice", store=Store(url(cluster, **mistake), namespace=namespace)).remember("note")
    assert STEM not in told(raised.value)


def test_a_node_that_is_down_is_named_without_the_password(cluster):
    store = Store(f"{url(cluster)}&socket_timeout=1")
    banks = (Memory(uuid.uuid4().hex, store=store) for _ in range(99))
    node = cluster.nodes[2]
    memory = next(m for m in banks if cluster.owner(bank_of(m).table.keys.keys[0]) is node)
    assert memory.recall("anything") == []
    node.kill()
    with pytest.raises(StoreError, match=f"rediss://{HOST}:{node.settings['tls-port']}") as raised:
        memory.remember("a note")
    node.start()
    admit(node)
    cluster.await_agreement()
    assert STEM not in told(raised.value)
