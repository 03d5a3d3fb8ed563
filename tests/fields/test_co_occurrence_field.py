import pytest

from ebbtide import CoOccurrenceField, CrossPartitionError, KeyField, Model, ModelException
from tests.inspection import keys_of

pytestmark = pytest.mark.usefixtures("store")

NAN = float("nan")


class M(Model):
    agent = KeyField()
    id = KeyField()
    near = CoOccurrenceField()
    cites = CoOccurrenceField(symmetric=False, max_edges=2)

    class Meta:
        partition_by = "agent"

    def __str__(self):
        return "a memory"


near, cites = M.near, M.cites


def test_link_adds_an_absent_edge_and_strengthen_adds_to_one():
    assert (near.link(M, "p", "q"), near.link(M, "q", "p", 0.9)) == (0.1, 0.1)
    assert near.strengthen(M, "p", "q") == pytest.approx(0.15)
    assert (near.strengthen(M, "p", "q", 5), near.strengthen(M, "p", "r", 0.25)) == (1.0, 0.25)
    assert near.get_linked(M, "q") == [("p", 1.0)]
    assert near.unlink(M, "q", "p") is None
    assert (near.get_linked(M, "p"), near.get_linked(M, "q")) == ([("r", 0.25)], [])


def test_a_directed_edge_goes_one_way_and_each_field_has_its_own():
    cites.link(M, "p", "q")
    cites.unlink(M, "q", "p")
    assert cites.get_linked(M, "p") == [("q", 0.1)]
    assert cites.get_linked(M, "q") == near.get_linked(M, "p") == []


def test_the_weakest_edges_go_and_the_smaller_key_first():
    for target in "bac":
        cites.link(M, "p", target, 0.5)
    assert cites.get_linked(M, "p") == [("c", 0.5), ("b", 0.5)]
    cites.strengthen(M, "p", "a", 0.6)
    assert cites.get_linked(M, "p") == [("a", 0.6), ("c", 0.5)]
    assert cites.get_linked(M, "p", limit=1) == cites.get_linked(M, "p", 0.6) == [("a", 0.6)]


def test_weaken_all_scales_outgoing_edges_only():
    near.link(M, "p", "q", 1.0)
    near.link(M, "p", "r", 0.001)
    assert near.weaken_all(M, "p") == 1
    assert near.get_linked(M, "p", 0) == [("q", 0.95)]
    assert (near.weaken_all(M, "p", 0), near.get_linked(M, "q")) == (1, [("p", 1.0)])


def test_activation_fades_with_each_hop_and_keeps_the_best_path(engine):
    near.link(M, "p", "q", 0.8)
    near.link(M, "q", "r", 0.6)
    assert near.propagate(M, ["p"]) == pytest.approx({"q": 0.4, "r": 0.12})
    assert near.propagate(M, ["p"], 1) == near.propagate(M, ["p"], threshold=0.2) == {"q": 0.4}
    assert (near.propagate(M, ["p"], depth=0), near.propagate(M, [])) == ({"p": 1.0}, {})
    near.link(M, "p", "r", 0.1)
    assert near.propagate(M, ["p"])["r"] == pytest.approx(0.12)
    assert near.propagate(M, ["p", "r"]) == {"q": 0.4}


def test_any_text_is_a_node(engine):
    nodes = ["", "1", "a\0b", "{a}", "M:ann", "🙂"]
    for node in nodes:
        near.link(M, "hub", node, 1.0)
    assert near.propagate(M, ["hub"]) == dict.fromkeys(nodes, 0.5)


def test_an_edge_stays_in_its_partition(engine):
    ann, also_ann, bob = M(agent="ann", id=1), M(agent="ann", id=2), M(agent="bob", id=1)
    near.link(M, ann, also_ann.db_key, 1.0)
    near.link(M, ann.pk, "topic", 1.0)
    near.link(M, bob.pk, "topic", 0.5)
    assert near.propagate(M, [ann.pk]) == {also_ann.pk: 0.5, "topic": 0.5}
    assert near.propagate(M, [also_ann.pk, bob.pk]) == {ann.pk: 0.5, "topic": 0.25}
    assert near.get_linked(M, "topic", partition="bob") == [(bob.pk, 0.5)]
    assert near.get_linked(M, "topic") == []
    for ends, partition in (((ann.pk, bob.pk), None), ((ann.pk, "topic"), "bob")):
        with pytest.raises(CrossPartitionError):
            near.link(M, *ends, partition=partition)


@pytest.mark.parametrize(
    ("method", "args", "error"),
    [
        ("link", ("p", "p"), ValueError),
        ("strengthen", ("p", "p"), ValueError),
        *(("link", ("p", "q", weight), ValueError) for weight in (1.01, -0.1, NAN)),
        *(("strengthen", ("p", "q", delta), ValueError) for delta in (0, NAN)),
        *(("weaken_all", ("p", factor), ValueError) for factor in (-0.1, 1.1, NAN)),
        *(("propagate", (["p"], 2, decay), ValueError) for decay in (1, NAN)),
        ("link", ("p", "q" * 513), ValueError),
        ("link", ("p", None), TypeError),
        ("propagate", ("p",), TypeError),
    ],
)
def test_a_bad_call_is_refused(store, method, args, error):
    with pytest.raises(error):
        getattr(near, method)(M, *args)
    assert keys_of(store) == []


@pytest.mark.parametrize(
    "options", [{"max_edges": 0}, *({"decay_factor": factor} for factor in (1, -0.1, NAN))]
)
def test_a_bad_declaration_is_refused(options):
    with pytest.raises(ModelException):
        CoOccurrenceField(**options)
