from decimal import Decimal

import pytest

from ebbtide import DecimalField, InvalidValue, KeyField, Model, SortedField


class Shelf(Model):
    aisle = KeyField(type=int)
    slot = KeyField(type=int)
    price = DecimalField()
    weight = SortedField(type=Decimal, default=Decimal(1))

    class Meta:
        partition_by = "aisle"


@pytest.mark.parametrize("near", [2.5, Decimal("2.5"), float("inf"), float("nan")])
def test_a_fraction_does_not_find_the_whole_number_below_it(near):
    Shelf.create(aisle=2, slot=2)
    assert Shelf.query.get(aisle=2, slot=near) is None
    assert Shelf.query.get(aisle=near, slot=2) is None
    assert Shelf.query.count(aisle__in=[near]) == 0
    assert Shelf.query.get(aisle=2.0, slot=Decimal(2)).pk == "Shelf:2:2"


def test_a_signalling_nan_is_refused_like_any_other():
    nan = Decimal("sNaN")
    for call in (
        lambda: Shelf(aisle=1, slot=1, price=nan),
        lambda: Shelf.query.filter(weight__gt=nan).all(),
        lambda: Shelf.query.composite_score({"weight": nan}),
    ):
        with pytest.raises(InvalidValue):
            call()
