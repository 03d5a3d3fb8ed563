import pytest

import ebbtide
from ebbtide import InvalidType, InvalidValue, LimitExceeded, StreamConsumer, streams
from tests.inspection import keys_of


def test_published_values_become_text(any_store, clock):
    streams.publish("stream:jobs", {"n": 1, "none": None, "spec": {"é": [1]}, "raw": b"x"})
    streams.publish("stream:jobs", {"ts": 5})
    assert [fields for _, fields in streams.read("stream:jobs")] == [
        {"n": "1", "none": "", "spec": '{"\\u00e9": [1]}', "raw": "x", "ts": str(clock.now)},
        {"ts": "5"},
    ]


def test_read_gives_the_latest_events_of_one_stream_in_order(store):
    queued = ebbtide.batch()
    for number in range(1200):
        streams.publish(f"stream:jobs:{number % 2}", {"n": number}, pipeline=queued)
    assert streams.read("stream:jobs:0") == []
    queued.execute()

    def numbers(limit):
        return [int(fields["n"]) for _, fields in streams.read("stream:jobs:0", limit)]

    assert numbers(None) == list(range(0, 1200, 2))
    assert numbers(2) == [1196, 1198]
    assert numbers(0) == []


def test_any_client_can_add_to_an_inbox(any_store):
    key, seen = streams.inbox_key("stream:jobs"), []
    assert key.startswith(f"{any_store.namespace}:")
    ebbtide.get_redis().xadd(key, {"job": "build", "blob": b"\xff"})
    assert StreamConsumer("stream:jobs", "g", "c", seen.extend).process_batch_sync() == 1
    assert seen == streams.read("stream:jobs")
    assert seen[0][1] == {"job": "build", "blob": "\ufffd"}


@pytest.mark.parametrize(
    ("stream", "fields", "error"),
    [
        ("", {}, InvalidValue),
        (None, {}, InvalidType),
        ("s", [("a", 1)], InvalidType),
        ("s", {1: "a"}, InvalidType),
        ("s", {"a": {(1, 2): 3}}, InvalidType),
        ("s", {"a": "\ud800"}, InvalidValue),
        ("s", {"a": "x" * 600_000, "b": "x" * 600_000}, LimitExceeded),
    ],
)
def test_a_bad_event_writes_nothing(store, stream, fields, error):
    with pytest.raises(error):
        streams.publish(stream, fields)
    assert keys_of(store) == []


def test_a_published_secret_is_redacted(store):
    streams.publish("stream:jobs", {"note": "the password is maple-Otter-4471", "n": 1})
    [(_, fields)] = streams.read("stream:jobs")
    assert fields["note"] == "the password is [redacted:credential_assignment]"
