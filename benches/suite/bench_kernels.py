"""The secret scanner and Wilson bounds."""

import asyncio
import random
import string
from collections.abc import Callable
from itertools import count

import numpy as np

from benches import corpus
from ebbtide import scan_never_record
from ebbtide.recipes.policy_cache import crystallization_handler, wilson_ci_lower

from . import common


class Scanner:
    """4 KB of prose, and of long names, each of which has its entropy scored."""

    params = (["prose", "entropy"],)
    param_names = ("text",)

    def setup(self, text: str) -> None:
        rng = random.Random(0)
        names = ("".join(rng.choices(string.ascii_letters[22:30] + "01", k=32)) for _ in range(200))
        parts = names if text == "entropy" else (corpus.line(rng) for _ in range(60))
        self.page = " ".join(parts)[:4096]
        # A finding would end the scan early.
        assert not scan_never_record(self.page).blocked

    def time_scan(self, _: str) -> None:
        scan_never_record(self.page)

    def peakmem_scan_10_mib(self, _: str) -> None:
        scan_never_record(self.page * 2560)


class WilsonInRust:
    def setup(self) -> None:
        self.totals = np.random.default_rng(0).integers(1, 1000, 1_000_000).astype(float)
        self.successes = np.floor(self.totals * 0.7)

    def time_one(self) -> None:
        wilson_ci_lower(7, 10)

    def time_a_million(self) -> None:
        wilson_ci_lower(self.successes, self.totals)

    def peakmem_a_million(self) -> None:
        wilson_ci_lower(self.successes, self.totals)


class WilsonInLua(common._HotPath):
    """Counts a batch of 50 events, with the bound that decides on a policy."""

    def prepare(self) -> Callable[[], object]:
        ids, loop = count(1), asyncio.new_event_loop()
        event = {"agent_id": "a", "state_fingerprint": "s", "action_type": "go"}
        batch = [event | {"outcome": outcome} for outcome in ("success", "failure") * 25]
        return lambda: loop.run_until_complete(
            crystallization_handler([(f"{next(ids)}-0", one) for one in batch])
        )
