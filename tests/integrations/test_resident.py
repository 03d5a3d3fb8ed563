"""The hook of a large bank asks a resident process, and does as well without it."""

import os
import signal
import socket
import struct
import sys
import time
from contextlib import suppress

import pytest
from filelock import FileLock, Timeout

from ebbtide import Memory, Store
from ebbtide.constants import LARGE_BANK
from ebbtide.memory.bank import bank_of
from ebbtide.store import resident
from ebbtide.store.server import files
from tests import servers
from tests.embedders import Words
from tests.integrations.claude_code import Session, environment, project

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it asks a socket for its process")

FACT, PROMPT = "The staging database is called heron.", "what is the staging database called?"


def soon(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Machine:
    def __init__(self, root, server):
        self.server, self.store = server, Store(server.url)
        self.env = environment(root, EBBTIDE_URL=server.url, EBBTIDE_BANK="large")
        # Without a snapshot, each load shows on the server.
        self.env["EBBTIDE_SNAPSHOT_BYTES"] = "0"
        self.cwd = project(root / "api", "git@example.com:acme/api.git")
        self.bank = Memory("large", store=self.store)
        self.bank.remember_many([FACT, *(f"parcel {number}" for number in range(LARGE_BANK))])
        self.folder = resident.folder_of(bank_of(self.bank).table)
        self.started = []

    def ask(self, prompt=PROMPT, **variables):
        return Session(self.cwd, self.env | variables).send("UserPromptSubmit", prompt=prompt)

    def start(self, **variables):
        """What the hook that started it was told."""
        told = self.ask(**variables)
        soon(self._find)
        return told

    def _find(self):
        with suppress(OSError), socket.socket(socket.AF_UNIX) as link:
            link.connect(str(files.socket_path(self.folder)))
            peer = link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
            self.started.append(struct.unpack("3i", peer)[0])
            return True

    def has_ended(self):
        with suppress(Timeout), FileLock(self.folder / files.LOCK, timeout=0):
            return True

    def scans(self):
        return self.server.admin.info("commandstats").get("cmdstat_hscan", {}).get("calls", 0)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setenv("EBBTIDE_HOME", str(tmp_path / "data"))
    with servers.start_server() as server:
        made = Machine(tmp_path, server)
        yield made
        made.store.close()
        if made.started and not made.has_ended():
            os.kill(made.started[-1], signal.SIGKILL)


def test_it_gives_the_same_answers_follows_the_bank_and_ends_with_it(machine):
    alone = machine.start()
    (id,) = (hit.id for hit in machine.bank.recall("heron"))
    scans = machine.scans()
    assert "heron" in alone and machine.ask() == alone
    machine.bank.forget(id)
    machine.bank.remember("The staging database is called egret.")
    told = machine.ask()
    assert "egret" in told and "heron" not in told
    assert machine.scans() == scans
    assert os.readlink(f"/proc/{machine.started[0]}/cwd") == "/"
    machine.bank.erase()
    soon(lambda: not machine.folder.exists())


def test_a_hook_works_when_it_has_died_and_starts_another(machine):
    alone = machine.start()
    os.kill(machine.started[0], signal.SIGKILL)
    soon(machine.has_ended)
    assert machine.start(EBBTIDE_RESIDENT_SECONDS="1") == alone
    assert machine.started[0] != machine.started[1]
    soon(machine.has_ended)


def test_a_reader_goes_on_alone_if_it_stops_answering_in_a_block(machine, monkeypatch):
    embedder = Words()
    Memory("large", store=machine.store, embedder=embedder).embed()
    expected = Memory("large", store=machine.store, embedder=embedder).recall(PROMPT)[0]
    machine.start(EBBTIDE_EMBEDDER="none")
    monkeypatch.setattr(resident._Borrowed, "_start", lambda _: None)
    with Store(machine.server.url) as store:
        resident.use(store, machine.server.url, 60)
        memory = Memory("large", store=store, embedder=embedder)
        hit = memory.recall(PROMPT)[0]
        assert (hit.id, set(hit.why)) == (expected.id, set(expected.why))
        assert not store._mirrors.size
        with bank_of(memory).table.mirror() as mirror:
            mirror._line._link.settimeout(0.1)
            os.kill(machine.started[0], signal.SIGSTOP)
            assert mirror.count({"scope": {}}) == len(machine.bank)
        assert memory.recall(PROMPT)[0].id == expected.id
    monkeypatch.setattr(resident, "_REPLY_SECONDS", 0.1)
    with Store(machine.server.url) as later:
        resident.use(later, machine.server.url, 60)
        assert Memory("large", store=later, embedder="none").recall(PROMPT)
    assert not (machine.folder / files.SOCKET).exists()


def test_it_ends_once_it_cannot_hear_of_what_is_forgotten(machine):
    machine.start()
    machine.server.close()
    soon(machine.has_ended)


def test_none_starts_if_it_is_turned_off_or_the_bank_is_small(machine):
    assert "heron" in machine.ask(EBBTIDE_RESIDENT_SECONDS="0")
    Memory("small", store=machine.store).remember(FACT)
    assert "heron" in machine.ask(EBBTIDE_BANK="small")
    time.sleep(0.5)
    assert not machine.folder.parent.exists()
