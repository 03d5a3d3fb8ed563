"""A project's CLAUDE.md, as branches, worktrees and folders change around it."""

import os
import subprocess
import time

import pytest

from ebbtide import Store
from ebbtide.coding import instructions
from ebbtide.coding.project import Project, View
from ebbtide.memory import overruling

NPM, TABS, NAMES = "Always use npm.", "Indent with tabs.", ["CLAUDE.md"]


def git(root, *words, days_ago=0):
    date = f"{time.time() - days_ago * 86_400:.0f} +0000"
    who = ["-c", "user.name=Ana", "-c", "user.email=ana@example.org"]
    env = os.environ | {"GIT_COMMITTER_DATE": date}
    subprocess.run(["git", "-C", root, *who, *words], check=True, capture_output=True, env=env)


def write(root, *rules):
    (root / "CLAUDE.md").write_text("".join(f"- {rule}\n" for rule in rules))


def held(project):
    instructions.refresh(project, NAMES)
    lines = (line for its in overruling.listed(project.memory, "rules").values() for line in its)
    return {line.text: line.id for line in lines if not line.hit.amended_by}


@pytest.fixture
def project(tmp_path, store):
    git(tmp_path, "init", "-qb", "main", root := tmp_path / "api")
    for rules, days_ago in (([], 30), ([NPM, TABS], 20)):
        write(root, *rules)
        git(root, "add", "-A"), git(root, "commit", "-m", "Rules", days_ago=days_ago)
    with Store(store.url, namespace=store.namespace) as live:
        yield Project(root, "api", "ana", store=live)


def imported(project):
    (path,) = instructions.missing(project, NAMES)
    instructions.store(project, path, NAMES)
    assert not instructions.missing(project, NAMES)


def test_a_fresh_clone_does_not_undo_what_was_said_since_the_commit(project):
    project.memory.remember("we use pnpm now, no more npm", at=time.time() - 86_400)
    imported(project)
    assert held(project).keys() == {TABS, "we use pnpm now, no more npm"}


def test_a_visit_to_an_older_branch_undoes_no_change_and_no_rejection(project):
    imported(project)
    project.memory.reject(held(project)[TABS])
    project.memory.remember("we use pnpm now, no more npm")
    git(project.root, "checkout", "HEAD^")
    held(project)
    git(project.root, "checkout", "main")
    write(project.root, NPM, TABS, "Keep commits small.")
    assert held(project).keys() == {"Keep commits small.", "we use pnpm now, no more npm"}


@pytest.mark.parametrize("moves", [False, True])
def test_a_rule_that_is_taken_out_goes_wherever_the_folder_is(project, moves):
    imported(project) if moves else project.memory.ingest_file(project.root / "CLAUDE.md")
    root = project.root.rename(project.root.with_name("moved")) if moves else project.root
    write(root, TABS)
    there = Project(root, "api", "ana", store=project.memory.store)
    assert held(there).keys() == {TABS} and not instructions.missing(there, NAMES)


def test_a_new_heading_or_another_ingest_undoes_no_change_and_no_rejection(project):
    imported(project)
    project.memory.reject(held(project)[TABS])
    project.memory.remember("we use pnpm now, no more npm")
    (project.root / "CLAUDE.md").write_text(f"## Style\n\n- {NPM}\n- {TABS}\n")
    project.memory.ingest_file(project.root / "CLAUDE.md")
    assert held(project).keys() == {"we use pnpm now, no more npm"}


def test_a_file_that_becomes_a_link_is_still_followed(project):
    imported(project)
    (project.root / "CLAUDE.md").unlink()
    (project.root / "AGENTS.md").write_text("- Keep commits small.\n")
    (project.root / "CLAUDE.md").symlink_to("AGENTS.md")
    assert held(project).keys() == {"Keep commits small."}
    assert not instructions.missing(project, [*NAMES, "AGENTS.md"])


@pytest.mark.parametrize(
    ("above", "lead"),
    [
        ("**Never**", "Never: "),
        ("# Never", "Never: "),
        ("Do not do any of the following.", "Do not do any of the following: "),
        ("## What NOT to do\n\n### Git", "Git: What NOT to do: "),
        ("## Lo que nunca se hace", "Lo que nunca se hace: "),
        ("Never\uff1a\n- this\n\n```\nrm -r build\n```", "Never: "),
    ],
)
def test_a_forbidden_thing_is_never_briefed_as_an_order(project, above, lead):
    (project.root / "CLAUDE.md").write_text(f"{above}\n- always use print statements for logging\n")
    imported(project)
    (line,) = (text for text in held(project) if "print" in text)
    assert line.endswith(f"{lead}always use print statements for logging")


def test_rules_that_move_to_another_agents_file_are_followed(project):
    names = [*NAMES, "AGENTS.md"]
    imported(project)
    (project.root / "CLAUDE.md").rename(project.root / "AGENTS.md")
    (project.root / "CLAUDE.md").write_text("@AGENTS.md\n")
    instructions.refresh(project, names)
    assert sorted(entry.text for entry in project.memory) == [NPM, TABS]


def test_an_agent_is_not_briefed_on_copies_of_its_own_file(project):
    own, other = project.root / "CLAUDE.md", project.root / "AGENTS.md"
    other.write_text(own.read_text() + "- Never push to main.\n")
    for path in (own, other):
        instructions.store(project, path, [own.name, other.name])
    text, _ = project.briefing(View(documents=[own]), set_up=True)
    assert "Never push to main." in text and NPM not in text
