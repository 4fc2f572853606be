"""The `relocalizer` node and its parts."""

from dmt_loc_ros.core.heap import share_one_heap
from dmt_loc_ros.ros.common.script import importing_ros


def main() -> None:
    """The console script. It imports ROS only when called, so that the settings can be read without it."""
    share_one_heap()
    with importing_ros("relocalizer"):
        from dmt_loc_ros.ros.common.process import run
        from dmt_loc_ros.ros.relocalizer.node import Relocalizer

    run(Relocalizer)
