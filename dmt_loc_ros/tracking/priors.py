"""Where the robot may be when it is switched on: on a dock, or where it last was. Something must confirm either."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.errors import SettingsError, SourceError
from dmt_loc_ros.core.files import ResultKind, starts_like, write_atomically
from dmt_loc_ros.core.transforms import planar_pose, separation, yaw_rad
from dmt_loc_ros.sources.limits import MAX_COORDINATE_M, MAX_YAML_BYTES
from dmt_loc_ros.sources.tables import read_text
from dmt_loc_ros.sources.yaml_file import read_yaml

MOST_DOCKS = 500
MEMORY = ResultKind("a remembered pose", starts_like(rb'\{"pose":\[|\0+\Z'))
"""A power cut may leave it full of zeros."""
_MOVED_M, _MOVED_DEG = 0.05, 2.0


@dataclass(frozen=True)
class Prior:
    floor: str
    pose: Pose
    """Of the robot's base."""


class _Spot(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    pose: tuple[float, float, float]
    """x and y in metres, and the yaw in radians."""
    floor: str = ""
    frame: str = ""


class _Docks(BaseModel):
    docks: dict[str, _Spot] = Field(max_length=MOST_DOCKS)


def read_docks(path: Path, floors: Collection[str], frame_id: str) -> list[tuple[str, Pose]]:
    """From the file that Nav2's docking server takes as its `dock_database`. `floors` names the maps."""
    docks = read_yaml(path, _Docks, "a list of docks").docks
    for name, dock in docks.items():
        if dock.frame.lstrip("/") not in ("", frame_id):
            raise SettingsError(f"{path}: the dock '{name}' is in '{dock.frame}', but the map is in '{frame_id}'")
        if (dock.floor or len(floors) > 1) and dock.floor not in floors:
            fault = f"is on the unknown floor '{dock.floor}'. It needs" if dock.floor else "needs"
            advice = f"a floor, which is one of {', '.join(floors)}: the name of a map's folder"
            raise SettingsError(f"{path}: the dock '{name}' {fault} {advice}")
        if max(map(abs, dock.pose[:2])) > MAX_COORDINATE_M or abs(dock.pose[2]) > 7:
            raise SettingsError(f"{path}: the pose of the dock '{name}' must be x and y in metres, and yaw in radians")
    return [(dock.floor, planar_pose(*dock.pose)) for dock in docks.values()]


class Memory:
    """The last pose, in a file. A lost or damaged one only costs the robot a prior, so it is no error."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.last: tuple[str, Pose] | None = None
        """The map's folder, and the pose in it."""
        try:
            spot = _Spot.model_validate_json(read_text(path, MAX_YAML_BYTES))
            self.last = spot.floor, planar_pose(*spot.pose)
        except (SourceError, ValidationError):
            pass

    def keep(self, map_path: str, pose: Pose) -> None:
        """Writes only if the robot has moved. Raises OSError."""
        if self.last is not None and self.last[0] == map_path:
            metres, degrees = separation(self.last[1], pose)
            if metres < _MOVED_M and degrees < _MOVED_DEG:
                return
        self.last = map_path, pose
        spot = _Spot(pose=(pose[0, 3], pose[1, 3], yaw_rad(pose)), floor=map_path)
        write_atomically(self._path, spot.model_dump_json().encode())
