"""Several cameras of one robot, read as one source."""

import heapq
from collections.abc import Callable, Iterator

from dmt_loc_ros.core.errors import SettingsError, SourceError
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.sources.source import Source, warn_once

MOST_CAMERAS = 8


def for_each_camera(**lists: str) -> list[dict[str, str]]:
    """Splits settings at their commas. The first names the cameras, and any other that is set has an entry for each."""
    (first, cameras), *_ = (
        parts := {name: [n.strip() for n in text.split(",")] for name, text in lists.items()}
    ).items()
    if len(cameras) > MOST_CAMERAS:
        raise SettingsError(f"{first} names {len(cameras)} cameras, and the limit is {MOST_CAMERAS}")
    if len(cameras) > 1 and (len(set(cameras)) < len(cameras) or not all(cameras)):
        raise SettingsError(f"{first} = {lists[first]!r}: name each camera once, as in /front/image,/rear/image")
    for name, entries in parts.items():
        if lists[name] and len(entries) != len(cameras):
            raise SettingsError(f"{name} = {lists[name]!r}: give as many entries as {first} has. Some may be empty")
    return [{name: parts[name][index] if lists[name] else "" for name in lists} for index in range(len(cameras))]


def camera_settings(settings: SourceSettings) -> list[SourceSettings]:
    names = "image_topic", "camera_info_topic", "depth_topic", "camera_frame_id"
    return [settings.model_copy(update=own) for own in for_each_camera(**{n: getattr(settings, n) for n in names})]


def shared_frame(first: str, second: str, frame: str) -> str:
    return f"{first} and {second} both name the frame '{frame}': set camera_frame_id to each one's own, as A,B"


class RigSource:
    """A camera that fails becomes a warning, as long as another one works."""

    def __init__(self, cameras: list[SourceSettings], open_camera: Callable[[SourceSettings], Source]) -> None:
        self.warnings: list[str] = []
        self._cameras: dict[str, Source] = {}
        for settings in cameras:
            try:
                self._cameras[settings.image_topic] = open_camera(settings)
            except SourceError as error:
                self._leave_out(settings.image_topic, error)
        if not self._cameras:
            raise SourceError("; ".join(self.warnings))
        self.name = next(iter(self._cameras.values())).name
        self.count: int | None = sum(source.count or 0 for source in self._cameras.values())

    def frames(self) -> Iterator[Frame]:
        topics: dict[str, str] = {}
        for topic, frame in heapq.merge(*map(self._frames_of, self._cameras), key=lambda entry: entry[1].stamp):
            if (other := topics.setdefault(frame.names.camera, topic)) != topic:
                raise SourceError(shared_frame(other, topic, frame.names.camera))
            yield frame
        if not topics:
            raise SourceError("; ".join(self.warnings))

    def _frames_of(self, topic: str) -> Iterator[tuple[str, Frame]]:
        try:
            yield from ((topic, frame) for frame in self._cameras[topic].frames())
        except SourceError as error:
            self._leave_out(topic, error)
        for warning in self._cameras[topic].warnings:
            warn_once(self.warnings, f"{topic}: {warning}")

    def _leave_out(self, topic: str, error: SourceError) -> None:
        warn_once(self.warnings, f"the camera {topic} is left out: {error}")
