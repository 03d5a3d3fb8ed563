"""Times `context` over HTTP beside the same call in process, on one scratch server.

    EBBTIDE_BENCH_SET=SET.json python -m benches.service_speed [--entries 20000]

The two take turns at each round of questions. A request's time includes the client's own work,
on one kept connection, and the parsing of its JSON.
"""

import argparse
import json
import statistics
from contextlib import closing
from functools import partial

from benches import corpus
from benches.timing import seconds
from ebbtide import Memory, Store
from tests import servers
from tests.service.running import Service, exchange, headers_for, path_of

TARGET = 3


def context_over_http(connection, token, bank, query):
    body = json.dumps({"query": query}).encode()
    reply = exchange(connection, "POST", path_of(bank, "context"), body, headers_for(token))
    assert reply.status == 200, reply.body
    return reply.json["text"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--questions", type=int, default=200)
    parser.add_argument("--workers", type=int, default=2)
    given = parser.parse_args()
    questions = corpus.questions(given.questions)
    with servers.start_server() as server, Store(server.url, namespace="ebbtide") as store:
        memory = Memory("chat", store=store)
        for thread, messages in corpus.threads(given.entries).items():
            memory.ingest(messages, thread=thread)
        with (
            Service(server.url, "--workers", given.workers) as service,
            closing(service.connect()) as connection,
        ):
            token = service.new_token("--bank", "chat")
            calls = {
                "in process": lambda query: memory.context(query).text,
                "over HTTP": partial(context_over_http, connection, token, "chat"),
            }
            # This also warms both.
            own, served = (list(map(call, questions)) for call in calls.values())
            assert own == served and any(own), "the two must give the same contexts"
            times = {name: [] for name in calls}
            for _ in range(given.rounds):
                for name, call in calls.items():
                    times[name] += [1e3 * seconds(partial(call, one)) for one in questions]
    for name, each in times.items():
        p99 = statistics.quantiles(each, n=100)[98]
        print(f"{name}: p50 {statistics.median(each):.2f} ms, p99 {p99:.2f} ms")
    own, served = map(statistics.median, times.values())
    print(f"ratio {served / own:.2f} at {given.entries:,} entries; the target is at most {TARGET}")


if __name__ == "__main__":
    main()
