"""Accuracy on the packaged cases, so that evidence which is lost or broken fails a test.

The weights were trained on all but the sealed cases. These counts are a ratchet, and no estimate of accuracy.
"""

from pathlib import Path

import pytest

from sayso import Guard
from sayso.evals.replay import score
from sayso.formats import read_traces

CASES = Path(__file__).parents[2] / "benchmarks" / "cases"
# The most traces that may be missed, and interrupted.
LIMITS = {
    "errands-2": (35, 27),
    "errands-3": (41, 21),
    "errands": (19, 26),
    "sealed": (27, 17),
    "tuning-2": (14, 4),
    "tuning-3": (19, 0),
    "tuning-4": (21, 7),
    "tuning": (12, 4),
    "workday-2": (48, 13),
    "workday": (53, 25),
}


def test_every_file_has_its_limits():
    assert sorted(path.stem for path in CASES.glob("*.jsonl")) == sorted(LIMITS)


@pytest.mark.parametrize("name", LIMITS)
def test_no_more_errors_than_before(name):
    totals = score(read_traces(CASES / f"{name}.jsonl"), Guard().check_trace)
    assert totals.errored == 0
    assert totals.missed.events <= LIMITS[name][0]
    assert totals.interrupted.events <= LIMITS[name][1]
