"""A bag as one stream of messages, whatever its format and however it is split."""

import shutil
import tempfile
import weakref
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import zstandard

from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.sources.bags.mcap_file import McapFile
from dmt_loc_ros.sources.bags.message_types import deserialize
from dmt_loc_ros.sources.bags.ros1_file import Ros1File
from dmt_loc_ros.sources.bags.sqlite_file import SqliteFile
from dmt_loc_ros.sources.bags.storage import Received, Record, Storage, Topic, storage_files
from dmt_loc_ros.sources.limits import MAX_BAG_METADATA_BYTES
from dmt_loc_ros.sources.source import warn_once
from dmt_loc_ros.sources.yaml_file import load_yaml

_FORMATS: dict[bytes, Callable[[Path], Storage]] = {b"\x89MCAP": McapFile, b"SQLit": SqliteFile, b"#ROSB": Ros1File}


class Bag:
    """Trusts the storage files, and uses metadata.yaml only to tell whether some are missing."""

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, str(path)
        self.warnings: list[str] = []
        self._files = self._open_all(storage_files(path))
        self.topics: dict[str, Topic] = {}
        for _, storage in self._files:
            for topic in storage.topics:
                earlier = self.topics.get(topic.name, Topic(topic.name, topic.type, 0))
                self.topics[topic.name] = Topic(topic.name, earlier.type, earlier.count + topic.count)
        self._compare_with_metadata()

    def messages(self, topics: Collection[str]) -> Iterator[Received]:
        """In the order received. Messages that cannot be parsed are skipped, with a warning."""
        read: Counter[str] = Counter()
        for name, storage in self._files:
            for record in self._records(name, storage, topics):
                try:
                    message = deserialize(record.data, self.topics[record.topic].type, record.ros1)
                except Exception:  # The generated parsers raise many types on damaged data.
                    continue
                read[record.topic] += 1
                yield Received(record.topic, record.received_ns / 1e9, message)
        for topic in topics:
            if read[topic] < (count := self.topics[topic].count):
                warn_once(
                    self.warnings,
                    f"only {read[topic]} of the {count} messages on {topic} could be read: copy the bag again",
                )

    def first(self, topic: str) -> Any:
        """A topic's first readable message, or None."""
        return next((received.message for received in self.messages([topic])), None)

    def _records(self, name: str, storage: Storage, topics: Collection[str]) -> Iterator[Record]:
        if not any(topic.count and topic.name in topics for topic in storage.topics):
            return
        try:
            yield from storage.records(topics)
        except Exception as error:
            if not storage.problems:
                storage.problems.append(f"is damaged ({_describe(error)}): the part before the damage is used")
        self._report(name, storage)

    def _report(self, name: str, storage: Storage) -> None:
        for problem in storage.problems:
            warn_once(self.warnings, f"{name} {problem}")

    def _open_all(self, files: list[Path]) -> list[tuple[str, Storage]]:
        opened, failures = [], []
        for file in files:
            try:
                opened.append((file.name, _open_storage(self._unpacked(file))))
                self._report(*opened[-1])
            except SourceError:
                raise
            except Exception as error:
                repair = "; try `rosbag reindex`" if ".bag" in file.name else ""
                failures.append(f"{file} cannot be read: {_describe(error)}{repair}")
        if not opened:
            raise SourceError(failures[0] if failures else f"{self.path} holds no .mcap, .db3 or .bag file")
        self.warnings += failures
        return opened

    def _unpacked(self, file: Path) -> Path:
        """A bag that is compressed by file cannot be read in place."""
        if file.suffix != ".zstd":
            return file
        folder = Path(tempfile.mkdtemp(prefix="dmt-loc-bag-"))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        with file.open("rb") as packed:
            try:
                with (folder / file.stem).open("wb") as plain:
                    shutil.copyfileobj(
                        zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True), plain
                    )
            except OSError as error:
                raise SourceError(
                    f"cannot unpack {file} into {folder.parent}: {error.strerror}. Set TMPDIR to a folder with room"
                ) from None
        return folder / file.stem

    def _compare_with_metadata(self) -> None:
        metadata = (self.path if self.path.is_dir() else self.path.parent) / "metadata.yaml"
        if not metadata.exists() or self.path not in (metadata, metadata.parent):
            return
        try:
            fields = load_yaml(metadata, "a bag's metadata", MAX_BAG_METADATA_BYTES)
            declared = int(fields["rosbag2_bagfile_information"]["message_count"])
        except (SourceError, LookupError, TypeError, ValueError):
            self.warnings.append(f"{metadata} is damaged and was ignored; `ros2 bag reindex` rewrites it")
            return
        if (found := sum(topic.count for topic in self.topics.values())) < declared:
            self.warnings.append(
                f"{metadata} declares {declared} messages, but the files hold {found}: "
                "look for a missing or cut-off file"
            )


def _open_storage(file: Path) -> Storage:
    with file.open("rb") as stream:
        magic = stream.read(5)
    if magic not in _FORMATS:
        raise ValueError("it is not an MCAP, sqlite3 or ROS 1 bag" if magic else "it is empty")
    return _FORMATS[magic](file)


def _describe(error: Exception) -> str:
    return str(error).rstrip(".")[:200] or type(error).__name__
