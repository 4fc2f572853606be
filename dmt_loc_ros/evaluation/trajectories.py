"""Trajectories in the TUM format, which evo reads."""

from collections.abc import Callable, Sequence
from pathlib import Path

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.files import ResultKind, replacing, require_replaceable, starts_like
from dmt_loc_ros.core.transforms import quaternion_xyzw
from dmt_loc_ros.evaluation.trial import Trial

_HEADER = "# timestamp tx ty tz qx qy qz qw\n"
_FIRST = "nearest_token.tum"
_FILES: dict[str, Callable[[Trial], Pose | None]] = {
    _FIRST: lambda trial: trial.nearest_token,
    "best_guess.tum": lambda trial: trial.estimate.pose,
    "accepted.tum": lambda trial: trial.estimate.pose if trial.estimate.accepted else None,
    "truth.tum": lambda trial: trial.truth,
}
_has_our_layout = starts_like(_HEADER.encode() + rb"(-?\d+\.\d{6}( -?\d+\.\d{9}){7}\n|\Z)")
# Other tools write that layout too, and call their file truth.tum. None of them writes our first file beside it.
_TRAJECTORY = ResultKind(
    "a result of `dmt-loc evaluate`", lambda path: _has_our_layout(path) and path.with_name(_FIRST).exists()
)


def check_trajectory_folder(folder: Path) -> None:
    for name in _FILES:
        require_replaceable(folder / name, _TRAJECTORY)


def write_trajectories(folder: Path, trials: Sequence[Trial]) -> None:
    """One file for the truth and one for each method, without the frames for which it has no pose."""
    check_trajectory_folder(folder)
    for name, pose_of in _FILES.items():
        with replacing(folder / name, _TRAJECTORY) as file:
            file.write(_HEADER)
            file.writelines(_line(t.estimate.stamp, pose) for t in trials if (pose := pose_of(t)) is not None)


def _line(stamp: float, pose: Pose) -> str:
    return " ".join([f"{stamp:.6f}", *(f"{value:.9f}" for value in (*pose[:3, 3], *quaternion_xyzw(pose)))]) + "\n"
