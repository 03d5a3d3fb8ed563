"""A loopback server that speaks Anthropic's API and OpenAI's, and can misbehave."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ebbtide.llm import AnthropicClient, OpenAIClient

STATUSES = {"rate_limit": 429, "overloaded": 529, "bad_key": 401}
FAULTS = (
    *STATUSES,
    "timeout",
    "hang_up",
    "refusal",
    "cut_off",
    "not_json",
    "wrong_json",
    "no_reply",
)


def _anthropic(text, fault):
    ending = {"refusal": "refusal", "cut_off": "max_tokens"}.get(fault, "end_turn")
    return {"type": "message", "content": [{"type": "text", "text": text}], "stop_reason": ending}


def _openai(text, fault):
    message = {
        "role": "assistant",
        "content": text,
        "refusal": "No." if fault == "refusal" else None,
    }
    return {
        "choices": [
            {"message": message, "finish_reason": "length" if fault == "cut_off" else "stop"}
        ]
    }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.bodies.append(body)
        request = json.loads(body["messages"][-1]["content"])
        fault = server.fault(request)
        if fault == "timeout":
            # Returns when the client gives up and closes the connection.
            self.rfile.read(1)
        if fault in ("timeout", "hang_up"):
            return
        # A refused or cut-off reply keeps its valid JSON, so that only its ending tells.
        wrong = {"not_json": 'Sure! {"verdict":', "wrong_json": '{"answer": 42}'}
        text = wrong.get(fault) or json.dumps(server.answer(request))
        reply = {"/v1/messages": _anthropic, "/v1/chat/completions": _openai}[self.path](
            text, fault
        )
        if fault in STATUSES:
            reply = {"error": {"message": f"cannot serve {request}"}}
        self.send_response(STATUSES.get(fault, 200))
        self.send_header("Content-Type", "application/json")
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps({} if fault == "no_reply" else reply).encode())

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """`answer(request)` gives each reply, and `fault(request)` names what goes wrong, if any."""

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.fault, self.bodies = answer, lambda _: None, []
        self.url = f"http://127.0.0.1:{self.server_port}"

    def client(self, vendor, **options):
        options = {"api_key": "made-up", "max_retries": 0, **options}
        if vendor == "anthropic":
            return AnthropicClient(base_url=self.url, **options)
        return OpenAIClient("small", base_url=f"{self.url}/v1", **options)


@contextmanager
def serving(answer, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Server(answer) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
