"""The scanner's error rates on model-labelled cases. docs/secrets.md has the figures."""

import pytest

from tests.privacy.cases import HELD_OUT, TUNING, load


def rate(paths, kind):
    cases = [case for path in paths for case in load(path) if case.kind == kind]
    assert len(cases) >= 60
    return sum(case.is_wrong() for case in cases) / len(cases)


@pytest.mark.parametrize(
    ("kind", "most"), [("secret", 0.1), ("harmless", 0.04), ("request", 0.2), ("no_request", 0.04)]
)
def test_the_held_out_cases(kind, most):
    assert rate([HELD_OUT], kind) <= most


@pytest.mark.parametrize(
    ("kind", "most"),
    [("secret", 0.025), ("harmless", 0.005), ("request", 0.22), ("no_request", 0.01)],
)
def test_the_cases_that_it_was_tuned_on(kind, most):
    assert rate(TUNING, kind) <= most
