"""Serves the pages in this process, and opens the system's Chromium on them."""

import shutil
import threading
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

from jinja2 import MemcachedBytecodeCache
from playwright.sync_api import sync_playwright

from ebbtide import Memory
from ebbtide.ui.app import create_app
from ebbtide.ui.server import WebServer

# Each test has an app of its own, and would compile the templates again.
_CODE = {}
_COMPILED = MemcachedBytecodeCache(SimpleNamespace(get=_CODE.get, set=_CODE.__setitem__))


@contextmanager
def serving(store, **options):
    """The start-up address of a real server."""
    app = create_app(store, partial(Memory, store=store, **options))
    app.jinja_env.bytecode_cache = _COMPILED
    server = WebServer(app)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        yield server.url
    finally:
        # Only its own loop may close its sockets, and the loop ends with the last of them.
        waitress = server._server
        waitress.task_dispatcher.shutdown()
        # The lock keeps a loop that is awake already from closing the trigger before it is pulled.
        with waitress.trigger.lock:
            waitress.trigger.thunks.append(lambda: waitress.asyncore.close_all(waitress._map))
            waitress.trigger.pull_trigger()
        thread.join()


def chromium_path():
    return shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        # Its own services, such as updates, must not reach for the network either.
        rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=chromium_path(), args=[rules])
