"""Turns ROS messages into frames: the one path for bags and live topics."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dmt_loc_ros.core.arrays import Array, Depth, Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.errors import ImageError, SourceError
from dmt_loc_ros.core.frame import Frame, FrameNames
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.core.transforms import invert
from dmt_loc_ros.sources.calibration import (
    UNCALIBRATED,
    camera_from_file,
    camera_from_info,
    fitted,
    info_field,
    is_calibrated,
    is_rectified,
    scaling_note,
)
from dmt_loc_ros.sources.camera_frame import frame_from_optical, optical_name, unknown_frame_advice
from dmt_loc_ros.sources.depth_pairing import DepthPairing
from dmt_loc_ros.sources.images import decode_image, image_size
from dmt_loc_ros.sources.messages import child_of, frame_of, pose_of, scan_of, stamp_of
from dmt_loc_ros.sources.robot_poses import RobotPoses
from dmt_loc_ros.sources.track import MissingInput
from dmt_loc_ros.sources.transform_buffer import frame_name

__all__ = ["FrameAssembler", "MissingInput"]

_MOST_SCANS, _SCAN_S = 400, 0.3
"""An image takes the nearest scan that is within the seconds."""


class FrameAssembler:
    """Messages may come from rclpy or a bag. A `stamp` argument replaces the header's. Not thread-safe."""

    def __init__(self, settings: SourceSettings, *, poses: bool, topic: str = "", needs_base: bool = True) -> None:
        """`topic` is that of the images."""
        self._settings, self._wants_poses, self._topic, self._needs_base = settings, poses, topic, needs_base
        self._frame_from_optical = frame_from_optical(settings)
        self._map_frame = frame_name(settings.global_frame_id) or FrameNames.map
        self._robot = RobotPoses(settings)
        self.transforms = self._robot.transforms
        self._depths = DepthPairing(self.transforms)
        self._scans: deque[tuple[float, Any]] = deque(maxlen=_MOST_SCANS)
        self._info: Any = None
        self._camera_frame = ""
        self.camera_problem: str | None = "no CameraInfo has arrived"
        """Why the last frame had no camera."""
        self.notes: dict[str, str] = {}
        """What was assumed or left out, by subject."""
        path = Path(settings.calibration).expanduser()
        self._from_file = camera_from_file(path, self._is_rectified(), topic) if settings.calibration else None

    def for_camera(self, settings: SourceSettings, topic: str) -> "FrameAssembler":
        """For a further camera of the robot. It shares the transforms, poses and odometry that this one is given."""
        other = FrameAssembler(settings, poses=self._wants_poses, topic=topic, needs_base=self._needs_base)
        other._robot, other.transforms, other._depths = self._robot, self.transforms, DepthPairing(self.transforms)
        return other

    def add_tf(self, message: Any, static: bool) -> None:
        for transform in message.transforms:
            self.add_transform(transform, static)

    def add_transform(self, transform: Any, static: bool, stamp: float | None = None) -> None:
        parent, child, pose = frame_of(transform), child_of(transform), pose_of(transform)
        if pose is None:
            self.notes.setdefault("tf", f"ignored transforms from {parent} to {child} with NaN or a zero quaternion")
        else:
            self._robot.add_transform(parent, child, _time(transform, stamp), pose, static)

    def add_camera_info(self, message: Any) -> None:
        """The latest one stands, however old."""
        self._info = message

    def add_pose(self, message: Any, stamp: float | None = None) -> None:
        """Gives the pose if `pose_topic` is set or TF has no map, and its uncertainty in any case."""
        self._robot.add_pose(message, _time(message, stamp))

    def add_odometry(self, message: Any, stamp: float | None = None) -> None:
        self._robot.add_odometry(message, _time(message, stamp))

    def add_depth(self, message: Any, stamp: float | None = None) -> None:
        self._depths.add(message, _time(message, stamp))

    def add_scan(self, message: Any, stamp: float | None = None) -> None:
        self._scans.append((_time(message, stamp), message))

    def reset(self) -> None:
        """Time jumped back: forget all but the static transforms and the calibration."""
        self._robot.reset()
        self._depths.clear()
        self._scans.clear()

    def frame(self, image: Any, stamp: float | None = None) -> Frame:
        """Raises MissingInput while a transform or pose is lacking, and ImageError if the calibration does not fit.

        A bad image fails only when it is read.
        """
        stamp = _time(image, stamp)
        named = frame_of(image) or (frame_of(self._info) if self._info else "") or "camera"
        camera = self._camera_frame = frame_name(self._settings.camera_frame_id) or named
        base = self._robot.base_frame(camera)
        self._require_mount(base, camera)
        base_from_camera = None if base is None else self.transforms.lookup(base, camera, stamp)
        map_frame, map_from_camera = (
            self._robot.map_from(camera, stamp) if self._wants_poses else (self._map_frame, None)
        )
        size = _size(image)
        frame = Frame(
            stamp=stamp,
            read_image=lambda: decode_image(image),
            camera=self._camera(size),
            read_depth=self._depth(stamp, (camera, named), size) if size else None,
            map_from_camera=self._optical(map_from_camera),
            base_from_camera=self._optical(base_from_camera),
            odom_from_camera=self._optical(self._odom_from(camera, stamp)),
            position_sigma_m=self._robot.position_sigma_m(stamp) if self._wants_poses else None,
            names=FrameNames(map_frame, optical_name(camera, self._settings), base),
        )
        return replace(frame, at_offset=partial(self._at_offset, frame, camera), read_scan=self._scan(frame, camera))

    def allow_odometry(self, allowed: bool) -> None:
        """Whether poses may be odometry's, for as long as no map frame has been seen."""
        self._robot.may_be_odometry = allowed

    @property
    def base_frame(self) -> str | None:
        """None if the camera hangs from no base. Until an image names the camera, the search starts at base_link."""
        return self._robot.base_frame(self._camera_frame or "base_link")

    @property
    def odom_frame(self) -> str | None:
        base = self.base_frame
        return None if base is None else self._robot.odom_frame(base)

    def odom_from_base(self, stamp: float | None = None) -> tuple[float, Pose] | None:
        """The odometry at a time or, by default, the newest; with its stamp."""
        try:
            base = self.base_frame
            if base is not None and stamp is None:
                stamp = self._robot.newest_odometry_stamp(base)
            return None if base is None or stamp is None else (stamp, self._robot.odom_from(base, stamp))
        except SourceError:
            return None

    def _at_offset(self, frame: Frame, camera: str, offset_s: float) -> Frame | None:
        """Odometry carries the pose in the map, since it does not jump."""
        stamp, base = frame.stamp + offset_s, frame.names.base
        step: Pose = np.eye(4)
        try:
            if frame.odom_from_camera is not None:
                step = invert(frame.odom_from_camera) @ self._robot.odom_from(camera, stamp) @ self._frame_from_optical
            elif frame.map_from_camera is not None:
                step = invert(frame.map_from_camera) @ self._robot.map_from(camera, stamp)[1] @ self._frame_from_optical
            mount = None if base is None else self.transforms.lookup(base, camera, stamp)
        except SourceError:
            return None
        return replace(frame.moved(step), base_from_camera=self._optical(mount))

    def _scan(self, frame: Frame, camera: str) -> Callable[[], Array] | None:
        stamp, message = min(self._scans, key=lambda one: abs(one[0] - frame.stamp), default=(np.inf, None))
        if abs(stamp - frame.stamp) > _SCAN_S:
            return None
        try:
            if frame.odom_from_camera is None:
                camera_from_laser = invert(self._frame_from_optical) @ self.transforms.lookup(
                    camera, frame_of(message), stamp
                )
            else:
                camera_from_laser = invert(frame.odom_from_camera) @ self._robot.odom_from(frame_of(message), stamp)
        except SourceError:
            return None

        def read() -> Array:
            scan = scan_of(message, camera_from_laser)
            return np.vstack([scan.origin, scan.points]).astype(np.float32)

        return read

    def _require_mount(self, base: str | None, camera: str) -> None:
        if base == camera or (base is None and not self._needs_base):
            return
        lacking = f"no transform from {base or 'base_link'} to {camera}"
        if (known := self.transforms.frames) and camera not in known:
            raise MissingInput(f"{lacking}: {unknown_frame_advice(camera, known, flags=False)}")
        if base is None:
            root = self.transforms.ancestry(camera)[-1]
            raise MissingInput(f"{lacking}: TF ends at {root}. Publish the camera's mount, or set base_frame_id")

    def _optical(self, pose: Pose | None) -> Pose | None:
        """From a pose of the camera's frame in TF."""
        return None if pose is None else pose @ self._frame_from_optical

    def _odom_from(self, frame: str, stamp: float) -> Pose | None:
        try:
            return self._robot.odom_from(frame, stamp)
        except MissingInput:
            return None

    def _camera(self, size: tuple[int, int] | None) -> Camera | None:
        """None only where there is no calibration at all."""
        try:
            if (calibrated := self._from_file or self._from_info()) is None:
                return None
            camera = fitted(calibrated, size) if size else calibrated
        except SourceError as error:
            raise ImageError(f"in {self._settings.calibration or 'the CameraInfo'}, {error}") from None
        if size and camera is not calibrated:
            self.notes.setdefault("size", scaling_note(calibrated, size))
        self.camera_problem = None
        return camera

    def _from_info(self) -> Camera | None:
        if self._info is None:
            return None
        if not is_calibrated(self._info):
            self.camera_problem = f"in the CameraInfo, {UNCALIBRATED}"
            return None
        camera = camera_from_info(self._info, rectified := self._is_rectified())
        if rectified and info_field(self._info, "p")[3]:
            self.notes["stereo"] = (
                "this is a stereo pair's second camera, whose frame may be the first's: use the first"
            )
        return camera

    def _is_rectified(self) -> bool:
        if self._settings.rectification != "auto":
            return self._settings.rectification == "rectified"
        rectified = is_rectified(self._topic, self._info)
        if not rectified and is_rectified(self._topic):
            self.notes["rectification"] = (
                f"{self._topic} is taken as distorted, as a RealSense D405's is, since its CameraInfo has distortion: "
                "settle it with --rectification raw or rectified"
            )
        return rectified

    def _depth(self, stamp: float, frames: tuple[str, str], size: tuple[int, int]) -> Callable[[], Depth] | None:
        try:
            return self._depths.reader(stamp, frames, size)
        except ImageError as error:
            self.notes.setdefault("depth", f"depth is not used: {error}")
            return None


def _time(message: Any, stamp: float | None) -> float:
    return stamp_of(message) if stamp is None else stamp


def _size(image: Any) -> tuple[int, int] | None:
    try:
        return image_size(image)
    except ImageError:
        return None
