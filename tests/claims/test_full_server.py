"""Whatever takes a memory away must work when the server takes no more."""

import asyncio

import pytest

import ebbtide
from ebbtide import Memory, Store, StoreFull
from ebbtide.health import diagnose
from ebbtide.integrations.langgraph import EbbtideStore
from ebbtide.integrations.openai_agents import EbbtideSession
from ebbtide.recipes.reconciliation import erase_entry, reconcile_entry
from tests import servers
from tests.claims.helpers import claim, entries, judge, recallable
from tests.inspection import holds


def test_a_full_server_forgets():
    with servers.start_server() as server, Store(server.url) as store, ebbtide.use_store(store):
        said = [claim(text) for text in ("prefers tea", "likes tea", "prefers coffee")]
        said += [claim(text, "bob") for text in ("prefers mead", "likes mead")]
        for entry in said:
            reconcile_entry(entry, client=judge())
        unreconciled = claim("prefers kvass", agent_id="b")
        memory = Memory("a")
        rule = memory.remember("Always indent with tabs.").ids[0]
        memory.set_up_mental_models()
        items, session = EbbtideStore(memory), EbbtideSession("monday", memory)
        items.put(("notes",), "diet", {"text": "No peanuts."})
        words = ("Plan a dinner.", "Book a table.")
        asyncio.run(session.add_items([{"role": "user", "content": one} for one in words]))

        server.admin.config_set("maxmemory", 1)
        assert memory.forget(said[0].entry_id) and memory.forget(rule)
        assert erase_entry(said[3]) and erase_entry(unreconciled)
        items.delete(("notes",), "diet")
        assert asyncio.run(session.pop_item())
        asyncio.run(session.clear_session())
        with pytest.raises(StoreFull):
            claim("prefers water")

        assert [model.text for model in memory.mental_models() if "tabs" in model.text] == []
        assert recallable() == ["Plan a dinner.", "likes mead"] and entries("b") == []
        gone = ("prefers tea", "likes tea", "prefers mead", "kvass", "tabs", "peanuts", words[1])
        assert [text for text in gone if holds(store, text)] == []
        assert diagnose(store).problems == []
