import os
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def output_of(name, store):
    settings = {"EBBTIDE_URL": store.url, "EBBTIDE_NAMESPACE": store.namespace}
    command = [sys.executable, EXAMPLES / name]
    return subprocess.check_output(command, env=os.environ | settings, text=True).splitlines()


def test_the_support_agent_drops_the_answer_that_failed(store):
    first, *later = output_of("support_agent.py", store)
    assert first.endswith("email the help desk. (contradicted, confidence 0.30)")
    assert ["open Settings" in line and "acted" in line for line in later] == [True, True]


def test_the_scheduler_follows_the_week_and_the_pressure(store):
    lines = output_of("scheduler.py", store)
    reviews = [line[:3] for line in lines if line.endswith("weekly review")]
    assert (reviews.count("Mon"), set(reviews)) == (3, {"Sun", "Mon", "Tue"})
    renewals = [line[:10] for line in lines if line.endswith("renew the domain")]
    assert renewals == ["Wed 12 Mar", "Fri 21 Mar"]
