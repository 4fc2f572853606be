"""The settings that both nodes have. Imports no ROS."""

from typing import Literal

from pydantic import Field

from dmt_loc_ros.core.settings import Settings


class NodeSettings(Settings):
    """The map and the lifecycle."""

    map: str = Field("", description="The map's folder. The relocalizer takes one for each floor, as A,B.")
    autostart: bool = Field(True, description="Configure and activate at once, without a lifecycle manager.")


class InputSettings(Settings):
    """The robot's frames and cameras. Other topics are chosen by remapping."""

    image: str = Field("", description="The image topics of a rig, as A,B. Empty: the topic 'image', which you remap.")
    camera_info: str = Field("", description="Their CameraInfo topics, as A,B. Empty: the one beside each image.")
    global_frame_id: str = Field("", description="The map's frame. Empty: the one stored in the map, or found in TF.")
    odom_frame_id: str = Field("", description="The odometry frame. Empty: found in TF.")
    base_frame_id: str = Field("", description="The robot's base frame, as AMCL has it. Empty: found in TF.")
    camera_frame_id: str = Field("", description="The camera's frame in TF. Empty: the one that the images name.")
    camera_axes: Literal["optical", "body"] = Field(
        "optical", description="The axes of the camera's frame: 'optical' has z forward, 'body' x forward and z up."
    )
    rectification: Literal["auto", "raw", "rectified"] = Field(
        "auto", description="Whether images are already undistorted; 'auto' looks for 'rect' in the topic's name."
    )
    image_timeout_s: float = Field(3.0, gt=0, description="Silence after which the camera is reported as stopped.")
