"""The failures of an evaluation. Neighbouring frames that fail alike count as one."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from dmt_loc_ros.core.estimate import Reason
from dmt_loc_ros.evaluation.tables import offset
from dmt_loc_ros.evaluation.trial import Trial

REMEDIES = {
    Reason.FEATURELESS: "Check the lens and the light, or have the robot stand facing the room.",
    Reason.UNKNOWN_PLACE: "Drive there facing that way, and add the recording with `build --append`.",
    Reason.UNCONFIRMED: "Drive there facing that way, and add the recording with `build --append`.",
    Reason.AMBIGUOUS: "Have the robot turn or drive there. If a look-alike was never mapped, map it.",
    Reason.IMPRECISE: "Map what it sees from nearer by, or have the robot turn.",
    Reason.NO_CALIBRATION: "Publish the camera's CameraInfo, or give a calibration file.",
    Reason.BAD_IMAGE: "Check the camera's driver with `dmt-loc doctor`.",
    Reason.WRONG_CALIBRATION: "Calibrate the camera again.",
}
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

    @property
    def remedy(self) -> str:
        if reason := self.worst.estimate.reason:
            return REMEDIES[reason]
        if self.worst.wrong:
            return "It looks like a mapped place, or the drive's own poses are wrong. Map it with `build --append`."
        return "Map it from nearer by, and check the camera with `dmt-loc doctor`."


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
