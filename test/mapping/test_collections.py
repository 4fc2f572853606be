"""Maps of photos that each have a camera of their own, and their way back to COLMAP."""

import json
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from support import formats
from support.networks import photograph, place
from support.scenes import query

from dmt_loc_ros import BuildSettings, Localizer, SettingsError, build_map
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.demo.robot import CAMERA
from dmt_loc_ros.mapping.export.formats import export_colmap, export_ply
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.sources.reconstructions.colmap_files import read_cameras, read_images

ORDER = 3, 7, 0, 5, 1, 6, 2, 4
IN_PYCOLMAP = """
import json, sys, pycolmap
model = pycolmap.Reconstruction(sys.argv[1])
stored = model.compute_mean_reprojection_error()
model.update_point_3d_errors()
centres = [model.images[key].projection_center().tolist() for key in sorted(model.images)]
print(json.dumps([centres, model.num_points3D(), stored, model.compute_mean_reprojection_error()]))
"""


def photo(step):
    image, _, pose = photograph(*place(step))
    camera = CAMERA.model_copy(update={"width": CAMERA.width - 8 * step, "cx": CAMERA.cx - 8 * step})
    return Frame(0.0, lambda: image[:, 8 * step :], camera, None, pose)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    build_map([formats.write_colmap(folder, list(map(photo, ORDER)))], folder / "map", BuildSettings(train=False))
    return StoredMap(folder / "map")


def test_photos_with_a_camera_each_make_one_run(stored):
    (run,) = stored.info.runs
    assert len(run.cameras) == len(stored) == 8 and [finding.kind for finding in run.findings] == ["source"]
    steps = np.rint((stored.poses[:, 0, 3].max() - stored.poses[:, 0, 3]) / 0.12)
    assert [stored.calibration(index).width for index in range(8)] == list(CAMERA.width - 8 * steps)
    assert 0.05 < stored.spacing_m() < 0.3
    image, truth = query(4)
    estimate = Localizer(stored.path).localize(image, CAMERA)
    assert estimate.accepted and separation(estimate.pose, truth)[0] < 0.05


def test_an_export_to_colmap_keeps_each_camera(stored, tmp_path):
    assert export_colmap(stored.path, tmp_path / "model")[0] == 8
    cameras, images = read_cameras(tmp_path / "model/cameras.txt"), read_images(tmp_path / "model/images.txt")
    assert [cameras[image.camera_id] for image in images] == list(map(stored.calibration, range(8)))
    with pytest.raises(SettingsError, match="exists already"):
        export_colmap(stored.path, tmp_path / "model")


@pytest.mark.skipif(not find_spec("pycolmap"), reason="pycolmap is not installed")
def test_pycolmap_opens_the_export_and_finds_its_points_where_they_were_seen(stored, tmp_path):
    count = export_colmap(stored.path, tmp_path / "model")[1]
    output = subprocess.check_output([sys.executable, "-c", IN_PYCOLMAP, tmp_path / "model"])
    centres, points, stated_px, measured_px = json.loads(output)
    np.testing.assert_allclose(centres, stored.poses[:, :3, 3], atol=1e-9)
    assert points == count > 500 and measured_px < 0.5 and stated_px == pytest.approx(measured_px, abs=0.02)


def test_a_point_cloud_holds_each_point_once(stored, tmp_path):
    count = export_ply(stored.path, tmp_path / "cloud.ply")
    header, _, body = (tmp_path / "cloud.ply").read_bytes().partition(b"end_header\n")
    vertices = np.frombuffer(body, [("xyz", "<f8", 3), ("sightings", "<u4")])
    assert f"element vertex {count}\n".encode() in header and len(vertices) == count
    assert vertices["sightings"].sum() > 1.5 * count
    assert -0.2 < np.quantile(vertices["xyz"][:, 2], 0.02) < np.quantile(vertices["xyz"][:, 2], 0.98) < 3.2
