"""Importing the package, and getting records in and out."""

import io

import ebbtide
from benches import corpus
from benches.notes import Notes

from . import common


def timeraw_import() -> str:
    return "from ebbtide import Memory"


class Loading(common.Loaded):
    number, warmup_time = 1, 0

    def setup(self, dump: str) -> None:
        self.start(dump)
        self.messages = [one for thread in corpus.threads(2000).values() for one in thread]
        self.question = corpus.questions(1)[0]

    def time_first_recall(self, _: str) -> None:
        ebbtide.Memory("chat").recall(self.question)

    def time_ingest_2000(self, _: str) -> None:
        ebbtide.Memory("new").ingest(self.messages)

    def track_server_bytes(self, _: str) -> float:
        self.server.admin.flushall()
        before = self.server.admin.info("memory")["used_memory"]
        Notes(ebbtide).grow(common.RECORDS)
        return (self.server.admin.info("memory")["used_memory"] - before) / common.RECORDS

    track_server_bytes.unit = "bytes a record"


class Transfer(common.Loaded):
    number, warmup_time = 1, 0

    def setup(self, dump: str) -> None:
        self.start(dump)
        self.exported = io.BytesIO()
        ebbtide.Memory("chat").export(self.exported)
        self.exported.seek(0)

    def time_export(self, _: str) -> None:
        ebbtide.Memory("chat").export(io.BytesIO())

    def time_import(self, _: str) -> None:
        ebbtide.Memory("copy").load(self.exported)

    def peakmem_import(self, _: str) -> None:
        ebbtide.Memory("copy").load(self.exported)
