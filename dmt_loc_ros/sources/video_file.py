"""A video file."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dmt_loc_ros.core.arrays import Image
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.sources.calibration import camera_in, fitted, scaling_note
from dmt_loc_ros.sources.limits import MAX_IMAGE_PIXELS, check_image_size
from dmt_loc_ros.sources.source import warn_once

SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts")
_OPTIONS = {"format_whitelist": "mov,matroska,avi,mpegts", "protocol_whitelist": "none"}
"""FFmpeg goes by a file's content. A playlist under a video's name would make it open other files and addresses."""


class VideoFile:
    """Without a calibration, which would describe the sensor's own pixels, it is turned as a player shows it."""

    def __init__(self, path: Path, settings: SourceSettings) -> None:
        self.name, self._path, self._start_s = str(path), path, settings.video_start_s
        self.warnings: list[str] = []
        self._camera = camera_in(path.parent, settings)
        with self._opened() as stream:
            self.count: int | None = stream.frames or None
        if next(self.frames(), None) is None:
            raise SourceError(f"{path} has no picture that can be decoded")

    def frames(self) -> Iterator[Frame]:
        first_s, last_s = None, -np.inf
        for picture in self._pictures():
            if picture.time is not None and picture.time > last_s:
                first_s, last_s = picture.time if first_s is None else first_s, picture.time
                camera = self._fitted((picture.width, picture.height))
                read = partial(_pixels, picture, 0 if camera else round(picture.rotation / 90))
                yield Frame(self._start_s + last_s - first_s, read, camera)

    def _pictures(self) -> Iterator[Any]:
        import av

        with self._opened() as stream:
            stream.codec_context.options = {"max_pixels": str(MAX_IMAGE_PIXELS)}
            try:
                yield from (picture for picture in stream.container.decode(stream) if not picture.is_corrupt)
            except (av.FFmpegError, IndexError) as error:  # PyAV raises the second for a stream that starts late.
                warn_once(self.warnings, f"{self._path} is damaged, and is used up to there: {error}")

    def _fitted(self, size: tuple[int, int]) -> Camera | None:
        check_image_size(*size)
        if self._camera and size != (self._camera.width, self._camera.height):
            warn_once(self.warnings, scaling_note(self._camera, size))
        return self._camera and fitted(self._camera, size)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        import av  # Slow to load, and most sources need none of it.

        with self._path.open("rb") as file:
            try:
                container = av.open(file, "r", container_options=_OPTIONS, metadata_errors="replace")
            except (av.FFmpegError, OSError, ValueError):
                raise SourceError(f"{self._path} is damaged, or is no MP4, Matroska, AVI or MPEG-TS video") from None
            with container:
                if not container.streams.video or container.streams.video[0].codec_context is None:
                    raise SourceError(f"{self._path} has no video that FFmpeg can decode")
                yield container.streams.video[0]


def _pixels(picture: Any, quarter_turns: int) -> Image:
    return np.ascontiguousarray(np.rot90(picture.to_ndarray(format="rgb24"), quarter_turns))
