import itertools
import os
import re
import subprocess

import pytest

from ebbtide.coding.bank_names import project_bank


def git(folder, *arguments):
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, env=environment, check=True)


@pytest.fixture
def project(tmp_path):
    numbers = itertools.count()

    def make(remote=None):
        folder = tmp_path / str(next(numbers)) / "api"
        folder.mkdir(parents=True)
        git(folder, "init", "-q")
        if remote:
            git(folder, "remote", "add", "origin", remote)
        return folder

    return make


def test_there_is_no_bank_outside_a_project(tmp_path):
    (tmp_path / ".git").mkdir()
    assert project_bank(tmp_path) is None


def test_different_projects_of_one_name_differ(project):
    remotes = [None, None, "git@a.test:x/api", "git@a.test:y/api", "git@b.test:x/api"]
    remotes += ["https://a.test/@z/api", "https://b.test/@z/api", "../api.git", "../api.git"]
    banks = {project_bank(project(remote)) for remote in remotes}
    assert len(banks) == len(remotes)
    assert all(re.fullmatch(r"api-[0-9a-f]{12}", bank) for bank in banks)


@pytest.mark.parametrize("remote", [None, "git@a.test:x/api.git"])
def test_subfolders_links_and_worktrees_share(project, tmp_path, remote):
    root = project(remote)
    (root / "src").mkdir()
    (tmp_path / "link").symlink_to(root / "src")
    git(root, "commit", "-q", "--allow-empty", "-m", "First")
    git(root, "worktree", "add", "-q", str(tmp_path / "branch"))
    folders = [root / "src", tmp_path / "link", str(tmp_path / "branch")]
    assert project_bank(root) is not None
    assert {project_bank(folder) for folder in folders} == {project_bank(root)}


def test_a_project_inside_another_has_its_own_bank(project):
    root = project()
    git(root, "init", "-q", "vendor")
    assert project_bank(root / "vendor").startswith("vendor-")


@pytest.mark.parametrize(
    "spellings",
    [
        [
            "git@a.test:team/api.git",
            "ssh://git@a.test:2222/team/api",
            "https://A.test/Team/api.git/",
            "https://ana:p@ss/w#rd@a.test/team/api",
            "https://a.test/team/api.git?access=abc",
            "ssh://git@ssh.a.test:443/team/api.git",
        ],
        ["git@ssh.a.test:v3/org/team/api", "https://org@a.test/org/team/_git/api"],
    ],
)
def test_spellings_of_a_remote_agree_whatever_their_credentials(project, spellings):
    (bank,) = {project_bank(project(remote)) for remote in spellings}
    assert bank.startswith("api-")


def test_more_remotes_do_not_change_the_bank(project):
    root = project()
    git(root, "remote", "add", "fork", "git@a.test:ana/api")
    git(root, "remote", "add", "origin", "git@a.test:team/api")
    git(root, "remote", "set-url", "--add", "origin", "git@mirror.test:team/api")
    assert project_bank(root) == project_bank(project("git@a.test:team/api"))
