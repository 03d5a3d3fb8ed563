"""The manual's samples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def samples(page):
    found = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.M)
    assert found
    return found


@pytest.mark.parametrize("page", ["README.md", "docs/memory.md", "docs/models.md"])
def test_the_samples_run_in_order_on_each_engine(store, engine, clock, page):
    # Past the dates that the samples name.
    clock.advance(days=365)
    exec("\n".join(samples(page)), {"__name__": __name__})


@pytest.mark.parametrize("page", ["docs/learning.md", "docs/recipes.md"])
def test_the_samples_run_in_order(store, page):
    exec("\n".join(samples(page)), {"__name__": "example"})


@pytest.mark.parametrize("code", samples("docs/streams.md") + samples("docs/policies.md"), ids=len)
def test_a_sample_prints_what_its_comments_show(store, capsys, code):
    exec(code, {"__name__": "sample"})
    assert capsys.readouterr().out.splitlines() == re.findall(r"^# (.*)", code, re.M)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
