"""A service with two workers, through its JSON routes, its OpenAPI document, MCP and Node.

They are in one file so that they share it when the suite's files run side by side.
"""

import asyncio
import io
import json
import os
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

import pytest

from ebbtide import Memory
from ebbtide.service._calls import CALLS
from ebbtide.terminal.output import to_json
from tests.privacy.made_up import Secrets
from tests.service.running import THIS_EBBTIDE, headers_for, path_of

WRITES = ["remember", "remember_many", "ingest", "correct", "report"]
WRITES += ["forget", "forget_where", "erase"]
EVERY_CALL = [*(call.name for call in CALLS), "mcp"]


def as_json(result):
    return json.loads(to_json(result))


def texts(entries):
    return [entry["text"] for entry in entries]


# The calls


def test_replies_are_the_results_of_python(bank):
    options = {"tags": ["diet"], "metadata": {"n": [1, None]}, "at": "2025-03-01T09:30Z"}
    options |= {"importance": 2, "pinned": True, "key": "allergy", "ttl": 1e6}
    receipt = bank("remember", text="I am allergic to peanuts.", **options)
    (entry,) = bank.memory.entries()
    nothing_else = {"duplicates": 0, "redacted": 0, "dropped": [], "embedding_error": None}
    assert receipt == {"ids": [entry.id], "stored": 1, "amended": None, **nothing_else}
    assert (entry.tags, entry.metadata, entry.key) == (["diet"], {"n": [1, None]}, "allergy")
    assert (entry.importance, entry.pinned, entry.at.year) == (2, True, 2025) and entry.expires_at

    assert bank("entries") == [bank("get", id=entry.id)] == as_json([entry])
    assert bank("stats") == bank.memory.stats()
    (hit,), (own,) = bank("recall", query="peanuts"), as_json(bank.memory.recall("peanuts"))
    assert hit.keys() == own.keys() and hit["why"]["terms"] == own["why"]["terms"]
    question = "Am I allergic to peanuts?"
    assert bank("context", query=question)["text"] == bank.memory.context(question).text != ""
    assert bank("profile")["text"] == bank.memory.profile().text != ""
    assert bank("context", query=question, max_tokens=0) == {"text": "", "hits": []}


def test_a_chat_is_stored_changed_and_deleted(bank):
    messages = [{"role": "user", "content": f"My key is {Secrets(1).github()}, and I row."}]
    assert bank("ingest", messages=messages, thread="t")["redacted"] == 1
    assert bank("ingest", messages=messages, thread="t")["duplicates"] == 1
    old, other = bank("remember_many", items=["I live in Rome.", {"text": "I like tea."}])["ids"]
    corrected = bank("correct", id=old, text="I live in Porto.")
    assert corrected["amended"] == [old]
    assert bank("get", id=old)["superseded_by"] == corrected["ids"][0]
    assert texts(bank("history", id=other)) == ["I like tea."]
    bank("report", ids=[other], outcome="acted")
    assert bank.memory.get(other).confidence > 0.5

    assert bank("forget", id=other) == {"forgotten": True}
    assert bank("forget", id=[other]) == {"forgotten": False}
    assert bank.post("get", id=other).failure == (404, "not_found")
    assert bank.post("forget_where").failure == (422, "invalid_argument")
    assert bank("forget_where", thread="t") == {"forgotten": 1}
    assert bank("erase") == {"erased": 2}
    # Its token outlives it.
    assert bank("entries") == [] and bank("remember", text="Again.")["stored"] == 1


def test_a_receipt_tells_what_was_amended_on_request(bank):
    old = bank("remember", text="Use npm for installs.")["ids"]
    assert bank("remember", text="Use pnpm instead of npm.", with_amended=True)["amended"] == old


def test_reads_take_a_query_too(bank, service):
    def get(call, **arguments):
        path = f"{path_of(bank.name, call)}?{urlencode(arguments, doseq=True)}"
        return service.request("GET", path, headers=headers_for(bank.token))

    bank("remember", text="Tea.", tags=["a", "b"], metadata={"n": 1}, at=1.6e9)
    bank("remember", text="Coffee.", tags=["a"], at=1.7e9)
    assert texts(get("entries", tags=["a", "b"], tag_match="all").json) == ["Tea."]
    assert texts(get("entries", where='{"n": 1}').json) == ["Tea."]
    assert texts(get("entries", since=1_650_000_000, include_history="true").json) == ["Coffee."]
    assert texts(get("entries", limit=1).json) == texts(get("recall", query="tea").json) == ["Tea."]
    for wrong in ({"limt": 1}, {"limit": [1, 2]}, {"limit": "many"}, {"since": "nan"}):
        assert get("entries", **wrong).failure == (422, "invalid_argument")
    refused = get("erase")
    assert refused.failure == (405, "wrong_method") and refused.headers["Allow"] == "POST"
    # An argument in the wrong place is not dropped.
    path = path_of(bank.name, "forget_where") + "?thread=t"
    reply = service.request("POST", path, '{"tags": ["a"]}', headers_for(bank.token))
    assert reply.failure == (400, "bad_request") and len(bank.memory) == 2


def test_an_export_loads_whole(bank, service, served_store):
    bank.memory.remember_many([f"Note {n}: " + "lorem ipsum " * 100 for n in range(250)])
    reply = service.request("GET", path_of(bank.name, "export"), headers=headers_for(bank.token))
    assert int(reply.headers["Content-Length"]) == len(reply.body) > 256 << 10
    copy = Memory(f"copy-of-{bank.name}", store=served_store)
    assert copy.load(io.BytesIO(reply.body)).ok and len(copy) == 250


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 422, "'text' is required"),
        (b'{"text": "a", "tag": "b"}', 422, "'tag' is unknown (the call takes text, "),
        (b'{"text": 1}', 422, "'text' should be a valid string"),
        (b'{"text": " "}', 422, "must not be blank"),
        (b'{"text": "a", "pinned": "no"}', 422, "'pinned' should be a valid boolean"),
        (b'{"text": "a", "tags": ["b", 1]}', 422, "'tags'[1]"),
        (b'{"text": "a", "at": "soon"}', 422, "ISO 8601"),
        (b'{"text": "a", "at": 1e300}', 422, "outside the years"),
        (b'["a"]', 422, "must be a JSON object"),
        (b'{"text": "a"', 400, "Expecting"),
        (b'{"text": "\xff"}', 400, "utf-8"),
        (b'{"text": "a", "text": "b"}', 400, "twice"),
        (rb'{"text": "a", "\udc00": 1}', 422, "is unknown"),
        (b'{"text": "a", "at": 1767225600000}', 422, "milliseconds"),
        (b'{"text": null}', 422, "'text' should be a valid string"),
        (b'{"text": "a", %s}' % b", ".join(b'"k%d": 1' % n for n in range(99)), 422, "and no more"),
        (b'{"text": "a", "metadata": {"n": NaN}}', 400, "NaN"),
        (b'{"text": "a", "importance": 1e999}', 400, "too large"),
        (b'{"text": "a", "ttl": %s}' % (b"9" * 5000), 400, "too large"),
        (b'{"text": "a", "metadata": {"n": %s}}' % (b"[" * 500 + b"]" * 500), 400, "nested"),
        (b"[" * 100_000, 400, "nested"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_refused_with_its_cause(bank, service, body, status, cause):
    reply = service.request("POST", path_of(bank.name, "remember"), body, headers_for(bank.token))
    assert reply.status == status and cause in reply.message
    assert len(bank.memory) == 0


def test_what_javascript_really_sends_is_taken(bank):
    cut = "I love my cat \ud83d"
    bank("remember", text=cut, importance=None, pinned=None, with_amended=None)
    bank("remember_many", items=[{"text": "I like tea.", "pinned": None}])
    said = {"id": "m1", "role": "user", "content": "I live in Porto", "createdAt": 1700000000000}
    bank("ingest", messages=[said])
    assert bank("recall", query=cut, n=None, tag_match=None)[0]["text"] == "I love my cat \ufffd"
    assert bank("entries")[0]["at"].startswith("2023-11-1")


def test_only_the_first_bad_item_of_a_list_is_looked_at(bank, service):
    body = json.dumps({"query": "a", "tags": [1] * 1000})
    reply = service.request("POST", path_of(bank.name, "recall"), body, headers_for(bank.token))
    assert reply.status == 422 and "[0]" in reply.message and "[1]" not in reply.message


def test_headers_past_their_limit_are_refused(service):
    with socket.create_connection(("127.0.0.1", service.port)) as link, suppress(ConnectionError):
        link.sendall(b"GET /health HTTP/1.1\r\nHost: a\r\nCookie: %b\r\n\r\n" % (b"a" * 2**20))
        assert link.recv(12) in (b"HTTP/1.1 400", b"")


def test_huge_counts_are_no_failure(bank):
    bank("remember", text="I like tea.")
    for huge in (2**31, 2**64, 10**300):
        assert len(bank("recall", query="tea", n=huge)) == len(bank("entries", limit=huge)) == 1
        assert bank("context", query="Do I like tea?", max_tokens=huge)["hits"]
        assert bank("profile", max_tokens=huge).keys() == {"text", "hits"}


def test_a_body_must_be_declared_as_json(bank, service):
    headers = headers_for(bank.token) | {"Content-Type": "text/plain;charset=UTF-8"}
    reply = service.request("POST", path_of(bank.name, "remember"), '{"text": "a"}', headers)
    assert reply.failure == (415, "wrong_content_type")


@pytest.mark.parametrize("call", ["remember", "mcp"])
@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_large_body_is_refused_before_it_ends(bank, service, call, is_chunked):
    def first_line(token):
        size = service.body_limit + 1
        head = f"POST {path_of(bank.name, call)} HTTP/1.1\r\nHost: a\r\n"
        head += f"Authorization: Bearer {token}\r\n"
        rest = f"Transfer-Encoding: chunked\r\n\r\n{size:x}\r\n{' ' * size}\r\n"
        with socket.create_connection(("127.0.0.1", service.port), 30) as line:
            line.sendall(
                (head + (rest if is_chunked else f"Content-Length: {size}\r\n\r\n")).encode()
            )
            return line.recv(12)

    assert first_line(bank.token) == b"HTTP/1.1 413"
    assert first_line("unknown") == b"HTTP/1.1 401"


def test_a_body_at_the_limit_is_taken_in_chunks(bank, service):
    chunks = iter([b'{"text": "a"}', b" " * (service.body_limit - 13)])
    reply = service.request("POST", path_of(bank.name, "remember"), chunks, headers_for(bank.token))
    assert reply.json["stored"] == 1


# Banks and tokens


def test_no_two_names_are_confused(service, tokens, served_store):
    token = tokens.create(prefix="")[0]
    names = ["a", "a/b", "a%2Fb", "a%252Fb", "a/erase", "/a", "a/", "a//b", "a b", "a+b", "100%"]
    names += [
        "A",
        "é",
        "e\u0301",
        "記憶🙂",
        "a?b#c",
        "a\n",
        "a\0",
        "{a}",
        "..",
        "a/../b",
        "x" * 512,
    ]
    for number, name in enumerate(names):
        assert service.post(token, name, "remember", text=f"Text {number}.").status == 200
    for number, name in enumerate(names):
        assert texts(service.post(token, name, "entries").json) == [f"Text {number}."]
        assert [entry.text for entry in Memory(name, store=served_store)] == [f"Text {number}."]

    def post(path):
        return service.request("POST", f"/v1/banks/{path}", headers=headers_for(token))

    assert texts(post("a/b/entries").json) == ["Text 1."]
    assert post("a%2Ferase").failure == post("a/entries/").failure == (404, "no_route")
    for unreadable in ("100%", "%FF", "%ED%A0%80", "a/", ""):
        assert post(f"{unreadable}/entries").failure == (400, "bad_request")
    assert post(f"{'x' * 513}/entries").failure == (422, "invalid_argument")


def test_every_call_needs_a_token(bank, service):
    wrong = [{}, {"Authorization": bank.token}, headers_for(""), headers_for(bank.token + "é")]
    for call in EVERY_CALL:
        for headers in wrong:
            reply = service.request("POST", path_of(bank.name, call), "{", headers)
            assert reply.failure == (401, "unauthorized")
            assert reply.headers["WWW-Authenticate"] == "Bearer"


def test_a_token_learns_nothing_of_another_bank(bank, service, tokens):
    bank("remember", text="Private.")
    for scope in ({"bank": bank.name[:-1]}, {"prefix": bank.name + "/"}):
        token = tokens.create(**scope)[0]
        for call in EVERY_CALL:
            there, absent = (service.post(token, name, call) for name in (bank.name, "absent"))
            assert there.failure == (403, "forbidden") and there.body == absent.body
    assert len(bank.memory) == 1


def test_an_id_reaches_no_other_bank(bank, service, tokens):
    (id,) = bank("remember", text="Private.")["ids"]
    token, other = tokens.create(prefix="bank-")[0], f"{bank.name}-other"
    assert service.post(token, other, "get", id=id).failure == (404, "not_found")
    assert service.post(token, other, "forget", id=id).json == {"forgotten": False}
    assert service.post(token, other, "context", query="a", also=[bank.name]).status == 422
    assert len(bank.memory) == 1


def test_a_read_only_token_changes_nothing(bank, service, tokens):
    bank("remember", text="Kept.")
    token = tokens.create(bank=bank.name, read_only=True)[0]
    refused = [c.name for c in CALLS if service.post(token, bank.name, c.name).status == 403]
    assert sorted(refused) == sorted(WRITES)
    assert texts(service.post(token, bank.name, "entries").json) == ["Kept."]


def test_nothing_of_a_bank_is_in_the_metrics_or_the_log(bank, service):
    def counted():
        lines = service.request("GET", "/metrics").body.decode().splitlines()
        start = 'ebbtide_requests_total{call="history",status="404"} '
        return sum(float(line.removeprefix(start)) for line in lines if line.startswith(start))

    before = counted()
    for _ in range(20):
        bank.post("history", id="confidential")
    bank.post("confidential")
    bank.post("mcp", jsonrpc="2.0", method="confidential", params={"a": "confidential"})
    assert counted() == before + 20
    told = service.request("GET", "/metrics").body.decode() + service.log
    assert 'call="mcp"' in told
    assert 'call="unknown"' in told and 'ebbtide_request_seconds_count{call="history"}' in told
    assert not [word for word in (bank.name, bank.token, "confidential") if word in told]


def test_a_port_in_use_is_one_line(service):
    command = [*THIS_EBBTIDE, "serve", "--port", str(service.port)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "") and done.stderr.count("\n") == 1
    assert f"port {service.port} of '127.0.0.1': Address already in use" in done.stderr


# Other people's clients


def test_the_service_keeps_to_its_openapi_document(service, tokens, rounds, tmp_path):
    # It accepts less than a schema can say, such as no blank text. MCP has its own specification.
    command = [
        Path(THIS_EBBTIDE[0]).with_name("schemathesis"),
        "run",
        f"{service.url}/openapi.json",
    ]
    command += ["--header", f"Authorization: Bearer {tokens.create(prefix='')[0]}"]
    command += ["--checks", "all", "--exclude-checks", "positive_data_acceptance"]
    command += ["--exclude-operation-id", "mcp", "--max-examples", str(len(rounds(3)))]
    if len(rounds(1)) == 1:
        command += ["--phases", "fuzzing", "--include-method", "POST", "--generation-deterministic"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def converse(service, token, bank, mode, script):
    import httpx2
    import mcp
    from mcp.client.streamable_http import streamable_http_client

    async def run():
        headers = {"Authorization": f"Bearer {token}"}
        async with httpx2.AsyncClient(headers=headers, trust_env=False) as http:
            transport = streamable_http_client(service.url + path_of(bank, "mcp"), http_client=http)
            async with mcp.Client(transport, mode=mode) as client:
                await script(client)

    asyncio.run(run())


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_an_mcp_client_has_the_tools_of_its_token(bank, service, tokens, served_store, mode):
    name = f"{bank.name}/a b"
    (foreign,) = bank("remember", text="Deploys go out on Monday.")["ids"]

    async def writer(client):
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert len(tools) == 11 and tools["memory_save"].input_schema["required"] == ["content"]
        saved = await client.call_tool("memory_save", {"content": "Deploys go out on Friday."})
        assert saved.structured_content["is_new"]
        status = (await client.call_tool("memory_status")).structured_content
        assert status == {"bank": name, **Memory(name, store=served_store).stats()}
        refused = await client.call_tool("memory_forget", {"key": foreign})
        assert refused.is_error and "has no entry" in refused.content[0].text

    async def reader(client):
        tools = (await client.list_tools()).tools
        assert len(tools) == 5 and all(tool.annotations.read_only_hint for tool in tools)
        assert (await client.call_tool("memory_save", {"content": "Deploy never."})).is_error
        found = (await client.call_tool("memory_search", {"query": "deploys"})).structured_content
        assert [hit["content"] for hit in found["results"]] == ["Deploys go out on Friday."]

    converse(service, tokens.create(bank=name)[0], name, mode, writer)
    converse(service, tokens.create(bank=name, read_only=True)[0], name, mode, reader)


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
def test_the_node_example_runs(service, tokens, served_store):
    program = Path(__file__).parents[2] / "examples" / "chat_memory.mjs"
    variables = {"MEMORY_URL": service.url, "MEMORY_TOKEN": tokens.create(prefix="chat/")[0]}
    printed = subprocess.check_output(["node", program], env=os.environ | variables, text=True)
    assert "allergic to peanuts" in printed
    assert len(Memory("chat/alice", store=served_store)) == 2
