"""OpenTelemetry spans, as the real SDK exports them."""

import asyncio
import inspect
import subprocess
import sys
from contextlib import suppress

import pytest
from langgraph.store.base import PutOp
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from ebbtide import AsyncMemory, CodingMemory, EbbtideError, Memory, NotFound
from ebbtide.integrations.langgraph import EbbtideStore
from ebbtide.integrations.openai_agents import EbbtideSession
from tests.embedders import Words

PRIVATE = "zanzibar"


@pytest.fixture
def spans(monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    # The API lets a process set its provider only once.
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)
    return exporter.get_finished_spans


def test_each_call_has_one_span_with_its_counts(memory, spans):
    ids = memory.remember_many(["our dog", "a dog", "our dog", "off the record: no"]).ids
    memory.recall("dog")
    memory.history(ids[0])
    len(memory)
    written = {"stored": 2, "duplicates": 1, "redacted": 0, "dropped": 1, "embedding_failed": False}
    assert [(span.name, dict(span.attributes)) for span in spans()] == [
        ("ebbtide.remember_many", {f"ebbtide.{name}": n for name, n in written.items()}),
        ("ebbtide.recall", {"ebbtide.count": 2}),
        ("ebbtide.history", {"ebbtide.count": 1}),
        ("ebbtide.len", {"ebbtide.count": 2}),
    ]


def test_a_span_is_the_child_of_its_callers(store, spans, tmp_path):
    memory, tracer = Memory("a", store=store), trace.get_tracer("app")
    coding = CodingMemory(tmp_path, bank="project", user_bank="user", store=store)

    async def under(name, call):
        with tracer.start_as_current_span(name):
            await call()

    async def story():
        await asyncio.gather(
            under("recall", lambda: AsyncMemory("a", store=store).recall("dog")),
            under("coding.handoff", lambda: asyncio.to_thread(coding.handoff)),
            under("session.get_items", EbbtideSession("s", memory).get_items),
            under("store.batch", lambda: EbbtideStore(memory).abatch([PutOp(("a",), "b", {})])),
        )

    asyncio.run(story())
    apps = {s.context.span_id: s.name for s in spans() if s.instrumentation_scope.name == "app"}
    ours = {s.name: apps[s.parent.span_id] for s in spans() if s.parent}
    assert len(apps) == 4 and ours == {f"ebbtide.{name}": name for name in apps.values()}


def test_an_error_gives_its_type_alone(memory, spans):
    with pytest.raises(NotFound, match=PRIVATE):
        memory.history(PRIVATE)
    (span,) = spans()
    assert dict(span.attributes) == {"error.type": "NotFound"} and not span.events
    assert (span.status.status_code, span.status.description) == (trace.StatusCode.ERROR, None)


def test_no_span_holds_text_whether_its_call_works_or_fails(store, spans, tmp_path, monkeypatch):
    def fail(*_, **__):
        raise ValueError(PRIVATE)

    monkeypatch.chdir(tmp_path)
    words = Words(PRIVATE)
    words.embed = fail
    memory = Memory(PRIVATE, store=store, embedder=words)
    labels = {"key": PRIVATE, "tags": [PRIVATE], "metadata": {PRIVATE: PRIVATE}}
    receipt = memory.remember(f"I live in {PRIVATE}", **labels)
    assert PRIVATE in receipt.embedding_error
    with pytest.raises(ValueError, match=PRIVATE):
        memory.context(f"where is {PRIVATE}, where I live?", token_counter=fail)
    calls = [name for name in vars(Memory) if not name.startswith("_")]
    for name in calls:
        parameters = inspect.signature(getattr(memory, name)).parameters.values()
        required = [p for p in parameters if p.default is p.empty and "VAR" not in p.kind.name]
        with suppress(EbbtideError, OSError):
            getattr(memory, name)(**{parameter.name: PRIVATE for parameter in required})
    assert [span.name for span in spans()[2:]] == [f"ebbtide.{name}" for name in calls]
    assert sum(not span.status.is_ok for span in spans()) > 10
    assert not any(PRIVATE in span.to_json() for span in spans())


def test_tracing_is_never_imported_and_may_begin_late(store):
    code = f"""
import sys
from ebbtide import Memory, Store
memory = Memory("a", store=Store({store.url!r}, namespace={store.namespace!r}))
memory.recall("dog")
assert not any(name.startswith("opentelemetry") for name in sys.modules)
from opentelemetry import trace
memory.stats()
from opentelemetry.sdk.trace import TracerProvider, export
trace.set_tracer_provider(provider := TracerProvider())
exporter = export.ConsoleSpanExporter(formatter=lambda span: span.name)
provider.add_span_processor(export.SimpleSpanProcessor(exporter))
memory.entries()
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "ebbtide.entries"
