"""How a query's camera stands on the map's ground, which is its plane z = 0."""

import numpy as np

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.transforms import compose
from dmt_loc_ros.geometry.planar import mount_of
from dmt_loc_ros.maps.stored import StoredMap


class Mounts:
    def __init__(self, stored: StoredMap) -> None:
        self._cameras: list[tuple[Camera, Pose]] = []
        """Of the runs that were driven on a level floor, the newest first."""
        self._base_height_m = 0.0
        for number, run in enumerate(stored.info.runs):
            poses, camera = stored.poses[stored.runs == number], run.cameras[0]
            if len(run.cameras) == 1 and camera.calibration and (mount := mount_of(poses)) is not None:
                self._cameras.insert(0, (camera.calibration, mount))
                if given := camera.base_from_camera:
                    self._base_height_m = mount[2, 3] - given[2]

    def of(self, camera: Camera | None, base_from_camera: Pose | None) -> Pose | None:
        """`ground_from_camera`: by TF, or else as the map's keyframes have the same camera."""
        if not self._cameras or camera is None:
            return None
        if base_from_camera is not None:
            return compose(np.eye(3), [0, 0, self._base_height_m]) @ base_from_camera
        return next((mount for known, mount in self._cameras if known.has_lens_of(camera)), None)
