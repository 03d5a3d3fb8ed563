"""New processes, and many threads on one bank."""

import shutil
import tempfile
import time
from pathlib import Path

import ebbtide
from benches import corpus, new_processes, threads
from benches.timing import in_turn

from . import common

_NO_SNAPSHOT, _NO_RESIDENT = {"EBBTIDE_SNAPSHOT_BYTES": "0"}, {"EBBTIDE_RESIDENT_SECONDS": "0"}


class _Cold(common.Loaded):
    number, repeat, warmup_time = 3, 3, 0

    def start_with(self, dump: str, variables: dict[str, str]) -> None:
        self.start(dump)
        self.home, self.question = Path(tempfile.mkdtemp()), corpus.questions(1)[0]
        self.env = new_processes.environment(
            self.server.url, self.home, EBBTIDE_BANK="chat", **variables
        )

    def teardown(self, *_: object) -> None:
        super().teardown()
        shutil.rmtree(self.home)


class FirstRecall(_Cold):
    params, param_names = (["snapshot", "load"],), ("from",)

    def setup(self, dump: str, source: str) -> None:
        self.start_with(dump, _NO_SNAPSHOT if source == "load" else {})
        self.time_process()

    def time_process(self, *_: object) -> None:
        new_processes.python(new_processes.FIRST_RECALL, self.env, "chat", self.question)


class HookPrompt(_Cold):
    params, param_names = (["resident", "snapshot"],), ("from",)

    def setup(self, dump: str, source: str) -> None:
        self.start_with(dump, _NO_RESIDENT if source == "snapshot" else {})
        self.hook = new_processes.Hook(self.env)
        for _ in range(2):
            self.time_process()
            time.sleep(1.5)

    def time_process(self, *_: object) -> None:
        self.hook.send("UserPromptSubmit", prompt=self.question)


class Readers(common.Loaded):
    params, param_names = ([1, 16],), ("threads",)

    def setup(self, dump: str, _: int) -> None:
        self.start(dump)

    def track_recalls_at_2_ms(self, _: str, count: int) -> float:
        questions = corpus.questions(200)
        with threads.distant(self.server.port, 0.002) as url, ebbtide.Store(url) as store:
            recall = ebbtide.Memory("chat", store=store).recall
            list(map(recall, questions))
            return threads.calls_a_second([in_turn(recall, questions)] * count, 3)

    track_recalls_at_2_ms.unit = "recalls a second"
