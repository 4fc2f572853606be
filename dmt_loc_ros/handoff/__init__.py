"""How the belief's pose reaches Nav2: as a seed for AMCL, or in its place. No ROS here: time is passed in."""

from dmt_loc_ros.handoff.navigation import Navigation
from dmt_loc_ros.handoff.policy import Policy
from dmt_loc_ros.handoff.seed import Seed
from dmt_loc_ros.handoff.seeding import Handoff
from dmt_loc_ros.handoff.settings import HandoffSettings
from dmt_loc_ros.handoff.state import Outcome, State
from dmt_loc_ros.laser.grid import OccupancyGrid

__all__ = ["Handoff", "HandoffSettings", "Navigation", "OccupancyGrid", "Outcome", "Policy", "Seed", "State"]
