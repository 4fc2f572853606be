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


RELOCALIZER: tuple[type[Settings], ...] = (
    NodeSettings,
    InputSettings,
    OutputSettings,
    HandoffSettings,
    QuerySettings,
    RuntimeSettings,
)
