"""ros2 launch dmt_loc_ros relocalize.launch.py map:=MAP"""

from dmt_loc_ros.ros.common.launching import describe_launch
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return describe_launch(
        "relocalizer",
        topics={
            "amcl_pose": "AMCL's pose. If nothing publishes it, 'pose' is read, which Beluga and slam_toolbox use.",
            "initialpose": "Where seeds go.",
            "scan": "The laser's LaserScan topic. Optional.",
        },
    )
