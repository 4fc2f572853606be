"""When to tell AMCL where the robot is. No ROS here: time and messages are passed in."""

from dmt_loc_ros.localization.handoff.grid import OccupancyGrid
from dmt_loc_ros.localization.handoff.policy import Handoff
from dmt_loc_ros.localization.handoff.seed import Seed
from dmt_loc_ros.localization.handoff.settings import HandoffSettings
from dmt_loc_ros.localization.handoff.state import Outcome, State

__all__ = ["Handoff", "HandoffSettings", "OccupancyGrid", "Outcome", "Seed", "State"]
