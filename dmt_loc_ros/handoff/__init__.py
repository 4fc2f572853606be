"""When to tell AMCL where the robot is. No ROS here: time and messages are passed in."""

from dmt_loc_ros.handoff.policy import Handoff
from dmt_loc_ros.handoff.seed import Seed
from dmt_loc_ros.handoff.settings import HandoffSettings
from dmt_loc_ros.handoff.state import Outcome, State
from dmt_loc_ros.laser.grid import OccupancyGrid

__all__ = ["Handoff", "HandoffSettings", "OccupancyGrid", "Outcome", "Seed", "State"]
