"""The one file of a map that ever changes: it describes the map and names its immutable files."""

import hashlib
import json
import re
import zlib
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AwareDatetime, Field, ValidationError, model_validator

from dmt_loc_ros.core.errors import MapError, first_problem
from dmt_loc_ros.maps import limits
from dmt_loc_ros.maps.contents import FROM_STORAGE, MapInfo, Record, Text
from dmt_loc_ros.maps.files import Damage, OpenFile
from dmt_loc_ros.maps.migration import migrate
from dmt_loc_ros.maps.misses import MISSES_TABLE
from dmt_loc_ros.maps.pose_vectors import are_poses

MANIFEST = "manifest.json"
FORMAT = "dmt-loc-map"
VERSION = 3
DATA_FILE = r"^[0-9a-f]{16}\.(segment|graph|heads|table)$"

_CHECKED_LINE = re.compile(rb'\{"format": "dmt-loc-map", "version": ([123]), "crc32": (0|[1-9]\d{0,9}), "map":')

FileName = Annotated[str, Field(pattern=DATA_FILE)]
TableName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,63}$")]
Crc32 = Annotated[int, Field(ge=0, lt=2**32)]


class NewerFormat(MapError):
    """The map was written by a later release."""


class FileEntry(Record):
    name: FileName
    size: int = Field(gt=0, le=limits.MAX_FILE_BYTES)
    crc32: Crc32


class SegmentEntry(Record):
    name: FileName
    keyframes: int = Field(gt=0)
    table_offset: int = Field(ge=0)
    table_crc32: Crc32


class Manifest(Record):
    info: MapInfo
    token_size: int = Field(gt=0, le=limits.MAX_TOKEN_SIZE)
    segments: tuple[SegmentEntry, ...] = Field(min_length=1, max_length=limits.MAX_SEGMENTS)
    graph: FileEntry
    heads: FileEntry
    tables: dict[TableName, FileEntry] = Field(default={}, max_length=limits.MAX_TABLES)
    next_keyframe_id: int = Field(ge=0, le=limits.MAX_IDS)
    requires: tuple[str, ...] = Field(default=(), max_length=0)
    """Extensions without which the map would be misread. This release knows none."""
    unused_rows: int = Field(default=0, ge=0)
    """Of the segments: keyframes that have been removed."""
    written: AwareDatetime | None = None
    change: Text = ""
    """What made this generation, in a few words."""
    history: tuple["Manifest", ...] = Field(default=(), max_length=limits.MAX_HISTORY)
    """The generations before this one, the latest first."""

    version: int = Field(default=VERSION, exclude=True)
    size: int = Field(default=0, exclude=True)
    """With `version`: of the file that this was read from."""

    @property
    def keyframes(self) -> int:
        return sum(segment.keyframes for segment in self.segments) - self.unused_rows

    @property
    def previous(self) -> "Manifest | None":
        return self.history[0] if self.history else None

    @property
    def own_file_names(self) -> set[str]:
        files = self.graph, self.heads, *self.tables.values()
        return {file.name for file in files} | {segment.name for segment in self.segments}

    @property
    def file_names(self) -> set[str]:
        """The files of all generations."""
        return self.own_file_names.union(*(earlier.own_file_names for earlier in self.history))

    @property
    def fingerprint(self) -> str:
        """Equal for generations that differ only in their files' names, their unused ids and their counts of misses."""
        tables = {name: one.crc32 for name, one in self.tables.items() if name != MISSES_TABLE}
        checksums = [segment.table_crc32 for segment in self.segments], self.heads.crc32, tables
        info = self.info.model_dump(mode="json", exclude={"points", "undone_runs"}, exclude_defaults=True)
        return hashlib.sha256(json.dumps([checksums, info], sort_keys=True).encode()).hexdigest()[:16]

    def replacing(self, old: "Manifest | None") -> "Manifest":
        """With `old` and its history before it. No generation is listed twice, or dated anew if nothing changes."""
        own, generations = self.fingerprint, [old.model_copy(update={"history": ()}), *old.history] if old else []
        history = tuple(one for one in generations if one.fingerprint != own)[: limits.MAX_HISTORY]
        dated = old if old and old.fingerprint == own else self
        return self.model_copy(update={"history": history, "written": dated.written, "change": dated.change})

    def earlier(self, fingerprint: str) -> "Manifest | None":
        """The one generation of the history whose fingerprint starts so. Without any, the latest."""
        found = [one for one in self.history if one.fingerprint.startswith(fingerprint)]
        return found[0] if len(found) == 1 or (found and not fingerprint) else None

    @model_validator(mode="after")
    def _check(self) -> "Manifest":
        if len(self.own_file_names) != len(self.segments) + len(self.tables) + 2:
            raise ValueError("a file is named twice")
        if any(earlier.history for earlier in self.history):
            raise ValueError("an earlier generation has a history of its own")
        if self.keyframes <= 0:
            raise ValueError("there are no keyframes")
        named = [keyframe for run in self.info.runs for finding in run.findings for keyframe in finding.keyframes]
        named += [keyframe for pair in self.info.look_alikes for keyframe in (pair.keyframe, pair.other)]
        if named and not 0 <= min(named) <= max(named) < self.keyframes:
            raise ValueError("a finding or look-alike names a keyframe that does not exist")
        if not are_poses(np.reshape([pair.pose for pair in self.info.look_alikes], (-1, 7))):
            raise ValueError(f"a look-alike's pose is not a rigid transform within {limits.MAX_COORDINATE_M:g} m")
        return self


def encode_manifest(manifest: Manifest) -> bytes:
    """JSON whose first line holds the format, its version, and the checksum of all that follows."""
    contents = manifest.model_dump_json()
    Manifest.model_validate_json(contents, context=FROM_STORAGE)  # A record made by `model_copy` was never checked.
    rest = f"\n{contents}\n}}\n".encode()
    return f'{{"format": "{FORMAT}", "version": {VERSION}, "crc32": {zlib.crc32(rest)}, "map":'.encode() + rest


def read_manifest(folder: Path) -> Manifest:
    file = OpenFile(folder / MANIFEST)
    if len(file) > limits.MAX_MANIFEST_BYTES:
        raise Damage(f"{MANIFEST} is larger than the limit of {limits.MAX_MANIFEST_BYTES} bytes")
    data = file.read(0, len(file))
    document = _parse(folder, data)
    line = _CHECKED_LINE.match(data)
    if line is None or int(line[2]) != zlib.crc32(data[line.end() :]):
        raise Damage(f"{MANIFEST} fails its checksum")
    version, contents = int(line[1]), document["map"]
    if not isinstance(contents, dict):
        raise Damage(f"{MANIFEST} does not describe a dmt-loc map")
    _check_extensions(folder, contents.get("requires"))
    contents = migrate(contents, version) | {"version": version, "size": len(data)}
    try:
        manifest = Manifest.model_validate_json(json.dumps(contents), context=FROM_STORAGE)
    except ValidationError as error:
        raise Damage(f"{MANIFEST} is invalid: {first_problem(error)}") from None
    except RecursionError:
        raise Damage(f"{MANIFEST} is nested too deeply") from None
    keyframes = max(one.keyframes for one in (manifest, *manifest.history))
    if keyframes > limits.MAX_KEYFRAMES:
        raise MapError(
            f"The map {folder} has {keyframes:,} keyframes, and the limit is {limits.MAX_KEYFRAMES:,}. "
            "Build one map for each floor or building."
        )
    return manifest


def _parse(folder: Path, data: bytes) -> dict[str, Any]:
    """Every version is a JSON object with `format` and `version`; nothing else is assumed of a later one."""
    try:
        document = json.loads(data)
    except (ValueError, RecursionError):
        raise Damage(f"{MANIFEST} is not JSON") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise Damage(f"{MANIFEST} does not describe a dmt-loc map")
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise NewerFormat(
            f"The map {folder} is in the newer format '{FORMAT}' version {version}, "
            f"and this release reads up to version {VERSION}. Upgrade dmt_loc_ros."
        )
    return document


def _check_extensions(folder: Path, required: object) -> None:
    """Before the rest is validated, since an extension may change any of it."""
    if isinstance(required, list) and required:
        names = ", ".join(f"{name!r:.80}" for name in required[:8])
        raise NewerFormat(
            f"The map {folder} needs an extension of its format that this release lacks: {names}. Upgrade dmt_loc_ros."
        )
