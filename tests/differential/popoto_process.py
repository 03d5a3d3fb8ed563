"""Runs Popoto as a black box, in a process and on a server of its own."""

import importlib
import logging
import multiprocessing
import os
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from unittest import mock

from tests import servers
from tests.differential.oracle import Oracle
from tests.differential.sequences import Sequence


@dataclass(frozen=True)
class Expectation:
    """What Popoto did with a sequence, and how often each exemption applied."""

    sequence: Sequence
    model_name: str
    trace: list
    exemptions: Counter


@contextmanager
def popoto_process():
    """An executor for the functions below."""
    context = multiprocessing.get_context("spawn")
    with (
        servers.start_server(unix=True) as server,
        ProcessPoolExecutor(1, context, _connect, (server.url,)) as process,
    ):
        yield process


def _connect(url):
    # Popoto reads this when it is imported.
    os.environ["REDIS_URL"] = url
    logging.disable(logging.CRITICAL)


def expectation(sequence):
    """Plays a sequence. Each has a model of its own name, so they can share the server."""
    name = f"Note{sequence.seed}"
    oracle = Oracle(name, sequence.shape)
    with mock.patch("time.time", lambda: oracle.now):
        return Expectation(sequence, name, oracle.play(sequence.steps), oracle.used)


def public_names(library):
    """A library's exports, and the public methods of its models and queries."""
    lib = importlib.import_module(library)
    body = {"id": lib.KeyField(), "__module__": __name__}
    query = type(lib.Model)("Probe", (lib.Model,), body).query
    owners = {"Model": lib.Model, "query": query, "filter()": type(query.filter(id="1"))}
    names = {"": set(lib.__all__)}
    for label, owner in owners.items():
        names[label] = {name for name in dir(owner) if not name.startswith("_")}
    return names
