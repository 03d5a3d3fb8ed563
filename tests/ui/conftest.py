import pytest

from tests.ui import story
from tests.ui.driving import serving
from tests.ui.requesting import Client


@pytest.fixture
def site(store):
    with serving(store) as url:
        yield Client(url)


@pytest.fixture
def told(store, clock):
    """The made-up bank, and the ids of its entries."""
    clock.now = story.NOW
    return story.fill(store)
