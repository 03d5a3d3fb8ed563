"""`ebbtide mcp`, as a subprocess behind the real client."""

import asyncio
import subprocess
import sys

import pytest

from ebbtide import Memory, Store
from ebbtide.coding.bank_names import directory_bank
from ebbtide.integrations import settings
from tests import servers
from tests.inspection import holds
from tests.integrations.claude_code import environment
from tests.privacy.made_up import Secrets


class Tools:
    def __init__(self, client):
        self.client = client

    async def __call__(self, name, **arguments):
        result = await self.client.call_tool(f"memory_{name}", arguments)
        assert not result.is_error, result.content
        return result.structured_content

    async def error(self, name, **arguments):
        result = await self.client.call_tool(f"memory_{name}", arguments)
        assert result.is_error
        return result.content[0].text

    async def search(self, query, **arguments):
        return [
            hit["content"] for hit in (await self("search", query=query, **arguments))["results"]
        ]


def converse(script, home, mode, *arguments, cwd=None, roots=None, **variables):
    import mcp

    async def list_roots(_):
        return mcp.types.ListRootsResult(roots=[{"uri": root.as_uri()} for root in roots])

    async def run():
        server = mcp.StdioServerParameters(
            command=sys.executable,
            args=["-m", "ebbtide", "mcp", *arguments],
            env=environment(home, **variables),
            cwd=cwd or home,
        )
        callback = None if roots is None else list_roots
        async with mcp.Client(server, mode=mode, list_roots_callback=callback) as client:
            await script(Tools(client))

    asyncio.run(run())


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_tools_work_on_their_own_bank_only(store, tmp_path, mode):
    bob, token = Memory("bob", store=store), Secrets(1).github()
    (foreign,) = bob.remember("Deploys go out on Monday.").ids

    async def script(call):
        tools = {tool.name: tool for tool in (await call.client.list_tools()).tools}
        names = ["search", "save", "feedback", "status", "update", "forget", "history"]
        names += ["rules", "profile", "replace", "reject"]
        assert set(tools) == {f"memory_{name}" for name in names}
        assert tools["memory_save"].input_schema["required"] == ["content"]
        assert tools["memory_forget"].annotations.destructive_hint

        (old,) = (await call("save", content="Deploys go out on Tuesday.", topic="day"))["keys"]
        (new,) = (await call("save", content="Deploys go out on Thursdy.", topic="day"))["keys"]
        await call("update", key=new, content=f"Deploys go out on Thursday, with {token}.")
        current = "Deploys go out on Thursday, with [redacted:credential_prefix]."
        assert await call.search("when do we deploy?") == [current]
        assert await call.search("kubernetes ingress") == []
        assert "limit must be at least 0" in await call.error("search", query="deploy", limit=-1)
        history = (await call("history", key=new))["history"]
        assert [(e["key"], e.get("superseded_by")) for e in history] == [(old, new), (new, None)]
        await call("feedback", key=new)
        assert Memory("alice", store=store).get(new).confidence < 0.5

        assert "off_the_record" in await call.error("save", content="Off the record: I quit.")
        assert "must not be blank" in await call.error("save", content=" ")
        assert "give content" in await call.error("update", key=new)
        assert "from 0 to 1" in await call.error("save", content="Vital.", importance=7)
        assert "from 0 to 1" in await call.error("update", key=new, importance=7)
        await call.error("feedback", key=new, outcome="loved")
        for name in ("feedback", "forget", "history"):
            assert "has no entry" in await call.error(name, key=foreign)
        assert "has no entry" in await call.error("update", key=foreign, content="Never.")

        await call("forget", key=new)
        status = await call("status")
        assert (status["bank"], status["entries"], status["history"]) == ("alice", 0, 1)

    where = {"EBBTIDE_URL": store.url, "EBBTIDE_NAMESPACE": store.namespace}
    converse(script, tmp_path, mode, "--bank", "alice", **where)
    assert bob.get(foreign).text == "Deploys go out on Monday." and not holds(store, token)


def test_an_outage_is_an_error_and_the_next_call_works_again(tmp_path):
    async def script(call):
        assert len(await call.search("port")) == 5
        assert len(await call.search("port", limit=1000)) == 50
        server.stop()
        assert "cannot reach the server" in await call.error("search", query="port")
        assert "cannot reach the server" in await call.error("status")
        server.start()
        assert await call.search("7", limit=1) == ["Port 7 is open."]

    with servers.start_server(unix=True, appendonly="yes") as server, Store(server.url) as store:
        (folder := tmp_path / "notes").mkdir()
        hooks_bank = Memory(directory_bank(folder), store=store)
        hooks_bank.remember_many(f"Port {n} is open." for n in range(60))
        converse(script, tmp_path, "auto", cwd=folder, EBBTIDE_URL=server.url)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_bank_follows_the_clients_roots_and_is_never_the_homes(store, tmp_path, mode):
    api, web, roots = tmp_path / "my api", tmp_path / "web", []

    async def script(call):
        assert "--project DIR" in await call.error("save", content="Use pnpm.")
        roots[:] = [tmp_path]
        assert "--project DIR" in await call.error("status")
        roots[:] = [api, web]
        await call("save", content="Use pnpm.")
        roots[:] = [web]
        assert await call.search("pnpm") == []
        assert (await call("status"))["bank"] == directory_bank(web)

    where = {"EBBTIDE_URL": store.url, "EBBTIDE_NAMESPACE": store.namespace}
    converse(script, tmp_path, mode, "--project", "${workspaceFolder}", roots=roots, **where)
    assert store.banks() == [directory_bank(api)]


def test_a_given_project_has_the_server_of_its_install(store, tmp_path, monkeypatch):
    (api := tmp_path / "api").mkdir()
    monkeypatch.setenv("EBBTIDE_HOME", environment(tmp_path)["EBBTIDE_HOME"])
    settings.choose_url(store.url, api)

    async def script(call):
        await call("save", content="Use pnpm.")

    where = {"REDIS_URL": f"unix://{tmp_path}/app.sock", "EBBTIDE_NAMESPACE": store.namespace}
    converse(script, tmp_path, "legacy", "--project", str(api), roots=[tmp_path / "web"], **where)
    assert store.banks() == [directory_bank(api)]


def test_a_missing_package_names_its_extra():
    code = """
import importlib, sys
sys.modules.update(mcp=None, langgraph=None, agents=None)
for module in ("mcp_server", "langgraph", "openai_agents"):
    try:
        importlib.import_module(f"ebbtide.integrations.{module}")
    except ImportError as error:
        print(error)
"""
    told = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert all(f"'ebbtide[{extra}]'" in told for extra in ("mcp", "langgraph", "agents"))


def test_an_agent_can_list_replace_and_reject_lines(store, tmp_path):
    memory = Memory("alice", store=store)
    memory.ingest(["I live in Leeds", "never push to main"], thread="one")

    async def script(call):
        ((rule,),) = (await call("rules")).values()
        (home,) = (await call("profile"))["Home"]
        assert (rule["content"], home["content"]) == ("never push to main", "I live in Leeds")
        await call("replace", key=home["key"], content="I live on a boat.")
        await call("reject", key=rule["key"])
        assert "never push" not in str(await call("rules"))
        assert (await call.search("Leeds"))[0] == "I live on a boat."
        assert "no entry" in await call.error("replace", key="nobody", content="Text.")

    variables = {"EBBTIDE_URL": store.url, "EBBTIDE_NAMESPACE": store.namespace}
    converse(script, tmp_path, "auto", "--bank", "alice", **variables)
