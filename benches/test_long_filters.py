"""A filter with a long list costs as much as the list and the records, and not their product."""

import time
from functools import reduce
from operator import and_, or_

import pytest

from ebbtide import IndexedField, KeyField, Memory, Model, Q, TagField

RECORDS, SHORT, LONG = 2000, 20, 8000


class Item(Model):
    name = KeyField()
    number = IndexedField(type=int)
    tags = TagField()


def names(count, prefix="tag"):
    return [f"{prefix}{number}" for number in range(count)]


def cpu(call):
    spent = []
    for _ in range(3):
        start = time.thread_time()
        call()
        spent.append(time.thread_time() - start)
    return min(spent)


def assert_additive(ask, few, many):
    """Both long must cost about the sum of each long alone. Their product is 100 times that."""
    alone = cpu(lambda: ask(few, LONG)) + cpu(lambda: ask(many, SHORT))
    assert cpu(lambda: ask(many, LONG)) < 3 * alone


def test_a_scope_of_8000_tags_is_linear(store):
    few, many = Memory("few", store=store), Memory("many", store=store)
    few.remember("note", tags=["tag7"])
    many.remember_many({"text": f"note {n}", "tags": [f"own{n}"]} for n in range(RECORDS))
    many.remember("note", tags=["tag7"])

    def ask(memory, count):
        assert [one.text for one in memory.entries(tags=names(count))] == ["note"]

    assert_additive(ask, few, many)


@pytest.mark.parametrize("kind", ["tags", "metadata"])
def test_asking_for_all_of_a_wide_entry_is_linear(store, kind):
    memory = Memory(kind, store=store)

    def cost(count):
        wanted = names(count, f"of{count}-")
        cells = dict.fromkeys(wanted, 1)
        memory.remember(f"note {count}", **{kind: wanted if kind == "tags" else cells})
        scope = {"tags": wanted, "tag_match": "all"} if kind == "tags" else {"where": cells}
        assert len(memory.entries(**scope)) == 1
        return cpu(lambda: memory.entries(**scope))

    assert 30 * cost(LONG // 10) > cost(LONG)


def others(count):
    return [10**30 + number for number in range(count)]


FILTERS = {
    "any tag": lambda count: Q(tags__any=names(count)),
    "in": lambda count: Q(number__in=[-1, *others(count)]),
    "or": lambda count: reduce(or_, [Q(number=n) for n in (-1, *others(count))]),
    "and not": lambda count: reduce(and_, [~Q(number=n) for n in (*others(count), 0)]),
}


@pytest.mark.parametrize("kind", FILTERS)
def test_a_long_filter_on_a_model_is_linear(store, kind):
    Item.delete_all()

    def ask(count):
        assert Item.query.filter(FILTERS[kind](count)).count() == 1

    Item.create(name="wanted", number=-1, tags=["tag7"])
    alone = cpu(lambda: ask(LONG))
    Item.bulk_create(Item(name=str(n), number=0, tags=["own"]) for n in range(RECORDS))
    alone += cpu(lambda: ask(SHORT))
    assert cpu(lambda: ask(LONG)) < 3 * alone
