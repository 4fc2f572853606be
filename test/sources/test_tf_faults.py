"""A map -> odom with two publishers, and images whose frame TF lacks or that is not optical."""

import numpy as np
import pytest
from support import recordings as r
from support.recordings import DEPTH, IMAGE, IMAGE_TIMES, INFO, Entry, assert_is_the_drive, headers, without

from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.settings import RuntimeSettings, SourceSettings
from dmt_loc_ros.core.transforms import compose, planar_pose
from dmt_loc_ros.doctor.examination import examine
from dmt_loc_ros.doctor.source_checks import check_source, path_opener
from dmt_loc_ros.sources.assembler import FrameAssembler, MissingInput
from dmt_loc_ros.sources.opening import open_source
from dmt_loc_ros.sources.publisher_watch import TwoPublishers

make = r.Messages()
TIMES = np.arange(0, 5, 0.1)
NEAR = planar_pose(0.1, 0, 0) @ r.MAP_FROM_ODOM


@pytest.fixture
def opened(tmp_path):
    def open_entries(entries, poses=True, **settings):
        return open_source(r.write_mcap(tmp_path / "a.mcap", entries), SourceSettings(**settings), poses=poses)

    return open_entries


def publisher(pose, times=TIMES + 0.05, ahead=0.0, link=("map", "odom")):
    return [Entry("/tf", t, make.tf(t + ahead, (*link, pose(t) if callable(pose) else pose))) for t in times]


RIVALS = {
    "identity": publisher(np.eye(4)),
    "close by": publisher(NEAR),
    "with the same stamps": publisher(NEAR, TIMES),
    "dated ahead": publisher(NEAR, ahead=1.0),
    "slow": publisher(NEAR, TIMES[::10] + 0.05),
    "fast and drifting": publisher(lambda t: planar_pose(0.1 * t, 0, 0.02 * t), np.arange(0.01, 5, 0.02)),
    "starting late": publisher(NEAR, TIMES[30:] + 0.05),
    "static": [Entry("/tf_static", 0.0, make.tf(0.0, ("map", "odom", np.eye(4))))],
}


@pytest.mark.parametrize("rival", RIVALS)
def test_two_publishers_stop_a_map_but_not_a_query(opened, rival):
    entries = make.drive() + RIVALS[rival]
    where = "one on /tf_static and one on /tf" if rival == "static" else "both on /tf"
    with pytest.raises(TwoPublishers, match=f"map -> odom has two publishers, {where}"):
        list(opened(entries).frames())
    assert sum(frame.odom_from_camera is not None for frame in opened(entries, poses=False).frames()) == 10
    amcl = Entry("/amcl_pose", 0.2, make.amcl(0.2, r.MAP_FROM_ODOM @ r.odom_from_base(0.2)))
    assert_is_the_drive(opened([*entries, amcl], pose_topic="/amcl_pose"))


@pytest.mark.parametrize("needs_poses", [True, False])
def test_the_doctor_calls_two_publishers_an_error(tmp_path, needs_poses):
    bag = r.write_mcap(tmp_path / "a.mcap", make.drive() + RIVALS["identity"])
    checks = check_source(path_opener(bag), SourceSettings(), needs_poses, lambda *_: None)
    [error] = [check for check in checks if check.status == "error"]
    assert error.message.startswith("map -> odom has two publishers, both on /tf, 5.83 m and 40.1° apart")


def updates(every_s, spread, flip_m=0.0):
    """A particle filter, which may also change its mind between two places at each update."""

    def pose(t):
        update = int(t / every_s)
        x, y, yaw = np.random.default_rng(update).normal(0, spread, 3)
        return planar_pose(x + flip_m * (update % 2), y, yaw / 3)

    return pose


HONEST = {
    "jumps": publisher(updates(0.3, 0.2)),
    "two hypotheses": publisher(updates(0.2, 0.01, flip_m=5.0)),
    "jitter": publisher(updates(0.01, 0.04), np.arange(0, 5, 0.01)),
    "a wrong loop closure, taken back": publisher(lambda t: NEAR if 1 < t < 2 or 3 < t < 4 else r.MAP_FROM_ODOM),
    "relayed late": publisher(updates(0.5, 0.2))
    + [Entry("/tf", e.received + 0.35, e.message) for e in publisher(updates(0.5, 0.2))],
    "two that agree": publisher(NEAR)
    + publisher(NEAR, TIMES)
    + [Entry("/tf_static", 0, make.tf(0, ("map", "odom", NEAR)))],
    "another robot's": publisher(NEAR)
    + [e for pose in (NEAR, np.eye(4)) for e in publisher(pose, link=("map", "robot2/odom"))],
}


@pytest.mark.parametrize("name", HONEST)
def test_one_localizer_may_jump(opened, name):
    assert len(list(opened(without(make.drive(), child="odom") + HONEST[name]).frames())) == 10


def test_a_live_node_carries_on_once_the_rival_stops():
    live = FrameAssembler(SourceSettings(), poses=True)
    for entry in sorted(make.drive(seconds=10) + RIVALS["identity"], key=lambda entry: entry.received):
        if entry.topic.startswith("/tf"):
            live.add_tf(entry.message, static=entry.topic == "/tf_static")
    with pytest.raises(TwoPublishers):
        live.frame(make.image(4.0, r.picture(0)))
    np.testing.assert_allclose(
        live.frame(make.image(8.0, r.picture(0))).map_from_camera, r.map_from_camera(8), atol=1e-5
    )


def stamped(frame, entries=None):
    entries = make.drive() if entries is None else entries
    for _, header in headers(entries, IMAGE, INFO, DEPTH):
        header.frame_id = frame
    return entries


SCOPED = "rover/base_link/front_camera"


@pytest.mark.parametrize("poses", [True, False])
@pytest.mark.parametrize("odometry", [[], [Entry("/odom", t, make.odometry(t)) for t in TIMES]])
def test_a_frame_that_tf_lacks(opened, poses, odometry):
    with pytest.raises(
        SourceError, match=rf"to {SCOPED}: TF does not have .*--camera-frame-id .*optical or camera_link"
    ) as error:
        opened(stamped(SCOPED) + odometry, poses)
    assert "also" not in str(error.value)


def test_the_doctor_blames_nothing_else_for_it(tmp_path):
    bag = r.write_mcap(tmp_path / "a.mcap", stamped(SCOPED, make.drive([1.0])))
    checks = examine(bag, None, SourceSettings(), RuntimeSettings())
    [fault] = [check for check in checks if check.status in ("warning", "error") and check.subject != "model"]
    assert (fault.status, fault.subject) == ("error", "TF") and "--camera-frame-id" in fault.message


def test_the_cameras_frame_can_be_given(opened):
    source = opened(stamped(SCOPED), camera_frame_id="/optical")
    assert assert_is_the_drive(source)[0].names.camera == "optical" and source.warnings == []
    with pytest.raises(SourceError, match=r"to optcal: TF does not have .*likely optical"):
        opened(stamped(SCOPED), camera_frame_id="optcal")


@pytest.mark.parametrize("base", ["", "base_link"])
def test_a_live_node_names_its_parameter(base):
    live = FrameAssembler(SourceSettings(base_frame_id=base), poses=False)
    live.add_tf(make.mount(), static=True)
    with pytest.raises(MissingInput, match=rf"to {SCOPED}: .*set camera_frame_id .*likely optical"):
        live.frame(make.image(1.0, r.picture(0), frame=SCOPED))


def test_a_frame_with_a_bodys_axes(opened):
    link = Entry(
        "/tf_static", 0.0, make.tf(0.0, ("camera_link", "rgb", compose(np.eye(3), r.LINK_FROM_OPTICAL[:3, 3])))
    )
    frame = assert_is_the_drive(opened([*stamped("rgb"), link], camera_axes="body"))[0]
    np.testing.assert_allclose(frame.base_from_camera, r.BASE_FROM_CAMERA, atol=1e-9)
    np.testing.assert_allclose(frame.odom_from_camera, r.odom_from_base(IMAGE_TIMES[0]) @ r.BASE_FROM_CAMERA, atol=1e-5)
    assert (frame.names.camera, frame.names.base) == ("rgb_optical", "base_link")

    own = next(opened([*stamped("rgb"), link], camera_axes="body", base_frame_id="rgb").frames())
    np.testing.assert_allclose(own.base_from_camera[:3, :3], r.LINK_FROM_OPTICAL[:3, :3], atol=1e-9)
