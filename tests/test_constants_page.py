"""docs/constants.md against `Defaults`. A new constant needs a row there."""

import ast
import re

from benches import constants_page as script
from ebbtide import Defaults
from ebbtide.lab._tuning import knobs

PAGE = (script.DOCS / "constants.md").read_text("utf-8")
ROWS = [[cell.strip() for cell in row] for row in script.ROW.findall(PAGE)]


def test_it_lists_every_constant_once_with_its_default():
    assert sorted(row[:2] for row in ROWS) == sorted(map(list, script.defaults().items()))
    assert Defaults.__annotations__.keys() <= {row[0] for row in ROWS}


def test_every_row_has_a_meaning_and_a_range_that_holds_its_default():
    for name, default, safe, _, meaning in ROWS:
        value = ast.literal_eval(default.strip("`"))
        assert safe and meaning, name
        if type(value) in (int, float):
            low, high = re.fullmatch(r"(\S+) (?:to (\S+)|or more)", safe).groups("inf")
            assert float(low) <= value <= float(high), name


def test_just_the_swept_constants_have_figures():
    assert {row[0] for row in ROWS if row[3] != script.NOT_SWEPT} == knobs.BY_NAME.keys()
    assert all(re.search(r"\d", row[3]) for row in ROWS if row[0] in knobs.BY_NAME)


def test_the_command_rewrites_figures_and_keeps_prose():
    assert script.constants_page(PAGE, []) == PAGE
    swept = {
        "constant": "TD_GAMMA",
        "measure": "",
        "variance": 0.07,
        "rating": "Medium",
        "families": {},
    }
    with Defaults.override(TD_GAMMA=0.9):
        page = script.constants_page(re.sub(r"\| `TD_ALPHA` .*\n", "", PAGE), [swept])
    new, alpha = set(page.splitlines()) - set(PAGE.splitlines()), "| `TD_ALPHA` | `0.1` |  |  |  |"
    safe, _, meaning = next(row[2:] for row in ROWS if row[0] == "TD_GAMMA")
    assert new == {alpha, f"| `TD_GAMMA` | `0.9` | {safe} | 0.070 Medium | {meaning} |"}
