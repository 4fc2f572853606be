"""Writes a map as a COLMAP model in text. Ids count from one."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.transforms import invert, quaternion_xyzw, transform_points
from dmt_loc_ros.mapping.export.point_cloud import PointCloud
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.sources.reconstructions.colmap_cameras import to_colmap

_GREY = 128, 128, 128


def write_model(stored: StoredMap, cloud: PointCloud, folder: Path) -> None:
    cameras: dict[Camera, int] = {}
    tracks: list[list[int]] = [[] for _ in range(len(cloud))]
    images, errors_px = [], np.zeros(len(cloud))
    for keyframe, camera_from_map in enumerate(invert(stored.poses)):
        if (camera := stored.calibration(keyframe)) is None:
            raise MapError(f"The map {stored.path} was built without a calibration, which a COLMAP model needs.")
        points, pixels = cloud.seen_by[keyframe], camera.project(cloud.in_cameras[keyframe])
        reprojected = camera.project(transform_points(camera_from_map, cloud.positions[points]))
        errors_px[points] += np.linalg.norm(reprojected - pixels, axis=1)
        for index, point in enumerate(points.tolist()):
            tracks[point] += [keyframe + 1, index]
        pose = *np.roll(quaternion_xyzw(camera_from_map), 1), *camera_from_map[:3, 3]
        name = f"run{stored.runs[keyframe]}/{stored.stamps[keyframe]:.6f}-{stored.keyframe_ids[keyframe]}.png"
        images.append([keyframe + 1, *pose, cameras.setdefault(camera, len(cameras) + 1), name])
        images.append(
            [f"{x + 0.5:.2f} {y + 0.5:.2f} {point + 1}" for (x, y), point in zip(pixels, points, strict=True)]
        )

    _write(folder / "cameras.txt", (_camera_row(camera, number) for camera, number in cameras.items()))
    _write(folder / "images.txt", images)
    rows = enumerate(zip(cloud.positions, errors_px / cloud.sightings, tracks, strict=True), 1)
    _write(folder / "points3D.txt", ([number, *xyz, *_GREY, error, *track] for number, (xyz, error, track) in rows))


def _camera_row(camera: Camera, number: int) -> list[object]:
    model, parameters = to_colmap(camera)
    return [number, model.name, camera.width, camera.height, *parameters]


def _write(path: Path, rows: Iterable[Iterable[object]]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(" ".join(map(str, row)) + "\n" for row in rows)
