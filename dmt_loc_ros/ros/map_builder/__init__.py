"""The `map_builder` node and its parts."""

from dmt_loc_ros.ros.common.script import importing_ros


def main() -> None:
    """The console script. It imports ROS only when called, so that the settings can be read without it."""
    with importing_ros("map_builder"):
        from dmt_loc_ros.ros.common.process import run
        from dmt_loc_ros.ros.map_builder.node import MapBuilder

    run(MapBuilder)
