import io
import json
import subprocess
import sys
from typing import NamedTuple

import pytest

from ebbtide import Store
from ebbtide.cli._app import main


class Done(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


class Keyboard(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def live(store):
    """The store on the server's own clock, as commands are."""
    with Store(store.url, namespace=store.namespace) as opened:
        yield opened


@pytest.fixture
def command(store, private_home, monkeypatch, tmp_path, capsys):
    """Runs a command in this process. With `typed`, a person is at the terminal."""
    monkeypatch.setenv("EBBTIDE_URL", store.url)
    monkeypatch.setenv("EBBTIDE_NAMESPACE", store.namespace)
    monkeypatch.delenv("EBBTIDE_BANK", raising=False)
    monkeypatch.chdir(tmp_path)

    def call(*arguments, typed=None):
        monkeypatch.setattr(sys, "argv", ["ebbtide", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.StringIO() if typed is None else Keyboard(typed))
        code = 0
        try:
            main()
        except SystemExit as stop:
            code = stop.code
        return Done(code, *capsys.readouterr())

    return call


@pytest.fixture
def enter(tmp_path, monkeypatch):
    """Goes into a git project, which it makes if need be, and sets its remote."""

    def go(name, remote=None):
        folder = tmp_path / name
        subprocess.run(["git", "init", "-q", folder], check=True)
        if remote:
            subprocess.run(["git", "-C", folder, "config", "remote.origin.url", remote], check=True)
        monkeypatch.chdir(folder)
        return folder

    return go
