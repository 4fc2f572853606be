"""A video file."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dmt_loc_ros.core.arrays import Image
from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.sources.calibration import camera_in, fitted, scaling_note, turned_upright
from dmt_loc_ros.sources.limits import MAX_IMAGE_PIXELS, check_image_size
from dmt_loc_ros.sources.source import warn_once

SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts")
_OPTIONS = {"format_whitelist": "mov,matroska,avi,mpegts", "protocol_whitelist": "none"}
"""FFmpeg goes by a file's content. A playlist under a video's name would make it open other files and addresses."""


class VideoFile:
    """It is turned as a player shows it, and its calibration with it."""

    def __init__(self, path: Path, settings: SourceSettings) -> None:
        self.name, self._path, self._start_s = str(path), path, settings.video_start_s
        self.warnings: list[str] = []
        self._camera = camera_in(path.parent, settings)
        with self._opened() as stream:
            self.count: int | None = stream.frames or None
        if next(self.frames(), None) is None:
            raise SourceError(f"{path} has no picture that can be decoded")

    def frames(self) -> Iterator[Frame]:
        first_s, last_s, total, given = None, -np.inf, 0, 0
        for time_s, picture in self._pictures():
            total += 1
            if time_s is not None and time_s > last_s and not picture.is_corrupt:
                first_s, last_s, given = time_s if first_s is None else first_s, time_s, given + 1
                yield self._frame(self._start_s + last_s - first_s, picture)
        if given < total:
            lost = f"skipped {total - given} of {total} frames of {self._path}"
            warn_once(self.warnings, f"{lost} that are damaged, or have no time of their own")

    def _pictures(self) -> Iterator[tuple[float | None, Any]]:
        import av

        with self._opened() as stream:
            stream.codec_context.options = {"max_pixels": str(MAX_IMAGE_PIXELS)}
            times = _DisplayTimes()
            try:
                for packet in self._packets(stream):
                    times.add(packet)
                    for picture in packet.decode():
                        ticks = times.of(picture)
                        yield None if ticks is None else float(ticks * stream.time_base), picture
            except (av.FFmpegError, IndexError) as error:  # PyAV raises the second for a stream that starts late.
                warn_once(self.warnings, f"{self._path} is damaged, and is used up to there: {error}")

    def _packets(self, stream: Any) -> Iterator[Any]:
        """On one timeline. MPEG-TS files can be joined end to end, and the clock then starts again with each."""
        kind, offset, latest = stream.container.format.name, 0, None
        period = round(1 / ((stream.guessed_rate or 25) * stream.time_base))
        for packet in stream.container.demux(stream):
            if kind == "avi":  # It stores no other time, and FFmpeg guesses this one.
                packet.pts = packet.dts
            elif kind == "mpegts" and packet.pts is not None:
                if packet.is_keyframe and latest is not None and packet.pts + offset <= latest:
                    offset = latest + period - packet.pts
                    warn_once(self.warnings, f"{self._path} is several videos: each is taken to follow without a pause")
                packet.pts += offset
                latest = packet.pts if latest is None else max(latest, packet.pts)
            yield packet

    def _frame(self, stamp: float, picture: Any) -> Frame:
        size, tagged = (picture.width, picture.height), round(picture.rotation / 90) % 4
        check_image_size(*size)
        read = partial(_pixels, picture, tagged)
        if self._camera is None:
            return Frame(stamp, read)
        camera, turns = turned_upright(self._camera, size, tagged, self.warnings)
        shown = (size[1], size[0]) if tagged % 2 else size
        if shown != (camera.width, camera.height):
            warn_once(self.warnings, scaling_note(camera, shown))
        return Frame(stamp, read, fitted(camera, shown), quarter_turns=turns)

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


class _DisplayTimes:
    """When each picture is shown, in the stream's ticks.

    AVI, and what was copied out of it, times its packets in the order of decoding, which B-frames leave. So until the
    packets' times are seen out of order, the pictures take them in turn.
    """

    def __init__(self) -> None:
        self._waiting: deque[int] = deque()
        self._last, self._in_order = -np.inf, True

    def add(self, packet: Any) -> None:
        if packet.pts is not None and self._in_order:
            self._in_order, self._last = packet.pts >= self._last, packet.pts
            if not packet.is_discard:
                self._waiting.append(packet.pts)

    def of(self, picture: Any) -> int | None:
        from av.video.frame import PictureType

        if picture.pts is None or not self._in_order:
            return picture.pts
        if picture.pict_type != PictureType.B:  # Earlier packets have all been shown by now, or gave no picture.
            while self._waiting and self._waiting[0] < picture.pts:
                self._waiting.popleft()
        return self._waiting.popleft() if self._waiting else None


def _pixels(picture: Any, quarter_turns: int) -> Image:
    return np.ascontiguousarray(np.rot90(picture.to_ndarray(format="rgb24"), quarter_turns))
