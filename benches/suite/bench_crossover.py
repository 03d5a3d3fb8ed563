"""Where pre-trim stops paying, and what the gate costs, on each server."""

import statistics
from collections.abc import Callable
from itertools import product
from pathlib import Path

import ebbtide
from ebbtide.lab import _calibration
from ebbtide.lab._calibration import PER_MEMBER, PRETRIM, Settings
from ebbtide.store.server import binary
from tests import servers

_UNGATED = {"VALIDITY_GATING_ENABLED": False}


def _binary(server: str) -> Path:
    """Redis 7 is the system's own, where it has one. The others are conda-forge's."""
    if server == "valkey":
        return servers.valkey_binary()
    major, system = server.removeprefix("redis "), servers.redis_binary()
    if major == "7" and binary.inspect(system).version.startswith("Redis 7."):
        return system
    folder = servers.TOOLS / f"redis-server-{major}"
    return binary.install(f"redis-server {major}.*", folder) / "redis-server"


def _ratio(call: Callable[[], object], one: Settings, other: Settings, turns: int) -> float:
    return statistics.median(
        _calibration.relative_time(call, one, other, turn) for turn in range(turns)
    )


def _measure(server: str, records: int, closure: str) -> dict[str, float]:
    with (
        servers.start_server(_binary(server)) as started,
        ebbtide.Store(started.url) as store,
        _calibration.gate_timer(store, records, closure) as timer,
    ):
        return {
            **_calibration.estimate(timer.measure(range(_calibration.ROUNDS)))._asdict(),
            "table": _ratio(timer.whole_table, PRETRIM, PER_MEMBER, turns=3),
            "scan": _ratio(timer.whole_table, {}, _UNGATED, turns=3),
            "walk": _ratio(timer.walk, {}, _UNGATED, turns=200),
        }


class Crossover:
    """Whole calls of `top_by_decay` on the server, with half of the records closed."""

    params = (["redis 7", "redis 8", "valkey"], [2000, 20_000], list(_calibration.CLOSURES))
    param_names = ("server", "records", "closure")

    def setup_cache(self) -> dict:
        """Every figure of a case comes from one filling of its table."""
        return {case: _measure(*case) for case in product(*self.params)}

    def track_crossover(self, measured: dict, *case: object) -> float:
        """It is 0 if it lies below the measured ratios, and the highest of them if above."""
        return measured[case]["crossover"]

    def track_crossover_low(self, measured: dict, *case: object) -> float:
        """The lower end of its 95% interval."""
        return measured[case]["low"]

    def track_crossover_high(self, measured: dict, *case: object) -> float:
        return measured[case]["high"]

    def track_pretrim_over_per_member_table(self, measured: dict, *case: object) -> float:
        """A scan of every record, with no filter."""
        return measured[case]["table"]

    def track_gated_over_ungated_scan(self, measured: dict, *case: object) -> float:
        """The same scan, with the default setting."""
        return measured[case]["scan"]

    def track_gated_over_ungated_walk(self, measured: dict, *case: object) -> float:
        return measured[case]["walk"]

    track_crossover.unit = "closed / scanned"
    track_crossover_low.unit = track_crossover_high.unit = track_crossover.unit
    track_gated_over_ungated_scan.unit = track_gated_over_ungated_walk.unit = "ratio"
    track_pretrim_over_per_member_table.unit = "ratio"
