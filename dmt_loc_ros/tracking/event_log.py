"""What happened to one relocalizer, as lines of JSON in its record. The log and its features have a bounded size."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.estimate import Estimate
from dmt_loc_ros.core.files import write_atomically
from dmt_loc_ros.core.transforms import yaw_rad
from dmt_loc_ros.localization.kept_features import SUFFIX
from dmt_loc_ros.maps.contents import Text
from dmt_loc_ros.maps.limits import MAX_COORDINATE_M

MOST_BYTES, MOST_TEXT, MOST_FEATURES = 2**21, 1000, 50
"""A full log takes the place of the one before it."""
FIRST_PAUSE_S = 10.0
"""While the robot is lost, a failure for the same reason is noted after that long, and then after twice as long."""
_LOG, _OLDER = ".log.jsonl", ".older.jsonl"

_Coordinate = Annotated[float, Field(ge=-MAX_COORDINATE_M, le=MAX_COORDINATE_M)]
Planar = tuple[_Coordinate, _Coordinate, _Coordinate]
"""x and y in metres, and the yaw in radians."""
Kind = Literal["start", "map", "refusal", "state", "seed", "failure", "stop"]


class Event(BaseModel):
    model_config = ConfigDict(frozen=True)

    time: AwareDatetime
    kind: Kind
    robot: Text
    map_id: str = ""
    name: str = ""
    """Of the state, or of a failure's reason."""
    text: Text = ""
    localized: bool = False
    floor: Text = ""
    pose: Planar | None = None
    """Of the base, where it is known. For a map that was loaded, it is the one remembered from before."""
    odom: Planar | None = None
    guess: Planar | None = None
    """The best of a query that failed."""
    features: str = ""
    """The name of the file that holds those of that query."""


Whereabouts = tuple[str, Pose | None, Pose | None]
"""The floor, and the base's pose in the map and by odometry."""


class EventLog:
    """Without a folder, it keeps nothing. A failure to write becomes `warning`, and stops nothing."""

    def __init__(self, robot: str, where: Callable[[], Whereabouts]) -> None:
        self.folder: Path | None = None
        self.map_id = self.warning = ""
        self._robot, self._where = robot, where
        self._state, self._said = "", set[str]()
        self._failures: dict[str, tuple[float, float]] = {}
        """By reason: when it was first noted, and when last."""

    def add(self, kind: Kind, text: str = "", **fields: object) -> None:
        if self.folder is None:
            return
        floor, pose, odom = self._where()
        fields = {"floor": floor, "pose": planar(pose), "odom": planar(odom), "map_id": self.map_id} | fields
        fields |= {"time": datetime.now().astimezone(), "kind": kind, "robot": self._robot, "text": text[-MOST_TEXT:]}
        path = self.folder / f"{self._robot.replace('/', '.')}{_LOG}"
        try:
            line = Event.model_validate(fields).model_dump_json(exclude_defaults=True)
            self.folder.mkdir(exist_ok=True)
            if path.exists() and path.stat().st_size > MOST_BYTES:
                path.replace(path.with_name(path.name.removesuffix(_LOG) + _OLDER))
            with path.open("a", encoding="utf-8") as file:
                file.write(f"\n{line}")  # So that a line which a power cut has torn takes no other with it.
        except (OSError, ValidationError) as error:
            self.warning = f"the log beside the map cannot be written ({error}): mend that, or turn keep_record off"
        else:
            self.warning = ""

    def state(self, state: str, detail: str, localized: bool) -> None:
        """Within one state, details that differ only in their numbers are noted once."""
        if state != self._state:
            self._state, self._said = state, set()
        if localized:
            self._failures.clear()
        if (words := re.sub(r"[-\d.]+", "", detail)) not in self._said:
            self._said.add(words)
            self.add("state", detail, name=state, localized=localized)

    def failure(self, estimate: Estimate, features: Callable[[], bytes | None]) -> None:
        """Of a robot that has no pose."""
        reason, now = estimate.reason.value if estimate.reason else "", time.monotonic()
        first, last = self._failures.get(reason, (now, -float("inf")))
        if self.folder is None or now - last < max(FIRST_PAUSE_S, last - first):
            return
        self._failures[reason], name = (first, now), ""
        with suppress(OSError):  # The event then names no file.
            if packed := features():
                write_atomically(file := self.folder / f"{datetime.now():%Y%m%d-%H%M%S-%f}{SUFFIX}", packed)
                name = file.name
                for old in sorted(self.folder.glob(f"*{SUFFIX}"), key=lambda one: one.stat().st_mtime)[:-MOST_FEATURES]:
                    old.unlink()
        guess = planar(estimate.pose) if estimate.probability else None
        self.add("failure", estimate.explanation, name=reason, guess=guess, features=name)


def planar(pose: Pose | None) -> Planar | None:
    return None if pose is None else (round(pose[0, 3], 2), round(pose[1, 3], 2), round(yaw_rad(pose), 3))


def read_events(folder: Path) -> Iterator[Event]:
    """Those of each robot are in order. Damaged lines are passed over."""
    for path in (*sorted(folder.glob(f"*{_OLDER}")), *sorted(folder.glob(f"*{_LOG}"))):
        with path.open("rb") as file:
            for line in file.read(2 * MOST_BYTES).splitlines():
                with suppress(ValidationError):
                    yield Event.model_validate_json(line)
