"""What cannot last is not acknowledged, and what has been lost does not read as empty."""

import os
import shutil
import subprocess
import sys

import pytest

import ebbtide
from ebbtide import Memory, Store
from ebbtide.health import diagnose
from tests import servers
from tests.inspection import keys_of


@pytest.mark.parametrize("kind", ["rows", "side", "index", "all"])
def test_a_bank_whose_keys_were_evicted_is_an_error(kind):
    with servers.start_server(maxmemory_policy="allkeys-lru", maxmemory="1gb") as server:
        with Store(server.url) as store:
            Memory("alice", store=store).remember("Allergic to penicillin.")
            keys = [key for key in keys_of(store) if b"ebbtide.Entry:" in key]
        gone = [key for key in keys if kind == "all" or key.endswith(kind.encode())]
        server.admin.delete(*gone)
        if kind == "all":
            # Only a server that has evicted something can have evicted a whole bank.
            server.admin.set("filler", "x" * 2**20)
            server.admin.config_set("maxmemory", 1)
            servers.wait_until(lambda: server.admin.info()["evicted_keys"], "an eviction")
            server.admin.config_set("maxmemory", "1gb")
        with Store(server.url) as store, pytest.raises(ebbtide.StoreError, match="evict"):
            Memory("alice", store=store).recall("penicillin")


@pytest.mark.parametrize("name", ["EBBTIDE_URL", "REDIS_URL"])
@pytest.mark.parametrize("value", ["", " "])
def test_an_empty_url_starts_no_private_server(private_home, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(ebbtide.InvalidValue, match=name), Store() as store:
        Memory("alice", store=store).remember("Lost with the container.")
    assert not private_home.exists()


def test_no_write_is_acknowledged_once_the_folder_is_gone(private_home):
    with Store() as store:
        memory = Memory("alice", store=store)
        memory.remember("Before.")
        shutil.rmtree(private_home)
        with pytest.raises(ebbtide.StoreUnavailable, match="was deleted or moved"):
            memory.remember("After.")
        assert memory.remember("Afresh.").stored == 1


def test_deleted_data_files_fail_writes_and_the_doctor_until_a_stop_writes_them_back(private_home):
    with Store() as store:
        memory = Memory("alice", store=store)
        memory.remember("Before.")
        shutil.rmtree(next(private_home.rglob("appendonlydir")))
        with pytest.raises(ebbtide.StoreUnavailable, match="was deleted or moved"):
            memory.remember("After.")
        with pytest.raises(ebbtide.StoreUnavailable, match="was deleted or moved"):
            diagnose(store)
        subprocess.run([sys.executable, "-m", "ebbtide", "server", "stop"], check=True)
        assert [entry.text for entry in memory] == ["Before."]


def test_a_full_disk_is_named_and_reads_go_on(private_home, monkeypatch):
    with Store() as store:
        memory = Memory("alice", store=store)
        memory.remember("Before.")
        room = os.statvfs(private_home)
        with monkeypatch.context() as patch:
            full = os.statvfs_result((*room[:3], 0, 0, *room[5:]))
            patch.setattr(os, "statvfs", lambda _: full)
            with pytest.raises(ebbtide.StoreFull, match="disk"):
                memory.remember("No room.")
            assert [entry.text for entry in memory] == ["Before."]
            with pytest.raises(ebbtide.StoreFull, match="disk"):
                diagnose(store)
        assert memory.remember("Room again.").stored == 1
