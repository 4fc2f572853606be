"""A short, seeded run of each fuzz target."""

import random
import runpy
from collections import Counter
from pathlib import Path

import pytest

from dmt_loc_ros.core.errors import SourceError

TARGETS = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "fuzz.py"))["TARGETS"]


@pytest.mark.parametrize("target", TARGETS)
def test_mutated_input_is_read_or_refused(target, tmp_path):
    case, outcomes = TARGETS[target](tmp_path), Counter()
    for seed in range(50):
        try:
            case(random.Random(seed))
            outcomes["read"] += 1
        except SourceError:
            outcomes["refused"] += 1
    assert outcomes["read"] and outcomes["refused"]
