"""The one file of a map that ever changes: it describes the map and names its immutable files."""

import json
import re
import zlib
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field, ValidationError, model_validator

from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.maps import limits
from dmt_loc_ros.maps.contents import MapInfo, Record
from dmt_loc_ros.maps.files import Damage, MappedFile
from dmt_loc_ros.maps.pose_vectors import are_poses

MANIFEST = "manifest.json"
FORMAT = "dmt-loc-map"
VERSION = 1
DATA_FILE = r"^[0-9a-f]{16}\.(segment|graph|heads)$"

_CHECKED_LINE = re.compile(rb'\{"format": "dmt-loc-map", "version": 1, "crc32": (0|[1-9]\d{0,9}), "map":')

FileName = Annotated[str, Field(pattern=DATA_FILE)]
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

    @property
    def keyframes(self) -> int:
        return sum(segment.keyframes for segment in self.segments)

    @property
    def file_names(self) -> set[str]:
        return {self.graph.name, self.heads.name, *(segment.name for segment in self.segments)}

    @model_validator(mode="after")
    def _check(self) -> "Manifest":
        if len(self.file_names) != len(self.segments) + 2:
            raise ValueError("a file is named twice")
        named = [keyframe for run in self.info.runs for finding in run.findings for keyframe in finding.keyframes]
        named += [keyframe for twin in self.info.look_alikes for keyframe in (twin.keyframe, twin.other)]
        if named and not 0 <= min(named) <= max(named) < self.keyframes:
            raise ValueError("a finding or twin names a keyframe that does not exist")
        if not are_poses(np.reshape([twin.pose for twin in self.info.look_alikes], (-1, 7))):
            raise ValueError("a twin's pose is not a rigid transform in range")
        return self


def encode_manifest(manifest: Manifest) -> bytes:
    """JSON whose first line holds the format, its version, and the checksum of all that follows."""
    rest = f"\n{manifest.model_dump_json()}\n}}\n".encode()
    return f'{{"format": "{FORMAT}", "version": {VERSION}, "crc32": {zlib.crc32(rest)}, "map":'.encode() + rest


def read_manifest(folder: Path) -> Manifest:
    file = MappedFile(folder / MANIFEST)
    if len(file) > limits.MAX_MANIFEST_BYTES:
        raise Damage(f"{MANIFEST} is larger than the limit of {limits.MAX_MANIFEST_BYTES} bytes")
    data = file.read(0, len(file))
    _check_version(folder, data)
    line = _CHECKED_LINE.match(data)
    if line is None or int(line[1]) != zlib.crc32(data[line.end() :]):
        raise Damage(f"{MANIFEST} fails its checksum")
    try:
        manifest = Manifest.model_validate_json(data[line.end() :].rstrip().removesuffix(b"}"))
    except ValidationError as error:
        raise Damage(f"{MANIFEST} is invalid: {first_problem(error)}") from None
    if manifest.keyframes > limits.MAX_KEYFRAMES:
        raise MapError(
            f"The map {folder} has {manifest.keyframes:,} keyframes, and the limit is {limits.MAX_KEYFRAMES:,}. "
            "Build one map for each floor or building."
        )
    return manifest


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    return f"{'.'.join(map(str, problem['loc']))!r:.80}: {problem['msg']}" if problem["loc"] else problem["msg"]


def _check_version(folder: Path, data: bytes) -> None:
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
