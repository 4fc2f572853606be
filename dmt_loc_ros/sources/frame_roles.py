"""Which frames of a TF tree are the base, the odometry and the map (REP 105)."""

from collections.abc import Sequence

_BASES = ("base_footprint", "base_link", "base")
_MAPS = ("map", "world")


def leaf(name: str) -> str:
    """A frame's or topic's name without its namespace."""
    return name.rsplit("/", 1)[-1]


def is_base(name: str) -> bool:
    return leaf(name) in _BASES or name.endswith(("_base_footprint", "_base_link"))


def is_odom(name: str) -> bool:
    return "odom" in leaf(name)


def find_odom(ancestry: Sequence[str]) -> str | None:
    """`ancestry` runs from the camera up to the root."""
    return next((name for name in ancestry[1:] if is_odom(name)), None)


def find_map(ancestry: Sequence[str]) -> str | None:
    return next((name for wanted in _MAPS for name in ancestry[1:] if leaf(name) == wanted), None)


def find_base(ancestry: Sequence[str], odom: str | None = None) -> str | None:
    """The highest frame that is named like a base; failing that, the one that odometry moves."""
    named = [name for name in ancestry if leaf(name) in _BASES] or [name for name in ancestry if is_base(name)]
    if named:
        return named[-1]
    odom = odom or find_odom(ancestry)
    return ancestry[ancestry.index(odom) - 1] if odom in ancestry[1:] else None
