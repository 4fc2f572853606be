"""The recordings of faulty_setups.py: the cases of make_cases.py and more_cases.py, and more of their kind."""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import cv2
import numpy as np
import yaml
from scipy.interpolate import PchipInterpolator
from scipy.spatial.transform import Rotation, RotationSpline

MAP_STEPS = {"kitchen": 5}
"""The other scenes have few frames, and use them all."""
QUERIES = 12


class Cases:
    def __init__(self, shared: Path) -> None:
        sys.path.insert(0, str(shared / "tools"))
        importlib.import_module("more_cases")  # It adds its cases to the others.
        self._tool = tool = importlib.import_module("make_cases")
        self._scenes = shared / "data" / "scenes"

        def setting(name: str, value: Any) -> Callable[[Any], None]:
            return lambda run: setattr(run, name, value)

        of_both = {
            "focal_8_percent_long": lambda run: _scale_focal(run, 1.08),
            "focal_halved": lambda run: _scale_focal(run, 0.5),
            "focal_doubled": lambda run: _scale_focal(run, 2.0),
            "matrix_of_half_the_size": _halve_matrix,
            "principal_point_off": _shift_principal_point,
            "stamps_late_300ms": setting("image_delay", 0.3),
            "stamps_late_120ms": setting("image_delay", 0.12),
            "stamps_early_200ms": setting("image_delay", -0.2),
            "mount_off_5_degrees": setting("urdf_error", tool.pose(rpy_deg=(0, 3, 4))),
            "non_optical_frame": setting("frame_id", "camera_link"),
            "robot_body_40_percent": lambda run: tool.robot_body(run, 0.4),
            "burnt_in_clock": _burn_in_clock,
            "projector_dots": _project_dots,
            "dirt": _soil,
            "stalled_driver": _stall,
        }
        rows = {
            "quaternion_wxyz": lambda _, camera: [*camera[:3, 3], *np.roll(tool.seven(camera)[3:], 1)],
            "millimetres": lambda _, camera: [*1000 * camera[:3, 3], *tool.seven(camera)[3:]],
        }
        self.changes: dict[str, Callable[[Any, Any], Any]] = {
            name: change for name, change in tool.CASES.items() if not name.startswith("sequence_")
        }
        self.changes |= {name: lambda *runs, f=change: [f(run) for run in runs] for name, change in of_both.items()}
        self.changes |= {name: lambda *runs, row=row: _written_as(row, *runs) for name, row in rows.items()}
        self.changes["distortion_left_out"] = lambda *runs: None

    def write(self, scene: str, case: str, out: Path) -> None:
        """make_cases.py writes no distortion, so a scene that has some is undistorted, unless that is the fault."""
        tool, folder = self._tool, self._scenes / scene
        mapping = tool.load(folder / "map", lambda rows: rows[:: MAP_STEPS.get(scene, 1)])
        query = tool.load(folder / "query", lambda rows: [rows[int(i)] for i in np.linspace(0, len(rows) - 1, QUERIES)])
        fields = yaml.safe_load((folder / "map" / "camera.yaml").read_text())
        if any(distortion := fields["distortion_coefficients"]["data"]) and case != "distortion_left_out":
            for run in (mapping, query):
                run.change_images(lambda image: cv2.undistort(image, mapping.k, np.array(distortion, dtype=float)))
        for run in (mapping, query):
            _fill_in_poses(run, tool)
        self.changes[case](mapping, query)
        out.mkdir(parents=True)
        for run, part in ((mapping, "map"), (query, "query")):
            (tool.write_folder if run.folder else tool.write_bag)(run, out / part)
        tool.write_truth(query, out / "truth")


def _fill_in_poses(run: Any, tool: ModuleType) -> None:
    """A robot publishes TF several times a second. Where a scene has fewer poses, splines give those between."""
    stamps = np.array(sorted(run.cameras))
    if np.diff(stamps).max() > 0.5:
        poses = np.array([run.cameras[stamp] for stamp in stamps])
        positions = PchipInterpolator(stamps, poses[:, :3, 3])
        turns = RotationSpline(stamps, Rotation.from_matrix(poses[:, :3, :3]))
        for stamp in np.arange(stamps[0], stamps[-1], 0.1):
            if np.abs(stamps - stamp).min() > 0.03:
                run.cameras[float(stamp)] = tool.pose(positions(stamp), quat=turns(stamp).as_quat())


def _written_as(row: Callable[..., list[float]], mapping: Any, query: Any) -> None:
    mapping.folder, query.folder, mapping.pose_row = True, True, row


def _scale_focal(run: Any, factor: float) -> None:
    run.k[[0, 1], [0, 1]] *= factor


def _halve_matrix(run: Any) -> None:
    run.k[:2] /= 2


def _shift_principal_point(run: Any) -> None:
    run.k[:2, 2] += 40, -30


def _burn_in_clock(run: Any) -> None:
    for stamp, image in run.images.items():
        for colour, weight in (((0, 0, 0), 5), ((255, 255, 255), 2)):
            cv2.putText(image, f"CAM 2  2026-03-14  {stamp % 100:05.2f}", (20, 40), 0, 1.0, colour, weight, cv2.LINE_AA)


def _project_dots(run: Any) -> None:
    shape = next(iter(run.images.values())).shape
    dots = np.zeros(shape[:2], np.float32)
    dots[tuple(np.random.default_rng(0).integers(0, shape[:2], (1500, 2)).T)] = 900
    dots = cv2.GaussianBlur(dots, (0, 0), 1.2)[:, :, None]
    run.change_images(lambda image: np.clip(image + dots, 0, 255).astype(np.uint8))


def _soil(run: Any) -> None:
    shape, rng = next(iter(run.images.values())).shape, np.random.default_rng(0)
    clear = np.ones(shape[:2], np.float32)
    for x, y, radius in rng.integers((0, 0, 3), (shape[1], shape[0], 14), (60, 3)).tolist():
        cv2.circle(clear, (x, y), radius, rng.uniform(0.1, 0.5), cv2.FILLED)
    clear = cv2.GaussianBlur(clear, (0, 0), 2)[:, :, None]
    run.change_images(lambda image: (image * clear).astype(np.uint8))


def _stall(run: Any) -> None:
    if len(stamps := list(run.images)) > QUERIES:
        run.images |= dict.fromkeys(stamps[11:14], run.images[stamps[10]])
