"""A map in other forms: packed for a robot that is never online, as a COLMAP model, or as a point cloud."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.settings import RuntimeSettings
from dmt_loc_ros.localization.map_network import load_network, packed_weights
from dmt_loc_ros.mapping.colmap_model import write_model
from dmt_loc_ros.mapping.point_cloud import PointCloud
from dmt_loc_ros.maps.manifest import MANIFEST, encode_manifest
from dmt_loc_ros.maps.stored import StoredMap


def export_for_robot(path: Path, output: Path, weights: str = "") -> int:
    """With the backbone's weights, and without the previous generation. Returns its size in bytes."""
    stored = StoredMap(path)
    with _whole(output) as copy:
        stored.verify()
        backbone = load_network(stored, RuntimeSettings(device="cpu", weights=weights)).backbone
        copy.mkdir()
        for name in stored.manifest.own_file_names:
            shutil.copyfile(stored.path / name, copy / name)
        (copy / MANIFEST).write_bytes(encode_manifest(stored.manifest.replacing(None)))
        shutil.copyfile(backbone.path, copy / packed_weights(stored).name)
    return sum(file.stat().st_size for file in output.iterdir())


def export_colmap(path: Path, output: Path) -> tuple[int, int]:
    """Returns the numbers of images and points."""
    stored = StoredMap(path)
    with _whole(output) as folder:
        cloud = PointCloud.of(stored)
        folder.mkdir()
        write_model(stored, cloud, folder)
    return len(stored), len(cloud)


def export_ply(path: Path, output: Path) -> int:
    """In double precision, since a map may be in UTM coordinates. Returns the number of points."""
    stored = StoredMap(path)
    with _whole(output) as file:
        if not len(cloud := PointCloud.of(stored)):
            raise MapError(f"The map {path} is tokens-only, and has no points. `--format colmap` gives its poses.")
        vertices = np.rec.fromarrays([*cloud.positions.T, cloud.sightings], "<f8,<f8,<f8,<u4")
        header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(cloud)}"]
        header += [*(f"property double {axis}" for axis in "xyz"), "property uint sightings", "end_header\n"]
        file.write_bytes("\n".join(header).encode() + vertices.tobytes())
    return len(cloud)


@contextmanager
def _whole(output: Path) -> Iterator[Path]:
    """A path to write to, which becomes `output` once all is there."""
    if output.exists():
        raise MapError(f"{output} exists already: remove it, or choose another --output")
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{output.name}.", dir=output.parent) as scratch:
        yield (draft := Path(scratch) / "export")
        draft.rename(output)
