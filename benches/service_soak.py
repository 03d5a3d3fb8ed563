"""Holds the service under many clients while Redis, and then a worker, is killed.

    python -m benches.service_soak [--ebbtide PATH] [--seconds 300] [--clients 64] [--banks 1000]

Redis has `appendfsync always`, and gets SIGKILL a third of the way in. A worker gets it at two
thirds. The run fails if an acknowledged write is gone at the end, if a write that was refused
is there, or if any answer held another bank's text. `--sabotage` shows that those checks can fail.
"""

import argparse
import asyncio
import json
import os
import random
import re
import signal
import statistics
import sys
import time
from collections import Counter, defaultdict
from itertools import count

from benches import corpus
from tests import servers
from tests.service.running import THIS_EBBTIDE, Service, path_of

MIX = {"context": 5, "recall": 2, "remember": 2, "ingest": 1}
# Only these may follow from the faults.
EXPECTED = {"store_unavailable", "write_uncertain", "connection lost"}
# Each text names its bank and its own number.
MARK = re.compile(rb"box(\d+) note(\d+)")
SABOTAGE = {
    "lose": "cut Redis's append-only file in half while it is down",
    "mix": "send some writes to the wrong bank",
}


class Connection:
    """Just enough HTTP to leave the cores to the service."""

    def __init__(self, port, token):
        self._port, self._token, self._streams = port, token, None

    async def post(self, bank, call, arguments):
        """The outcome, which is "ok" or a kind of error, and the answer's body."""
        body = json.dumps(arguments).encode()
        head = (
            f"POST {path_of(f'soak/{bank}', call)} HTTP/1.1\r\nHost: localhost\r\n"
            f"Authorization: Bearer {self._token}\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(body)}\r\n\r\n"
        )
        try:
            async with asyncio.timeout(60):
                status, answer = await self._exchange(head.encode() + body)
        except (OSError, asyncio.IncompleteReadError) as error:
            self.close()
            return "no answer" if isinstance(error, TimeoutError) else "connection lost", b""
        return "ok" if status == 200 else json.loads(answer)["error"]["code"], answer

    async def _exchange(self, request):
        self._streams = self._streams or await asyncio.open_connection("127.0.0.1", self._port)
        reader, writer = self._streams
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        length = int(re.search(rb"(?i)content-length: (\d+)", head)[1])
        return int(head[9:12]), await reader.readexactly(length)

    def close(self):
        if self._streams:
            self._streams[1].close()
        self._streams = None


class Soak:
    def __init__(self, given, redis, service):
        self.given, self.redis, self.service = given, redis, service
        self.token = service.new_token("--prefix", "soak/")
        self.numbers, self.is_over = count(), False
        # The numbers of each bank's writes, by their outcomes.
        self.writes = defaultdict(lambda: defaultdict(set))
        self.latest, self.times, self.errors = {}, defaultdict(list), Counter()
        self.foreign = self.with_text = 0
        self.stage, self.acknowledged = "before the faults", Counter()

    async def client(self, seed):
        rng, connection = random.Random(seed), Connection(self.service.port, self.token)
        while not self.is_over:
            bank = rng.randrange(self.given.banks)
            (call,) = rng.choices(list(MIX), MIX.values())
            started = time.perf_counter()
            send = self.write if call in ("remember", "ingest") else self.read
            if (outcome := await send(connection, rng, bank, call)) == "ok":
                self.times[call].append(1e3 * (time.perf_counter() - started))
            else:
                self.errors[outcome] += 1
                await asyncio.sleep(0.1)
        connection.close()

    async def write(self, connection, rng, bank, call):
        number, said = next(self.numbers), corpus.turn(rng)[1]
        text = f"box{bank} note{number} {said}"
        message = {"messages": [{"role": "user", "content": text}], "thread": f"t{number}"}
        is_astray = self.given.sabotage == "mix" and number % 20 == 0
        outcome, answer = await connection.post(
            (bank + is_astray) % self.given.banks,
            call,
            {"text": text} if call == "remember" else message,
        )
        # The firewall may keep a text out, and the receipt then says so.
        if outcome != "ok" or json.loads(answer)["ids"]:
            self.writes[bank][outcome].add(number)
        if outcome == "ok":
            self.latest[bank] = said
            self.acknowledged[self.stage] += 1
        return outcome

    async def read(self, connection, rng, bank, call):
        # Half ask for what another bank holds.
        about = rng.choice((bank, rng.randrange(self.given.banks)))
        query = " ".join(self.latest.get(about, "anything").split()[:10])
        outcome, answer = await connection.post(bank, call, {"query": query})
        self.with_text += bool(self.notes_in(answer, bank))
        return outcome

    def notes_in(self, answer, bank):
        marks = [(int(box), int(note)) for box, note in MARK.findall(answer)]
        self.foreign += any(box != bank for box, _ in marks)
        return {note for _, note in marks}

    async def faults(self):
        await asyncio.sleep(self.given.seconds / 3)
        await asyncio.to_thread(self.restart_redis)
        self.stage = "after Redis was killed"
        await asyncio.sleep(self.given.seconds / 3)
        os.kill(self.service.workers[0], signal.SIGKILL)
        self.stage = "after a worker was killed"
        await asyncio.sleep(self.given.seconds / 3)
        self.is_over = True

    def restart_redis(self):
        self.redis.kill()
        if self.given.sabotage == "lose":
            for file in self.redis.folder.glob("appendonlydir/*.incr.aof"):
                os.truncate(file, file.stat().st_size // 2)
        time.sleep(1)
        self.redis.start()

    async def audit(self):
        """How many acknowledged writes are gone, and how many refused ones are there."""
        connection, lost, revived = Connection(self.service.port, self.token), 0, 0
        for bank in range(self.given.banks):
            outcome, answer = await connection.post(bank, "entries", {"include_history": True})
            assert outcome == "ok", outcome
            held, writes = self.notes_in(answer, bank), self.writes[bank]
            lost += len(writes["ok"] - held)
            revived += len((writes["store_unavailable"] | writes["busy"]) & held)
        connection.close()
        return lost, revived

    async def run(self):
        """Prints the figures, and returns what went wrong."""
        started = time.perf_counter()
        await asyncio.gather(self.faults(), *map(self.client, range(self.given.clients)))
        self.print_figures(time.perf_counter() - started)
        lost, revived = await self.audit()
        servers.wait_until(lambda: len(self.service.workers) > self.given.workers, "a new worker")
        counts = {
            "acknowledged writes lost": lost,
            "refused writes stored": revived,
            "answers with another bank's text": self.foreign,
            "unexpected errors": sum(n for kind, n in self.errors.items() if kind not in EXPECTED),
            "stages with no acknowledged write": 3 - len(self.acknowledged),
            "workers that died unasked": len(self.service.workers) - self.given.workers - 1,
        }
        for name, number in counts.items():
            print(f"{name}: {number:,}")
        faults = [name for name, number in counts.items() if number]
        return faults + ["no answer held any text"] * (not self.with_text)

    def print_figures(self, seconds):
        given, every = self.given, [one for times in self.times.values() for one in times]
        print(f"{given.clients} clients, {given.banks:,} banks, {given.workers} workers")
        print(f"{len(every):,} answers in {seconds:.0f} s: {len(every) / seconds:,.0f} a second")
        for call, times in {"all": every, **self.times}.items():
            cuts = statistics.quantiles(times, n=100)
            print(f"  {call:9}{len(times):9,}  p50 {cuts[49]:7.1f} ms  p99 {cuts[98]:7.1f} ms")
        print(f"errors: {dict(self.errors)}")
        print(f"acknowledged writes: {dict(self.acknowledged)}")
        print(f"reads that held text: {self.with_text:,}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ebbtide", help="the executable to run, such as an installed wheel's")
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--banks", type=int, default=1000)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--sabotage", choices=SABOTAGE, help=str(SABOTAGE))
    given = parser.parse_args()
    ebbtide = (given.ebbtide,) if given.ebbtide else THIS_EBBTIDE
    with (
        servers.start_server(appendonly="yes", appendfsync="always") as redis,
        Service(redis.url, "--workers", given.workers, ebbtide=ebbtide) as service,
    ):
        if faults := asyncio.run(Soak(given, redis, service).run()):
            sys.exit(f"{service.log}FAILED: {', '.join(faults)}")
    print("passed")


if __name__ == "__main__":
    main()
