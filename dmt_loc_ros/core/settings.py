"""Every default, once. Flags, node parameters and the reference page derive from these models."""

import difflib
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from dmt_loc_ros.core.errors import SettingsError


class Settings(BaseModel):
    """Flat, frozen and checked. Fields are bool, int, float or str, so that each is also a ROS parameter."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise SettingsError("; ".join(self._describe(problem) for problem in error.errors())) from None

    def flags(self) -> list[str]:
        """For the command line: those that differ from their defaults."""
        values = {name.replace("_", "-"): value for name, value in self.model_dump(exclude_defaults=True).items()}
        return [f"--{'no-' * (not v)}{name}" if isinstance(v, bool) else f"--{name}={v}" for name, v in values.items()]

    @classmethod
    def _describe(cls, problem: Any) -> str:
        name = ".".join(map(str, problem["loc"]))
        if problem["type"] != "extra_forbidden":
            return f"{name} = {problem['input']!r}: {problem['msg']}" if name else problem["msg"]
        close = difflib.get_close_matches(name, cls.model_fields, n=1)
        return f"unknown setting '{name}'" + (f": did you mean '{close[0]}'?" if close else "")


class SourceSettings(Settings):
    """How to read a recording. An empty name means: find it, if there is one choice."""

    image_topic: str = Field(default="", description="Image or CompressedImage topic; for a rig, several as A,B.")
    camera_info_topic: str = Field(default="", description="CameraInfo topic.")
    depth_topic: str = Field(default="", description="Depth topic, aligned to the image.")
    pose_topic: str = Field(default="", description="Topic with the base's pose in the map, used instead of TF.")
    global_frame_id: str = Field(default="", description="The map's frame.")
    odom_frame_id: str = Field(default="", description="The odometry frame.")
    base_frame_id: str = Field(default="", description="The robot's base frame.")
    camera_frame_id: str = Field(default="", description="The camera's frame in TF, instead of the images' own.")
    camera_axes: Literal["optical", "body"] = Field(
        default="optical",
        description="The axes of the camera's frame or trajectory: 'optical' has z forward, 'body' x forward and z up.",
    )
    rectification: Literal["auto", "raw", "rectified"] = Field(
        default="auto",
        description="Whether images are already undistorted; 'auto' looks for 'rect' in the topic's name.",
    )
    tf_topic: str = Field(default="", description="A bag's TF topic; the static one has '_static' added.")
    odom_topic: str = Field(default="", description="A bag's Odometry topic, used where TF has no odometry.")
    stamps: Literal["header", "receive"] = Field(
        default="header",
        description="Which time of a bag's messages counts; 'receive' is for sensors on different clocks.",
    )
    calibration: str = Field(
        default="",
        description="A ROS or Kalibr calibration file, instead of a folder's camera.yaml or a bag's CameraInfo.",
    )
    images: str = Field(default="", description="The folder with the images of a COLMAP model.")
    video_start_s: float = Field(
        default=0.0, description="The time of a video's first frame on its trajectory's clock."
    )
    depth_units_per_m: float = Field(default=5000.0, gt=0, description="Scale of a TUM folder's depth images.")
    trajectory_direction: Literal["camera-to-world", "world-to-camera"] = Field(
        default="camera-to-world", description="What a TUM folder's poses transform. COLMAP's are 'world-to-camera'."
    )
    quaternion_order: Literal["xyzw", "wxyz"] = Field(
        default="xyzw", description="The order in a TUM folder's poses, unless a header names the columns."
    )
    trajectory_units_per_m: float = Field(
        default=1.0,
        gt=0,
        description="Scale of a trajectory, a COLMAP model or a transforms.json: 1000 for millimetres.",
    )


class RuntimeSettings(Settings):
    """Where the network runs."""

    device: str = Field(default="auto", description="'auto' (CUDA when there is one), 'cpu', 'cuda' or 'cuda:N'.")
    threads: int = Field(default=0, ge=0, description="Most CPU threads to use; 0 takes up to four cores.")
    weights: str = Field(default="", description="Folder with the backbone's model.safetensors, instead of the hub.")


class BuildSettings(Settings):
    """How to turn recordings into a map."""

    tokens_only: bool = Field(
        default=False, description="Store no local features: tiny, coarser, needs no calibration."
    )
    depth: bool = Field(default=True, description="Use the recording's depth images and laser scans, if it has any.")
    mask: str = Field(
        default="", description="An image that is black where the camera sees the robot itself, and white elsewhere."
    )
    self_calibrate: bool = Field(
        default=True,
        description="Correct the calibration, the stamps and the mount where the drive shows them to be wrong.",
    )
    backbone: str = Field(default="dinov2-small", description="A backbone from models/backbones.yaml.")
    preset: Literal["default", "paper"] = Field(
        default="default", description="'paper' takes the paper's backbone and sizes."
    )
    keyframe_distance_m: float = Field(
        default=0.0,
        ge=0,
        description="Travel after which a frame becomes a keyframe; 0 takes 0.1 to 0.5 m, by how the view changes.",
    )
    keyframe_angle_deg: float = Field(default=5.0, gt=0, description="Turn after which a frame becomes a keyframe.")
    train: bool = Field(default=True, description="Train MxIT, CMP and SSG on the map, if torch is installed.")
    train_steps: int = Field(default=0, ge=0, description="Training steps; 0 chooses by the kind of map.")
    heads: str = Field(default="", description="Heads from `dmt-loc train` to start from.")
    seed: int = Field(default=0, ge=0, description="Seed of everything random in a build.")


class QuerySettings(Settings):
    """How to answer a query."""

    mode: Literal["multi-view", "pair-wise"] = Field(
        default="multi-view", description="Fuse all anchors, or use the best."
    )
    anchors: int = Field(default=0, ge=0, le=100, description="Keyframes to retrieve (k); 0 takes the map's own value.")
    correct_stamps: bool = Field(
        default=True,
        description="Apply the time offset that the map found for this camera. Turn off once it is mended.",
    )
    max_position_sigma_m: float = Field(default=0.5, gt=0, description="Reject a pose that is less certain than this.")
    mask: str = Field(
        default="",
        description="An image that is black where the camera sees the robot itself. Empty: the map's, for its camera.",
    )
