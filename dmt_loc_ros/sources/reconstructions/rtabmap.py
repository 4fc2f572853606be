"""An RTAB-Map database, with the poses of its optimised graph."""

import math
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cache, partial
from pathlib import Path

import numpy as np

from dmt_loc_ros.core.arrays import Array, Depth, Pose
from dmt_loc_ros.core.errors import ImageError, SourceError
from dmt_loc_ros.core.frame import Frame, FrameNames
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.sources.pictures import fit_depth, picture_size, read_picture
from dmt_loc_ros.sources.reconstructions.rtabmap_blobs import read_depth, read_models, read_poses
from dmt_loc_ros.sources.source import warn_once

SUFFIX = ".db"
_OLDEST = 0, 18
_TABLES = "Admin", "Node", "Data"


class RtabmapSource:
    """The images of a node with several cameras lie side by side."""

    def __init__(self, path: Path, settings: SourceSettings, *, poses: bool, depth: bool) -> None:
        self.name, self._path, self._depth, self._raw = str(path), path, depth, settings.rectification == "raw"
        self._base = settings.base_frame_id or "base_link"
        self._map = settings.global_frame_id or FrameNames.map
        self.warnings: list[str] = []
        with self._opened() as database:
            _require_plain_tables(database)
            self._poses = _optimised_poses(database) if poses else None
            rows = database.execute("SELECT id, stamp FROM Node JOIN Data USING (id) WHERE length(image) ORDER BY id")
            nodes = [(key, stamp) for key, stamp in rows if isinstance(stamp, float) and math.isfinite(stamp)]
        if not nodes:
            raise SourceError(f"{path} holds no camera images: map with a camera, and with Mem/BinDataKept true")
        self._nodes = [node for node in nodes if self._poses is None or self._poses.get(node[0]) is not None]
        if not self._nodes:
            raise SourceError(f"{path}: no node of its optimised graph has an image")
        if left_out := len(nodes) - len(self._nodes):
            self.warnings.append(
                f"skipped {left_out} of {len(nodes)} nodes that are not in the optimised graph, "
                "such as those of a standing robot or of a session that was never joined to the last"
            )
        self.count: int | None = len(self._nodes) * len(self._first_readable())

    def frames(self) -> Iterator[Frame]:
        return (frame for frames in self._readable_nodes() for frame in frames)

    def _first_readable(self) -> list[Frame]:
        if (frames := next(self._readable_nodes(), None)) is None:
            raise SourceError(f"no node of {self._path} can be read: {self.warnings[-1]}")
        return frames

    def _readable_nodes(self) -> Iterator[list[Frame]]:
        problems = []
        with self._opened() as database:
            for key, stamp in self._nodes:
                row = database.execute("SELECT image, depth, calibration FROM Data WHERE id = ?", (key,)).fetchone()
                image, depth, calibration = (blob if isinstance(blob, bytes) else b"" for blob in row or [None] * 3)
                try:
                    yield self._frames_of(stamp, self._poses[key] if self._poses else None, image, depth, calibration)
                except SourceError as error:
                    problems.append(f"node {key}: {error}")
        if problems:
            warn_once(self.warnings, f"skipped {len(problems)} damaged nodes, the first {problems[0]}")

    def _frames_of(
        self, stamp: float, pose: Pose | None, image: bytes, depth: bytes, calibration: bytes
    ) -> list[Frame]:
        (width, height), frames = picture_size(image), []
        if not (models := read_models(calibration)) or width % len(models):
            raise ImageError("it has no calibration that fits its image")
        pixels, size = cache(partial(read_picture, image)), (width // len(models), height)
        depths = cache(partial(_fitted_depth, depth, (width, height)))
        for index, model in enumerate(models):
            columns, mount = slice(index * size[0], (index + 1) * size[0]), model.base_from_camera
            has_depth = depth and self._depth and not model.stereo  # A stereo pair keeps its right image there.
            frames.append(
                Frame(
                    stamp,
                    partial(_part, pixels, columns),
                    model.camera(size, self._raw),
                    partial(_part, depths, columns) if has_depth else None,
                    None if pose is None else pose @ mount,
                    mount,
                    names=FrameNames(self._map, f"camera{index}" if len(models) > 1 else FrameNames.camera, self._base),
                )
            )
        return frames

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            uri = f"{self._path.resolve().as_uri()}?immutable=1"
            with closing(sqlite3.connect(uri, uri=True, check_same_thread=False)) as database:
                yield database
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise SourceError(f"{self._path} is damaged, or is no RTAB-Map database: {error!s:.200}") from None
        except SourceError as error:
            raise SourceError(f"{self._path}: {error}") from None


def _require_plain_tables(database: sqlite3.Connection) -> None:
    """A view, a virtual table or a generated column would run the file's own SQL."""
    for table in _TABLES:
        stored = database.execute("SELECT 1 FROM sqlite_master WHERE name = ? AND type = 'table' AND rootpage", [table])
        if not stored.fetchone() or any(row[-1] for row in database.execute(f"PRAGMA table_xinfo({table})")):
            raise SourceError(f"it is no RTAB-Map database, since it has no plain table '{table}'")
    version = str((database.execute("SELECT version FROM Admin").fetchone() or [""])[0])
    if tuple(map(int, re.findall(r"[0-9]{1,6}", version)[:2])) < _OLDEST:
        raise SourceError(f"it is from RTAB-Map {version!r:.20}, before 0.18: convert it with rtabmap-reprocess")


def _optimised_poses(database: sqlite3.Connection) -> dict[int, Pose | None]:
    ids, poses = database.execute("SELECT opt_ids, opt_poses FROM Admin").fetchone()
    if not (isinstance(ids, bytes) and isinstance(poses, bytes)):
        raise SourceError(
            "it has no optimised poses, which RTAB-Map saves at shutdown: stop it cleanly, or run rtabmap-reprocess"
        )
    return read_poses(ids, poses)


def _fitted_depth(blob: bytes, size: tuple[int, int]) -> Depth:
    return fit_depth(read_depth(blob), size)


def _part(read: Callable[[], Array], columns: slice) -> Array:
    return np.ascontiguousarray(read()[:, columns])
