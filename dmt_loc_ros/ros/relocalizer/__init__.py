"""The `relocalizer` node and its parts."""


def main() -> None:
    """The console script. It imports ROS only when called, so that the settings can be read without it."""
    from dmt_loc_ros.ros.common.process import run
    from dmt_loc_ros.ros.relocalizer.node import Relocalizer

    run(Relocalizer)
