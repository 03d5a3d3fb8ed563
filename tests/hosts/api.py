"""A scripted model, served as Anthropic's Messages API and as OpenAI's Responses API."""

import json
import threading
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Call:
    """A tool call. Text in the place of arguments is the input of a free-form tool."""

    name: str
    arguments: dict | str
    namespace: str | None = None


class Model(ThreadingHTTPServer):
    """Answers each request with the next step of `script`, and keeps it in `requests`.

    A step is text, a `Call`, or a function that returns one while the program waits.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.requests = [], []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, request):
        self.requests.append(request)
        step = self.script.pop(0) if self.script else "Done."
        return step() if callable(step) else step


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        events = {"/v1/messages": _messages, "/v1/responses": _responses}.get(
            self.path.partition("?")[0]
        )
        if not events:
            return self.send_error(404)
        step = self.server.answer(json.loads(body))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for kind, fields in events(step):
            data = json.dumps({"type": kind, **fields})
            self.wfile.write(f"event: {kind}\ndata: {data}\n\n".encode())

    def log_message(self, *_):
        pass


def _id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


def _messages(step):
    usage = {"input_tokens": 100, "output_tokens": 10}
    message = {"id": _id("msg"), "type": "message", "role": "assistant", "model": "scripted"}
    if isinstance(step, Call):
        block = {"type": "tool_use", "id": _id("toolu"), "name": step.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
        reason = "tool_use"
    else:
        block = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": step}
        reason = "end_turn"
    yield "message_start", {"message": message | {"content": [], "usage": usage}}
    yield "content_block_start", {"index": 0, "content_block": block}
    yield "content_block_delta", {"index": 0, "delta": delta}
    yield "content_block_stop", {"index": 0}
    yield "message_delta", {"delta": {"stop_reason": reason}, "usage": usage}
    yield "message_stop", {}


def _responses(step):
    if isinstance(step, str):
        content = [{"type": "output_text", "text": step}]
        item = {"type": "message", "id": _id("msg"), "role": "assistant", "content": content}
    else:
        item = {"call_id": _id("call"), "name": step.name, "namespace": step.namespace}
        if isinstance(step.arguments, str):
            item |= {"type": "custom_tool_call", "input": step.arguments}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(step.arguments)}
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    response = {"id": _id("resp")}
    yield "response.created", {"response": response}
    yield "response.output_item.done", {"item": item}
    yield "response.completed", {"response": response | {"usage": usage}}
