"""Reading a map."""

import os
import shlex
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from dmt_loc_ros.core.arrays import Array, Covariance
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.fix import same_place
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.transforms import pose_from
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.maps.blocks import unpack
from dmt_loc_ros.maps.contents import FEATURE_TABLE, MASK_TABLE, Keyframe, MapInfo
from dmt_loc_ros.maps.corrections import Corrections, Masks, read_masks
from dmt_loc_ros.maps.edits import RETIRED_TABLE, without_retired
from dmt_loc_ros.maps.files import Damage, OpenFile
from dmt_loc_ros.maps.folder import SCRATCH
from dmt_loc_ros.maps.graph import TokenGraph
from dmt_loc_ros.maps.grid_table import GRID_TABLE, grid_in
from dmt_loc_ros.maps.journal import is_journal, journal_advice, journal_path
from dmt_loc_ros.maps.keyframe_table import KEYFRAME_TABLE, column, completed, keyframe_problem
from dmt_loc_ros.maps.links import Links
from dmt_loc_ros.maps.manifest import MANIFEST, FileEntry, Manifest, read_manifest
from dmt_loc_ros.maps.segment import Segment, tokens_in

_SCAN_UP_TO = 256
"""Keyframes. A search of so small a graph would visit every one anyway."""


class StoredMap:
    """The map as it was when opened, whatever is written to its folder afterwards. Threads may share it.

    Methods name a keyframe by its index, from 0 to `len - 1`. `keyframe_ids` gives the ids that outlive a removal.
    """

    def __init__(self, path: Path | str, *, earlier: str | None = None) -> None:
        """`earlier` names a generation of the history, as in `Manifest.earlier`."""
        self.path = Path(path).expanduser()
        with self._reading():
            require_map(self.path)
            self._open_newest(earlier)
            self._starts = np.cumsum([0] + [len(segment.rows) for segment in self._segments])
            if problem := keyframe_problem(table := self.table(KEYFRAME_TABLE), self.segment_rows, self.manifest):
                raise Damage(problem)
            self.keyframe_table = table = completed(table, self.segment_rows)
            self._rows = table["rows"].astype(np.int64)
            self.stamps = column(self.segment_rows, "stamp")[self._rows]
            self.runs = column(self.segment_rows, "run")[self._rows].astype(np.int64)
            self.retired = self.table(RETIRED_TABLE).get("points", np.empty(0, np.uint64))
            if (self.retired.dtype, self.retired.ndim) != (np.uint64, 1):
                raise Damage("the table of retired points has the wrong arrays")
            self.keyframe_ids, self.cameras = table["ids"].astype(np.int64), table["cameras"].astype(np.int64)
            self.poses = self._poses("pose")
            self._graph = self.load_graph()

    def __len__(self) -> int:
        return len(self.stamps)

    @property
    def info(self) -> MapInfo:
        return self.manifest.info

    @property
    def token_tables(self) -> list[Array]:
        """The keyframes' tokens as stored, in float16, segment by segment."""
        return tokens_in(self.segment_rows, self._rows)

    @property
    def segment_rows(self) -> list[Array]:
        """The table of each segment, with the rows of removed keyframes."""
        return [segment.rows for segment in self._segments]

    @cached_property
    def given_poses(self) -> Array:
        return self._poses("given_pose")

    @cached_property
    def learned(self) -> Array:
        """A mask of the keyframes that updates have added."""
        return np.array([run.learned for run in self.info.runs], dtype=bool)[self.runs]

    @property
    def packed_weights(self) -> Path:
        """Where an exported map has its backbone's weights."""
        return self.path / f"backbone-{zlib.crc32(self.info.backbone_sha256.encode()):08x}.safetensors"

    @cached_property
    def grid(self) -> OccupancyGrid | None:
        """The one whose frame it is in, if it names one."""
        with self._reading():
            return grid_in(self.table(GRID_TABLE))

    @property
    def bend_sigmas(self) -> tuple[float, float]:
        """As `Run.bend`, the largest of the runs that have keyframes."""
        metres, degrees = np.max([run.bend for run in self.info.runs if run.keyframes] or [(0, 0)], axis=0)
        return float(metres), float(degrees)

    @cached_property
    def bend(self) -> Covariance:
        metres, degrees = self.bend_sigmas
        return np.diag(np.square([metres, metres, 0, 0, 0, np.radians(degrees)]))

    @cached_property
    def routes(self) -> Array:
        """A number for each keyframe, which those of one run share if their cameras have one frame."""
        numbers: dict[tuple[int, str], int] = {}
        frames = [(number, camera.frame) for number, run in enumerate(self.info.runs) for camera in run.cameras]
        firsts = np.cumsum([0, *(len(run.cameras) for run in self.info.runs)])
        return np.array([numbers.setdefault(frame, len(numbers)) for frame in frames])[firsts[self.runs] + self.cameras]

    def calibration(self, keyframe: int) -> Camera | None:
        return self.info.runs[self.runs[keyframe]].cameras[self.cameras[keyframe]].calibration

    def spacing_m(self, quantile: float = 0.5) -> float:
        """The step between keyframes of one route: by default, the median."""
        order = np.argsort(self.routes, kind="stable")
        order = order[~self.learned[order]]
        same = np.diff(self.routes[order]) == 0
        steps = np.linalg.norm(np.diff(self.given_poses[order, :3, 3], axis=0), axis=1)[same]
        return float(np.quantile(steps, quantile)) if len(steps) else 0.0

    def tokens(self, keyframes: ArrayLike) -> Array:
        """The tokens of these keyframes, as float32."""
        wanted = np.asarray(keyframes, dtype=np.int64)
        segments, rows = self._locate(wanted.ravel())
        tokens = np.empty((wanted.size, self.manifest.token_size), np.float32)
        for segment in np.unique(segments):
            tokens[segments == segment] = self._segments[segment].rows["token"][rows[segments == segment]]
        return tokens.reshape(*wanted.shape, self.manifest.token_size)

    def arrays(self, keyframe: int) -> dict[str, Array]:
        segment, row = self._locate(np.asarray(keyframe, dtype=np.int64))
        with self._reading():
            arrays = self._segments[int(segment)].arrays(int(row))
            if not len(self.retired):
                return arrays
            try:
                return without_retired(arrays, self.keys_of(arrays["point_ids"], self.runs[keyframe]), self.retired)
            except (KeyError, IndexError):
                raise Damage("a keyframe's landmarks are malformed") from None

    def point_keys(self, keyframe: int) -> Array:
        return self.keys_of(self.arrays(keyframe)["point_ids"], int(self.runs[keyframe]))

    def keys_of(self, point_ids: Array, run: int) -> Array:
        """Numbers that each mean one point in the whole map, as the ids of format 1 do not."""
        return point_ids.astype(np.uint64) + (point_ids < self.info.first_shared_point) * np.uint64((run + 1) << 32)

    def keyframe(self, index: int) -> Keyframe:
        """All of it, as a writer takes it."""
        arrays, token = self.arrays(index), self.tokens(index)
        run, camera, lasting_id = int(self.runs[index]), int(self.cameras[index]), int(self.keyframe_ids[index])
        poses = self.given_poses[index], self.poses[index]
        return Keyframe(run, float(self.stamps[index]), *poses, token, arrays, camera, lasting_id)

    def heads(self) -> dict[str, Array]:
        with self._reading():
            return unpack(self._contents(self.manifest.heads))

    def table(self, name: str) -> dict[str, Array]:
        """A named table's arrays, or none if the map lacks it. Each call reads and checks it again."""
        with self._reading():
            return unpack(self._contents(self.manifest.tables[name])) if name in self.manifest.tables else {}

    def masks(self) -> Masks:
        with self._reading():
            return read_masks(self.table(MASK_TABLE), self.info.runs)

    def corrections(self) -> Corrections:
        return Corrections(self.info.runs, self.masks())

    def nearest(self, token: Array, k: int) -> tuple[Array, Array]:
        """The indices and cosine similarities of the min(k, n) most similar keyframes, best first."""
        token, k = np.asarray(token, dtype=np.float32), min(k, len(self))
        if token.shape != (self.manifest.token_size,):
            raise MapError(f"The map {self.path} has {self.manifest.token_size}-d tokens, not {token.shape}.")
        found = self._graph.search(token, k) if len(self) > _SCAN_UP_TO else None
        return found or self._scan(token, k)

    def keyframes_of(self, frame: Frame) -> list[int]:
        """The keyframes made from this frame. Stamps alone would not tell: under simulated time, runs share them."""
        found = []
        for index in np.flatnonzero(np.abs(self.stamps - frame.stamp) < 1e-6).tolist():
            by_wheels = self.info.runs[self.runs[index]].on_odometry and frame.odom_from_camera is not None
            pose = frame.odom_from_camera if by_wheels else frame.map_from_camera
            found += [index] * (pose is not None and same_place(self.given_poses[index], pose, 0.01, 0.1))
        return found

    def require_metric(self) -> None:
        if not self.info.metric:
            raise MapError(no_scale(self.path))

    def verify(self) -> None:
        """Check every byte now, instead of on use."""
        self.heads()
        self.masks()
        for name in self.manifest.tables:
            self.table(name)
        _ = self.grid
        with self._reading():
            for segment in self._segments:
                for row in range(len(segment.rows)):
                    segment.arrays(row)

    def sizes(self) -> dict[str, int]:
        """Bytes on disk of the heads with the features, masks and grid, and of what grows with the keyframes."""
        tables = {name: entry.size for name, entry in self.manifest.tables.items()}
        heads = self.manifest.heads.size + sum(tables.pop(name, 0) for name in (FEATURE_TABLE, MASK_TABLE, GRID_TABLE))
        rest = self.manifest.size + self.manifest.graph.size + sum(tables.values())
        return {"heads": heads, "keyframes": rest + sum(part.size for part in self._segments)}

    def load_graph(self) -> TokenGraph:
        """A graph of the caller's own, to insert into."""
        with self._reading():
            links = Links.decode(self._contents(self.manifest.graph), len(self))
        return TokenGraph.load(links, self.token_tables)

    def _open_newest(self, earlier: str | None) -> None:
        """A writer may commit, and delete the old files, between our reading the manifest and opening them."""
        manifest = read_manifest(self.path)
        while True:
            generation = manifest if earlier is None else manifest.earlier(earlier)
            if generation is None and earlier:
                raise MapError(
                    f"{earlier!r:.40} does not name one earlier generation of {self.path}: `dmt-loc map history` "
                    "lists their ids."
                )
            if generation is None:
                raise MapError(f"The map {self.path} has no previous generation, so there is nothing to undo.")
            try:
                return self._open(generation)
            except FileNotFoundError as error:
                stale, manifest = manifest, read_manifest(self.path)
                if manifest == stale:
                    raise Damage(f"{Path(error.filename).name} is missing") from None

    def _open(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self._files: dict[str, OpenFile] = {}
        for entry in (manifest.heads, manifest.graph, *manifest.tables.values()):
            self._files[entry.name] = OpenFile(self.path / entry.name)
            self._files[entry.name].require_size(entry.size)
        self._segments = [Segment(self.path, entry, manifest.token_size) for entry in manifest.segments]

    def _contents(self, entry: FileEntry) -> bytes:
        return self._files[entry.name].read(0, entry.size, entry.crc32)

    def _poses(self, name: str) -> Array:
        vectors = self.keyframe_table[name]
        return pose_from(vectors[:, :3], vectors[:, 3:])

    def _locate(self, indices: Array) -> tuple[Array, Array]:
        if ((indices < 0) | (indices >= len(self))).any():
            raise IndexError(f"keyframe indices run from 0 to {len(self) - 1}")
        segments = np.searchsorted(self._starts, self._rows[indices], side="right") - 1
        return np.asarray(segments), self._rows[indices] - self._starts[segments]

    def _scan(self, token: Array, k: int) -> tuple[Array, Array]:
        similarities = np.concatenate([np.einsum("ij,j->i", table, token) for table in self.token_tables])
        indices = np.argsort(-similarities, kind="stable")[:k]
        return indices, similarities[indices]

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except Damage as damage:
            raise MapError(f"The map {self.path} is damaged: {damage}. Restore a copy, or build it again.") from None
        except OSError as error:
            raise MapError(f"The map {self.path} cannot be read: {error}.") from None
        except MemoryError:
            raise MapError(f"The map {self.path} does not fit in memory. Build one map for each floor.") from None


def no_scale(path: Path) -> str:
    return (
        f"The map {path} was made from images alone, and has no scale yet: its poses are not in metres. Record a short "
        f"drive there, with poses or odometry, and run: {shlex.join(['dmt-loc', 'map', 'align', str(path), 'DRIVE'])}"
    )


def require_map(path: Path) -> None:
    if os.path.lexists(path / MANIFEST):
        return
    if is_journal(path):
        raise MapError(f"{path} is a recorded journal, not a map. {journal_advice(path, path.with_suffix(''))}")
    if is_journal(journal_path(path)):
        raise MapError(f"There is no map at {path} yet, only its journal. {journal_advice(journal_path(path), path)}")
    if (path / SCRATCH).exists():
        raise MapError(f"There is no map at {path} yet: its first build is still running, or must be run again.")
    if not path.exists():
        raise MapError(f"There is no map at {path}. Check the path, or make one with `dmt-loc build SOURCE -o MAP`.")
    raise MapError(f"{path} is not a map: it has no {MANIFEST}. Give the folder that `dmt-loc build` wrote.")
