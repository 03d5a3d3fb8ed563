"""`ebbtide ui` as a process."""

import json
import signal
import socket
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from click.testing import CliRunner

from ebbtide import Memory, Store
from ebbtide.cli._entries import recall
from ebbtide.ui.app import create_app
from ebbtide.ui.server import WebServer
from tests import servers
from tests.ui.requesting import Client


@pytest.fixture
def start(store, monkeypatch, tmp_path):
    monkeypatch.setenv("EBBTIDE_NAMESPACE", store.namespace)
    started = []

    def start(*words, first="pass"):
        code = f"import sys; {first}; from ebbtide.cli import main; main()"
        command = [sys.executable, "-c", code, "ui", "--url", store.url, *words]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(subprocess.Popen(command, text=True, cwd=tmp_path, **pipes))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def failure(process):
    out, error = process.communicate(timeout=120)
    assert process.returncode == 1 and not out
    return error.splitlines()[-1]


def test_it_serves_the_bank_until_ctrl_c(start, memory):
    memory.remember("Lunch is at noon.")
    # A shell's background job would pass on its deafness to SIGINT.
    listening = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    process = start("--bank", "alice", first=listening)
    url = urlsplit(process.stdout.readline().strip())
    assert "Lunch is at noon." in Client(url.geturl()).get(f"{url.path}?{url.query}").text()
    process.send_signal(signal.SIGINT)
    out, error = process.communicate(timeout=60)
    assert process.returncode == 0 and not out
    assert "Traceback" not in error and url.path.split("/")[1] not in error


def test_a_page_that_hangs_does_not_hold_up_the_stop(start):
    hanging = (
        "import time; from ebbtide.ui import _pages, server; server._STOP_SECONDS = 0.01; "
        "_pages.VIEWS['/'] = lambda visit: print(flush=True) or time.sleep(600)"
    )
    process = start(first=hanging)
    url = urlsplit(process.stdout.readline().strip())
    with closing(HTTPConnection(url.netloc)) as connection:
        connection.request("GET", url.path)
        process.stdout.readline()
        process.terminate()
        assert "Traceback" not in process.communicate(timeout=20)[1] and process.returncode == 0


def test_it_ranks_with_the_options_of_recall(start, store, tmp_path):
    weights = tmp_path / "weights.json"
    weights.write_text(json.dumps({"signals": {"text": 40}}))
    # The commands run on the server's clock.
    with Store(store.url, namespace=store.namespace) as live:
        agent = Memory("haus", store=live, language="german", weights=weights)
        agent.remember_many(["Die Häuser sind alt.", "Der Garten ist groß."])
        (hit,) = agent.recall("Haus")
    options = ["--bank", "haus", "--language", "german", "--weights", str(weights)]
    url = urlsplit(start(*options).stdout.readline().strip())
    page = Client(url.geturl()).get(url.path, bank="haus", q="Haus")
    assert page.ids() == [hit.id] and f"Score {hit.score:.2f}" in page.text()
    said = CliRunner().invoke(recall, ["Haus", "--json", "--url", store.url, *options])
    assert json.loads(said.stdout)[0]["score"] == pytest.approx(hit.score)


def test_without_its_default_bank_it_opens_the_picker(start, store):
    process = start("--json")
    assert "No banks yet" in Client(json.loads(process.stdout.readline())["url"]).get("").text()
    process.terminate()
    assert process.wait(60) == 0 and store.banks() == []


def test_it_listens_on_loopback_with_a_new_token_each_time(store):
    app = create_app(store, Memory)
    with WebServer(app) as one, WebServer(app) as other:
        assert one._listener.getsockname()[0] == "127.0.0.1"
        assert urlsplit(one.url).path != urlsplit(other.url).path


def test_a_port_in_use(start):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}: it is in use" in failure(start("--port", str(port)))


def test_an_unknown_bank(start):
    assert "no bank named 'absent'" in failure(start("--bank", "absent"))


def test_a_missing_extra(start):
    assert "ebbtide[ui]" in failure(start(first="sys.modules['starlette'] = None"))


def test_a_server_that_is_down(start):
    with servers.start_server(unix=True) as server:
        server.stop()
        assert "cannot reach" in failure(start("--url", server.url))
