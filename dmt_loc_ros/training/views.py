"""What training is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass

from dmt_loc_ros.core.arrays import Array, Depth, Image, Pose
from dmt_loc_ros.core.camera import Camera


@dataclass(frozen=True)
class TrainingView:
    """A keyframe. Views come in the order of their route."""

    run: int
    pose: Pose
    """`map_from_camera`."""
    camera: Camera | None
    read_image: Callable[[], Image]
    read_depth: Callable[[], Depth] | None = None
    points: Array | None = None
    """Triangulated landmarks (n, 3), in the camera's frame."""
    scene: int = 0
    """Poses compare only within a scene. A map is one scene."""
