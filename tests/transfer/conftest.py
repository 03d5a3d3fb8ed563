import os

import pytest


@pytest.fixture
def rounds():
    """The seeds of a property test. EBBTIDE_TEST_ROUNDS multiplies their number."""
    return lambda usual: range(usual * int(os.environ.get("EBBTIDE_TEST_ROUNDS", "1")))
