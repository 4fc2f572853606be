"""Turns ROS messages into frames: the one path for bags and live topics."""

from collections.abc import Callable
from typing import Any

from dmt_loc_ros.core.arrays import Depth, Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.errors import ImageError, SourceError
from dmt_loc_ros.core.frame import Frame, FrameNames
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.sources.calibration import camera_from_info, fitted, info_field, scaling_note
from dmt_loc_ros.sources.depth_pairing import DepthPairing
from dmt_loc_ros.sources.images import decode_image, image_size
from dmt_loc_ros.sources.messages import child_of, frame_of, pose_of, stamp_of
from dmt_loc_ros.sources.robot_poses import RobotPoses
from dmt_loc_ros.sources.track import MissingInput
from dmt_loc_ros.sources.transform_buffer import frame_name

__all__ = ["FrameAssembler", "MissingInput"]


class FrameAssembler:
    """Messages may come from rclpy or a bag. A `stamp` argument replaces the header's. Not thread-safe."""

    def __init__(
        self, settings: SourceSettings, *, poses: bool, rectified: bool = False, needs_base: bool = True
    ) -> None:
        self._wants_poses, self._needs_base = poses, needs_base
        self._rectified = rectified if settings.rectification == "auto" else settings.rectification == "rectified"
        self._map_frame = frame_name(settings.global_frame_id) or FrameNames.map
        self._robot = RobotPoses(settings)
        self.transforms = self._robot.transforms
        self._depths = DepthPairing(self.transforms)
        self._info: Any = None
        self._camera_frame = ""
        self.camera_problem: str | None = "no CameraInfo has arrived"
        """Why the last frame had no camera."""
        self.notes: dict[str, str] = {}
        """What was assumed or left out, by subject."""

    def add_tf(self, message: Any, static: bool) -> None:
        for transform in message.transforms:
            self.add_transform(transform, static)

    def add_transform(self, transform: Any, static: bool, stamp: float | None = None) -> None:
        parent, child, pose = frame_of(transform), child_of(transform), pose_of(transform)
        if pose is None:
            self.notes.setdefault("tf", f"ignored transforms from {parent} to {child} with NaN or a zero quaternion")
        else:
            self.transforms.add(parent, child, _time(transform, stamp), pose, static)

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

    def reset(self) -> None:
        """Time jumped back: forget all but the static transforms and the calibration."""
        self._robot.reset()
        self._depths.clear()

    def frame(self, image: Any, stamp: float | None = None) -> Frame:
        """Raises MissingInput while a transform or pose is lacking. A bad image fails only when it is read."""
        stamp = _time(image, stamp)
        optical = self._camera_frame = frame_of(image) or (frame_of(self._info) if self._info else "") or "camera"
        base = self._robot.base_frame(optical)
        if base is None and self._needs_base:
            raise MissingInput(
                f"no transform from base_link to {optical}: TF ends at {self.transforms.ancestry(optical)[-1]}. "
                "Publish the camera's mount, or set base_frame_id"
            )
        base_from_camera = None if base is None else self.transforms.lookup(base, optical, stamp)
        map_frame, map_from_camera = (
            self._robot.map_from(optical, stamp) if self._wants_poses else (self._map_frame, None)
        )
        size = _size(image)
        return Frame(
            stamp=stamp,
            read_image=lambda: decode_image(image),
            camera=self._camera(size),
            read_depth=self._depth(stamp, size) if size else None,
            map_from_camera=map_from_camera,
            base_from_camera=base_from_camera,
            odom_from_camera=self._odom_from(optical, stamp),
            position_sigma_m=self._robot.position_sigma_m(stamp) if self._wants_poses else None,
            names=FrameNames(map_frame, optical, base),
        )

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

    def _odom_from(self, frame: str, stamp: float) -> Pose | None:
        try:
            return self._robot.odom_from(frame, stamp)
        except MissingInput:
            return None

    def _camera(self, size: tuple[int, int] | None) -> Camera | None:
        if self._info is None:
            return None
        try:
            calibrated = camera_from_info(self._info, self._rectified)
            camera = fitted(calibrated, size) if size else calibrated
        except SourceError as error:
            self.camera_problem = f"the CameraInfo cannot be used: {error}"
            return None
        if size and camera is not calibrated:
            self.notes.setdefault("size", scaling_note(calibrated, size))
        if self._rectified and info_field(self._info, "p")[3]:
            self.notes["stereo"] = (
                "this is a stereo pair's second camera, whose frame may be the first's: use the first"
            )
        self.camera_problem = None
        return camera

    def _depth(self, stamp: float, size: tuple[int, int]) -> Callable[[], Depth] | None:
        try:
            return self._depths.reader(stamp, self._camera_frame, size)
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
