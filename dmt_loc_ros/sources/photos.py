"""One photo, or a folder of them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from dmt_loc_ros.core.errors import ImageError, SourceError
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.sources.calibration import camera_in
from dmt_loc_ros.sources.collection import stamped
from dmt_loc_ros.sources.picture_source import PictureSource, Shot
from dmt_loc_ros.sources.pictures import focal_in_35_mm, read_picture

SUFFIXES = (".jpg", ".jpeg", ".png", ".ppm", ".pgm", ".bmp", ".tif", ".tiff", ".webp", ".heic", ".heif")
"""The last two cannot be read, and are listed so that the message says why."""
_FILM_DIAGONAL_MM = 43.27


def photos_at(path: Path) -> list[Path]:
    """Hidden files are left out, such as those that macOS puts beside each photo."""
    files = [file for file in path.iterdir() if not file.name.startswith(".")] if path.is_dir() else [path]
    return [file for file in files if file.suffix.lower() in SUFFIXES and file.is_file()]


class PhotoSource(PictureSource):
    """Without a calibration, which would describe the sensor's own pixels, each is turned as a viewer shows it."""

    def __init__(self, path: Path, settings: SourceSettings, *, poses: bool) -> None:
        if poses:
            raise SourceError(
                f"{path} holds photos without poses, which `dmt-loc localize` takes. For a map, reconstruct them with "
                "COLMAP and give its model, or give `dmt-loc build` their trajectory with --poses"
            )
        self._folder = path if path.is_dir() else path.parent
        camera, files = camera_in(self._folder, settings), stamped(file.name for file in photos_at(path))
        super().__init__(str(path), [Shot(stamp, self._folder / name, camera, name=name) for stamp, name in files], [])

    def frames(self) -> Iterator[Frame]:
        for frame in super().frames():
            if frame.camera is None:
                file = self._folder / frame.file
                frame = replace(frame, read_image=partial(read_picture, file, upright=True))
                with suppress(ImageError):
                    if focal_mm := focal_in_35_mm(file):
                        frame = replace(frame, focal_in_diagonals=focal_mm / _FILM_DIAGONAL_MM)
            yield frame
