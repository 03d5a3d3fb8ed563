import os
import subprocess

import pytest

from ebbtide import UnreadableFile
from tests.inspection import holds, keys_of


@pytest.fixture
def git(tmp_path):
    identity = {"NAME": "Dev", "EMAIL": "dev@example.com", "DATE": "2024-03-01T12:00:00Z"}
    env = {f"GIT_{who}_{k}": v for who in ("AUTHOR", "COMMITTER") for k, v in identity.items()}
    env |= {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "GIT_CONFIG_NOSYSTEM": "1"}

    def run(*arguments):
        done = subprocess.run(["git", *arguments], cwd=tmp_path, env=env, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode().strip()

    run("init", "-b", "main")
    return run


def commit(git, message):
    git("commit", "--allow-empty", "--allow-empty-message", "-m", message)
    return git("rev-parse", "HEAD")


def test_a_dry_run_writes_nothing_and_a_second_import_adds_nothing(memory, store, git, tmp_path):
    (tmp_path / "caché notes.txt").write_text("inside the diff")
    git("add", ".")
    body = "Ask ops@example.com about react@18.2.0.\n\nSigned-off-by: Dev <dev@example.com>"
    first = commit(git, f"Cache the prices\n\n{body}")
    commit(git, "")
    last = commit(git, "Set password=hunter22")
    plan = memory.import_git(tmp_path)
    assert (plan.commits, plan.new, plan.dropped, plan.redacted) == (3, 2, 1, 1)
    assert plan.sample[1] == "Cache the prices" and "hunter22" not in plan.sample[0]
    assert not plan.applied and keys_of(store) == []

    assert memory.import_git(tmp_path, apply=True).new == 2
    (hit,) = memory.recall("prices")
    assert (hit.id, hit.at.isoformat()) == (f"git:{first}", "2024-03-01T12:00:00+00:00")
    assert hit.text == (
        "Cache the prices\n\nAsk [address] about react@18.2.0.\n\nPaths: caché notes.txt"
    )
    assert not any(holds(store, text) for text in ("example.com", "hunter22", "inside the diff"))
    memory.forget(f"git:{last}")
    again = memory.import_git(tmp_path, apply=True)
    assert (again.new, again.known, len(memory)) == (0, 2, 1)


def test_only_the_newest_commits_that_are_no_merges(memory, git, tmp_path):
    commit(git, "One")
    git("checkout", "-b", "side")
    commit(git, "Two")
    commit(git, "Three")
    git("checkout", "main")
    git("merge", "--no-ff", "side", "-m", "Merge")
    assert sorted(memory.import_git(tmp_path).sample) == ["One", "Three", "Two"]
    git("checkout", "side")
    assert memory.import_git(tmp_path, limit=2).sample == ["Three", "Two"]


def test_a_repository_without_commits_has_nothing(memory, git, tmp_path):
    assert memory.import_git(tmp_path, apply=True).commits == 0


def test_a_missing_repository_or_git_is_named(memory, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    with pytest.raises(UnreadableFile, match="not a git repository"):
        memory.import_git(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UnreadableFile, match="git is needed"):
        memory.import_git(tmp_path)
