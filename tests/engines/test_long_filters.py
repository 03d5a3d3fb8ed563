"""Filters with long lists. benches/test_long_filters.py holds their cost to be linear."""

import copy
import random
from decimal import Decimal
from functools import reduce
from operator import or_

from ebbtide import IndexedField, KeyField, Model, Q


class Amount(Model):
    name = KeyField()
    whole = IndexedField(type=int)
    exact = IndexedField(type=Decimal)
    real = IndexedField(type=float)


def test_a_long_chain_can_be_shown_and_copied():
    chain = reduce(or_, (Q(whole=number) for number in range(3000)))
    assert repr(copy.deepcopy(chain)) == repr(chain)


def test_a_long_list_matches_what_its_values_match_alone(store):
    values = [0, 0.0, -0.0, 1, 1.0, Decimal("1.00"), 2.5, Decimal("2.5"), 2**60, 2**60 + 1, None]
    for n, value in enumerate(values):
        field = {int: "whole", Decimal: "exact"}.get(type(value), "real")
        Amount.create(name=str(n), **{field: value})
    rng, padding = random.Random(1), list(range(100, 140))
    for field in ("whole", "exact", "real") * 10:
        chosen = rng.sample(values, 3)
        found = Amount.query.filter(**{f"{field}__in": chosen + padding})
        alone = [one for value in chosen for one in Amount.query.filter(**{field: value})]
        assert {one.name for one in found} == {one.name for one in alone}
