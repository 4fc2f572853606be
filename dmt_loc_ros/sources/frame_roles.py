"""Which frames of a TF tree are the base, the odometry and the map (REP 105)."""

import re
from collections.abc import Sequence

from dmt_loc_ros.sources.transform_buffer import TransformBuffer

_BASES = ("base_footprint", "base_link", "base")
_MAPS = ("map", "world")
_CAMERA = re.compile("cam|optical|rgb|zed|oak|realsense|kinect")


def leaf(name: str) -> str:
    """A frame's or topic's name without its namespace."""
    return name.rsplit("/", 1)[-1]


def is_base(name: str) -> bool:
    return leaf(name) in _BASES or name.endswith(("_base_footprint", "_base_link"))


def is_odom(name: str) -> bool:
    return "odom" in leaf(name)


def is_camera(name: str) -> bool:
    return bool(_CAMERA.search(leaf(name).lower()))


def find_odom(ancestry: Sequence[str]) -> str | None:
    """`ancestry` runs from the camera up to the root."""
    return next((name for name in ancestry[1:] if is_odom(name)), None)


def find_map(ancestry: Sequence[str]) -> str | None:
    return next((name for wanted in _MAPS for name in ancestry[1:] if leaf(name) == wanted), None)


def find_base(tree: TransformBuffer, camera: str, odom: str | None = None) -> str | None:
    """The highest frame that is named like a base; failing that, the one that odometry moves."""
    ancestry = tree.ancestry(camera)
    named = (
        [name for name in ancestry if leaf(name) in _BASES]
        or _bases_below(tree, ancestry)
        or [name for name in ancestry if is_base(name)]
    )
    if named:
        return named[-1]
    odom = odom or find_odom(ancestry)
    return ancestry[ancestry.index(odom) - 1] if odom in ancestry[1:] else None


def _bases_below(tree: TransformBuffer, ancestry: Sequence[str]) -> list[str]:
    """A camera that tracks its own motion, as a ZED does, has the robot fixed below its link. The highest is last."""
    found = []
    for base in (name for name in tree.frames if leaf(name) in _BASES):
        chain = tree.ancestry(base)
        branch = [name for name in chain if name not in ancestry]
        joint = chain[len(branch)] if len(branch) < len(chain) else ""
        if is_camera(joint) and not is_odom(joint) and not any(map(tree.moves, branch)):
            found.append((len(chain), base))
    return [base for _, base in sorted(found, reverse=True)]
