"""A map in other forms: packed for a robot that is never online, as a COLMAP model, or as a point cloud."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.files import ResultKind, drafting, replacing, require_replaceable, starts_like
from dmt_loc_ros.core.settings import RuntimeSettings
from dmt_loc_ros.localization.map_network import load_network, packed_weights
from dmt_loc_ros.mapping.colmap_model import write_model
from dmt_loc_ros.mapping.point_cloud import PointCloud
from dmt_loc_ros.maps.manifest import MANIFEST, encode_manifest
from dmt_loc_ros.maps.stored import StoredMap

# An exported folder is there to be worked on, and may since have become the only copy of that work.
_FOLDER = ResultKind("ours to replace", lambda _: False)
_CLOUD = ResultKind(
    "a point cloud of dmt-loc", starts_like(rb"ply\n.*\nelement vertex \d+\n(.*\n){3}property uint sightings\n")
)


def export_for_robot(path: Path, output: Path, weights: str = "") -> int:
    """With the backbone's weights, and without the previous generation. Returns its size in bytes."""
    stored = StoredMap(path)
    with _new_folder(output) as copy:
        stored.verify()
        backbone = load_network(stored, RuntimeSettings(device="cpu", weights=weights)).backbone
        for name in stored.manifest.own_file_names:
            shutil.copyfile(stored.path / name, copy / name)
        (copy / MANIFEST).write_bytes(encode_manifest(stored.manifest.replacing(None)))
        shutil.copyfile(backbone.path, copy / packed_weights(stored).name)
    return sum(file.stat().st_size for file in output.iterdir())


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


@contextmanager
def _new_folder(output: Path) -> Iterator[Path]:
    require_replaceable(output, _FOLDER)
    with drafting(output) as draft:
        draft.mkdir()
        yield draft
