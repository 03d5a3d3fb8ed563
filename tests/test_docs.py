"""The manual's samples run, what it names exists, and its links lead somewhere."""

import ast
import doctest
import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import click
import pytest

import ebbtide
from ebbtide.cli._app import app
from tests.format import surface
from tests.llm.loopback import serving
from tests.manual import PAGES, ROOT, blocks, commands, prose_of, text_of

# A new user types these as they stand, so they run as they stand: in processes, with no URL.
FIRST_PAGES = ["README.md", "docs/quickstart.md"]
# Their samples rank by decay, which each engine does.
RANKING_PAGES = ["docs/models.md"]
EXAMPLES = sorted(f"examples/{path.name}" for path in ROOT.glob("examples/*.py"))
EXTRAS = tomllib.loads(text_of("pyproject.toml"))["project"]["optional-dependencies"]
WITH_PYTHON = [page for page in PAGES if page not in FIRST_PAGES and blocks(page, "python")]


def assert_shows(shown, printed, where):
    """Ids and scores may differ, and `...` stands for any text."""
    shown, printed = (re.sub(r"\b[0-9a-f]{20}\b|\d+\.\d\d\b", "#", one) for one in (shown, printed))
    is_same = doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS)
    assert is_same, f"{where} shows\n{shown}\nbut prints\n{printed}"


@pytest.mark.parametrize("page", PAGES)
def test_every_block_is_of_a_kind_that_is_checked(page):
    assert not re.search(r"```|~~~", prose_of(page))
    kinds = {"python", "console", "sh", "json", "text"}
    assert [block for block in blocks(page) if block.language not in kinds] == []
    for block in blocks(page, "json"):
        json.loads(block.code)


@pytest.mark.parametrize("page", FIRST_PAGES)
def test_a_new_user_can_follow_the_page(page, private_home, tmp_path):
    """One shell runs the page from top to bottom, and one interpreter its Python."""
    (tmp_path / ".venv").symlink_to(sys.prefix)
    python, steps = blocks(page, "python"), []
    for block in blocks(page, "python", "console", "sh"):
        if block == python[0]:
            (tmp_path / "sample.py").write_text("\n".join(one.code for one in python))
            steps.append((".venv/bin/python sample.py", "".join(one.output for one in python)))
        elif block.language != "python":
            steps += commands(block)
    # CI runs make itself, and `make test` would run this test again. So make only finds its target.
    script = f'make() {{ command make -n -C {shlex.quote(str(ROOT))} "$@"; }}\n'
    script += "".join(f"{line}\nprintf '\\0'\n" for line, _ in steps)
    done = subprocess.run(
        ["bash", "-e", "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    for (line, shown), printed in zip(steps, done.stdout.split("\0")[:-1], strict=True):
        if shown is not None:
            assert_shows(shown, printed, line)


def cite_every_entry(request):
    sources = [entry["id"] for entry in request["entries"]]
    return {"statements": [{"text": "For partial indexes.", "sources": sources}]}


@pytest.fixture
def run_python(store, clock, tmp_path, monkeypatch, capsys):
    """Runs a page's samples in order, with a loopback server in place of a hosted model."""

    def run(page):
        names = {"__name__": "sample"}
        for block in blocks(page, "python"):
            exec(compile("\n" * block.line + block.code, ROOT / page, "exec"), names)
            assert_shows(block.output, capsys.readouterr().out, f"{page}:{block.line}")

    # Past the dates that the samples name.
    clock.advance(days=365)
    monkeypatch.chdir(tmp_path)
    # A sample's tracer must not stay for later tests: its exporter's lock does not survive a fork.
    monkeypatch.setattr("opentelemetry.trace._TRACER_PROVIDER", None)
    with serving(cite_every_entry, monkeypatch) as model:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
        monkeypatch.setenv("EBBTIDE_URL", store.url)
        monkeypatch.setenv("EBBTIDE_NAMESPACE", store.namespace)
        yield run


@pytest.mark.parametrize("page", [page for page in WITH_PYTHON if page not in RANKING_PAGES])
def test_the_python_samples_run(run_python, page):
    run_python(page)


@pytest.mark.parametrize("page", RANKING_PAGES)
def test_the_python_samples_run_on_each_engine(run_python, engine, page):
    run_python(page)


def check_ebbtide(words):
    """Checks the names of commands and options, since the files that they take are made up."""
    command = app
    while isinstance(command, click.Group) and words:
        named = command.get_command(click.Context(command), words[0])
        if named is None and command.name == "eval":
            named, words = command.commands["recall"], ["recall", *words]
        if command.invoke_without_command and words[0].startswith("-"):
            break
        assert named, f"no command {words[0]}"
        command, words = named, words[1:]
    taken = command.get_params(click.Context(command))
    options = {flag for option in taken for flag in (*option.opts, *option.secondary_opts)}
    assert {word for word in words if re.match(r"--?[a-z]", word)} <= options


def check_command(words):
    match words:
        case [setting, *rest] if "=" in setting:
            check_command(rest)
        case ["ebbtide", *rest]:
            check_ebbtide(rest)
        case ["make", target, *_]:
            assert re.search(rf"^{target}:", text_of("Makefile"), re.M)
        case ["python" | ".venv/bin/python", "-m", module, *_]:
            path = ROOT / module.replace(".", "/")
            assert path.with_suffix(".py").exists() or (path / "__main__.py").exists()
        case ["python" | ".venv/bin/python", path, *_] if path.endswith(".py"):
            assert (ROOT / path).exists()
        case ["pip", "install", *wanted]:
            # Only a clone: the name on a package index is not ours.
            [extras] = [re.fullmatch(r"\.(?:\[(.*)\])?", one)[1] for one in wanted]
            assert not extras or set(extras.split(",")) <= EXTRAS.keys()


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_that_a_page_names_exist(page):
    lines = [line for block in blocks(page, "console", "sh") for line, _ in commands(block)]
    lines += re.findall(r"`((?:ebbtide|make|python|pip) [^`]*)`", prose_of(page))
    for line in lines:
        if "COMMAND" not in line:
            for part in line.split(" | "):
                check_command(shlex.split(part, comments=True))


@pytest.mark.parametrize(
    "line",
    [
        "ebbtide recollect",
        "ebbtide eval set.json --no-such-option",
        "X=1 make tea",
        "python -m benches.absent",
        "pip install .[absent]",
    ],
)
def test_a_command_that_does_not_exist_is_caught(line):
    with pytest.raises(AssertionError):
        check_command(line.split())


@pytest.mark.parametrize("page", PAGES)
def test_the_files_that_a_page_names_exist(page):
    named = re.findall(
        r"`((?:tests|benches|examples|lua|rust|\.ci|\.github)/[\w./-]+)`", text_of(page)
    )
    assert [path for path in named if not (ROOT / path).exists()] == []


@pytest.fixture(scope="module")
def public():
    """Each public path, and the modules on the way to it."""
    paths = [path.split(".") for path in surface.current()]
    return {".".join(parts[:end]) for parts in paths for end in range(1, len(parts) + 1)}


@pytest.mark.parametrize("page", [*PAGES, *EXAMPLES])
def test_only_public_names_are_taught(page, public):
    sources = [text_of(page)] if page in EXAMPLES else [one.code for one in blocks(page, "python")]
    taught = {
        f"{node.module}.{alias.name}"
        for source in sources
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("ebbtide")
        for alias in node.names
    }
    # The names of stored tables and of spans look like paths.
    if page not in ("docs/storage.md", "docs/tracing.md"):
        taught |= set(re.findall(r"`(ebbtide(?:\.\w+)+)", text_of(page)))
    assert taught - public == set()


def test_the_command_line_page_has_every_command():
    words = set(re.findall(r"[\w-]+", " ".join(re.findall(r"`(.*?)`", text_of("docs/cli.md")))))
    assert set(app.list_commands(click.Context(app))) <= words


def test_the_settings_page_has_exactly_the_variables_that_are_read():
    source = "".join(
        path.read_text("utf-8") for path in Path(ebbtide.__file__).parent.rglob("*.py")
    )
    read = set(re.findall(r"\bEBBTIDE_(\w+)", source))
    read |= set(re.findall(r'switch_is_on\("(\w+)"', source))
    assert set(re.findall(r"\bEBBTIDE_(\w+)", text_of("docs/settings.md"))) == read


def test_the_contents_have_exactly_the_extras():
    table = text_of("docs/index.md").split("## Extras")[1]
    listed = re.findall(r"`(\w+)`", "".join(re.findall(r"^\|[^|]*", table, re.M)))
    assert sorted(listed) == sorted(EXTRAS)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    prose = re.sub(r"`[^`]*`", "", prose_of(page))
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        yield os.path.normpath(Path(page).parent / path) if path else page, anchor


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert (ROOT / target).exists()
        assert not anchor or anchor in anchors(target), f"{target}#{anchor}"


@pytest.mark.parametrize("contents", ["README.md", "docs/index.md"])
def test_the_contents_name_every_page(contents):
    assert set(PAGES) - {target for target, _ in links(contents)} <= {"README.md", contents}
