"""What a generation says of each keyframe. It lies beside the segments, so that an edit need not rewrite those."""

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.maps import limits
from dmt_loc_ros.maps.manifest import Manifest
from dmt_loc_ros.maps.pose_vectors import are_poses

KEYFRAME_TABLE = "keyframes"
POSES = "pose", "given_pose"
_FORMS = dict.fromkeys(("ids", "cameras", "rows"), ("uint32", ())) | dict.fromkeys(POSES, ("float64", (7,)))


def column(segments: list[Array], name: str) -> Array:
    """Of all the rows of these segments' tables."""
    return np.concatenate([rows[name] for rows in segments])


def completed(table: dict[str, Array], segments: list[Array]) -> dict[str, Array]:
    """With the arrays that are not stored, since they say what the segments do. Its `rows` must be sound."""
    rows = table.get("rows", np.arange(sum(map(len, segments)), dtype=np.uint32))
    return _implied(rows, segments) | table


def shortened(table: dict[str, Array], segments: list[Array]) -> dict[str, Array]:
    """The reverse. Ids and cameras are always stored."""
    implied = _implied(table["rows"], segments) | {"rows": np.arange(sum(map(len, segments)))}
    stored = (name for name in table if name in ("ids", "cameras") or not np.array_equal(table[name], implied[name]))
    return {name: table[name].astype(_FORMS[name][0]) for name in stored}


def keyframe_problem(table: dict[str, Array], segments: list[Array], manifest: Manifest) -> str | None:
    """What, if anything, the stored table claims that the segments and the manifest do not bear out."""
    forms = {name: (kind, (manifest.keyframes, *shape)) for name, (kind, shape) in _FORMS.items()}
    wrong = any((array.dtype.name, array.shape) != forms.get(name) for name, array in table.items())
    if wrong or ("rows" in table) != bool(manifest.unused_rows) or ("ids" in table) != ("cameras" in table):
        return "the keyframe table has the wrong arrays"
    if "rows" in table and not _rises_to(table["rows"], sum(map(len, segments))):
        return "the keyframes' rows are missing, repeated or out of order"
    table = completed(table, segments)
    if (runs := column(segments, "run")[table["rows"]]).max() >= len(manifest.info.runs):
        return "a keyframe belongs to a run that does not exist"
    if (table["cameras"] >= np.array([len(run.cameras) for run in manifest.info.runs])[runs]).any():
        return "a keyframe belongs to a camera that does not exist"
    if not _rises_to(table["ids"], manifest.next_keyframe_id):
        return "the keyframes' ids are repeated or out of order"
    if not all(are_poses(table[name]) for name in POSES):
        return f"a pose is not a rigid transform within {limits.MAX_COORDINATE_M:g} m of the origin"
    return None


def _implied(rows: Array, segments: list[Array]) -> dict[str, Array]:
    numbers = {"rows": rows, "ids": np.arange(len(rows)), "cameras": np.zeros(len(rows), np.uint32)}
    return numbers | {name: column(segments, name)[rows] for name in POSES}


def _rises_to(numbers: Array, end: int) -> bool:
    return bool((np.diff(numbers.astype(np.int64), append=end) > 0).all())
