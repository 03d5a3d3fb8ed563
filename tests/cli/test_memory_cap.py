"""Commands that are given more than their memory can hold."""

import json
import os
import resource
import subprocess
import sys

import pytest

from tests.inspection import keys_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")


def run_capped(store, mebibytes, *arguments, stdin=subprocess.DEVNULL):
    done = subprocess.run(
        [sys.executable, "-m", "ebbtide", *arguments],
        stdin=stdin,
        capture_output=True,
        text=True,
        env=os.environ | {"EBBTIDE_URL": store.url, "EBBTIDE_NAMESPACE": store.namespace},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (mebibytes << 20, -1)),
    )
    assert done.returncode == 1 and keys_of(store) == []
    return done.stderr


def sparse_file(path, size):
    with path.open("wb") as file:
        file.truncate(size)
    return path


def test_a_file_of_300_mb_is_refused_by_the_name_of_its_limit(store, tmp_path):
    path = sparse_file(tmp_path / "chat.jsonl", 300_000_000)
    said = run_capped(store, 128, "ingest", str(path), "--bank", "b")
    assert said == f"ebbtide: {path}: it is over the limit of 256 MiB: split it\n"


def test_a_pipe_is_read_only_up_to_the_limit(store, tmp_path):
    with sparse_file(tmp_path / "chat.jsonl", 2 << 30).open("rb") as file:
        said = run_capped(store, 512, "ingest", "-", "--bank", "b", stdin=file)
    assert said == "ebbtide: standard input: it is over the limit of 256 MiB: split it\n"


def test_running_out_of_memory_names_the_cap_and_the_file(store, tmp_path):
    path = tmp_path / "chat.jsonl"
    path.write_text((json.dumps({"role": "user", "content": "word " * 1000}) + "\n") * 12_000)
    assert run_capped(store, 128, "ingest", str(path), "--bank", "b") == (
        "ebbtide: out of memory, at this process's limit of 128 MiB. "
        f"It was reading {path}: split that, or allow more memory\n"
    )
