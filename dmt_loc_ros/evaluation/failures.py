"""The failures of an evaluation. Neighbouring frames that fail alike count as one."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from dmt_loc_ros.evaluation.tables import offset
from dmt_loc_ros.evaluation.trial import Trial

_SAME_FAILURE_GAP = 2
"""That many good frames in between do not make it another."""


@dataclass(frozen=True)
class Failure:
    kind: str
    trials: list[Trial]

    @property
    def worst(self) -> Trial:
        return max(self.trials, key=lambda trial: trial.badness)

    @property
    def error(self) -> str:
        return "no guess" if self.worst.estimate.pose is None else offset(*self.worst.error)


def distinct_failures(trials: Sequence[Trial]) -> list[Failure]:
    """Wrong poses first, and then the longest."""
    failures = []
    for kind, alike in groupby(sorted(range(len(trials)), key=lambda i: _kind(trials[i])), lambda i: _kind(trials[i])):
        last = -_SAME_FAILURE_GAP - 2
        for index in alike if kind else ():
            if index - last > _SAME_FAILURE_GAP + 1:
                failures.append(Failure(kind, []))
            failures[-1].trials.append(trials[index])
            last = index
    return sorted(failures, key=lambda one: (not one.worst.wrong, not one.worst.estimate.accepted, -len(one.trials)))


def _kind(trial: Trial) -> str:
    if reason := trial.estimate.reason:
        return f"rejected as {reason.value}"
    return "WRONG" if trial.wrong else "accepted, but imprecise" * (trial.badness > 1)
