import itertools
import os
import re
import shutil
import subprocess

import pytest

from ebbtide import UnreadableFile
from ebbtide.coding.bank_names import current_branch, directory_bank, project_bank, project_root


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


def test_a_bank_outlives_every_change_of_remote_and_folder(project, tmp_path):
    (root := tmp_path / "api").mkdir()
    bank = directory_bank(root)
    git(root, "init", "-q")
    assert project_bank(root) == bank
    git(root, "remote", "add", "origin", "git@a.test:team/api")
    assert project_bank(root) == bank
    git(root, "remote", "set-url", "origin", "git@b.test:team/billing")
    root = root.rename(tmp_path / "billing")
    git(root, "commit", "-q", "--allow-empty", "-m", "First")
    git(root, "worktree", "add", "-q", str(tmp_path / "branch"))
    assert project_bank(tmp_path / "branch") == project_bank(root) == bank


def test_a_later_repository_at_the_same_path_has_its_own_bank(project):
    root = project()
    bank = project_bank(root)
    moved = root.rename(root.with_name("old"))
    git(root.parent, "init", "-q", "api")
    assert project_bank(root).startswith("api-")
    assert project_bank(root) != bank == project_bank(moved)


@pytest.mark.parametrize("remote", [None, "git@a.test:x/api"])
def test_a_copy_shares_only_by_its_remote(project, tmp_path, remote):
    root = project(remote)
    bank = project_bank(root)
    same, other = (shutil.copytree(root, tmp_path / name) for name in ("same", "other"))
    git(other, "config", "remote.origin.url", "git@a.test:x/shop")
    assert (project_bank(same) == bank) == bool(remote)
    assert project_bank(other).startswith("shop-")


def test_the_name_is_kept_without_a_home(project, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("EBBTIDE_HOME", str(tmp_path / "file" / "home"))
    root = project()
    bank = project_bank(root)
    git(root, "remote", "add", "origin", "git@a.test:x/shop")
    assert project_bank(root) == bank


def test_a_damaged_note_is_an_error(project):
    root = project()
    (root / ".git" / "ebbtide-bank").write_text("user-wide\n")
    with pytest.raises(UnreadableFile, match="ebbtide-bank"):
        project_bank(root)


def test_each_worktree_has_its_root_and_branch(project, tmp_path):
    root, other = project(), tmp_path / "other"
    (root / "src").mkdir()
    git(root, "commit", "-q", "--allow-empty", "-m", "First")
    git(root, "worktree", "add", "-q", "-b", "fix/login", str(other))
    git(root, "checkout", "-q", "--detach")
    folders = (root / "src", other, tmp_path)
    assert [project_root(one) for one in folders] == [root, other, tmp_path]
    assert [current_branch(one) for one in folders] == [None, "fix/login", None]
