"""Where pre-trim stops paying, and what the gate costs, on each server."""

from itertools import product
from pathlib import Path

import ebbtide
from ebbtide.lab import _calibration
from ebbtide.store.server import binary
from tests import servers


def _binary(server: str) -> Path:
    """Redis 7 is the system's own, where it has one. The others are conda-forge's."""
    if server == "valkey":
        return servers.valkey_binary()
    major, system = server.removeprefix("redis "), servers.redis_binary()
    if major == "7" and binary.inspect(system).version.startswith("Redis 7."):
        return system
    folder = servers.TOOLS / f"redis-server-{major}"
    return binary.install(f"redis-server {major}.*", folder) / "redis-server"


def _measure(server: str, records: int, closure: str) -> dict[str, float]:
    setting = ebbtide.Defaults.VALIDITY_GATE_PRETRIM_MAX_RATIO
    with (
        servers.start_server(_binary(server)) as started,
        ebbtide.Store(started.url) as store,
        _calibration.gate_timer(store, records, closure) as timer,
    ):
        costs = {ratio: timer.pretrim_cost(ratio) for ratio in _calibration.RATIOS}
        scans = (timer.scan(0.5, setting, gated) for gated in (True, False))
        return {
            "crossover": _calibration.crossover(costs),
            "scan": _calibration.relative_time(*scans, repeats=5),
            "walk": _calibration.relative_time(timer.walk(True), timer.walk(False), repeats=200),
        }


class Crossover:
    params = (["redis 7", "redis 8", "valkey"], [2000, 20_000], list(_calibration.CLOSURES))
    param_names = ("server", "records", "closure")

    def setup_cache(self) -> dict:
        """Filling a table takes longer than timing it, so each is filled once."""
        return {case: _measure(*case) for case in product(*self.params)}

    def track_crossover(self, measured: dict, *case: object) -> float:
        return measured[case]["crossover"]

    def track_gated_over_ungated_scan(self, measured: dict, *case: object) -> float:
        """A scan of every record, with the default setting."""
        return measured[case]["scan"]

    def track_gated_over_ungated_walk(self, measured: dict, *case: object) -> float:
        return measured[case]["walk"]

    track_crossover.unit = "closed / scanned"
    track_gated_over_ungated_scan.unit = track_gated_over_ungated_walk.unit = "ratio"
