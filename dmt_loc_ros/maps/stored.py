"""Reading a map."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.transforms import pose_from, separation
from dmt_loc_ros.maps.blocks import unpack
from dmt_loc_ros.maps.contents import MapInfo
from dmt_loc_ros.maps.files import Damage, MappedFile
from dmt_loc_ros.maps.folder import SCRATCH
from dmt_loc_ros.maps.graph import TokenGraph
from dmt_loc_ros.maps.journal import is_journal, journal_advice, journal_path
from dmt_loc_ros.maps.links import Links
from dmt_loc_ros.maps.manifest import MANIFEST, FileEntry, Manifest, encode_manifest, read_manifest
from dmt_loc_ros.maps.segment import Segment

_SCAN_UP_TO = 256
"""Keyframes. A search of so small a graph would visit every one anyway."""


class StoredMap:
    """The map as it was when opened, whatever is written to its folder afterwards. Threads may share it."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path).expanduser()
        with self._reading():
            require_map(self.path)
            self._open_newest()
            self._starts = np.cumsum([0] + [len(segment.rows) for segment in self._segments])
            self.stamps = self._column("stamp")
            self.runs = self._column("run").astype(np.int64)
            if self.runs.max() >= len(self.info.runs):
                raise Damage("a keyframe belongs to a run that does not exist")
            self.poses = self._poses("pose")
            self._graph = self.load_graph()

    def __len__(self) -> int:
        return len(self.stamps)

    @property
    def info(self) -> MapInfo:
        return self.manifest.info

    @property
    def token_tables(self) -> list[Array]:
        """The tokens as stored: one float16 table for each segment."""
        return [segment.rows["token"] for segment in self._segments]

    @cached_property
    def given_poses(self) -> Array:
        return self._poses("given_pose")

    def spacing_m(self, quantile: float = 0.5) -> float:
        """The step between keyframes of one run: by default, the median."""
        steps = np.linalg.norm(np.diff(self.given_poses[:, :3, 3], axis=0), axis=1)[np.diff(self.runs) == 0]
        return float(np.quantile(steps, quantile)) if len(steps) else 0.0

    def tokens(self, ids: ArrayLike) -> Array:
        """The tokens of these keyframes, as float32."""
        wanted = np.asarray(ids, dtype=np.int64)
        segments, rows = self._locate(wanted.ravel())
        tokens = np.empty((wanted.size, self.manifest.token_size), np.float32)
        for segment in np.unique(segments):
            tokens[segments == segment] = self._segments[segment].rows["token"][rows[segments == segment]]
        return tokens.reshape(*wanted.shape, self.manifest.token_size)

    def arrays(self, keyframe: int) -> dict[str, Array]:
        segment, row = self._locate(np.asarray(keyframe, dtype=np.int64))
        with self._reading():
            return self._segments[int(segment)].arrays(int(row))

    def heads(self) -> dict[str, Array]:
        with self._reading():
            return unpack(_contents(self._heads_file, self.manifest.heads))

    def nearest(self, token: Array, k: int) -> tuple[Array, Array]:
        """The ids and cosine similarities of the min(k, n) most similar keyframes, best first."""
        token, k = np.asarray(token, dtype=np.float32), min(k, len(self))
        if token.shape != (self.manifest.token_size,):
            raise MapError(f"The map {self.path} has {self.manifest.token_size}-d tokens, not {token.shape}.")
        found = self._graph.search(token, k) if len(self) > _SCAN_UP_TO else None
        return found or self._scan(token, k)

    def keyframes_of(self, frame: Frame) -> list[int]:
        """The keyframes made from this frame. Stamps alone would not tell: under simulated time, runs share them."""
        if frame.map_from_camera is None:
            return []
        ids = np.flatnonzero(np.abs(self.stamps - frame.stamp) < 1e-6)
        metres, degrees = separation(self.given_poses[ids], frame.map_from_camera)
        return ids[(metres < 0.01) & (degrees < 0.1)].tolist()

    def verify(self) -> None:
        """Check every byte now, instead of on use."""
        self.heads()
        with self._reading():
            for segment in self._segments:
                for row in range(len(segment.rows)):
                    segment.arrays(row)

    def sizes(self) -> dict[str, int]:
        """Bytes on disk of the heads, and of everything else."""
        rest = len(encode_manifest(self.manifest)) + self.manifest.graph.size
        return {"heads": self.manifest.heads.size, "keyframes": rest + sum(part.size for part in self._segments)}

    def load_graph(self) -> TokenGraph:
        """A graph of the caller's own, to insert into."""
        with self._reading():
            links = Links.decode(_contents(self._graph_file, self.manifest.graph), len(self))
        return TokenGraph.load(links, self.token_tables)

    def _open_newest(self) -> None:
        """A writer may commit, and delete the old files, between our reading the manifest and opening them."""
        manifest = read_manifest(self.path)
        while True:
            try:
                return self._open(manifest)
            except FileNotFoundError as error:
                stale, manifest = manifest, read_manifest(self.path)
                if manifest == stale:
                    raise Damage(f"{Path(error.filename).name} is missing") from None

    def _open(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self._heads_file = MappedFile(self.path / manifest.heads.name)
        self._heads_file.require_size(manifest.heads.size)
        self._graph_file = MappedFile(self.path / manifest.graph.name)
        self._graph_file.require_size(manifest.graph.size)
        self._segments = [Segment(self.path, entry, manifest.token_size) for entry in manifest.segments]

    def _column(self, name: str) -> Array:
        return np.concatenate([segment.rows[name] for segment in self._segments])

    def _poses(self, name: str) -> Array:
        vectors = self._column(name)
        return pose_from(vectors[:, :3], vectors[:, 3:])

    def _locate(self, ids: Array) -> tuple[Array, Array]:
        if ((ids < 0) | (ids >= len(self))).any():
            raise IndexError(f"keyframe ids run from 0 to {len(self) - 1}")
        segments = np.searchsorted(self._starts, ids, side="right") - 1
        return np.asarray(segments), ids - self._starts[segments]

    def _scan(self, token: Array, k: int) -> tuple[Array, Array]:
        similarities = np.concatenate([np.einsum("ij,j->i", table, token) for table in self.token_tables])
        ids = np.argsort(-similarities, kind="stable")[:k]
        return ids, similarities[ids]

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


def _contents(file: MappedFile, entry: FileEntry) -> bytes:
    return file.read(0, entry.size, entry.crc32)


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
