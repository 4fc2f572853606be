"""What every kind of recording offers."""

from collections.abc import Iterator
from typing import Protocol

from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.frame import Frame


class NoPoses(SourceError):
    """Poses were asked for, and the recording has none at all."""


class Source(Protocol):
    """A sequence of frames."""

    name: str
    count: int | None
    """How many frames to expect, at most."""
    warnings: list[str]
    """What was skipped, repaired or assumed. It may grow while frames are read."""

    def frames(self) -> Iterator[Frame]:
        """Stream the frames in time order. May be called again."""
        ...


def warn_once(warnings: list[str], text: str) -> None:
    """Reading a source twice must not repeat its warnings."""
    if text not in warnings:
        warnings.append(text)
