"""Where pre-trim stops paying, and what the gate costs, on each server."""

from contextlib import ExitStack
from pathlib import Path

import ebbtide
from ebbtide.lab import calibration
from ebbtide.store import server_binary
from tests import servers


def _binary(server: str) -> Path:
    """Redis 7 is the system's own, where it has one. The others are conda-forge's."""
    if server == "valkey":
        return servers.valkey_binary()
    major, system = server.removeprefix("redis "), servers.redis_binary()
    if major == "7" and server_binary.inspect(system).version.startswith("Redis 7."):
        return system
    folder = servers.TOOLS / f"redis-server-{major}"
    return server_binary.install(f"redis-server {major}.*", folder) / "redis-server"


class Crossover:
    params = (["redis 7", "redis 8", "valkey"], [2000, 20_000], list(calibration.CLOSURES))
    param_names = ("server", "records", "closure")

    def setup(self, server: str, records: int, closure: str) -> None:
        self.stack = ExitStack()
        store = ebbtide.Store(self.stack.enter_context(servers.start_server(_binary(server))).url)
        self.timer = self.stack.enter_context(calibration.gate_timer(store, records, closure))

    def teardown(self, *_: object) -> None:
        self.stack.close()

    def track_crossover(self, *_: object) -> float:
        costs = {ratio: self.timer.pretrim_cost(ratio) for ratio in calibration.RATIOS}
        return calibration.crossover(costs)

    def track_gated_over_ungated_scan(self, *_: object) -> float:
        """A scan of every record, with the default setting."""
        setting = ebbtide.Defaults.VALIDITY_GATE_PRETRIM_MAX_RATIO
        scans = (self.timer.scan(0.5, setting, gated) for gated in (True, False))
        return calibration.relative_time(*scans, repeats=5)

    def track_gated_over_ungated_walk(self, *_: object) -> float:
        return calibration.relative_time(self.timer.walk(True), self.timer.walk(False), 200)

    track_crossover.unit = "closed / scanned"
    track_gated_over_ungated_scan.unit = track_gated_over_ungated_walk.unit = "ratio"
