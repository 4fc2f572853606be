"""Writing a map, so that it is either the old one or the new one at every moment."""

import errno
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import TracebackType

import numpy as np
from pydantic import ValidationError

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.errors import MapError, first_problem
from dmt_loc_ros.maps import limits
from dmt_loc_ros.maps.blocks import pack
from dmt_loc_ros.maps.contents import Keyframe, MapInfo
from dmt_loc_ros.maps.folder import CHECKPOINTS, LockedFolder
from dmt_loc_ros.maps.graph import TokenGraph
from dmt_loc_ros.maps.keyframe_table import KEYFRAME_TABLE, keyframe_problem, keyframe_table
from dmt_loc_ros.maps.manifest import FileEntry, Manifest
from dmt_loc_ros.maps.repair import findable_links
from dmt_loc_ros.maps.segment import SegmentWriter
from dmt_loc_ros.maps.stored import StoredMap, require_map

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_FIXED_BY_FIRST_BUILD = ("kind", "features", "frame_id", "backbone_sha256", "tokenizer_sha256")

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
        self._kept: StoredMap | None = None
        """`existing`, unless its keyframes were cleared."""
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
                self.existing = self._kept = StoredMap(self.path)
                self._ids, self._cameras = self.existing.keyframe_ids.tolist(), self.existing.cameras.tolist()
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
        return len(self._ids)

    @property
    def edited(self) -> StoredMap:
        """`existing`, for a writer that was opened with `append`."""
        assert self.existing is not None
        return self.existing

    def require_room(self, keyframes: int) -> None:
        """Refuse now if this many more keyframes would pass a limit."""
        if self._kept and len(self._kept.manifest.segments) >= limits.MAX_SEGMENTS:
            raise MapError(
                f"The map {self.path} has reached the limit of {limits.MAX_SEGMENTS} builds and appends. "
                "Build it again from all of its recordings at once."
            )
        if len(self) + keyframes > limits.MAX_KEYFRAMES:
            raise MapError(
                f"The map {self.path} would pass the limit of {limits.MAX_KEYFRAMES:,} keyframes. "
                "Raise keyframe_distance_m, or build one map for each floor or building."
            )

    def clear(self) -> None:
        """Start an edit: drop the existing keyframes. Those that stay are added again, in order, changed or not."""
        if self._segment is not None:
            raise RuntimeError("clear comes before the first add")
        self._kept, self._ids, self._cameras = None, [], []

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

    def commit(self, info: MapInfo, heads: dict[str, Array] | None, tables: Tables | None = None) -> None:
        """Replace the map, which stays as the previous generation.

        When appending, `info` describes old and new runs alike, None keeps the heads, and tables that are not given
        are kept. An empty table removes the one of that name.
        """
        self._require_open()
        if not len(self):
            raise MapError(f"There are no keyframes to write to {self.path}. The recording needs images with poses.")
        if tables and KEYFRAME_TABLE in tables:
            raise ValueError(f"the table '{KEYFRAME_TABLE}' is the writer's own")
        if self.existing:
            info = self._continuing(self.existing.info, info)
        with self._writing():
            self._folder.commit(self._stage(info, heads, tables or {}))

    def undo(self) -> None:
        """In place of `commit`: swap the map with its previous generation, if every byte of that is sound."""
        self._require_open()
        with self._writing():
            undone = self._folder.manifest()
            if undone is None:
                raise MapError(f"There is no readable map at {self.path}, so there is nothing to undo.")
            previous = StoredMap(self.path, previous=True)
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

    def _stage(self, info: MapInfo, heads: dict[str, Array] | None, tables: Tables) -> Manifest:
        """Put every new file safely on disk in the scratch folder."""
        old, kept = self.existing.manifest if self.existing else None, self._kept
        segments, runs = (list(kept.manifest.segments), [kept.runs]) if kept else ([], [])
        tokens = kept.token_tables if kept else []
        if self._segment:
            segments.append(self._segment.finish())
            runs.append(self._segment.rows["run"])
            tokens.append(self._segment.rows["token"])
        own_table = keyframe_table(self._ids, self._cameras)
        manifest = Manifest(
            info=info,
            token_size=tokens[0].shape[1],
            segments=tuple(segments),
            graph=kept.manifest.graph if kept and not self._segment else self._stage_graph(tokens),
            heads=old.heads if old and heads is None else self._folder.stage("heads", pack(heads or {})),
            tables=self._stage_tables({**tables, KEYFRAME_TABLE: own_table}),
            next_keyframe_id=self._next_id,
        )
        if problem := keyframe_problem(own_table, np.concatenate(runs), manifest):
            raise MapError(f"The map {self.path} cannot be written: {problem}.")
        return manifest.model_copy(update=old.model_extra if old else None)

    def _stage_graph(self, tokens: list[Array]) -> FileEntry:
        """The last tokens are new. Old keyframes are checked again too, since an insertion can drop links to them."""
        graph = self._kept.load_graph() if self._kept else TokenGraph.empty(tokens[-1].shape[1])
        graph.insert(tokens[-1])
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
