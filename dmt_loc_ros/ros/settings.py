"""The nodes' own settings. Imports no ROS."""

from typing import Literal

from pydantic import Field

from dmt_loc_ros.core.settings import BuildSettings, QuerySettings, RuntimeSettings, Settings
from dmt_loc_ros.handoff import HandoffSettings


class NodeSettings(Settings):
    """The map and the lifecycle."""

    map: str = Field("", description="The map's folder.")
    autostart: bool = Field(True, description="Configure and activate at once, without a lifecycle manager.")


class InputSettings(Settings):
    """The robot's frames and camera. Topics are chosen by remapping."""

    global_frame_id: str = Field("", description="The map's frame. Empty: the one stored in the map, or found in TF.")
    odom_frame_id: str = Field("", description="The odometry frame. Empty: found in TF.")
    base_frame_id: str = Field("", description="The robot's base frame, as AMCL has it. Empty: found in TF.")
    rectification: Literal["auto", "raw", "rectified"] = Field(
        "auto", description="Whether images are already undistorted; 'auto' looks for 'rect' in the topic's name."
    )
    image_timeout_s: float = Field(3.0, gt=0, description="Silence after which the camera is reported as stopped.")


class OutputSettings(Settings):
    """What the relocalizer publishes."""

    pose_rate_hz: float = Field(
        0.0, ge=0, description="Query this often even while AMCL is healthy. 0: only as often as the hand-off needs."
    )
    publish_initial_pose: bool = Field(True, description="Seed AMCL. If false, fixes go to ~/pose alone.")


class RecordSettings(Settings):
    """What the map builder records."""

    append: bool = Field(False, description="Add this drive to an existing map.")
    pose_topic: str = Field("", description="Topic with the base's pose in the map, used instead of TF.")
    start_paused: bool = Field(False, description="Record nothing until ~/resume is called.")
    save_on_exit: bool = Field(True, description="On Ctrl-C, build the map at once, without training.")


RELOCALIZER: tuple[type[Settings], ...] = (
    NodeSettings,
    InputSettings,
    OutputSettings,
    HandoffSettings,
    QuerySettings,
    RuntimeSettings,
)
MAP_BUILDER: tuple[type[Settings], ...] = (NodeSettings, InputSettings, RecordSettings, BuildSettings, RuntimeSettings)
