"""Aachen Day-Night (Sattler et al., 2018) and InLoc (Taira et al., 2018), as they are distributed."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from scipy.io import loadmat

from dmt_loc_ros.core.arrays import Array, Depth, Pose
from dmt_loc_ros.core.camera import Camera, centred_pinhole
from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.core.transforms import compose, invert, transform_points
from dmt_loc_ros.sources.collection import collection
from dmt_loc_ros.sources.confined import inside
from dmt_loc_ros.sources.picture_source import PictureSource, Shot
from dmt_loc_ros.sources.pictures import picture_size, read_picture
from dmt_loc_ros.sources.reconstructions.colmap import open_colmap
from dmt_loc_ros.sources.reconstructions.colmap_cameras import from_colmap, model_called
from dmt_loc_ros.sources.reconstructions.nvm import read_nvm
from dmt_loc_ros.sources.source import Source
from dmt_loc_ros.sources.tables import read_text

FLOORS_APART_M = 1000.0
"""Each of InLoc's floors has an origin of its own. In one map, they lie this far above each other."""
CUTOUT_FOCAL_IN_WIDTHS = 0.5 / np.tan(np.radians(30))
IPHONE_FOCAL_IN_WIDTHS = 28 / 36
"""Of the longer side."""
_CUTOUT_MISFIT_PX = 5.0


@dataclass(frozen=True)
class Benchmark:
    database: Source
    queries: list[Frame]
    stacked: bool = False

    def in_its_frame(self, pose: Pose) -> Pose:
        floor = round(pose[2, 3] / FLOORS_APART_M) if self.stacked else 0
        return compose(np.eye(3), [0, 0, -floor * FLOORS_APART_M]) @ pose


def aachen(root: Path) -> Benchmark:
    """Version 1.1 where its model is there, and else version 1."""
    images = next((f for f in (root / "images_upright", root / "images/images_upright") if f.is_dir()), None)
    if images is None:
        raise SourceError(f"{root} has no images_upright: unpack database_and_query_images.zip there")
    lists = sorted(root.glob("queries/*_time_queries_with_intrinsics.txt"))
    cameras = {name: camera for path in lists for name, camera in _intrinsics(path).items()}
    queries = [Frame(0.0, partial(read_picture, inside(images, name)), cameras[name], file=name) for name in cameras]
    if (model := root / "3D-models/aachen_v_1_1").is_dir():
        return Benchmark(open_colmap([model], SourceSettings(images=str(images)), poses=True), queries)
    known = _intrinsics(path) if (path := root / "3D-models/database_intrinsics.txt").exists() else {}
    shots = []
    for name, entry in read_nvm(nvm := root / "3D-models/aachen_cvpr2018_db.nvm").items():
        file = inside(images, name)
        shots.append(
            Shot(0.0, file, known.get(name) or entry.of_size(*picture_size(file)), entry.map_from_camera, name=name)
        )
    return Benchmark(PictureSource(str(nvm), collection(shots), []), queries)


def _intrinsics(path: Path) -> dict[str, Camera]:
    rows = filter(None, map(str.split, read_text(path).splitlines()))
    return {
        name: from_colmap(model_called(kind), int(w), int(h), list(map(float, rest)))
        for name, kind, w, h, *rest in rows
    }


def inloc(root: Path) -> Benchmark:
    shots = []
    for number, floor in enumerate(sorted(root.glob("database/cutouts/*/"))):
        for image in sorted(floor.glob("*/*.jpg")):
            alignment = root / "database/alignments" / floor.name / "transformations"
            map_from_scan = _alignment(alignment / f"{image.name[:3]}_trans_{image.parent.name}.txt")
            map_from_scan[2, 3] += number * FLOORS_APART_M
            camera = _pinhole(*picture_size(image), CUTOUT_FOCAL_IN_WIDTHS)
            if (scan_from_camera := _cutout_pose(image, camera)) is not None:
                shots.append(
                    (Shot(0.0, image, camera, map_from_scan @ scan_from_camera, name=str(image)), scan_from_camera)
                )
    if not shots:
        raise SourceError(f"{root} has no database/cutouts/FLOOR/SCAN/*.jpg with their .mat files")
    queries = []
    for photo in sorted(root.glob("query/iphone7/*.JPG")):
        read = partial(read_picture, photo, upright=True)
        queries.append(Frame(0.0, read, _pinhole(*read().shape[1::-1], IPHONE_FOCAL_IN_WIDTHS), file=photo.name))
    in_scans = {shot.name: pose for shot, pose in shots}
    return Benchmark(_Cutouts(str(root), collection([shot for shot, _ in shots]), in_scans), queries, stacked=True)


@dataclass
class _Cutouts:
    name: str
    shots: list[Shot]
    in_scans: dict[str, Pose]
    warnings: list[str] = field(default_factory=list)

    @property
    def count(self) -> int:
        return len(self.shots)

    def frames(self) -> Iterator[Frame]:
        for shot in self.shots:
            image, depth = partial(read_picture, shot.image), partial(_depth, shot.name, self.in_scans[shot.name])
            yield Frame(shot.stamp, image, shot.camera, depth, shot.map_from_camera, in_collection=True)


def _alignment(path: Path) -> Pose:
    """The file holds two matrices, from before and after the scans were registered."""
    return np.array([line.split() for line in read_text(path).splitlines()[7:11]], dtype=float)


def _points(image: Path | str) -> Array:
    """For each pixel, in the scan's frame. NaN where the scanner saw nothing."""
    return loadmat(f"{image}.mat", variable_names=["XYZcut"])["XYZcut"].astype(np.float64)


def _cutout_pose(image: Path, camera: Camera) -> Pose | None:
    """The data set gives none, but it follows from the points. None for a cutout that has next to none."""
    step = camera.width // 40
    pixels = np.mgrid[: camera.height : step, : camera.width : step][::-1].reshape(2, -1).T.astype(float)
    points = _points(image)[::step, ::step].reshape(-1, 3)
    if np.count_nonzero(known := np.isfinite(points).all(axis=1)) < 30:
        return None
    _, turn, shift = cv2.solvePnP(points[known], pixels[known], camera.matrix, None, flags=cv2.SOLVEPNP_SQPNP)
    camera_from_scan = compose(cv2.Rodrigues(turn)[0], shift.ravel())
    misfit = np.linalg.norm(camera.project(transform_points(camera_from_scan, points[known])) - pixels[known], axis=1)
    if np.median(misfit) > _CUTOUT_MISFIT_PX:
        raise SourceError(f"the points of {image} do not fit a view that is 60° wide")
    return invert(camera_from_scan)


def _depth(image: str, scan_from_camera: Pose) -> Depth:
    return np.nan_to_num(transform_points(invert(scan_from_camera), _points(image))[..., 2]).astype(np.float32)


def _pinhole(width: int, height: int, focal_in_widths: float) -> Camera:
    return centred_pinhole(width, height, focal_in_widths * max(width, height))
