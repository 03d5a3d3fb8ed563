import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"
SAMPLES = [
    pytest.param(code, id=f"{page}-{number}")
    for page in ("streams.md", "policies.md")
    for number, code in enumerate(
        re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.S)
    )
]


@pytest.mark.parametrize("code", SAMPLES)
def test_a_sample_runs_and_prints_what_its_comments_show(store, capsys, code):
    exec(code, {"__name__": "sample"})
    assert capsys.readouterr().out.splitlines() == re.findall(r"^# (.*)", code, re.M)
