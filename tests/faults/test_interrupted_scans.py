"""Work that takes several calls stays whole when the server changes between two of them."""

import pytest

import ebbtide
from ebbtide import DecayingSortedField, FloatField, KeyField, Memory, Model, Store
from ebbtide.memory.bank import bank_of
from ebbtide.store.store import table_of
from ebbtide.store.table import Step
from tests import servers

ROWS = 3000


@pytest.fixture(params=[servers.redis_binary, servers.valkey_binary], ids=["redis", "valkey"])
def server(request):
    with servers.start_server(request.param(), appendonly="yes") as server:
        yield server


@pytest.fixture
def second_call(monkeypatch):
    """Runs a fault before the second call of an operation, and bounds the calls."""

    def arrange(name, fault):
        timed, calls = Step.timed, []

        def interrupted(step):
            if step.operation == name:
                calls.append(None)
                assert len(calls) < 100, f"{name} does not end"
                if len(calls) == 2:
                    fault()
            return timed(step)

        monkeypatch.setattr(Step, "timed", interrupted)
        return calls

    return arrange


def filled_bank(url):
    memory = Memory("a", store=Store(url))
    memory.remember_many(f"note {number}" for number in range(ROWS))
    return memory


def item_model(**fields):
    return type("Item", (Model,), {"name": KeyField(), "weight": FloatField(), **fields})


def fill(model):
    for start in range(0, ROWS, 200):
        with ebbtide.batch() as pipeline:
            for number in range(start, start + 200):
                model(name=str(number), weight=1.0 + number).save(pipeline)
            pipeline.execute()


def test_a_mirror_loads_whole_across_a_restart(server, second_call):
    memory = filled_bank(server.url)
    calls = second_call("read.sync", server.restart)
    assert len(memory.entries()) == ROWS
    assert len(calls) > 2


def test_so_it_does_for_a_user_who_may_not_ask_for_info(second_call):
    with servers.start_server(appendonly="yes", user="app on >pw ~* +@all -info") as server:
        memory = filled_bank(server.url.replace("//", "//app:pw@"))
        second_call("read.sync", server.restart)
        assert len(memory.entries()) == ROWS


def test_a_mirror_loads_whole_across_a_reshard(second_call):
    with servers.start_cluster() as cluster:
        memory = filled_bank(cluster.url)
        key = bank_of(memory).table.keys.keys[0]
        second_call("read.sync", lambda: cluster.begin_migration(key).finish())
        assert len(memory.entries()) == ROWS


def test_a_mirror_loads_from_an_emptied_log(server, second_call):
    memory = filled_bank(server.url)
    server.admin.xtrim(bank_of(memory).table.keys.keys[3], 0, approximate=False)
    second_call("read.sync", lambda: None)
    assert len(memory.entries()) == ROWS


def test_a_rank_index_is_built_whole_across_a_restart(server, second_call):
    with ebbtide.use_store(Store(server.url)) as store:
        before = item_model(seen=DecayingSortedField())
        fill(before)
        after = item_model(seen=DecayingSortedField(base_score_field="weight"))
        calls = second_call("write.build_rank", server.restart)
        assert after.query.top_by_decay("seen", n=1)[0].name == str(ROWS - 1)
        index = table_of(store, after._meta.schema, ()).keys.keys[2]
    assert len(calls) > 2
    assert server.admin.zlexcount(index, b"[r\x02", b"(r\x03") == ROWS
