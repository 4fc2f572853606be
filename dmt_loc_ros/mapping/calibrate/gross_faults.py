"""Faults of a camera's set-up that are too large for self-calibration to start from, or that it cannot correct.

Each is an account of the motion in the images. The account that explains it best names the cause.
"""

from typing import NamedTuple

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.correction import Correction
from dmt_loc_ros.core.transforms import turn_by
from dmt_loc_ros.geometry import lens
from dmt_loc_ros.geometry.mount_slip import likeliest_slip
from dmt_loc_ros.geometry.self_calibration import FINEST_NOISE, TURN, Solution
from dmt_loc_ros.mapping.calibrate.conventions import SetupFault, best_misreading, refusal
from dmt_loc_ros.mapping.calibrate.flow import CLEAR_WIN, Flow
from dmt_loc_ros.mapping.calibrate.self_calibration import Sample
from dmt_loc_ros.mapping.ingest.run import IngestedRun

REFUSED_TURN_DEG = 30.0
"""Of the optical axis. So large an error is more likely another camera's frame, whose position is wrong too."""
SOUND_MISFIT_DEG = 0.3
"""Poses that explain the flow this well are not searched for gross faults."""
OFF_CENTRE = 0.15
"""As a share of the image's side. Only a crop puts the principal point so far from the middle."""
UNEXPLAINED_DEG = 5.0
"""Poses with 3 cm and 1° of noise leave about 2°."""
SLIP_DEG, SLIP_SIGMAS = 3.0, 5.0

_FOCAL_STEPS = np.log(2) * np.arange(-4, 5) / 2
_FOCAL_PULL = 0.5
"""Towards the given focal length. Noisy poses favour a long one, since it shrinks every angle in the image."""
_SIDEWAYS, _TOP_DOWN = "from left to right", "from top to bottom"
_MIRRORS = {_SIDEWAYS: np.diag([-1.0, 1, 1, 1]), _TOP_DOWN: np.diag([1.0, -1, 1, 1])}
_UNDERGROUND_M, _CLEARLY_MORE = -0.5, 0.1
_LOWEST_CAMERA_M = 0.05
"""Poses that put the camera any lower do not have the floor at z = 0."""


class _Accounts(NamedTuple):
    """The best of each kind, with the misfit that it leaves."""

    focal: float
    refocused: float
    turn: Array
    turned: float
    side: str
    mirrored: float

    @classmethod
    def of(cls, flow: Flow, camera: Camera, poses: Pose) -> "_Accounts":
        turn = flow.best_turn(poses)
        mirrors = [(side, flow.misfit(poses @ mirror)) for side, mirror in _MIRRORS.items()]
        turned, best_mirror = flow.misfit(poses @ turn_by(turn)), min(mirrors, key=lambda pair: pair[1])
        return cls(*_best_focal(flow, camera, poses), turn, turned, *best_mirror)

    @property
    def least_misfit(self) -> float:
        return min(self.refocused, self.turned, self.mirrored)


def require_matrix_of_this_size(run: IngestedRun, sample: Sample) -> None:
    """A principal point far from the middle stands only where the motion bears it out."""
    camera, flow = sample.camera, sample.flow
    middle = {"cx": (camera.width - 1) / 2, "cy": (camera.height - 1) / 2}
    if max(abs(camera.cx - middle["cx"]) / camera.width, abs(camera.cy - middle["cy"]) / camera.height) < OFF_CENTRE:
        return
    if flow is not None:
        poses = sample.poses(sample.coarse_offset())
        as_given, centred = (_best_focal(flow, one, poses)[1] for one in (camera, camera.model_copy(update=middle)))
        if as_given < centred:
            return
    assert run.camera is not None
    given = run.camera
    raise SetupFault(
        f"{run.name}: the calibration's matrix does not fit these {given.width}x{given.height} images: its principal "
        f"point is the middle of one of about {2 * given.cx + 1:.0f}x{2 * given.cy + 1:.0f}. Correct the matrix, or "
        "the size and the binning that come with it. If the images are cropped to one side, add --no-self-calibrate",
        "calibration",
    )


def coarse_terms(run: IngestedRun, sample: Sample, flow: Flow) -> Array:
    """Where the fine estimate starts. Raises SetupFault."""
    terms = sample.coarse_offset()
    as_given = flow.misfit(sample.poses(terms))
    if as_given < np.radians(SOUND_MISFIT_DEG):
        return terms
    # Under a gross fault, the offset that fits best may mean nothing.
    trials = [
        (one, _Accounts.of(flow, sample.camera, sample.poses(one))) for one in np.unique([terms, 0 * terms], axis=0)
    ]
    terms, accounts = min(trials, key=lambda trial: trial[1].least_misfit)
    focal, refocused, turn, turned, side, mirrored = accounts
    axis_deg = float(np.degrees(np.arccos(np.clip(turn_by(turn)[2, 2], -1, 1))))
    correctable = min(turned if axis_deg < REFUSED_TURN_DEG else as_given, refocused)
    account, misread = best_misreading(flow, sample.poses(), from_file=run.base_from_camera is None)
    mirror_fits = mirrored < max(turned / CLEAR_WIN, np.radians(SOUND_MISFIT_DEG))
    beats_turn = mirrored < CLEAR_WIN * turned or (
        mirror_fits and _likelier_mirrored(flow, sample.poses(terms), accounts)
    )
    if beats_turn and mirrored < min(CLEAR_WIN * as_given, refocused, misread):
        raise SetupFault(
            f"{run.name}: the motion in the images shows that they are mirrored {side}: turn off the flip in the "
            "camera or its driver",
            "images",
        )
    if misread < CLEAR_WIN * correctable and CLEAR_WIN * misread < turned:
        raise refusal(run.name, account)
    if turned > min(CLEAR_WIN * as_given, refocused):
        terms[lens.FOCAL] = focal
    elif axis_deg < REFUSED_TURN_DEG:
        terms[TURN] = turn
    else:
        raise SetupFault(
            f"{run.name}: the motion in the images fits a camera whose optical axis is about {axis_deg:.0f}° from "
            f"that of '{run.names.camera}'. Correct the camera's mount, or name its frame with --camera-frame-id"
            + (f". Images that are mirrored {side} would fit as well" if mirror_fits else ""),
            "optical axes",
        )
    return terms


def require_rigid_mount(run: IngestedRun, sample: Sample, solution: Solution) -> None:
    if not run.fixed_mount or run.collection:
        return
    loose, drive = solution.loosened(), solution.drive
    given, on_a_robot = sample.by_odometry(drive.given(loose.terms)), run.base_from_camera is not None
    slip = likeliest_slip(loose.bundle.poses, given, drive.links[loose.seen_links], FINEST_NOISE, on_a_robot)
    if slip and slip.turn_deg > SLIP_DEG and slip.sigmas > SLIP_SIGMAS:
        before, after = drive.stamps[slip.after : slip.after + 2]
        raise SetupFault(
            f"{run.name}: the camera turned by about {slip.turn_deg:.0f}° on its mount between {before:.2f} s and "
            f"{after:.2f} s, and stayed so, which its poses do not show. Fasten the mount, and record again. "
            "--no-self-calibrate builds the map regardless",
            "optical axes",
        )


def require_explained(run: IngestedRun, sample: Sample, correction: Correction) -> None:
    """A correction that leaves the images at odds with the poses has not found the fault."""
    if (misfit_deg := np.degrees(sample.misfit(correction))) > UNEXPLAINED_DEG:
        raise SetupFault(
            f"{run.name}: the motion in the images is about {misfit_deg:.0f}° from that of the poses, and no lens, "
            "mount or time offset explains it. Check that the poses and the calibration are this camera's",
            "poses",
        )


def _likelier_mirrored(flow: Flow, poses: Pose, accounts: _Accounts) -> bool:
    """On level ground, a mirrored image moves just as one from a camera that is turned over about the way ahead.

    For a camera that is pitched, that turn would be a coincidence. For any, the wrong account buries the scene.
    """
    upside_down = flow.misfit(poses @ _MIRRORS[_SIDEWAYS] @ _MIRRORS[_TOP_DOWN])
    if accounts.side == _SIDEWAYS and accounts.mirrored < CLEAR_WIN * upside_down:
        return True
    both = turn_by(accounts.turn), _MIRRORS[accounts.side]
    turned, mirrored = (flow.share_below(poses @ axes, _UNDERGROUND_M) for axes in both)
    return bool(poses[:, 2, 3].min() > _LOWEST_CAMERA_M and turned > mirrored + _CLEARLY_MORE)


def _best_focal(flow: Flow, camera: Camera, poses: Pose) -> tuple[float, float]:
    """The log of the best factor on the focal length, and the misfit that it leaves."""
    changes = np.outer(_FOCAL_STEPS, np.eye(lens.TERMS)[lens.FOCAL])
    misfits = np.array([flow.through(lens.changed(camera, change)).misfit(poses) for change in changes])
    best = np.argmin(misfits * (1 + _FOCAL_PULL * np.abs(_FOCAL_STEPS)))
    return float(_FOCAL_STEPS[best]), float(misfits[best])
