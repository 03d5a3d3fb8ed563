"""Serves the pages in this process, and opens the system's Chromium on them."""

import shutil
import threading
from contextlib import contextmanager
from functools import partial

from playwright.sync_api import sync_playwright

from ebbtide import Memory
from ebbtide.ui.app import create_app
from ebbtide.ui.server import WebServer


def pages(store, **options):
    return create_app(store, partial(Memory, store=store, **options))


@contextmanager
def running(app):
    """The start-up address of a real server."""
    with WebServer(app) as server:
        thread = threading.Thread(target=server.run, daemon=True)
        thread.start()
        try:
            yield server.url
        finally:
            server._server.should_exit = True
            thread.join()


def serving(store, **options):
    return running(pages(store, **options))


def chromium_path():
    return shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        # Its own services, such as updates, must not reach for the network either.
        rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=chromium_path(), args=[rules])
