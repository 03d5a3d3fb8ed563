"""Tests against the real Claude Code and Codex. `make hosts` runs them."""

import os
import subprocess

import pytest

from tests.hosts.api import Model
from tests.hosts.programs import ClaudeCode, Codex, OlderCodex
from tests.hosts.user import User
from tests.server_fixtures import stop_private_servers

if not os.environ.get("EBBTIDE_TEST_HOSTS"):
    collect_ignore_glob = ["*"]


@pytest.fixture
def user(tmp_path):
    """Someone with an empty home, and a project on the branch `feature/basket`."""
    home, project = tmp_path / "home", tmp_path / "my shop"
    home.mkdir()
    (project / "src").mkdir(parents=True)
    for name in ("cart.py", "tax.py"):
        (project / "src" / name).write_text("RATE = 1\n")
    user = User(home, project)
    for command in (
        "init --initial-branch feature/basket",
        "add .",
        "-c user.name=Ann -c user.email=ann@example.com commit --message Begin",
    ):
        subprocess.run(["git", *command.split()], cwd=project, env=user.env, check=True)
    yield user
    stop_private_servers(home)


@pytest.fixture
def claude(user):
    with Model() as model:
        yield ClaudeCode(user, model)


@pytest.fixture
def codex(user):
    with Model() as model:
        yield Codex(user, model)


@pytest.fixture
def older_codex(user):
    with Model() as model:
        yield OlderCodex(user, model)


@pytest.fixture(params=["claude", "codex"])
def host(request, user):
    """Each program in turn, with ebbtide installed."""
    program = request.getfixturevalue(request.param)
    user.install(program)
    return program
