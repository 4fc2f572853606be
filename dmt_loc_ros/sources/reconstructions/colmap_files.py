"""The cameras and images of a COLMAP model, from its text or binary files."""

import os
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.sources.limits import MAX_PHOTOS
from dmt_loc_ros.sources.reconstructions.colmap_cameras import from_colmap, model_called
from dmt_loc_ros.sources.tables import stream_lines

_LONGEST_NAME = 4096
_OBSERVATION_BYTES = 24
_GAP = r"[\s,]+"
"""COLMAP writes a space. kapture writes a comma too, which COLMAP reads."""


@dataclass(frozen=True)
class Registered:
    name: str
    camera_id: int
    camera_from_world: tuple[float, ...]
    """qw qx qy qz tx ty tz"""


def read_cameras(path: Path) -> dict[int, Camera]:
    return dict(_read(path, _binary_cameras if path.suffix == ".bin" else _text_cameras))


def read_images(path: Path) -> list[Registered]:
    return _read(path, _binary_images if path.suffix == ".bin" else _text_images)


def _read(path: Path, parse: Any) -> list[Any]:
    try:
        if path.suffix == ".bin":
            with path.open("rb") as file:
                return list(parse(file))
        with path.open(encoding="utf-8-sig") as text:
            return list(parse(stream_lines(text)))
    except UnicodeDecodeError:
        raise SourceError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except struct.error:
        raise SourceError(f"{path} is cut short or damaged") from None
    except SourceError as error:
        raise SourceError(f"{path}: {error}") from None


def _text_cameras(lines: Iterator[str]) -> Iterator[tuple[int, Camera]]:
    for number, line in enumerate(lines, 1):
        if _is_row(line):
            try:
                key, model, width, height, *values = re.split(_GAP, line.strip())
                yield int(key), from_colmap(model_called(model), int(width), int(height), list(map(float, values)))
            except ValueError:
                raise SourceError(f"line {number} is not 'CAMERA_ID MODEL WIDTH HEIGHT PARAMS'") from None


def _text_images(lines: Iterator[str]) -> Iterator[Registered]:
    """An image's second line lists its observations, and may be empty. Editors and scripts often drop it then."""
    observations_next = False
    for number, line in enumerate(lines, 1):
        if not _is_row(line):
            continue
        cells = re.split(_GAP, line.strip(), maxsplit=9)
        if observations_next and re.fullmatch(r"[-+\d.eE\s,]+", cells[-1][:100]):
            observations_next = False
            continue
        try:
            yield Registered(cells[9], int(cells[8]), tuple(map(float, cells[1:8])))
        except (ValueError, IndexError):
            raise SourceError(f"line {number} is not 'IMAGE_ID QW QX QY QZ TX TY TZ CAMERA_ID NAME'") from None
        observations_next = True


def _is_row(line: str) -> bool:
    return line.strip()[:1] not in ("", "#")


def _binary_cameras(file: BinaryIO) -> Iterator[tuple[int, Camera]]:
    for _ in range(_count(file)):
        key, number, width, height = _take(file, "<IiQQ")
        model = model_called(number)
        yield key, from_colmap(model, width, height, _take(file, f"<{model.parameters}d"))


def _binary_images(file: BinaryIO) -> Iterator[Registered]:
    size = os.fstat(file.fileno()).st_size
    for _ in range(_count(file)):
        _, *pose, camera_id = _take(file, "<I7dI")
        start = file.tell()
        name = file.read(_LONGEST_NAME).partition(b"\0")[0]
        file.seek(start + len(name) + 1)
        if (end := _take(file, "<Q")[0] * _OBSERVATION_BYTES + file.tell()) > size:
            raise struct.error
        file.seek(end)
        yield Registered(os.fsdecode(name), camera_id, tuple(pose))


def _count(file: BinaryIO) -> int:
    if (count := _take(file, "<Q")[0]) > MAX_PHOTOS:
        raise SourceError(f"it claims {count:,} entries, and the limit is {MAX_PHOTOS:,}")
    return int(count)


def _take(file: BinaryIO, layout: str) -> tuple[Any, ...]:
    return struct.unpack(layout, file.read(struct.calcsize(layout)))
