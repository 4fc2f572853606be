"""A copy of a map that brings its backbone's weights along, for a robot that is never online."""

import shutil
import tempfile
from pathlib import Path

from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.settings import RuntimeSettings
from dmt_loc_ros.localization.map_network import load_network, packed_weights
from dmt_loc_ros.maps.manifest import MANIFEST, encode_manifest
from dmt_loc_ros.maps.stored import StoredMap


def export_for_robot(path: Path, output: Path, weights: str = "") -> int:
    """Without the previous generation. `output` appears whole or not at all. Returns its size in bytes."""
    stored = StoredMap(path)
    if output.exists():
        raise MapError(f"{output} exists already: remove it, or choose another --output")
    stored.verify()
    backbone = load_network(stored, RuntimeSettings(device="cpu", weights=weights)).backbone
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{output.name}.", dir=output.parent) as scratch:
        (copy := Path(scratch) / "map").mkdir()
        for name in stored.manifest.own_file_names:
            shutil.copyfile(stored.path / name, copy / name)
        (copy / MANIFEST).write_bytes(encode_manifest(stored.manifest.replacing(None)))
        shutil.copyfile(backbone.path, copy / packed_weights(stored).name)
        copy.rename(output)
    return sum(file.stat().st_size for file in output.iterdir())
