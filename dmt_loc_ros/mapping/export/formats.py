"""A map in other forms: packed for a robot that is never online, as a COLMAP model, a point cloud or a grid."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import yaml

from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.files import ResultKind, drafting, replacing, require_replaceable, starts_like, write_atomically
from dmt_loc_ros.core.settings import RuntimeSettings
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.localization.map_network import load_network
from dmt_loc_ros.mapping.export.colmap_model import write_model
from dmt_loc_ros.mapping.export.floor_plan import floor_plan
from dmt_loc_ros.mapping.export.point_cloud import PointCloud
from dmt_loc_ros.maps.installing import install
from dmt_loc_ros.maps.stored import StoredMap

# An exported folder is there to be worked on, and may since have become the only copy of that work.
_FOLDER = ResultKind("ours to replace", lambda _: False)
_CLOUD = ResultKind(
    "a point cloud of dmt-loc", starts_like(rb"ply\n.*\nelement vertex \d+\n(.*\n){3}property uint sightings\n")
)


def export_for_robot(path: Path, output: Path, weights: str | None = "") -> int:
    """Without its history, and with the backbone's weights unless those are None. Returns the bytes written.

    An earlier export with weights is brought up to date.
    """
    stored = StoredMap(path)
    file = (
        None if weights is None else load_network(stored, RuntimeSettings(device="cpu", weights=weights)).backbone.path
    )
    if not (output / stored.packed_weights.name).exists():
        require_replaceable(output, _FOLDER)
    return install(stored, output, file)


def export_colmap(path: Path, output: Path) -> tuple[int, int]:
    """Returns the numbers of images and points."""
    stored = StoredMap(path)
    with _new_folder(output) as folder:
        cloud = PointCloud.of(stored)
        write_model(stored, cloud, folder)
    return len(stored), len(cloud)


def export_ply(path: Path, output: Path) -> int:
    """In double precision, since a map may be in UTM coordinates. Returns the number of points."""
    stored = StoredMap(path)
    with replacing(output, _CLOUD, "wb") as file:
        if not len(cloud := PointCloud.of(stored)):
            raise MapError(f"The map {path} is tokens-only, and has no points. `--format colmap` gives its poses.")
        vertices = np.rec.fromarrays([*cloud.positions.T, cloud.sightings], "<f8,<f8,<f8,<u4")
        header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(cloud)}"]
        header += [*(f"property double {axis}" for axis in "xyz"), "property uint sightings", "end_header\n"]
        file.write("\n".join(header).encode() + vertices.tobytes())
    return len(cloud)


def export_grid(path: Path, output: Path, robot_radius_m: float) -> tuple[Path, OccupancyGrid]:
    """For Nav2's map_server: a YAML file and its image, or a new folder with the two. Returns the first."""
    grid = floor_plan(StoredMap(path), robot_radius_m)
    if output.suffix.lower() in (".yaml", ".yml"):
        _write_grid(grid, output)
        return output, grid
    with _new_folder(output) as folder:
        _write_grid(grid, folder / "map.yaml")
    return output / "map.yaml", grid


def _write_grid(grid: OccupancyGrid, path: Path) -> None:
    """An earlier export may have been touched up by hand, so nothing is replaced."""
    image, shades = (
        path.with_suffix(".pgm"),
        np.select([grid.cells < 0, grid.cells > 0], [205, 0], 254).astype(np.uint8),
    )
    for file in (path, image):
        require_replaceable(file, _FOLDER)
    description = {"image": image.name, "mode": "trinary", "resolution": grid.resolution_m}
    description |= {"origin": [*grid.map_from_grid[:2, 3].round(3).tolist(), 0.0], "negate": 0}
    description |= {"occupied_thresh": 0.65, "free_thresh": 0.15}  # With the usual 0.25, unknown cells would be free.
    write_atomically(image, cv2.imencode(".pgm", shades[::-1])[1].tobytes())
    write_atomically(
        path,
        yaml.safe_dump(description, sort_keys=False, default_flow_style=None, allow_unicode=True, encoding="utf-8"),
    )


@contextmanager
def _new_folder(output: Path) -> Iterator[Path]:
    require_replaceable(output, _FOLDER)
    with drafting(output) as draft:
        draft.mkdir()
        yield draft
