"""What `dmt-loc info` says of a map."""

from typing import Any

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.evaluation.tables import Table, length, offset
from dmt_loc_ros.maps.manifest import VERSION
from dmt_loc_ros.maps.stored import StoredMap

Summary = dict[str, Any]


def summarize_map(stored: StoredMap) -> Summary:
    sizes, summary = stored.sizes(), stored.info.model_dump(mode="json")
    for index, run in enumerate(summary["runs"]):
        run.update(_route(stored.poses[stored.runs == index], stored.given_poses[stored.runs == index]))
    return {
        "path": str(stored.path),
        "format_version": VERSION,
        "keyframes": len(stored),
        "token_size": stored.manifest.token_size,
        "bytes": sum(sizes.values()),
        "heads_bytes": sizes["heads"],
        "bytes_per_keyframe": round(sizes["keyframes"] / len(stored)),
    } | summary


def map_tables(summary: Summary) -> list[Table]:
    return [_overview(summary), _runs(summary), _findings(summary)]


def _route(poses: Array, given_poses: Array) -> Summary:
    metres, degrees = separation(poses, given_poses)
    return {
        "length_m": float(np.linalg.norm(np.diff(poses[:, :3, 3], axis=0), axis=1).sum()),
        "median_correction_m": float(np.median(metres)) if len(poses) else None,
        "median_correction_deg": float(np.median(degrees)) if len(poses) else None,
    }


def _overview(summary: Summary) -> Table:
    calibration = summary["calibration"]
    basis = (
        f"fitted on {calibration['held_out']} held-out views" if calibration["held_out"] else "conservative defaults"
    )
    floor = offset(calibration["position_floor_m"], calibration["rotation_floor_deg"])
    heads, each = summary["heads_bytes"] / 1e6, summary["bytes_per_keyframe"]
    rows = [
        ("Path", summary["path"]),
        ("Kind", f"{summary['kind']}, format version {summary['format_version']}"),
        ("Frame", summary["frame_id"]),
        ("Keyframes", f"{summary['keyframes']:,}"),
        ("Size", f"{summary['bytes'] / 1e6:.2f} MB: {heads:.2f} MB of heads and {each:,} bytes per keyframe"),
        ("Backbone", f"{summary['network'].get('backbone', 'unknown')}, weights {summary['backbone_sha256'][:12]}"),
        ("Tokenizer", f"{summary['tokenizer_sha256'][:12]}, {summary['token_size']} dimensions"),
        ("Trained stages", ", ".join(summary["trained_stages"]) or "none: every stage is at its starting point"),
        ("Covariance", f"{basis}: scale {calibration['covariance_scale']:.2f}, floor {floor}"),
    ]
    return Table("Map", (), rows)


def _runs(summary: Summary) -> Table:
    rows = [
        (
            f"{index}: {run['name']}",
            str(run["keyframes"]),
            length(run["length_m"]),
            _camera(run),
            offset(run["median_correction_m"], run["median_correction_deg"]),
        )
        for index, run in enumerate(summary["runs"])
    ]
    note = "The correction is the median move from the recorded poses to those that fit the images."
    return Table("Runs", ("Run", "Keyframes", "Length", "Camera", "Correction"), rows, note)


def _camera(run: Summary) -> str:
    camera = run["camera"]
    optics = f"{camera['width']}x{camera['height']}, fx {camera['fx']:.0f}" if camera else "no calibration"
    mount = f" on {run['base_frame']}" if run["base_frame"] else ""
    return f"{run['camera_frame']}{mount}, {optics}{', depth' if run['used_depth'] else ''}"


def _findings(summary: Summary) -> Table:
    """Numbered as the report's plan numbers them."""
    findings = [(index, finding) for index, run in enumerate(summary["runs"]) for finding in run["findings"]]
    if not findings:
        return Table("Findings", (), [("none", "")])
    rows = [(str(n), str(run), found["kind"], found["message"]) for n, (run, found) in enumerate(findings, 1)]
    return Table("Findings", ("#", "Run", "Kind", "What was found"), rows)
