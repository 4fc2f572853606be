"""Poses that mean something else than they are taken to: inverted, or in another order, unit or set of axes."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.transforms import compose, invert, pose_from, quaternion_xyzw
from dmt_loc_ros.mapping.calibrate.flow import Flow

FARTHEST_SCENE_M = 120.0
"""No robot's camera has nothing nearer."""
_BODY_FROM_OPTICAL = compose([[0, 0, 1], [-1, 0, 0], [0, -1, 0]], [0, 0, 0])
_EACH_FAULT_COSTS = 1.5


class SetupFault(SourceError):
    """The images contradict the poses or the calibration in a way that only the user can settle."""

    def __init__(self, message: str, subject: Literal["poses", "optical axes", "calibration", "images"]) -> None:
        super().__init__(message)
        self.subject = subject


@dataclass(frozen=True)
class Misreading:
    undone: Callable[[Pose], Pose]
    cause: str
    fix: str


def _rolled(places: int) -> Callable[[Pose], Pose]:
    return lambda poses: pose_from(poses[:, :3, 3], np.roll(quaternion_xyzw(poses), places, axis=1))


_ORDERS = (
    Misreading(_rolled(-1), "the quaternions have w first", "add --quaternion-order wxyz"),
    Misreading(_rolled(1), "the quaternions have w last", "set --quaternion-order xyzw"),
)
_INVERTED = Misreading(
    invert,
    "the trajectory is inverted, as when COLMAP or hloc give world-to-camera poses",
    "switch --trajectory-direction, whose default is camera-to-world, to world-to-camera",
)
_BODY_AXES = Misreading(
    lambda poses: poses @ _BODY_FROM_OPTICAL,
    "the camera's frame has x forward and z up, unlike an optical frame (z forward, x right, y down)",
    "add --camera-axes body, or name the optical frame with --camera-frame-id",
)


def best_misreading(flow: Flow, poses: Pose, from_file: bool) -> tuple[list[Misreading], float]:
    """The misreadings that explain the images best, and their misfit. TF leaves room only for the axes."""
    stages = [_ORDERS, [_INVERTED], [_BODY_AXES]] if from_file else [[_BODY_AXES]]
    accounts = [list(filter(None, chosen)) for chosen in itertools.product(*([None, *stage] for stage in stages))][1:]

    def misfit(account: list[Misreading]) -> float:
        read = poses
        for misreading in account:
            read = misreading.undone(read)
        return flow.misfit(read)

    best = min(accounts, key=lambda account: misfit(account) * _EACH_FAULT_COSTS ** len(account))
    return best, misfit(best)


def refusal(name: str, account: list[Misreading]) -> SetupFault:
    causes, fixes = ", and ".join(one.cause for one in account), ", and ".join(one.fix for one in account)
    message = f"{name}: the motion in the images shows that {causes}: {fixes}"
    return SetupFault(message, "optical axes" if account == [_BODY_AXES] else "poses")


def require_metres(name: str, flow: Flow, poses: Pose) -> None:
    """Images have no scale, but a scene that is implausibly far away gives the unit away."""
    range_m = flow.near_range_m(poses)
    if range_m < FARTHEST_SCENE_M:
        return
    unit, per_m = ("centimetres", 100) if range_m < 4 * FARTHEST_SCENE_M else ("millimetres", 1000)
    raise SetupFault(
        f"{name}: by its poses, most of what the camera sees is over {range_m:,.0f} m away, so the positions are not "
        f"in metres. If they are in {unit}, add --trajectory-units-per-m {per_m}",
        "poses",
    )
