"""The corrections that a map's runs found for their cameras, and which of them hold for a query."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.correction import Correction
from dmt_loc_ros.core.frame import FrameNames
from dmt_loc_ros.core.mask import LONGEST_SIDE, Mask
from dmt_loc_ros.core.transforms import invert, pose_from, separation
from dmt_loc_ros.maps.contents import Run, RunCamera
from dmt_loc_ros.maps.files import Damage
from dmt_loc_ros.maps.png import decode_png, encode_png
from dmt_loc_ros.maps.pose_vectors import pose_vector

SAME_MOUNT_DEG = 0.5

Masks = dict[tuple[int, int], Mask]
"""By run and camera."""


class Corrections:
    """Of several runs with one camera, the last counts, unless its keyframes have been removed."""

    def __init__(self, runs: Sequence[Run] = (), masks: Masks | None = None) -> None:
        self._cameras = [
            (camera, _correction(camera, (masks or {}).get((run, index))))
            for run, record in enumerate(runs)
            for index, camera in enumerate(record.cameras)
            if record.keyframes
        ]

    def add(self, camera: RunCamera, correction: Correction) -> None:
        self._cameras.append((camera, correction))

    def of(self, camera: Camera | None, frame: str = FrameNames.camera, mount: Pose | None = None) -> Correction:
        """A camera is known by its calibration, and by its frame if it has one. A changed mount is not turned."""
        for known, correction in reversed(self._cameras):
            if _same_lens(known.given, camera) and (known.frame == frame or FrameNames.camera in (known.frame, frame)):
                given = _mount(known.base_from_camera)
                same_mount = separation(given, np.eye(4) if mount is None else mount)[1] < SAME_MOUNT_DEG
                return correction if same_mount else replace(correction, turn=np.eye(4))
        return Correction()

    @property
    def given_cameras(self) -> list[Camera]:
        """The newest first."""
        return list(dict.fromkeys(known.given for known, _ in reversed(self._cameras) if known.given))

    def has_lens(self, camera: Camera | None) -> bool:
        """Whether landmarks were made with this calibration, of which the camera may be a scaled or a cropped copy."""
        lenses = [known.calibration for known, _ in self._cameras]
        if camera is not None:
            crop = camera.model_dump(include={"width", "height", "cx", "cy"})
            lenses += [lens.model_copy(update=crop) for lens in lenses if lens and lens.has_focal_length_of(camera)]
        return any(_same_lens(lens, camera) for lens in lenses)


def camera_record(frame: str, given: Camera | None, mount: Pose | None, correction: Correction) -> RunCamera:
    turned = (np.eye(4) if mount is None else mount) @ correction.turn
    return RunCamera(
        frame=frame,
        given=given,
        refined=correction.camera,
        base_from_camera=None if mount is None else tuple(pose_vector(mount).tolist()),
        refined_base_from_camera=tuple(pose_vector(turned).tolist()) if correction.turned else None,
        time_offset_s=correction.time_offset_s,
    )


def mask_table(masks: Masks) -> dict[str, Array]:
    """Each is a grey PNG, black where hidden."""
    return {
        f"{run}/{camera}": encode_png(255 * (~mask.hidden).astype(np.uint8)) for (run, camera), mask in masks.items()
    }


def read_masks(table: Mapping[str, Array], runs: Sequence[Run]) -> Masks:
    """Raises Damage."""
    masks = {}
    for run, record in enumerate(runs):
        for camera in range(len(record.cameras)):
            if (stored := table.get(f"{run}/{camera}")) is not None:
                if (pixels := decode_png(stored)).ndim != 2 or max(pixels.shape) > LONGEST_SIDE:
                    raise Damage("a mask is not a small grey picture")
                masks[run, camera] = Mask(pixels == 0)
    return masks


def _correction(camera: RunCamera, mask: Mask | None) -> Correction:
    turn: Pose = np.eye(4)
    if camera.refined_base_from_camera is not None:
        turn = invert(_mount(camera.base_from_camera)) @ _mount(camera.refined_base_from_camera)
    return Correction(camera.refined, turn, camera.time_offset_s, mask)


def _mount(vector: Sequence[float] | None) -> Pose:
    return np.eye(4) if vector is None else pose_from(vector[:3], vector[3:])


def _same_lens(known: Camera | None, camera: Camera | None) -> bool:
    """At any resolution."""
    if known is None or camera is None:
        return known is camera
    return known.has_lens_of(camera)
