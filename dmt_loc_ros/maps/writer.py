"""Writing a map, so that it is either the old one or the new one at every moment."""

import errno
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path
from types import TracebackType

import numpy as np
from pydantic import ValidationError

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.errors import MapError, first_problem
from dmt_loc_ros.maps import limits
from dmt_loc_ros.maps.blocks import pack
from dmt_loc_ros.maps.contents import Keyframe, MapInfo
from dmt_loc_ros.maps.edits import RETIRED_TABLE, Edits, without_retired
from dmt_loc_ros.maps.folder import CHECKPOINTS, LockedFolder
from dmt_loc_ros.maps.graph import TokenGraph
from dmt_loc_ros.maps.keyframe_table import KEYFRAME_TABLE, POSES, keyframe_problem, shortened
from dmt_loc_ros.maps.manifest import FileEntry, Manifest
from dmt_loc_ros.maps.pose_vectors import pose_vector
from dmt_loc_ros.maps.repair import findable_links
from dmt_loc_ros.maps.segment import SegmentWriter, tokens_in
from dmt_loc_ros.maps.stored import StoredMap, require_map

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_FIXED_BY_FIRST_BUILD = ("kind", "features", "backbone_sha256", "tokenizer_sha256")
MOST_SEGMENTS, MOST_WASTE = 64, 0.2
"""With more, the keyframes are written anew. The waste is the segments' share that is removed or retired."""
_BYTES_OF_A_POINT = 150

Tables = Mapping[str, Mapping[str, Array]]


class MapWriter:
    """A context manager that holds the map's lock. Leaving it without `commit` changes nothing."""

    existing: StoredMap | None
    """The map being appended to."""
    scratch: Path
    """A folder for the caller's temporary files, on the map's disk. After a kill, the next writer removes it."""
    checkpoints: Path
    """Another, which outlives a kill or Ctrl-C. It is removed when a writer ends in any other way."""

    def __init__(self, path: Path | str, *, append: bool = False) -> None:
        self.path = Path(path).expanduser()
        self.existing = None
        self._append = append
        self._segment: SegmentWriter | None = None
        self._kept: dict[str, Array] = {}
        """The keyframe table of what stays in the segments of `existing`."""
        self._retired: Array = np.empty(0, np.uint64)
        self._ids: list[int] = []
        self._cameras: list[int] = []
        self._next_id = 0
        self._interrupted = False

    def __enter__(self) -> "MapWriter":
        with self._writing(), ExitStack() as stack:
            if self._append:
                require_map(self.path)
            self._folder = LockedFolder(self.path)
            stack.callback(lambda: self._folder.release(self._interrupted))
            self._folder.prepare()
            self.scratch, self.checkpoints = self._folder.scratch / "work", self._folder.scratch / CHECKPOINTS
            self.scratch.mkdir()
            if self._append:
                self.existing = StoredMap(self.path)
                self._kept, self._retired = self.existing.keyframe_table, self.existing.retired
                self._next_id = self.existing.manifest.next_keyframe_id
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._interrupted = isinstance(error, KeyboardInterrupt) and any(self.checkpoints.iterdir())
        self._cleanup.close()
        if isinstance(error, OSError) and error.errno in _NO_ROOM:  # From the caller's own scratch files.
            raise self._failure(error) from None

    def __len__(self) -> int:
        """The keyframes that the map will have."""
        return len(self._kept.get("ids", ())) + len(self._ids)

    @property
    def edited(self) -> StoredMap:
        """`existing`, for a writer that was opened with `append`."""
        assert self.existing is not None
        return self.existing

    def require_room(self, keyframes: int) -> None:
        """Refuse now if this many more keyframes would pass a limit."""
        if len(self) + keyframes > limits.MAX_KEYFRAMES:
            raise MapError(
                f"The map {self.path} would pass the limit of {limits.MAX_KEYFRAMES:,} keyframes. "
                "Raise keyframe_distance_m, or build one map for each floor or building."
            )

    def edit(self, edits: Edits) -> None:
        """Change the existing keyframes. Their segments stay as they are, unless that would waste too much."""
        if self._segment is not None:
            raise RuntimeError("edit comes before the first add")
        old, similarity = self.edited, edits.similarity
        table, retired = dict(old.keyframe_table), np.union1d(old.retired, edits.retired)
        if similarity.moves:
            poses = pose_vector(similarity.of(old.poses)), pose_vector(similarity.of(old.given_poses))
            table |= dict(zip(POSES, poses, strict=True))
        self._kept, self._retired = {name: array[edits.kept] for name, array in table.items()}, retired
        sizes = np.concatenate([rows["block_size"] for rows in old.segment_rows], dtype=np.int64)
        used = sizes[self._kept["rows"]].sum() - _BYTES_OF_A_POINT * len(retired)
        compact = len(old.segment_rows) < MOST_SEGMENTS and used >= (1 - MOST_WASTE) * sizes.sum()
        if compact and similarity.scale == 1 and not edits.erased:
            return
        self._kept, self._retired = {}, retired[:0]
        for index in np.flatnonzero(edits.kept).tolist():
            keyframe = similarity.of_keyframe(old.keyframe(index))
            if len(edits.retired):
                keyframe = replace(keyframe, arrays=without_retired(keyframe.arrays, old.point_keys(index), retired))
            self.add(keyframe)

    def add(self, keyframe: Keyframe) -> int:
        """Write one keyframe, and return its index."""
        self._require_open()
        self.require_room(1)
        with self._writing():
            if self._segment is None:
                token_size = self.existing.manifest.token_size if self.existing else keyframe.token.size
                self._segment = SegmentWriter(self._folder.new_file("segment"), token_size)
                self._cleanup.callback(self._segment.close)
            self._segment.add(keyframe)
        self._ids.append(self._next_id if keyframe.id is None else keyframe.id)
        self._cameras.append(keyframe.camera)
        self._next_id = max(self._next_id, self._ids[-1] + 1)
        return len(self) - 1

    def commit(
        self, info: MapInfo, heads: dict[str, Array] | None, tables: Tables | None = None, change: str = ""
    ) -> None:
        """Replace the map, which stays in its history.

        When appending, `info` describes old and new runs alike, None keeps the heads, and tables that are not given
        are kept. An empty table removes the one of that name.
        """
        self._require_open()
        if not len(self):
            raise MapError(f"There are no keyframes to write to {self.path}. The recording needs images with poses.")
        if own := {KEYFRAME_TABLE, RETIRED_TABLE}.intersection(tables or ()):
            raise ValueError(f"the table '{min(own)}' is the writer's own")
        if self.existing:
            info = self._continuing(self.existing.info, info)
        with self._writing():
            self._folder.commit(self._stage(info, heads, tables or {}, change))

    def undo(self, to: str = "") -> None:
        """In place of `commit`: bring back an earlier generation, if every byte of it is sound."""
        self._require_open()
        with self._writing():
            undone = self._folder.manifest()
            if undone is None:
                raise MapError(f"There is no readable map at {self.path}, so there is nothing to undo.")
            previous = StoredMap(self.path, earlier=to)
            previous.verify()
            old = previous.manifest
            # The ids and names that the undone generation gave out stay used.
            names = {*old.info.undone_runs, *undone.info.undone_runs, *(run.name for run in undone.info.runs)}
            gone = tuple(sorted(names - {run.name for run in old.info.runs}))
            info = old.info.model_copy(update={"points": max(old.info.points, undone.info.points), "undone_runs": gone})
            next_id = max(old.next_keyframe_id, undone.next_keyframe_id)
            self._folder.commit(old.model_copy(update={"info": info, "next_keyframe_id": next_id}))

    def _continuing(self, old: MapInfo, new: MapInfo) -> MapInfo:
        """`new`, if it fits the map, with the fields of `old` that this release does not know."""
        for field in _FIXED_BY_FIRST_BUILD:
            if getattr(old, field) != getattr(new, field):
                raise MapError(
                    f"Cannot append to {self.path}: its {field} is '{getattr(old, field)}', and the new run's is "
                    f"'{getattr(new, field)}'. Make them agree, or build a new map from all the recordings."
                )
        if new.points < old.points:
            raise MapError(f"Cannot append to {self.path}: its points below {old.points} would be numbered again.")
        calibration = new.calibration.model_copy(update=old.calibration.model_extra)
        return new.model_copy(update={**(old.model_extra or {}), "calibration": calibration})

    def _stage(self, info: MapInfo, heads: dict[str, Array] | None, tables: Tables, change: str) -> Manifest:
        """Put every new file in the scratch folder."""
        old = self.existing.manifest if self.existing else None
        segments, rows = (list(old.segments), self.edited.segment_rows) if old and self._kept else ([], [])
        table = self._kept
        if self._segment:
            added = {name: self._segment.rows[name] for name in POSES}
            added |= {"rows": sum(map(len, rows)) + np.arange(len(self._ids))}
            added |= {"ids": np.array(self._ids), "cameras": np.array(self._cameras)}
            table = {name: np.concatenate([table.get(name, array[:0]), array]) for name, array in added.items()}
            segments.append(self._segment.finish())
            rows.append(self._segment.rows)
        own_tables = {KEYFRAME_TABLE: shortened(table, rows)}
        own_tables[RETIRED_TABLE] = {"points": self._retired} if len(self._retired) else {}
        manifest = Manifest(
            info=info,
            token_size=rows[0]["token"].shape[1],
            segments=tuple(segments),
            unused_rows=sum(map(len, rows)) - len(self),
            graph=self._stage_graph(tokens_in(rows, table["rows"])),
            heads=old.heads if old and heads is None else self._folder.stage("heads", pack(heads or {})),
            tables=self._stage_tables({**tables, **own_tables}),
            next_keyframe_id=self._next_id,
            written=datetime.now(timezone.utc).replace(microsecond=0),
            change=change,
        )
        if problem := keyframe_problem(own_tables[KEYFRAME_TABLE], rows, manifest):
            raise MapError(f"The map {self.path} cannot be written: {problem}.")
        return manifest.model_copy(update=old.model_extra if old else None)

    def _stage_graph(self, tokens: list[Array]) -> FileEntry:
        """The old graph serves if no keyframe has left it. An insertion can drop links, so all are checked again."""
        whole = self.existing if self.existing and len(self._kept.get("ids", ())) == len(self.existing) else None
        if whole and not self._segment:
            return whole.manifest.graph
        graph = whole.load_graph() if whole else TokenGraph.empty(tokens[-1].shape[1])
        for table in tokens[-1:] if whole else filter(len, tokens):
            graph.insert(table)
        return self._folder.stage("graph", findable_links(graph, tokens).encode())

    def _stage_tables(self, tables: Tables) -> dict[str, FileEntry]:
        old = self.existing.manifest.tables if self.existing else {}
        kept = {name: entry for name, entry in old.items() if name not in tables}
        return kept | {name: self._folder.stage("table", pack(table)) for name, table in tables.items() if table}

    @property
    def _committed(self) -> bool:
        return hasattr(self, "_folder") and self._folder.committed  # Taking the lock may have failed.

    def _require_open(self) -> None:
        if self._committed:
            raise RuntimeError("a MapWriter commits once")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._failure(error) from None
        except ValidationError as error:
            raise MapError(f"The map {self.path} cannot be written: {first_problem(error)}.") from None

    def _failure(self, error: OSError) -> MapError:
        fix = "Free some space" if error.errno in _NO_ROOM else "Check the path and its permissions"
        state = "The new map may not survive a power cut" if self._committed else "Any map already there is unchanged"
        return MapError(f"The map {self.path} cannot be written: {error.strerror or error}. {state}. {fix}.")
