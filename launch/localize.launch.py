"""ros2 launch dmt_loc_ros localize.launch.py map:=MAP grid:=GRID.yaml, in place of Nav2's localization_launch.py"""

from dmt_loc_ros.ros.common.launching import describe_launch
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return describe_launch(
        "relocalizer",
        topics={
            "amcl_pose": "Where the pose goes, for the tools that expect AMCL.",
            "initialpose": "Where an operator's pose comes from.",
            "scan": "The laser's LaserScan topic. Optional.",
        },
        in_place_of_amcl=True,
    )
