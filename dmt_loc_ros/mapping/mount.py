"""Whether the camera's axes, as the poses give them, agree with the motion seen in its images."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.errors import ImageError
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.settings import BuildSettings
from dmt_loc_ros.core.transforms import invert
from dmt_loc_ros.features.features import Features
from dmt_loc_ros.features.kind import FeatureKind
from dmt_loc_ros.features.sift import Sift
from dmt_loc_ros.mapping.keyframes import KeyframeSelector
from dmt_loc_ros.mapping.tracks import verified_matches
from dmt_loc_ros.maps.contents import Finding

TOLERANCE_DEG = 8.0
_GAP = 2
_MOST_PAIRS = 40
_MATCHES_PER_PAIR = 30


def check_mount(frames: Iterable[Frame]) -> Finding | None:
    """Judge a recording by its first keyframes. None means that nothing speaks against the mount."""
    selector = KeyframeSelector(BuildSettings())
    kind, features, poses = Sift(), [], []  # The kind that needs no backbone.
    for frame in itertools.islice(filter(selector.take, frames), _MOST_PAIRS):
        if frame.camera is None or frame.map_from_camera is None:
            continue
        try:
            features.append(kind.detect(frame.read_image(), frame.camera))
        except ImageError:
            continue
        poses.append(frame.map_from_camera)
    return mount_finding(mount_error_deg(features, poses, kind))


def mount_finding(error_deg: float) -> Finding | None:
    if error_deg <= TOLERANCE_DEG:
        return None
    return Finding(
        kind="mount",
        message=f"the motion in the images fits a camera that is turned by about {error_deg:.0f}° from the one in "
        "the poses. Check the camera's mount, and that the images' frame is an optical one (z forward, x right, "
        "y down)",
    )


def mount_error_deg(features: Sequence[Features], poses: Sequence[Pose], kind: FeatureKind) -> float:
    """The turn of the camera that explains the images far better than the poses as given; zero if none does."""
    rows = []
    for a in range(0, len(poses) - _GAP, max(len(poses) // _MOST_PAIRS, 1)):
        b = a + _GAP
        pairs = verified_matches(features[a], features[b], kind.match(features[a], features[b]))
        pairs = pairs[:: len(pairs) // _MATCHES_PER_PAIR + 1]
        if len(pairs):
            motions = np.tile(invert(poses[b]) @ poses[a], (len(pairs), 1, 1))
            rows.append((features[a].bearings[pairs[:, 0]], features[b].bearings[pairs[:, 1]], motions))
    if len(rows) < 5:
        return 0.0
    before, after, motions = map(np.concatenate, zip(*rows, strict=True))

    def errors(turn: Array) -> Array:
        rotation = Rotation.from_rotvec(turn)
        return _misfits(rotation.apply(before), rotation.apply(after), motions)

    def typical(turn: Array) -> float:
        return float(np.quantile(errors(turn), 0.7))

    # A slight pull towards no turn settles what the motion leaves open, such as roll on a straight route.
    as_given = typical(np.zeros(3))
    starts = Rotation.create_group("O").as_rotvec()
    start = min(starts, key=lambda turn: typical(turn) + 0.02 * as_given * float(np.linalg.norm(turn)))
    turn = least_squares(lambda t: np.append(errors(t), as_given * t), start, loss="soft_l1", f_scale=0.005).x
    return float(np.degrees(Rotation.from_rotvec(turn).magnitude())) if typical(turn) < 0.4 * as_given else 0.0


def _misfits(before: Array, after: Array, after_from_before: Pose) -> Array:
    """How far each ray misses its match, with the point at its best distance in front of the camera."""
    turned = np.einsum("nij,nj->ni", after_from_before[:, :3, :3], before)
    miss, slide = np.cross(after, turned), np.cross(after, after_from_before[:, :3, 3])
    inverse_range = np.clip(-np.sum(miss * slide, axis=1) / (np.sum(slide**2, axis=1) + 1e-12), 0, 5)
    return np.linalg.norm(miss + inverse_range[:, None] * slide, axis=1)
