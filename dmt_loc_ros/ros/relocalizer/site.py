"""The maps, grids, docks and remembered pose that the relocalizer's parameters name. Imports no ROS."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.errors import SettingsError
from dmt_loc_ros.core.files import require_replaceable
from dmt_loc_ros.core.settings import QuerySettings, RuntimeSettings
from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.ros.relocalizer.settings import SiteSettings
from dmt_loc_ros.sources.grids import read_grid
from dmt_loc_ros.tracking.grid_fit import grid_problem
from dmt_loc_ros.tracking.priors import MEMORY, Memory, Prior, read_docks
from dmt_loc_ros.tracking.service_record import record_folder

if TYPE_CHECKING:
    from dmt_loc_ros.tracking.tracker import Tracker

MOST_FLOORS = 16


class Site:
    """Floors are named after their maps' folders. Where there is one map, its floor has the empty name."""

    def __init__(
        self,
        maps: str,
        settings: SiteSettings,
        frame_id: str,
        node_name: str,
        opened: dict[str, StoredMap] | None = None,
    ) -> None:
        self._sequence, paths = settings.sequence, _paths(maps)
        names = [path.name for path in paths] if len(paths) > 1 else [""]
        if len(paths) > MOST_FLOORS or len(set(names)) < len(names):
            raise SettingsError(f"map = {maps!r}: give at most {MOST_FLOORS} maps, in folders of different names")
        self.paths = dict(zip(names, paths, strict=True))
        self.maps = opened or {name: StoredMap(path) for name, path in self.paths.items()}
        """As they were when the site was opened, whatever has been written since."""
        for stored in self.maps.values():
            stored.require_metric()
            stored.verify()  # It may be half copied.
        frames = sorted({one.info.frame_id for one in self.maps.values()})
        if len(frames) > 1 and not frame_id:
            raise SettingsError(f"the maps are in the frames {', '.join(frames)}: set global_frame_id to AMCL's")
        self.frame_id = frame_id or frames[0]

        grid_files = _paths(settings.grids) if settings.grids else []
        if len(grid_files) not in (0, len(paths)):
            raise SettingsError(
                f"grids = {settings.grids!r}: give one for each of the {len(paths)} maps, in their order"
            )
        self.grid_files = dict(zip(names, grid_files, strict=False))
        self.grids = {name: read_grid(path) for name, path in self.grid_files.items()}
        for name, grid in self.grids.items():
            if problem := grid_problem(self.maps[name], grid, str(self.grid_files[name])):
                raise SettingsError(f"{self.grid_files[name]}: {problem}.")

        floors = {path.name: name for name, path in self.paths.items()}
        docks = read_docks(Path(settings.docks).expanduser(), floors, self.frame_id) if settings.docks else []
        ways = np.eye(4), planar_pose(0, 0, np.pi)  # The file does not say whether the robot docks backwards.
        self._docks = [Prior(floors.get(floor, ""), pose @ way) for floor, pose in docks for way in ways]
        ros_home = Path(os.environ.get("ROS_HOME") or "~/.ros")
        memory = Path(settings.memory_file or ros_home / "dmt_loc" / f"{node_name.strip('/').replace('/', '.')}.json")
        if settings.remember_pose and settings.memory_file:
            require_replaceable(memory.expanduser(), MEMORY)
        self._memory = Memory(memory.expanduser()) if settings.remember_pose else None

    @property
    def ids(self) -> str:
        return ",".join(one.manifest.fingerprint for one in self.maps.values())

    @property
    def priors(self) -> list[Prior]:
        return [*self.remembered, *self._docks]

    @property
    def remembered(self) -> list[Prior]:
        map_path, pose = (self._memory and self._memory.last) or ("", None)
        floors = [name for name, path in self.paths.items() if str(path) == map_path]
        return [Prior(floor, pose) for floor in floors if pose is not None]

    def remember(self, floor: str, pose: Pose) -> None:
        """Raises OSError."""
        if self._memory and floor in self.paths:
            self._memory.keep(str(self.paths[floor]), pose)

    def load_tracker(self, settings: QuerySettings, runtime: RuntimeSettings) -> "Tracker":
        from dmt_loc_ros.tracking.tracker import Tracker  # Slow to import, while discovery goes on.

        return Tracker.of(self.maps, self.grids, self._sequence, settings, runtime)


def log_folder(maps: str) -> Path | None:
    """The record of the first map, whether or not that can be opened."""
    return record_folder(first) if (first := _paths(maps)[0]).exists() else None


def _paths(text: str) -> Sequence[Path]:
    """Separated by commas, unless the whole is a name that has one."""
    parts = [text] if Path(text).expanduser().exists() else [part.strip() for part in text.split(",")]
    if not all(parts):
        raise SettingsError(f"{text!r} has an empty entry between its commas")
    return [Path(part).expanduser().absolute() for part in parts]
