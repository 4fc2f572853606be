"""The tiny drive, as other tools and data sets store it."""

import json
import os
import sqlite3
import struct
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from support import formats
from support import recordings as r

from dmt_loc_ros import SourceError, SourceSettings
from dmt_loc_ros.core.transforms import invert, planar_pose
from dmt_loc_ros.sources.opening import open_source

LENS = r.CAMERA.model_copy(update={"distortion": (-0.2, 0.05, 1e-3, 2e-3)})


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    return list(open_source(r.write_folder(tmp_path_factory.mktemp("drive") / "tum")).frames())


def assert_same(source, drive):
    frames = list(source.frames())
    assert len(frames) == len(drive) == source.count
    assert np.diff([frame.stamp for frame in frames]).min() > 0
    rays = np.array([[0.0, 0.0], [0.4, -0.3]])
    for frame, true in zip(frames, drive, strict=True):
        np.testing.assert_array_equal(frame.read_image(), true.read_image())
        np.testing.assert_allclose(frame.map_from_camera, true.map_from_camera, atol=1e-5)
        np.testing.assert_allclose(frame.camera.project(rays), true.camera.project(rays), atol=1e-9)
    return frames


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def sql(path, script, *values):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(script, values) if values else database.executescript(script)


@pytest.mark.parametrize("name", formats.WRITERS)
def test_each_format_gives_the_same_frames(name, drive, tmp_path):
    drive = drive if name == "kitti" else [replace(frame, camera=LENS) for frame in drive]
    path = formats.WRITERS[name](tmp_path / "my site", drive)
    source = open_source(path)
    assert_same(source, drive)
    assert len(source.warnings) == r.warned(source, "taken to be in metres") == name.startswith(("colmap", "nerf"))
    assert [frame.map_from_camera for frame in open_source(path, poses=False).frames()] == [None] * len(drive)


@pytest.mark.parametrize(
    ("name", "inner"),
    [
        ("colmap_binary", "sparse"),
        ("colmap_binary", "sparse/0"),
        ("colmap_text", "sparse/0/images.txt"),
        ("nerfstudio", "transforms.json"),
        ("euroc", "mav0"),
        ("euroc", "mav0/cam0"),
        ("kitti", "image_2"),
    ],
)
def test_any_path_that_a_user_might_give(name, inner, drive, tmp_path):
    assert_same(open_source(formats.WRITERS[name](tmp_path, drive) / inner), drive)


@pytest.mark.parametrize("name", ["colmap_text", "nerfstudio"])
def test_a_reconstruction_can_be_given_its_scale(name, drive, tmp_path):
    source = open_source(formats.WRITERS[name](tmp_path, drive), SourceSettings(trajectory_units_per_m=4))
    np.testing.assert_allclose(4 * next(source.frames()).map_from_camera[:3, 3], drive[0].map_from_camera[:3, 3])
    assert not source.warnings


def test_photos_in_no_order_are_put_along_a_route(drive, tmp_path):
    places = np.random.default_rng(0).permutation(30)
    photos = [replace(drive[0], map_from_camera=planar_pose(x, 0, 0) @ r.BASE_FROM_CAMERA) for x in places]
    frames = list(open_source(formats.write_colmap(tmp_path, photos)).frames())
    assert np.sum(np.abs(np.diff([frame.map_from_camera[0, 3] for frame in frames])) > 1.01) <= 1
    assert [frame.stamp for frame in frames] == list(range(30))
    assert sorted(frame.file for frame in frames) == sorted(f"IMG_{index}.png" for index in range(30))


def test_colmap_text_as_editors_leave_it(drive, tmp_path):
    listing = formats.write_colmap(tmp_path, drive) / "sparse/0/images.txt"
    (tmp_path / "images/IMG_3.png").rename(tmp_path / "images/IMG_3 é\u202fAM.png")
    edit(listing, "IMG_3.png", "IMG_3 é\u202fAM.png")
    listing.write_bytes(listing.read_text().replace("\n\n", "\n").replace("\n", "\r\n").encode("utf-8-sig"))
    assert_same(open_source(tmp_path), drive)


def test_of_several_colmap_models_the_largest_is_taken(drive, tmp_path):
    sparse = formats.write_colmap(tmp_path / "project", drive) / "sparse"
    (sparse / "0").rename(sparse / "1")
    for name, count in (("0", 3), ("2", 4)):
        (formats.write_colmap(tmp_path / name, drive[:count]) / "sparse/0").rename(sparse / name)
    source = open_source(tmp_path / "project")
    assert_same(source, drive)
    assert r.warned(source, "of 3 COLMAP models.*sparse/1, with 10 of their 17 images")
    assert open_source(sparse / "0").count == 3


def test_colmap_faults(drive, tmp_path):
    model = formats.write_colmap(tmp_path / "project", drive) / "sparse/0"
    photos = (tmp_path / "project/images").rename(tmp_path / "photos")
    with pytest.raises(SourceError, match="--images"):
        open_source(model)
    assert_same(open_source(model, SourceSettings(images=str(photos))), drive)
    with pytest.raises(SourceError, match="--calibration is for photos"):
        open_source(model, SourceSettings(images=str(photos), calibration="camera.yaml"))
    edit(model / "cameras.txt", "OPENCV", "FOV")
    with pytest.raises(SourceError, match=r"'FOV' is not supported.*image_undistorter"):
        open_source(model)


@pytest.mark.parametrize(("data", "message"), [(struct.pack("<Q", 2**60), "the limit is"), (b"\1" + bytes(20), "cut")])
def test_a_binary_model_that_claims_more_than_it_holds(data, message, drive, tmp_path):
    (formats.write_colmap(tmp_path, drive, binary=True) / "sparse/0/images.bin").write_bytes(data)
    with pytest.raises(SourceError, match=message):
        open_source(tmp_path)


@pytest.mark.parametrize("way", ["parent", "absolute", "link", "pipe"])
@pytest.mark.parametrize(
    ("name", "listing"),
    [("colmap_text", "sparse/0/images.txt"), ("nerfstudio", "transforms.json"), ("euroc", "mav0/cam0/data.csv")],
)
def test_no_name_leads_out_of_the_folder(name, listing, way, drive, tmp_path):
    root = formats.WRITERS[name](tmp_path / "theirs", drive)
    image = min(root.rglob("*.png"))
    private = image.rename(tmp_path / "private.png")
    if way == "link":
        image.symlink_to(private)
    elif way == "pipe":
        os.mkfifo(image)
    else:
        named = f"./images/{image.name}" if name == "nerfstudio" else image.name
        start = root if name == "nerfstudio" else image.parent
        edit(root / listing, named, str(private) if way == "absolute" else os.path.relpath(private, start))
    with pytest.raises(SourceError, match="not a regular file" if way == "pipe" else "lies outside"):
        open_source(root)


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("colmap_binary", "images"),
        ("colmap_binary", "sparse/0/cameras.bin"),
        ("nerfstudio", "transforms.json"),
        ("euroc", "mav0/state_groundtruth_estimate0"),
        ("kitti", "poses/07.txt"),
        ("kitti", "sequences/07/image_2/000003.png"),
        ("video", "walk.txt"),
        ("video", "camera.yaml"),
    ],
)
def test_no_link_leads_out_of_the_folder(name, file, drive, tmp_path):
    source, link = formats.WRITERS[name](tmp_path / "theirs", drive), tmp_path / "theirs" / file
    link.symlink_to(link.rename(tmp_path / "private"))
    with pytest.raises(SourceError, match="lies outside"):
        open_source(source)


def test_nerfstudio_with_a_lens_and_depth_for_each_frame(drive, tmp_path):
    path = formats.write_nerfstudio(tmp_path, drive) / "transforms.json"
    (tmp_path / "depth.png").write_bytes(r.encoded(np.full((24, 32), 1500, np.uint16)))
    fields = json.loads(path.read_text())
    fields["frames"][0] |= {"camera_model": "OPENCV_FISHEYE", "fl_x": 20, "k4": 0.01, "depth_file_path": "depth.png"}
    path.write_text(json.dumps(fields))
    first, second, *_ = open_source(path).frames()
    assert (first.camera.model, first.camera.fx, first.camera.distortion[3]) == ("equidistant", 20, 0.01)
    assert (first.read_depth() == 1.5).all() and second.read_depth is None and second.camera.fx == r.CAMERA.fx
    edit(path, '"fl_y"', '"focal"')
    with pytest.raises(SourceError, match="lacks fl_y"):
        open_source(path)


def test_euroc_with_its_columns_swapped(drive, tmp_path):
    listing = formats.write_euroc(tmp_path, drive) / "mav0/cam0/data.csv"
    listing.write_text("\n".join(",".join(row.split(",")[::-1]) for row in listing.read_text().splitlines()))
    assert_same(open_source(tmp_path), drive)


def test_kitti_rows_pair_up_by_order(drive, tmp_path):
    sequence = formats.write_kitti(tmp_path, drive)
    poses = (tmp_path / "poses/07.txt").rename(sequence / "poses.txt")
    assert_same(open_source(sequence), drive)
    poses.write_text(poses.read_text().partition("\n")[2])
    with pytest.raises(SourceError, match="9 poses for 10 images"):
        open_source(sequence)


@pytest.mark.parametrize("pack", [None, formats.packed_floats, lambda m: r.encoded(np.rint(1e3 * m).astype(np.uint16))])
def test_rtabmap_depth_in_each_of_its_codes(pack, drive, tmp_path):
    depth = np.random.default_rng(0).integers(0, 9000, (24, 32)) / 1000 * (r.picture(0)[..., 0] > 60)
    path = formats.write_rtabmap(tmp_path, [replace(drive[0], read_depth=lambda: depth)], *filter(None, [pack]))
    (frame,) = open_source(path).frames()
    np.testing.assert_allclose(frame.read_depth(), depth, atol=1e-6)
    np.testing.assert_allclose(frame.base_from_camera, r.BASE_FROM_CAMERA, atol=1e-6)


def test_rtabmap_with_two_cameras_and_with_a_stereo_pair(drive, tmp_path):
    path, rear = formats.write_rtabmap(tmp_path, drive[:2]), planar_pose(0, 0, np.pi) @ r.BASE_FROM_CAMERA
    front = formats.rtabmap_calibration(r.CAMERA)
    both = r.encoded(np.hstack([r.picture(0), r.picture(7)])), front + formats.rtabmap_calibration(r.CAMERA, rear)
    sql(path, "UPDATE Data SET depth = NULL, image = ?, calibration = ? WHERE id = 1", *both)
    pair = struct.pack("<10i3d", 0, 22, 1, 1, 0, 3, 0, 0, len(front), len(front), 0.1, 0, 0) + 2 * front
    sql(path, "UPDATE Data SET depth = image, calibration = ? WHERE id = 2", pair)
    _, second, left = open_source(path).frames()
    np.testing.assert_array_equal(second.read_image(), r.picture(7))
    expected = drive[0].map_from_camera @ invert(r.BASE_FROM_CAMERA) @ rear
    np.testing.assert_allclose(second.map_from_camera, expected, atol=1e-5)
    assert second.names.camera == "camera1" and left.camera == r.CAMERA and left.read_depth is None


ENDLESS = (
    "CREATE VIEW Node AS WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n) SELECT id, 0.5 stamp FROM n"
)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("UPDATE Admin SET opt_ids = NULL", "no optimised poses.*rtabmap-reprocess"),
        ("UPDATE Admin SET opt_poses = opt_ids", "poses are damaged"),
        ("UPDATE Admin SET version = '0.17.6'", "before 0.18"),
        ("UPDATE Data SET image = NULL", "no camera images"),
        ("UPDATE Data SET calibration = substr(calibration, 1, 60)", "calibration is damaged"),
        (f"DROP TABLE Node; {ENDLESS}", "no plain table 'Node'"),
        ("ALTER TABLE Data ADD COLUMN huge AS (zeroblob(999999999))", "no plain table 'Data'"),
    ],
)
def test_rtabmap_faults(damage, message, drive, tmp_path):
    sql(path := formats.write_rtabmap(tmp_path, drive), damage)
    before = path.read_bytes()
    with pytest.raises(SourceError, match=message):
        open_source(path)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def test_rtabmap_nodes_outside_the_graph_are_left_out(drive, tmp_path):
    path = formats.write_rtabmap(tmp_path, drive)
    sql(path, "UPDATE Node SET id = 99 WHERE id = 10; UPDATE Data SET id = 99 WHERE id = 10")
    assert_same(source := open_source(path), drive[:9])
    assert r.warned(source, "skipped 1 of 10 nodes") and open_source(path, poses=False).count == 10
