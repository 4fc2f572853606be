"""Trajectories in the TUM format, which evo reads."""

from collections.abc import Sequence
from pathlib import Path

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.transforms import quaternion_xyzw
from dmt_loc_ros.evaluation.trial import Trial


def write_trajectories(folder: Path, trials: Sequence[Trial]) -> None:
    """One file for the truth and one for each method, without the frames for which it has no pose."""
    trajectories: dict[str, list[Pose | None]] = {
        "truth": [trial.truth for trial in trials],
        "accepted": [trial.estimate.pose if trial.estimate.accepted else None for trial in trials],
        "best_guess": [trial.estimate.pose for trial in trials],
        "nearest_token": [trial.nearest_token for trial in trials],
    }
    for name, poses in trajectories.items():
        lines = [_line(t.estimate.stamp, pose) for t, pose in zip(trials, poses, strict=True) if pose is not None]
        (folder / f"{name}.tum").write_text("".join(["# timestamp tx ty tz qx qy qz qw\n", *lines]))


def _line(stamp: float, pose: Pose) -> str:
    return " ".join([f"{stamp:.6f}", *(f"{value:.9f}" for value in (*pose[:3, 3], *quaternion_xyzw(pose)))]) + "\n"
