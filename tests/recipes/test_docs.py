import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", ["learning.md", "recipes.md"])
def test_the_examples_in_a_page_hold(store, page):
    examples = re.findall(r"^```python\n(.*?)^```", (DOCS / page).read_text(), re.DOTALL | re.M)
    assert len(examples) >= 3
    exec("\n".join(examples), {"__name__": "example"})
