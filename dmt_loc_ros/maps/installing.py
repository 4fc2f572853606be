"""Puts one map in the place of another, whole or not at all."""

import filecmp
import shutil
from pathlib import Path

from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.files import drafting
from dmt_loc_ros.maps.folder import LockedFolder
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.networks.weights import file_sha256


def install(stored: StoredMap, path: Path, weights: Path | None = None) -> int:
    """A map that is there joins the history. Returns the bytes copied, which leave out what was there already.

    `weights` is a file of the map's backbone, to go with it.
    """
    if path.exists() and path.samefile(stored.path):
        raise MapError(f"{path} is that map itself: choose another folder.")
    stored.verify()
    if weights and file_sha256(weights) != stored.info.backbone_sha256:
        raise MapError(
            f"{weights} is damaged, so {path} is unchanged. Copy it again, or delete it if that has its own."
        )
    if path.exists():
        return _commit(stored, path, weights)
    with drafting(path) as draft:
        return _commit(stored, draft, weights)


def _commit(stored: StoredMap, path: Path, weights: Path | None) -> int:
    folder, copied = LockedFolder(path), 0
    try:
        folder.prepare()
        if weights and _differs(weights, packed := path / stored.packed_weights.name):
            with drafting(packed) as draft:
                copied += Path(shutil.copyfile(weights, draft)).stat().st_size
        for name in stored.manifest.own_file_names:
            if _differs(stored.path / name, path / name):
                copied += Path(shutil.copyfile(stored.path / name, folder.scratch / name)).stat().st_size
        folder.commit(stored.manifest)
    finally:
        folder.release()
    return copied


def _differs(source: Path, target: Path) -> bool:
    return not (target.is_file() and filecmp.cmp(source, target, shallow=False))
