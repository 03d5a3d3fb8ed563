import json
import subprocess
import sys

import pytest

from tests.inspection import keys_of


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")
def test_each_limit_is_refused_by_name_under_a_memory_cap(store):
    command = [sys.executable, "-m", "tests.inputs.over_limits", store.url, store.namespace]
    found = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    print("seconds of CPU:", {name: round(spent, 3) for name, (*_, spent) in found.items()})
    assert len(found) > 20
    assert {
        name: outcome
        for name, (limit, outcome, _) in found.items()
        if not (outcome.startswith("LimitExceeded") and limit in outcome)
    } == {}
    assert keys_of(store) == []
