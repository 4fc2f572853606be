"""Writing a map, so that it is either the old one or the new one at every moment."""

import errno
import secrets
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import TracebackType

from pydantic import ValidationError

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.maps import limits
from dmt_loc_ros.maps.blocks import pack
from dmt_loc_ros.maps.contents import Keyframe, MapInfo
from dmt_loc_ros.maps.files import sync_folder, write_durably
from dmt_loc_ros.maps.folder import LockedFolder
from dmt_loc_ros.maps.graph import TokenGraph
from dmt_loc_ros.maps.links import Links
from dmt_loc_ros.maps.manifest import MANIFEST, FileEntry, Manifest, encode_manifest, first_problem
from dmt_loc_ros.maps.repair import findable_links
from dmt_loc_ros.maps.segment import SegmentWriter
from dmt_loc_ros.maps.stored import StoredMap, require_map

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_FIXED_BY_FIRST_BUILD = ("kind", "frame_id", "backbone_sha256", "tokenizer_sha256")


class MapWriter:
    """A context manager that holds the map's lock. Leaving it without `commit` changes nothing."""

    existing: StoredMap | None
    """The map being appended to."""
    scratch: Path
    """A folder for the caller's temporary files, on the map's disk. After a kill, the next writer removes it."""

    def __init__(self, path: Path | str, *, append: bool = False) -> None:
        self.path = Path(path).expanduser()
        self.existing = None
        self._append = append
        self._segment: SegmentWriter | None = None
        self._committed = False

    def __enter__(self) -> "MapWriter":
        with self._writing(), ExitStack() as stack:
            if self._append:
                require_map(self.path)
            self._folder = LockedFolder(self.path)
            stack.callback(self._folder.release)
            self._folder.prepare()
            self.scratch = self._folder.scratch / "work"
            self.scratch.mkdir()
            if self._append:
                self.existing = StoredMap(self.path)
                if len(self.existing.manifest.segments) >= limits.MAX_SEGMENTS:
                    raise MapError(
                        f"The map {self.path} has reached the limit of {limits.MAX_SEGMENTS} builds and appends. "
                        "Build it again from all of its recordings at once."
                    )
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._cleanup.close()
        if isinstance(error, OSError) and error.errno in _NO_ROOM:  # From the caller's own scratch files.
            raise self._failure(error) from None

    def __len__(self) -> int:
        """The keyframes that the map will have."""
        return len(self.existing or ()) + len(self._segment or ())

    def require_room(self, keyframes: int) -> None:
        """Refuse now if this many more keyframes would pass the limit."""
        if len(self) + keyframes > limits.MAX_KEYFRAMES:
            raise MapError(
                f"The map {self.path} would pass the limit of {limits.MAX_KEYFRAMES:,} keyframes. "
                "Raise keyframe_distance_m, or build one map for each floor or building."
            )

    def add(self, keyframe: Keyframe) -> int:
        """Write one keyframe, and return its id."""
        self._require_open()
        self.require_room(1)
        with self._writing():
            if self._segment is None:
                token_size = self.existing.manifest.token_size if self.existing else keyframe.token.size
                self._segment = SegmentWriter(self._new_file("segment"), token_size)
                self._cleanup.callback(self._segment.close)
            self._segment.add(keyframe)
        return len(self) - 1

    def commit(self, info: MapInfo, heads: dict[str, Array] | None) -> None:
        """Replace the map. When appending, `info` describes old and new runs alike, and None keeps the heads."""
        self._require_open()
        if not self._segment:
            raise MapError(f"There are no keyframes to write to {self.path}. The recording needs images with poses.")
        self._check(info, self._segment)
        with self._writing():
            manifest = self._stage(info, heads, self._segment)
            for name in manifest.file_names - (self.existing.manifest.file_names if self.existing else set()):
                (self._folder.scratch / name).rename(self.path / name)
            sync_folder(self.path)
            sync_folder(self.path.resolve().parent)
            (self._folder.scratch / MANIFEST).replace(self.path / MANIFEST)
            self._committed = True
            sync_folder(self.path)

    def _check(self, info: MapInfo, segment: SegmentWriter) -> None:
        if max(segment.rows["run"].max(), self.existing.runs.max() if self.existing else 0) >= len(info.runs):
            raise MapError(f"The map {self.path} cannot be written: a keyframe's run is not described.")
        for field in _FIXED_BY_FIRST_BUILD:
            if self.existing and (old := getattr(self.existing.info, field)) != getattr(info, field):
                raise MapError(
                    f"Cannot append to {self.path}: its {field} is '{old}', and the new run's is "
                    f"'{getattr(info, field)}'. Make them agree, or build a new map from all the recordings."
                )

    def _stage(self, info: MapInfo, heads: dict[str, Array] | None, segment: SegmentWriter) -> Manifest:
        """Put every new file, the manifest too, safely on disk in the scratch folder."""
        old = self.existing.manifest if self.existing else None
        manifest = Manifest(
            info=info,
            token_size=segment.token_size,
            segments=(*(old.segments if old else ()), segment.finish()),
            graph=self._stage_file("graph", self._links(segment.rows["token"]).encode()),
            heads=old.heads if old and heads is None else self._stage_file("heads", pack(heads or {})),
        )
        encoded = encode_manifest(manifest)
        if len(encoded) > limits.MAX_MANIFEST_BYTES:
            raise MapError(f"The description of {self.path} passes the limit of {limits.MAX_MANIFEST_BYTES} bytes.")
        write_durably(self._folder.scratch / MANIFEST, encoded)
        return manifest

    def _links(self, tokens: Array) -> Links:
        """Old keyframes are checked again too, since an insertion can drop links to them."""
        graph = self.existing.load_graph() if self.existing else TokenGraph.empty(tokens.shape[1])
        graph.insert(tokens)
        return findable_links(graph, [*(self.existing.token_tables if self.existing else ()), tokens])

    def _stage_file(self, suffix: str, data: bytes) -> FileEntry:
        path = self._new_file(suffix)
        write_durably(path, data)
        return FileEntry(name=path.name, size=len(data), crc32=zlib.crc32(data))

    def _new_file(self, suffix: str) -> Path:
        return self._folder.scratch / f"{secrets.token_hex(8)}.{suffix}"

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
