"""What the relocalizer notes beside its map: where and why queries failed, and which points are no longer found."""

import base64
from collections import deque
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.errors import ImageError
from dmt_loc_ros.core.estimate import Basis, Estimate
from dmt_loc_ros.core.files import write_atomically
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.localization.covisibility import DEG_PER_M
from dmt_loc_ros.maps.blocks import pack, unpack
from dmt_loc_ros.maps.files import Damage
from dmt_loc_ros.maps.journal import JournalWriter, journal_path
from dmt_loc_ros.maps.misses import Misses
from dmt_loc_ros.maps.stored import StoredMap

MOST_QUERIES, MOST_IMAGES = 2000, 50
MOVED_M, MOVED_DEG = 0.3, 15.0
"""A robot that stands adds nothing, until its queries end otherwise."""
_FILE = "record.json"


class QueryNote(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    stamp: float
    failure: str
    """Why the view alone gave no pose. Empty if it did."""
    position: tuple[float, float] | None
    """Of the camera, going by the robot's own localizer."""
    keyframe: int | None
    """The id of the nearest, which stays true when the map is transformed."""


class _Stored(BaseModel):
    map: str
    queries: list[QueryNote]
    misses: str


def record_folder(map_path: Path) -> Path:
    return journal_path(map_path).with_suffix(".record")


class ServiceRecord:
    """It is only advice, so one that is damaged, or is of the map before a rebuild, starts afresh."""

    def __init__(self, stored: StoredMap) -> None:
        self.folder, self._map = record_folder(stored.path), stored
        self.queries: deque[QueryNote] = deque(maxlen=MOST_QUERIES)
        self.misses = Misses()
        self._last: tuple[str, Pose] | None = None
        with suppress(OSError, ValidationError, Damage, ValueError):
            kept = _Stored.model_validate_json((self.folder / _FILE).read_bytes())
            if kept.map == stored.manifest.heads.name:
                self.misses = Misses.from_table(unpack(base64.b64decode(kept.misses)))
                self.queries.extend(kept.queries)

    def note(self, estimate: Estimate, frame: Frame, map_from_camera: Pose | None) -> QueryNote | None:
        """Returns None if the query only repeats the last."""
        failure = estimate.reason.value if estimate.reason else "" if estimate.basis is Basis.VIEW else "carried"
        where = next(pose for pose in (frame.odom_from_camera, map_from_camera, np.eye(4)) if pose is not None)
        if self._last and self._last[0] == failure:
            metres, degrees = separation(self._last[1], where)
            if metres < MOVED_M and degrees < MOVED_DEG:
                return None
        self._last, position, keyframe = (failure, where), None, None
        if map_from_camera is not None:
            metres, degrees = separation(self._map.poses, map_from_camera)
            keyframe = int(self._map.keyframe_ids[np.argmin(metres + degrees / DEG_PER_M)])
            position = round(map_from_camera[0, 3], 2), round(map_from_camera[1, 3], 2)
        self.queries.append(QueryNote(stamp=estimate.stamp, failure=failure, position=position, keyframe=keyframe))
        return self.queries[-1]

    def keep_image(self, frame: Frame) -> None:
        """As a journal of one frame, which `dmt-loc explain` reads. Raises OSError and MapError."""
        with suppress(ImageError), JournalWriter(self.folder / f"{frame.stamp:.3f}.journal") as journal:
            journal.add(replace(frame, map_from_camera=np.eye(4), read_depth=None, at_offset=None))
        for old in sorted(self.folder.glob("*.journal"), key=lambda file: file.stat().st_mtime_ns)[:-MOST_IMAGES]:
            old.unlink()

    def save(self) -> None:
        """Raises OSError."""
        misses = base64.b64encode(pack(self.misses.table)).decode()
        text = _Stored(map=self._map.manifest.heads.name, queries=list(self.queries), misses=misses).model_dump_json()
        write_atomically(self.folder / _FILE, text.encode())
