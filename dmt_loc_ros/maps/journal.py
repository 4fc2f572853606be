"""A crash-safe record of keyframes, from which a map is built: one file that only ever grows."""

import fcntl
import os
import re
import shlex
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.errors import ImageError, MapError, SourceError
from dmt_loc_ros.core.files import sync
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.motion import Motion
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.laser.registration import walls_of
from dmt_loc_ros.maps import limits
from dmt_loc_ros.maps.files import Damage, OpenFile, write_all
from dmt_loc_ros.maps.grid_table import grid_in, grid_table
from dmt_loc_ros.maps.journal_entry import Entry, pose_of

VERSION = 1
_MAGIC = b"dmt-loc-journal "
_HEADER = _MAGIC + b"%d\n" % VERSION
_MARKER = b"\xd3KF\n"
_PREFIX = struct.Struct("<4sII")
"""The marker, then the size and CRC-32 of the entry that follows."""
_PREFIX_SIZE = _PREFIX.size + 4
"""With the prefix's own CRC-32."""
_MAX_ENTRY_BYTES = 2**29


def journal_path(map_path: Path | str) -> Path:
    """Beside the map, so that rebuilding the map never touches it."""
    path = Path(os.path.normpath(Path(map_path).expanduser().absolute()))
    return path.parent / f"{path.name}.journal"


def is_journal(path: Path | str) -> bool:
    with suppress(OSError):
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                return file.read(len(_MAGIC)) == _MAGIC
    return False


def journal_advice(journal: Path, map_path: Path) -> str:
    return f"Finish it with: {shlex.join(['dmt-loc', 'build', str(journal), '-o', str(map_path)])}"


class JournalWriter:
    """Each keyframe is on disk when `add` returns. Opening an existing journal continues it."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        try:
            with ExitStack() as stack:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self._file = stack.enter_context(self.path.open("a+b", buffering=0))
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self._count, self._end = self._resume()
                self._earlier = self._count
                stack.pop_all()
        except BlockingIOError:
            raise MapError(f"Another process is recording to {self.path}. Stop it, or choose another map.") from None
        except OSError as error:
            raise self._failure(error) from None
        except SourceError as error:
            raise MapError(str(error)) from None

    def __len__(self) -> int:
        return self._count

    def __enter__(self) -> "JournalWriter":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def add(self, frame: Frame, token: Array | None = None, grid: OccupancyGrid | None = None) -> None:
        """After an error the journal is as it was, and adding may be tried again.

        `grid` is the robot's, if that has changed since it was last given.
        """
        if self._count >= limits.MAX_KEYFRAMES:
            raise MapError(f"{self.path} has reached the limit of {limits.MAX_KEYFRAMES:,} keyframes. Save the map.")
        further = {} if grid is None else {"walls": walls_of(grid), **grid_table(grid)}
        if self._count == self._earlier:
            further["start"] = np.empty(0, np.uint8)
        record = frame_record(Entry.of(frame, token, **further).encode())
        try:
            self._file.truncate(self._end)  # Drops a torn tail.
            write_all(self._file, record)
            os.fsync(self._file.fileno())
        except OSError as error:
            raise self._failure(error) from None
        self._count, self._end = self._count + 1, self._end + len(record)

    def close(self) -> None:
        self._file.close()

    def _resume(self) -> tuple[int, int]:
        if _HEADER.startswith(os.pread(self._file.fileno(), len(_HEADER) + 1, 0)):  # New, or torn at birth.
            self._file.truncate(0)
            write_all(self._file, _HEADER)
            os.fsync(self._file.fileno())
            sync(self.path.parent)
        scan = _scan(_open(self.path))
        return len(scan.offsets), scan.end

    def _failure(self, error: OSError) -> MapError:
        return MapError(
            f"The journal {self.path} cannot be written: {error.strerror or error}. "
            "What it already holds is safe. Check the disk's free space and the folder's permissions."
        )


class JournalSource:
    """The intact keyframes that a journal held when it was opened, in the order they were recorded."""

    def __init__(self, path: Path | str) -> None:
        self._path = Path(path)
        self._file = _open(self._path)
        scan = _scan(self._file)
        self._offsets, self._of_grid, self.walls = scan.offsets, scan.of_grid, scan.of_grid.get("walls")
        self.name = self._path.name
        self.count: int | None = len(scan.offsets)
        self.warnings: list[str] = []
        if scan.damaged:
            self.warnings.append(f"{self.name} is damaged in {scan.damaged} place(s), whose keyframes are left out.")
        if scan.end < len(self._file):
            self.warnings.append(f"{self.name} ends in an unfinished keyframe; the {self.count} before it are used.")
        if not scan.offsets:
            raise SourceError(
                f"The journal {path} holds no keyframes. Record while the robot has odometry, or a pose in the map."
            )

    @property
    def grid(self) -> OccupancyGrid | None:
        """The last that was recorded. A journal of release 0.2 has only its `walls`: some obstacles (n, 2)."""
        with suppress(Damage):
            return grid_in(self._of_grid)
        return None

    def frames(self) -> Iterator[Frame]:
        return (frame for frame, _ in self.entries())

    def entries(self) -> Iterator[tuple[Frame, Array | None]]:
        """Each frame with the token recorded for it, if any."""
        session = 0
        for offset in self._offsets:
            try:
                entry = _entry_at(self._file, offset)
            except Damage as damage:
                raise SourceError(f"The journal {self._path} changed while it was read: {damage}.") from None
            session += "start" in entry.arrays and offset != self._offsets[0]
            yield self._frame(entry, offset, session), entry.arrays.get("token")

    def _frame(self, entry: Entry, offset: int, session: int) -> Frame:
        facts = entry.facts
        frame = Frame(
            stamp=facts.stamp,
            read_image=partial(self._pixels, offset, Entry.image),
            camera=facts.camera,
            read_depth=partial(self._pixels, offset, Entry.depth) if "depth" in entry.arrays else None,
            map_from_camera=pose_of(facts.map_from_camera),
            base_from_camera=pose_of(facts.base_from_camera),
            odom_from_camera=pose_of(facts.odom_from_camera),
            position_sigma_m=facts.position_sigma_m,
            names=facts.names,
            session=session,
            read_scan=entry.arrays["scan"].copy if "scan" in entry.arrays else None,
        )
        return Motion(entry.arrays["motion"]).attached(frame) if "motion" in entry.arrays else frame

    def _pixels(self, offset: int, decode: Callable[[Entry], Array]) -> Array:
        try:
            return decode(_entry_at(self._file, offset))
        except Damage as damage:
            raise ImageError(f"The keyframe at byte {offset} of {self.name} is damaged: {damage}.") from None


def frame_record(payload: bytes) -> bytes:
    prefix = _PREFIX.pack(_MARKER, len(payload), zlib.crc32(payload))
    return prefix + struct.pack("<I", zlib.crc32(prefix)) + payload


@dataclass
class _Scan:
    offsets: list[int] = field(default_factory=list)
    end: int = len(_HEADER)
    """Of the last intact record."""
    damaged: int = 0
    of_grid: dict[str, Array] = field(default_factory=dict)
    """The arrays of the last record that has a grid."""


def _scan(file: OpenFile) -> _Scan:
    """Find the intact records, looking for the next marker after each damaged one."""
    scan = _Scan()
    position = scan.end
    while (offset := file.find(_MARKER, position)) >= 0:
        position = offset + 1
        with suppress(Damage):
            position = offset + _PREFIX_SIZE + _prefix_at(file, offset)[0]
            arrays = _entry_at(file, offset).arrays
            scan.of_grid = arrays if "walls" in arrays else scan.of_grid
            scan.offsets.append(offset)
            scan.damaged += offset != scan.end
            scan.end = position
    return scan


def _prefix_at(file: OpenFile, offset: int) -> tuple[int, int]:
    prefix = file.read(offset, _PREFIX_SIZE)
    _, size, crc32 = _PREFIX.unpack_from(prefix)
    if struct.pack("<I", zlib.crc32(prefix[:-4])) != prefix[-4:] or size > _MAX_ENTRY_BYTES:
        raise Damage("its prefix fails its checksum")
    return size, crc32


def _entry_at(file: OpenFile, offset: int) -> Entry:
    return Entry.decode(file.read(offset + _PREFIX_SIZE, *_prefix_at(file, offset)))


def _open(path: Path) -> OpenFile:
    try:
        file = OpenFile(path.resolve())
        header = re.match(re.escape(_MAGIC) + rb"([1-9]\d{0,8})\n", file.read(0, min(len(file), 32)))
    except (Damage, OSError) as error:
        raise SourceError(f"The journal {path} cannot be read: {error}.") from None
    if header is None:
        raise SourceError(f"{path} is not a dmt-loc journal. Move it away, or choose another path.")
    if int(header[1]) > VERSION:
        raise SourceError(
            f"The journal {path} is in the newer format 'dmt-loc-journal' version {int(header[1])}, "
            f"and this release reads up to version {VERSION}. Upgrade dmt_loc_ros."
        )
    return file
