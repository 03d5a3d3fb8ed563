"""A bank's calls over HTTP, on one kept connection."""

import json
import random
from functools import partial
from itertools import count

import ebbtide
from benches import corpus
from benches.service_speed import context_over_http
from benches.timing import in_turn, median_seconds
from tests.service.running import Service, exchange, headers_for, path_of

from . import common


class Served(common.Loaded):
    def setup(self, dump: str) -> None:
        self.start(dump)
        self.service = Service(self.server.url)
        self.connection = self.service.connect()
        self.token = self.service.new_token("--bank", "chat")
        self.questions = corpus.questions(200)
        ask = partial(context_over_http, self.connection, self.token, "chat")
        self.context = in_turn(ask, self.questions)
        self.context()
        rng = random.Random(2)
        self.bodies = (json.dumps({"text": corpus.line(rng)}).encode() for _ in count())
        self.time_remember(dump)

    def teardown(self, *_: object) -> None:
        self.connection.close()
        self.service.close()
        super().teardown()

    def time_context(self, _: str) -> None:
        self.context()

    def time_remember(self, _: str) -> None:
        path, headers = path_of("chat", "remember"), headers_for(self.token)
        assert exchange(self.connection, "POST", path, next(self.bodies), headers).status == 200

    def track_context_over_in_process(self, _: str) -> float:
        own = in_turn(ebbtide.Memory("chat").context, self.questions)
        return median_seconds(self.context, 200) / median_seconds(own, 200)

    track_context_over_in_process.unit = "ratio"
