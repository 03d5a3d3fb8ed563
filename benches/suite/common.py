"""A server that starts from a dump of 20,000 notes, passages and bank entries."""

import os
import random
import shutil
from collections.abc import Callable
from pathlib import Path

import ebbtide
from benches import corpus
from benches.notes import Notes, in_batches
from benches.vectors import passage_model
from tests import servers

RECORDS = 20_000
ENGINES = ["server", "mirror"]


class Loaded:
    """asv fills the server once, and gives each benchmark the path of the dump."""

    rounds, repeat = 1, 3

    def setup_cache(self) -> str:
        with servers.start_server() as server, ebbtide.use_store(ebbtide.Store(server.url)):
            Notes(ebbtide).grow(RECORDS)
            for thread, messages in corpus.threads(RECORDS).items():
                ebbtide.Memory("chat").ingest(messages, thread=thread)
            rng, create = random.Random(0), passage_model().create
            in_batches(
                ebbtide, lambda n, to: create(to, number=n, text=corpus.line(rng)), range(RECORDS)
            )
            server.admin.save()
            return str(shutil.copy(server.folder / "dump.rdb", Path.cwd()))

    def start(self, dump: str, engine: str = "auto") -> None:
        self.server = servers.start_server(dir=Path(dump).parent)
        os.environ.update(EBBTIDE_URL=self.server.url, EBBTIDE_ENGINE=engine)
        os.environ["EBBTIDE_HOME"] = str(self.server.folder)
        self.store = ebbtide.Store()
        ebbtide.set_default_store(self.store)
        self.notes = Notes(ebbtide)
        self.notes.size = RECORDS

    def teardown(self, *_: object) -> None:
        self.server.close()


class _HotPath(Loaded):
    """The time, round trips and memory of the call that `prepare` returns.

    The underscore keeps asv from running this class itself.
    """

    def prepare(self, *params: str) -> Callable[[], object]:
        raise NotImplementedError

    def setup(self, dump: str, *params: str) -> None:
        self.start(dump, params[-1] if params and params[-1] in ENGINES else "auto")
        self.call = self.prepare(*params)
        self.call()

    def time_call(self, *_: object) -> None:
        self.call()

    def track_round_trips(self, *_: object) -> float:
        """As the server counts them."""
        before = self._reads()
        for _ in range(20):
            self.call()
        return (self._reads() - before - 1) / 20

    def track_mirror_bytes(self, *_: object) -> float:
        return self.store._mirrors.size / RECORDS

    def peakmem_process(self, *_: object) -> None:
        self.call()

    def _reads(self) -> int:
        return self.server.admin.info("stats")["total_reads_processed"]

    track_round_trips.unit = "round trips"
    track_mirror_bytes.unit = "bytes a record"
