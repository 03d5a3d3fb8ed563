import pytest

from ebbtide import BM25Field, CoOccurrenceField, KeyField, Model, Store, StringField, use_store
from ebbtide.store import operations
from ebbtide.store.overlap import WhileWaiting
from ebbtide.store.table import run_together


class Jot(Model):
    owner = KeyField()
    name = KeyField()
    text = StringField()
    words = BM25Field(source="text")
    links = CoOccurrenceField()

    class Meta:
        partition_by = "owner"


def test_failing_work_runs_once_and_does_not_cost_the_write_its_reply():
    runs = []

    def fail():
        runs.append(1)
        raise OSError("not the socket's")

    work = WhileWaiting(fail)
    # The table is new, so the request is sent more than once.
    run_together([operations.save(*Jot(owner="a", name="x")._locate(), set={"text": b"shi"})], work)
    assert Jot.query.get("Jot:x:a").text == "hi"
    with pytest.raises(OSError, match="not the socket's"):
        work.result()
    assert runs == [1]


def test_an_answer_made_in_advance_gives_way_to_another_clients_write(store, server_url):
    Jot.create(owner="a", name="x", text="tide")
    Jot.links.link(Jot, "Jot:x:a", "Jot:y:a", 0.8)
    for _ in range(4):
        assert [key for key, _ in BM25Field.search(Jot, "words", "tide")] == ["Jot:x:a"]
        assert list(Jot.links.propagate(Jot, ["Jot:x:a"])) == ["Jot:y:a"]
    with Store(server_url, namespace=store.namespace) as other, use_store(other):
        Jot.links.link(Jot, "Jot:x:a", "Jot:z:a", 0.8)
        Jot.create(owner="b", name="x", text="tide")
    assert set(Jot.links.propagate(Jot, ["Jot:x:a"])) == {"Jot:y:a", "Jot:z:a"}
    assert {key for key, _ in BM25Field.search(Jot, "words", "tide")} == {"Jot:x:a", "Jot:x:b"}
