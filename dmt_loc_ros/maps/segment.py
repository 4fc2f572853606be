"""The keyframes of one build or append: a block of arrays for each, then a table of poses and tokens."""

import zlib
from pathlib import Path

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.maps import limits
from dmt_loc_ros.maps.blocks import pack, unpack
from dmt_loc_ros.maps.contents import Keyframe
from dmt_loc_ros.maps.files import Damage, OpenFile, write_all
from dmt_loc_ros.maps.manifest import SegmentEntry
from dmt_loc_ros.maps.pose_vectors import are_poses, pose_vector

_CHUNK = 4096


def row_type(token_size: int) -> np.dtype:
    """Poses are x y z qx qy qz qw."""
    poses = [("stamp", "<f8"), ("pose", "<f8", (7,)), ("given_pose", "<f8", (7,))]
    block = [("block_size", "<u4"), ("block_crc32", "<u4")]
    return np.dtype([*poses, ("run", "<u4"), *block, ("token", "<f2", (token_size,))])


def table_problem(rows: Array) -> str | None:
    """What, if anything, makes these rows unfit to answer a query."""
    if not np.isfinite(rows["stamp"]).all():
        return "a stamp is not a number"
    if not (are_poses(rows["pose"]) and are_poses(rows["given_pose"])):
        return f"a pose is not a rigid transform within {limits.MAX_COORDINATE_M:g} m of the origin"
    if rows["block_size"].max() > limits.MAX_BLOCK_BYTES:
        return f"a keyframe's arrays exceed the limit of {limits.MAX_BLOCK_BYTES} bytes"
    for start in range(0, len(rows), _CHUNK):
        tokens = rows["token"][start : start + _CHUNK].astype(np.float32)
        with np.errstate(all="ignore"):
            if not (np.abs(np.einsum("ij,ij->i", tokens, tokens) - 1) < 0.05).all():
                return "a token is not of unit length"
    return None


def tokens_in(segments: list[Array], rows: Array) -> list[Array]:
    """Those in these rising rows, counted through all the segments' tables. A whole table is not copied."""
    starts = np.cumsum([0, *map(len, segments)])
    parts = zip(segments, starts, np.split(rows, np.searchsorted(rows, starts[1:-1])), strict=False)
    return [table["token"][slice(None) if len(own) == len(table) else own - start] for table, start, own in parts]


class Segment:
    """The table is checked on opening, and a block each time it is read."""

    def __init__(self, folder: Path, entry: SegmentEntry, token_size: int) -> None:
        self._file = OpenFile(folder / entry.name)
        row = row_type(token_size)
        table_size = entry.keyframes * row.itemsize
        self._file.require_size(entry.table_offset + table_size)
        self.rows = np.frombuffer(self._file.read(entry.table_offset, table_size, entry.table_crc32), row)
        self._ends = np.cumsum(self.rows["block_size"], dtype=np.int64)
        if problem := table_problem(self.rows):
            raise Damage(f"in {entry.name}, {problem}")
        if self._ends[-1] != entry.table_offset:
            raise Damage(f"the blocks of {entry.name} do not end where its table starts")

    @property
    def size(self) -> int:
        return len(self._file)

    def arrays(self, index: int) -> dict[str, Array]:
        size, crc32 = int(self.rows["block_size"][index]), int(self.rows["block_crc32"][index])
        return unpack(self._file.read(int(self._ends[index]) - size, size, crc32))


class SegmentWriter:
    """Blocks go straight to the file. Only the table waits in memory."""

    def __init__(self, path: Path, token_size: int) -> None:
        self.token_size = token_size
        self._name = path.name
        self._file = path.open("xb", buffering=0)
        self._row = row_type(token_size)
        self._table = bytearray()
        self._blocks_end = 0

    def __len__(self) -> int:
        return len(self._table) // self._row.itemsize

    @property
    def rows(self) -> Array:
        return np.frombuffer(self._table, self._row)

    def add(self, keyframe: Keyframe) -> None:
        if keyframe.token.shape != (self.token_size,):
            raise MapError(f"A token of shape {keyframe.token.shape} does not fit a map of {self.token_size}-d tokens.")
        block = pack(keyframe.arrays)
        poses = pose_vector(keyframe.pose), pose_vector(keyframe.given_pose)
        fields = (keyframe.stamp, *poses, keyframe.run, len(block), zlib.crc32(block), keyframe.token)
        row = np.array([fields], self._row)
        if problem := table_problem(row):
            raise MapError(f"The keyframe at {keyframe.stamp:.3f} s cannot be stored: {problem}.")
        self._file.seek(self._blocks_end)  # Over whatever a failed write left.
        write_all(self._file, block)
        self._blocks_end += len(block)
        self._table += row.tobytes()

    def finish(self) -> SegmentEntry:
        self._file.seek(self._blocks_end)
        write_all(self._file, self._table)
        self._file.truncate()
        crc32 = zlib.crc32(self._table)
        return SegmentEntry(name=self._name, keyframes=len(self), table_offset=self._blocks_end, table_crc32=crc32)

    def close(self) -> None:
        self._file.close()
