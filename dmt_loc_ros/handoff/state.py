"""What the hand-off reports."""

from dataclasses import dataclass
from enum import Enum


class State(str, Enum):
    SEARCHING = "searching"
    """No pose is trusted yet."""
    WAITING_FOR_AMCL = "waiting_for_amcl"
    """There is a pose, but nothing subscribes to `initialpose`."""
    CHANGING_FLOOR = "changing_floor"
    """There is a pose, but AMCL has another floor's grid."""
    SEEDED = "seeded"
    """A seed is out, and not yet confirmed."""
    UNCONFIRMED = "unconfirmed"
    """Every attempt went unanswered."""
    LOCALIZED = "localized"
    """The camera or the laser has recently confirmed AMCL's pose."""
    UNVERIFIED = "unverified"
    """Nothing has confirmed AMCL's pose for a while, and nothing offers another."""
    OPERATOR = "operator"
    """Someone else set the pose, and the camera has not vouched for it yet."""
    DISAGREEING = "disagreeing"
    """The camera disagrees with AMCL, on too little evidence to act."""
    KIDNAPPED = "kidnapped"
    """The disagreement has lasted."""
    LOST = "lost"
    """In place of AMCL: the robot had a pose, and the transform has stopped."""


@dataclass(frozen=True)
class Outcome:
    """The answer to a request to relocalize."""

    success: bool
    message: str
