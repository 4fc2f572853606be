"""Reads every image of a source, for the commands that answer each one."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from dmt_loc_ros.core.errors import ImageError, SourceError
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.sources.source import Source, warn_once


def read_frames(source: Source) -> Iterator[Frame]:
    """Every frame, decoded once. Unreadable images end in a warning that says why, or an error if all are so."""
    total, unreadable, first = 0, 0, ""
    for frame in source.frames():
        frame = replace(frame, read_image=cache(frame.read_image))
        total += 1
        try:
            frame.read_image()
        except ImageError as error:
            unreadable, first = unreadable + 1, first or str(error)
        yield frame
    if unreadable and unreadable == total:
        raise SourceError(f"none of the {total} images of {source.name} can be read: {first}")
    if unreadable:
        warn_once(source.warnings, f"{unreadable} of {total} images could not be read. The first: {first}")
