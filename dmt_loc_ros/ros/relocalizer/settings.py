"""The parameters of the `relocalizer` node. Imports no ROS."""

from pydantic import Field

from dmt_loc_ros.core.settings import QuerySettings, RuntimeSettings, Settings
from dmt_loc_ros.handoff import HandoffSettings
from dmt_loc_ros.ros.common.settings import InputSettings, NodeSettings


class OutputSettings(Settings):
    """What the relocalizer publishes."""

    pose_rate_hz: float = Field(
        0.0, ge=0, description="Query this often even while AMCL is healthy. 0: only as often as the hand-off needs."
    )
    publish_initial_pose: bool = Field(True, description="Seed AMCL. If false, fixes go to ~/pose alone.")
    tf_broadcast: bool = Field(False, description="Take AMCL's place: publish map -> odom, and seed nothing.")
    transform_tolerance: float = Field(1.0, ge=0, le=60, description="Seconds by which that transform is dated ahead.")


class SiteSettings(Settings):
    """What the relocalizer may use beside its cameras and its maps."""

    sequence: bool = Field(True, description="Add up weak frames, and carry a confirmed pose, by odometry.")
    use_scan: bool = Field(True, description="Check poses against the topic 'scan' and the grid, where both exist.")
    grids: str = Field("", description="With several maps: each one's map_server YAML file, as A,B in the same order.")
    docks: str = Field("", description="A YAML file of docks, as Nav2's docking server reads it.")
    remember_pose: bool = Field(True, description="Keep the last pose in a file, and try it after a restart.")
    memory_file: str = Field("", description="That file. Empty: one named after the node, in $ROS_HOME/dmt_loc.")


class UpkeepSettings(Settings):
    """What the relocalizer writes beside its map, in the folder MAP.record."""

    keep_record: bool = Field(True, description="Keep a log, the features of failures, and which landmarks are gone.")
    record_images: bool = Field(False, description="Also keep the images of the last 50 failures.")
    update_map: bool = Field(False, description="Keep images while localized, and update the map from them.")
    update_keyframes: int = Field(500, ge=10, le=10_000, description="Update the map after this many such images.")


RELOCALIZER: tuple[type[Settings], ...] = (
    NodeSettings,
    InputSettings,
    SiteSettings,
    OutputSettings,
    UpkeepSettings,
    HandoffSettings,
    QuerySettings,
    RuntimeSettings,
)
