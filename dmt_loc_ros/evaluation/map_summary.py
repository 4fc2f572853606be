"""What `dmt-loc info` says of a map."""

from typing import Any

import numpy as np

from dmt_loc_ros.core.transforms import invert, separation
from dmt_loc_ros.evaluation.tables import Table, length, offset
from dmt_loc_ros.maps.grid_table import GRID_TABLE
from dmt_loc_ros.maps.stored import StoredMap

Summary = dict[str, Any]


def summarize_map(stored: StoredMap) -> Summary:
    sizes, summary = stored.sizes(), stored.info.model_dump(mode="json")
    for index, run in enumerate(summary["runs"]):
        run.update(_route(stored, index))
    previous = stored.manifest.previous
    return summary | {
        "path": str(stored.path),
        "id": stored.manifest.fingerprint,
        "written": stored.manifest.written and stored.manifest.written.isoformat(),
        "has_grid": GRID_TABLE in stored.manifest.tables,
        "bend": stored.bend_sigmas,
        "format_version": stored.manifest.version,
        "keyframes": len(stored),
        "token_size": stored.manifest.token_size,
        "bytes": sum(sizes.values()),
        "heads_bytes": sizes["heads"],
        "bytes_per_keyframe": round(sizes["keyframes"] / len(stored)),
        "tables": {name: entry.size for name, entry in stored.manifest.tables.items()},
        "previous": previous and {"keyframes": previous.keyframes, "runs": [run.name for run in previous.info.runs]},
    }


def map_tables(summary: Summary) -> list[Table]:
    return [_overview(summary), _runs(summary), _findings(summary)]


def _route(stored: StoredMap, run: int) -> Summary:
    """A rig's length is that of the camera that went furthest."""
    poses, routes = stored.poses[stored.runs == run], stored.routes[stored.runs == run]
    given = stored.given_poses[stored.runs == run]
    if stored.info.runs[run].on_odometry:
        given = poses[:1] @ invert(given[:1]) @ given
    metres, degrees = separation(poses, given)
    driven = [] if stored.info.runs[run].learned else np.unique(routes).tolist()
    steps = (np.diff(poses[routes == route, :3, 3], axis=0) for route in driven)
    return {
        "length_m": max((float(np.linalg.norm(step, axis=1).sum()) for step in steps), default=0.0),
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
        ("Id", summary["id"]),
        ("Written", summary["written"] or "by an earlier release, which did not date it"),
        ("Grid", "tied to its own" if summary["has_grid"] else "none, so any is accepted: see `dmt-loc map tie`"),
        ("Frame", summary["frame_id"] + ", with no scale yet: see `dmt-loc map align`" * (not summary["metric"])),
        ("Keyframes", f"{summary['keyframes']:,}"),
        ("Size", f"{summary['bytes'] / 1e6:.2f} MB: {heads:.2f} MB of heads and {each:,} bytes per keyframe"),
        ("Backbone", f"{summary['network'].get('backbone', 'unknown')}, weights {summary['backbone_sha256'][:12]}"),
        ("Tokenizer", f"{summary['tokenizer_sha256'][:12]}, {summary['token_size']} dimensions"),
        ("Trained stages", ", ".join(summary["trained_stages"]) or "none: every stage is at its starting point"),
        ("Covariance", f"{basis}: scale {calibration['covariance_scale']:.2f}, floor {floor}"),
    ]
    if any(bend := summary["bend"]):
        rows.append(("Bend", f"{offset(*bend)} of odometry's drift may be left, which every covariance includes"))
    if summary["kind"] == "default":
        rows.insert(2, ("Features", summary["features"]))
    if previous := summary["previous"]:
        rows.append(("Previous generation", f"{previous['keyframes']:,} keyframes; `dmt-loc map history` lists all"))
    return Table("Map", (), rows)


def _runs(summary: Summary) -> Table:
    rows = [
        (
            f"{index}: {run['name']}",
            str(run["keyframes"]),
            length(run["length_m"]),
            _cameras(run),
            offset(run["median_correction_m"], run["median_correction_deg"]),
        )
        for index, run in enumerate(summary["runs"])
    ]
    note = "The correction is the median move from the recorded poses to those that fit the images."
    return Table("Runs", ("Run", "Keyframes", "Length", "Camera", "Correction"), rows, note)


def _cameras(run: Summary) -> str:
    """Photos may each have their own."""
    if len({camera["frame"] for camera in run["cameras"]}) < len(run["cameras"]):
        return f"{len(run['cameras']):,} calibrations, such as {_camera(run, run['cameras'][0])}"
    return "; ".join(_camera(run, camera) for camera in run["cameras"])


def _camera(run: Summary, camera: Summary) -> str:
    lens = camera["refined"] or camera["given"]
    optics = f"{lens['width']}x{lens['height']}, fx {lens['fx']:.0f}" if lens else "no calibration"
    mount = f" on {run['base_frame']}" if run["base_frame"] else ""
    refined = " (refined)" if camera["refined"] else ""
    turned = ", mount refined" if camera["refined_base_from_camera"] else ""
    delay = f", exposed at stamp {camera['time_offset_s']:+.3f} s" if camera["time_offset_s"] else ""
    return f"{camera['frame']}{mount}, {optics}{refined}{turned}{delay}{', depth' if run['used_depth'] else ''}"


def _findings(summary: Summary) -> Table:
    """Numbered as the report's plan numbers them."""
    findings = [(index, finding) for index, run in enumerate(summary["runs"]) for finding in run["findings"]]
    if not findings:
        return Table("Findings", (), [("none", "")])
    rows = [(str(n), str(run), found["kind"], found["message"]) for n, (run, found) in enumerate(findings, 1)]
    return Table("Findings", ("#", "Run", "Kind", "What was found"), rows)
