import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", ["memory.md", "models.md"])
def test_the_examples_of_the_manual_run_in_order(store, engine, clock, page):
    # Past the dates that the examples name.
    clock.advance(days=365)
    examples = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert examples
    exec("\n".join(examples), {"__name__": __name__})
