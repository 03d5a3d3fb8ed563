from types import SimpleNamespace

import pytest

from tests.ui import story
from tests.ui.driving import pages, running
from tests.ui.requesting import Client


@pytest.fixture(scope="module")
def front():
    """One server for each test's app in turn, since a server takes a fifth of a second to stop."""
    front = SimpleNamespace()
    with running(lambda *request: front.app(*request)) as front.url:
        yield front


@pytest.fixture
def site(front, store):
    front.app = pages(store)
    return Client(front.url)


@pytest.fixture
def told(store, clock):
    """The made-up bank, and the ids of its entries."""
    clock.now = story.NOW
    return story.fill(store)
