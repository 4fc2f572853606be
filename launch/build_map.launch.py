"""ros2 launch dmt_loc_ros build_map.launch.py map:=MAP"""

from dmt_loc_ros.ros.common.launching import describe_launch
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return describe_launch(
        "map_builder",
        topics={"depth": "Depth topic, aligned to the image. Optional; 'false' uses no depth."},
        exit_time_s=600,  # After Ctrl-C the node builds the map. Launch would allow it five seconds.
    )
