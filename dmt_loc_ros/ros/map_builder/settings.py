"""The parameters of the `map_builder` node. Imports no ROS."""

from pydantic import Field

from dmt_loc_ros.core.settings import BuildSettings, RuntimeSettings, Settings
from dmt_loc_ros.ros.common.settings import InputSettings, NodeSettings


class RecordSettings(Settings):
    """What the map builder records."""

    append: bool = Field(False, description="Add this drive to an existing map.")
    pose_topic: str = Field("", description="Topic with the base's pose in the map, used instead of TF.")
    start_paused: bool = Field(False, description="Record nothing until ~/resume is called.")
    save_on_exit: bool = Field(True, description="On Ctrl-C, build the map at once, without training.")


MAP_BUILDER: tuple[type[Settings], ...] = (NodeSettings, InputSettings, RecordSettings, BuildSettings, RuntimeSettings)
