"""The real SDK, against a server on the loopback interface."""

import base64
import json
import struct
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import openai
import pytest

from ebbtide import Memory, OpenAIEmbedder, ProviderError
from tests.embedders import Words


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append({**request, "path": self.path, "key": self.headers["Authorization"]})
        words = Words(dimensions=request.get("dimensions", 256))
        vectors = words.embed(request["input"])
        if server.packs and request.get("encoding_format") == "base64":
            vectors = [base64.b64encode(struct.pack(f"<{len(v)}f", *v)).decode() for v in vectors]
        # The API does not promise their order.
        data = [{"index": at, "embedding": vector} for at, vector in enumerate(vectors)][::-1]
        reply = {"data": data} if server.status == 200 else {"error": {"message": "no quota"}}
        self.send_response(server.status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status, server.packs = [], 200, True
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("OPENAI_API_KEY", raising=False)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("packs", [True, False])
def test_recalls_by_meaning(store, server, packs):
    server.packs = packs
    bank = Memory("alice", store=store, embedder="openai:tiny")
    bank.remember_many(["our dog", "blue car", "tax forms"])
    assert [hit.text for hit in bank.recall("puppy")] == ["our dog"]
    assert bank.recall("volcano") == []
    first = server.requests[0]
    assert (first["path"], first["model"], len(first["input"])) == ("/v1/embeddings", "tiny", 3)
    assert "dimensions" not in first


def test_options_reach_the_server(store, server):
    options = {"dimensions": 8, "max_batch_size": 2, "similarity_floor": 0.5, "api_key": "made-up"}
    embedder = OpenAIEmbedder(query_prefix="q: ", document_prefix="d: ", **options)
    bank = Memory("alice", store=store, embedder=embedder)
    bank.remember_many(["a", "b", "c"])
    bank.recall("a")
    assert [sent["input"] for sent in server.requests] == [["d: a", "d: b"], ["d: c"], ["q: a"]]
    assert {(sent["dimensions"], sent["key"]) for sent in server.requests} == {
        (8, "Bearer made-up")
    }


def test_a_refusal_loses_no_text(store, server):
    client = openai.OpenAI(base_url=server.url, api_key="made-up", max_retries=0)
    bank = Memory("alice", store=store, embedder=OpenAIEmbedder(client=client))
    server.status = 429
    assert "no quota" in bank.remember("our dog").embedding_error
    server.status = 200
    assert (bank.embed(), bank.recall("puppy")[0].text) == (1, "our dog")


def test_a_missing_key_is_named_at_once(monkeypatch):
    for name in ("OPENAI_BASE_URL", "OPENAI_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(ProviderError, match="OPENAI_API_KEY"):
        OpenAIEmbedder()
