"""Every version must open what format 1 stored and exported, and lose none of it."""

import json
import shutil

import pytest

from ebbtide import Memory, Store, streams
from ebbtide.health import diagnose
from ebbtide.store._transport.delivery import Transport
from ebbtide.transfer import load_model
from tests.format import fourth_bank, hook_files, kinds, second_bank, specimen, third_bank
from tests.format.fixtures import BANKS, FOLDERS, LATEST, fill, observe, restore
from tests.format.specimen import Note
from tests.transfer.helpers import exported, unordered


@pytest.fixture(params=FOLDERS, ids=lambda folder: folder.name)
def folder(request, clock):
    clock.now = expected(request.param)["now"]
    return request.param


def expected(folder):
    return json.loads((folder / "expected.json").read_text())


def banks_in(folder):
    return [bank for bank in BANKS if (folder / f"{bank}.jsonl").exists()]


def load(_, folder):
    reports = [Memory(bank).load(folder / f"{bank}.jsonl") for bank in banks_in(folder)]
    for report in (*reports, load_model(Note, folder / "model.jsonl")):
        assert (report.problems, report.dropped) == ([], {})


def as_far_as(new, old):
    """Later versions may show more."""
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(as_far_as, new, old))
    is_map = isinstance(old, dict) and isinstance(new, dict)
    return {name: as_far_as(new.get(name), old[name]) for name in old} if is_map else new


@pytest.mark.parametrize("opening", [restore, load])
def test_it_opens_whole(any_store, folder, opening):
    opening(any_store, folder)
    assert diagnose(any_store).problems == []
    sources = {bank: Memory(bank) for bank in banks_in(folder)} | {"model": Note}
    for name, source in sources.items():
        lines = (folder / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
        assert unordered(exported(source)) == unordered(map(json.loads, lines))
    observed = expected(folder)["observed"]
    assert as_far_as(observe(), observed) == observed

    # It is in no bank, and no model has it.
    mail = [fields["from"] for _, fields in streams.read("stream:mail")]
    assert mail == (["another client"] if opening is restore else [])


@pytest.mark.parametrize("opening", [restore, load])
def test_it_can_be_written_on(store, clock, folder, opening):
    opening(store, folder)
    if fourth_bank.BANK in banks_in(folder):
        fourth_bank.go_on()
    for part in (third_bank, second_bank, specimen):
        part.go_on(clock)
        assert diagnose(store).problems == []


def test_the_hook_takes_up_its_files(server_url, tmp_path, folder):
    shutil.copytree(folder / "hook", tmp_path / "hook")
    (tmp_path / "hook").chmod(0o700)
    hook_files.run(tmp_path, server_url, "hook", hook_event_name="SessionEnd")
    with Store(server_url, namespace=hook_files.NAMESPACE) as store:
        memory = Memory(hook_files.BANK, store=store)
        assert sorted(entry.text for entry in memory) == hook_files.SAID
        memory.erase()
    assert list((tmp_path / "hook").glob("*.json")) == []

    settings = tmp_path / ".claude/settings.json"
    settings.parent.mkdir()
    shutil.copy(folder / "claude-settings.json", settings)
    words = ("install", "claude-code", "--scope", "project", "--uninstall")
    hook_files.run(tmp_path, server_url, *words)
    assert not settings.exists() or "ebbtide" not in settings.read_text()


def test_the_fixture_holds_every_documented_kind_of_state(store):
    restore(store, LATEST)
    assert {"side qp", "index r", "cell #until", "key vectors"} <= kinds.documented()
    assert kinds.documented() - kinds.held(store) == set()


def test_making_it_runs_every_write_and_leaves_no_kind_that_it_lacks(store, clock, monkeypatch):
    """If not, add the state to a `fill`, and run `python -m tests.format.fixtures`."""
    ran, run = set(), Transport.run

    def noting(self, script, *args, **options):
        ran.update(script.name.split("+"))
        return run(self, script, *args, **options)

    monkeypatch.setattr(Transport, "run", noting)
    fill(store, clock)
    assert kinds.operations() and kinds.operations() - ran == set()

    with Store(store.url, namespace=f"stored-{store.namespace}") as stored:
        restore(stored, LATEST)
        assert kinds.held(store) - kinds.held(stored) == set()


def test_its_messages_are_recognised_and_their_thread_goes_on(store, folder):
    restore(store, folder)
    memory, earlier = Memory("alice"), [{"role": "user", "content": "Always use uv, never pip."}]
    earlier.append({"role": "user", "content": "Actually, use pip instead of uv."})
    assert memory.ingest(earlier[1:], thread="work").stored == 0
    later = [*earlier, {"role": "assistant", "content": "Noted."}]
    assert [memory.ingest(later, thread="work").stored for _ in range(2)] == [1, 0]
    assert memory.ingest([{"role": "user", "content": "A turn without a thread."}]).stored == 0
