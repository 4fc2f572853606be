"""Each keyframe's lasting id and its camera. They lie beside the segments, so those of version 1 serve unchanged."""

import numpy as np
from numpy.typing import ArrayLike

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.maps.manifest import Manifest

KEYFRAME_TABLE = "keyframes"


def keyframe_table(ids: ArrayLike, cameras: ArrayLike) -> dict[str, Array]:
    return {"ids": np.asarray(ids).astype(np.uint32), "cameras": np.asarray(cameras).astype(np.uint32)}


def keyframe_problem(table: dict[str, Array], runs: Array, manifest: Manifest) -> str | None:
    """What, if anything, the keyframes claim that the manifest does not bear out."""
    if {name: (array.dtype.name, array.shape) for name, array in table.items()} != dict.fromkeys(
        ("ids", "cameras"), ("uint32", runs.shape)
    ):
        return "the keyframe table has the wrong arrays"
    if runs.max() >= len(manifest.info.runs):
        return "a keyframe belongs to a run that does not exist"
    if (table["cameras"] >= np.array([len(run.cameras) for run in manifest.info.runs])[runs]).any():
        return "a keyframe belongs to a camera that does not exist"
    if (np.diff(table["ids"].astype(np.int64), append=manifest.next_keyframe_id) <= 0).any():
        return "the keyframes' ids are repeated or out of order"
    return None
