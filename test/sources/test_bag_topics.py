"""Finding the topics and frames of a bag."""

from dataclasses import replace

import numpy as np
import pytest
from support import recordings as r
from support.recordings import DEPTH, IMAGE, IMAGE_TIMES, INFO, Entry, assert_is_the_drive, headers, warned, without

from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.sources.opening import open_source

make = r.Messages()
TIMES = np.arange(0, 5, 0.1)
ODOMETRY = [Entry("/odom", t, make.odometry(t)) for t in TIMES]


@pytest.fixture
def opened(tmp_path):
    def open_entries(entries, poses=True, **settings):
        return open_source(r.write_mcap(tmp_path / "a.mcap", entries), SourceSettings(**settings), poses=poses)

    return open_entries


def map_from_base(t):
    return r.MAP_FROM_ODOM @ r.odom_from_base(t)


def rename_frames(entries, rename):
    for entry, header in headers(entries):
        header.frame_id = rename(header.frame_id)
        for part in getattr(entry.message, "transforms", []):
            if part.header is header:
                part.child_frame_id = rename(part.child_frame_id)
    return entries


def test_mount_odometry_and_names(opened):
    source = opened(make.drive())
    frame = assert_is_the_drive(source)[3]
    assert_is_the_drive(source)
    np.testing.assert_allclose(frame.base_from_camera, r.BASE_FROM_CAMERA, atol=1e-9)
    np.testing.assert_allclose(frame.odom_from_camera, r.odom_from_base(IMAGE_TIMES[3]) @ r.BASE_FROM_CAMERA, atol=1e-5)
    assert (frame.names.map, frame.names.camera, frame.names.base, source.count) == ("map", "optical", "base_link", 10)


def test_a_query_never_sees_the_map_pose(opened):
    frames = list(opened(make.drive(), poses=False).frames())
    assert len(frames) == 10 and all(frame.map_from_camera is None for frame in frames)
    assert all(frame.base_from_camera is not None and frame.odom_from_camera is not None for frame in frames)


def test_several_cameras(opened):
    rear = [Entry("/rear/image", 1.0, make.image(1.0, r.picture(99), frame="rear"))]
    rear.append(Entry("/rear/camera_info", 1.0, make.info(1.0, r.CAMERA.resized(64, 48), "rear")))
    with pytest.raises(SourceError, match=f"several image topics: choose with --image-topic from {IMAGE}, /rear/image"):
        opened(make.drive() + rear)
    assert_is_the_drive(opened(make.drive() + rear, image_topic="camera/image_raw"))


def test_raw_and_compressed_are_one_camera(opened):
    copies = [
        Entry(f"{IMAGE}/compressed", t, make.compressed(t, r.encoded(r.picture(i)))) for i, t in enumerate(IMAGE_TIMES)
    ]
    assert_is_the_drive(opened(make.drive() + copies))
    assert_is_the_drive(opened(without(make.drive(), IMAGE) + copies, image_topic=IMAGE))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"image_topic": "/cam"}, f"no image messages on /cam .*choose from .*{IMAGE}"),
        ({"image_topic": DEPTH}, "holds depth images"),
        ({"pose_topic": "/amcl_pose"}, "no pose messages on /amcl_pose"),
        ({"camera_info_topic": IMAGE}, "no CameraInfo messages on"),
        ({"global_frame_id": "earth"}, r"no transform from earth to optical \(TF ends at map\)"),
        ({"base_frame_id": "chassis"}, "no transform from chassis to optical"),
    ],
)
def test_wrong_names(opened, settings, message):
    with pytest.raises(SourceError, match=message):
        opened(make.drive(), **settings)


def test_namespaces_with_a_second_robot(opened):
    own = [replace(entry, topic=f"/robot1{entry.topic}") for entry in make.drive()]
    other = [Entry("/robot10/tf", t, make.tf(t, ("map", "odom", np.eye(4)))) for t in TIMES]
    assert_is_the_drive(opened(other + own))


@pytest.mark.parametrize("rename", [lambda name: f"/{name}", lambda name: name if name == "map" else f"tb3/{name}"])
def test_frame_names_with_slashes(opened, rename):
    frame = assert_is_the_drive(opened(rename_frames(make.drive(), rename), global_frame_id="/map"))[0]
    assert frame.names.base == rename("base_link").lstrip("/")


def test_unconventional_frame_names(opened):
    names = {"map": "site", "odom": "odom_combined", "base_link": "chassis"}
    source = opened(rename_frames(make.drive(), lambda name: names.get(name, name)))
    frame = assert_is_the_drive(source)[0]
    assert warned(source, "its root site is taken")
    assert (frame.names.map, frame.names.base) == ("site", "chassis")


def test_base_footprint_on_a_side_branch(opened):
    footprint = Entry("/tf_static", 0.0, make.tf(0.0, ("base_link", "base_footprint", planar_pose(0.1, 0, 0))))
    frame = assert_is_the_drive(opened([*make.drive(), footprint], base_frame_id="base_footprint"))[0]
    np.testing.assert_allclose(frame.base_from_camera, planar_pose(-0.1, 0, 0) @ r.BASE_FROM_CAMERA, atol=1e-9)


def test_statics_and_calibration_that_come_once_and_last(opened):
    late = [Entry("/tf_static", 60.0, make.mount(60.0)), Entry(INFO, 60.0, make.info(60.0))]
    assert_is_the_drive(opened(without(make.drive(), "/tf_static", INFO) + late))


def test_a_static_transform_that_changes(opened):
    moved = Entry("/tf_static", 2.4, make.tf(2.4, ("base_link", "camera_link", np.eye(4))))
    mounts = [frame.base_from_camera for frame in opened([*make.drive(), moved]).frames()]
    np.testing.assert_allclose(mounts, [r.BASE_FROM_CAMERA] * 5 + [r.LINK_FROM_OPTICAL] * 5, atol=1e-9)


@pytest.mark.parametrize("poses", [True, False])
def test_missing_mount(opened, poses):
    with pytest.raises(SourceError, match=r"no transform from \w+ to optical: TF does not have .*mount on /tf_static"):
        opened(without(make.drive(), "/tf_static"), poses)


def test_map_frame_that_appears_late(opened):
    early = [entry for entry in without(make.drive(), child="odom") if entry.received < 2]
    source = opened(early + [entry for entry in make.drive() if entry.received >= 2])
    assert assert_is_the_drive(source, range(4, 10))[0].names.map == "map"
    assert warned(source, "skipped 4 of 10 images")


def test_only_amcl_pose_and_odom(opened):
    amcl = [Entry("/amcl_pose", t + 0.1, make.amcl(t, map_from_base(t), 0.1 + t)) for t in (0.2, 1.0, 3.0)]
    goal = Entry("/goal_pose", 1.0, make.pose_stamped(1.0, np.eye(4)))
    frames = assert_is_the_drive(opened([*without(make.drive(), "/tf"), *ODOMETRY, *amcl, goal]))
    assert [frames[index].position_sigma_m for index in (0, 2, 9)] == pytest.approx([0.3, 1.1, 3.1])
    assert_is_the_drive(opened(without(make.drive(), child="odom") + amcl))


def test_amcl_pose_outlasts_a_long_stand(opened):
    times = [0.5, 40.0, 80.0]
    entries = [
        *without(make.drive(times, 81), child="odom"),
        Entry("/amcl_pose", 0.2, make.amcl(0.2, map_from_base(0.2))),
    ]
    poses = [frame.map_from_camera for frame in opened(entries).frames()]
    np.testing.assert_allclose(poses, [r.map_from_camera(t) for t in times], atol=1e-5)


def test_pose_topic_instead_of_tf(opened):
    wrong_tf = without(make.drive(), child="odom") + [
        Entry("/tf", t, make.tf(t, ("map", "odom", np.eye(4)))) for t in TIMES
    ]
    mocap = [Entry("/mocap", t, make.pose_stamped(t, map_from_base(t))) for t in TIMES]
    assert_is_the_drive(opened(wrong_tf + mocap, pose_topic="/mocap"))
    guessed = opened(without(make.drive(), "/tf") + mocap)
    assert_is_the_drive(guessed)
    assert warned(guessed, "/mocap is taken for the robot's pose")
    assert warned(opened(make.drive() + ODOMETRY, pose_topic="/odom"), "drifts")
    with pytest.raises(SourceError, match="several pose topics: choose with --pose-topic from /mocap, /slam"):
        opened(without(make.drive(), "/tf") + mocap + [replace(entry, topic="/slam") for entry in mocap])


def test_pose_topic_without_a_mount_is_not_guessed(opened):
    entries = without(make.drive(), "/tf", "/tf_static")
    entries += [Entry("/pose", t, make.pose_stamped(t, r.map_from_camera(t))) for t in TIMES]
    with pytest.raises(SourceError, match=r"--base-frame-id \(to optical if poses are the camera's own\)"):
        opened(entries)
    assert_is_the_drive(opened(entries, base_frame_id="optical"), tolerance=1e-4)


@pytest.mark.parametrize("entries", [without(make.drive(), child="odom"), without(make.drive(), "/tf") + ODOMETRY])
def test_only_odometry_warns_of_drift(opened, entries):
    source = opened(entries)
    frames = list(source.frames())
    expected = [r.odom_from_base(t) @ r.BASE_FROM_CAMERA for t in IMAGE_TIMES]
    np.testing.assert_allclose([frame.map_from_camera for frame in frames], expected, atol=1e-5)
    assert frames[0].names.map == "odom" and warned(source, "odometry frame, which drifts")


def test_static_transforms_alone_are_no_poses(opened):
    with pytest.raises(SourceError, match=r"no transform from map to optical \(TF ends at base_link\)"):
        opened(without(make.drive(), "/tf"))


def test_no_camera_info(opened):
    source = opened(without(make.drive(), INFO))
    assert [frame.camera for frame in source.frames()] == [None] * 10 and warned(source, "no CameraInfo")


def test_calibration_that_changes(opened):
    other = r.CAMERA.model_copy(update={"fx": 40.0})
    changed = [Entry(INFO, t + 0.031, make.info(t, other if i >= 5 else r.CAMERA)) for i, t in enumerate(IMAGE_TIMES)]
    assert [frame.camera.fx for frame in opened(without(make.drive(), INFO) + changed).frames()] == [30] * 5 + [40] * 5


def test_rectified_topic_uses_the_projection(opened):
    lens = r.CAMERA.model_copy(update={"fx": 35.0, "distortion": (-0.3, 0.1, 0.0, 0.0, 0.0)})
    info = Entry(INFO, 0.0, make.info(0.0, lens, p=np.c_[r.CAMERA.matrix, np.zeros(3)]))
    raw = [*without(make.drive(), INFO), info]
    rectified = [replace(entry, topic=entry.topic.replace(IMAGE, "/camera/image_rect_color")) for entry in raw]
    assert next(opened(raw).frames()).camera == lens
    assert next(opened(rectified, rectification="raw").frames()).camera == lens
    assert_is_the_drive(opened(rectified))
    assert_is_the_drive(opened(raw, rectification="rectified"))


@pytest.mark.parametrize(
    ("options", "info", "message"),
    [
        ({"frame": "depth_optical"}, [], "seen from depth_optical, not from optical"),
        ({"size": (32, 18)}, [], "another shape"),
        (
            {},
            [Entry("/ir/camera_info", 0.0, make.info(0.0, r.CAMERA.model_copy(update={"fx": 20.0})))],
            "field of view",
        ),
    ],
)
def test_depth_that_is_not_aligned(opened, options, info, message):
    unaligned = [Entry("/ir/depth", t, make.depth(t, 500, **options)) for t in IMAGE_TIMES] + info
    source = opened(without(make.drive(), DEPTH) + unaligned)
    assert_is_the_drive(source, depth=False)
    assert warned(source, f"depth is not used.*{message}.*aligned_depth_to_color")
    assert_is_the_drive(opened(make.drive() + unaligned))
    with pytest.raises(SourceError, match=message):
        opened(make.drive() + unaligned, depth_topic="/ir/depth")


def test_depth_at_half_size_in_a_coinciding_frame(opened):
    small = [Entry(DEPTH, t, make.depth(t, 1000 + i, "twin", (16, 12))) for i, t in enumerate(IMAGE_TIMES)]
    twin = Entry("/tf_static", 0.0, make.tf(0.0, ("camera_link", "twin", r.LINK_FROM_OPTICAL)))
    assert_is_the_drive(opened([*without(make.drive(), DEPTH), *small, twin]))


def test_depth_from_another_moment(opened):
    late = [Entry(DEPTH, t, make.depth(t + 0.1, 500)) for t in IMAGE_TIMES]
    source = opened(without(make.drive(), DEPTH) + late)
    assert_is_the_drive(source, depth=False)
    assert warned(source, "depth is not used.*within 20 ms")
