"""The map builder in its own process, over real DDS, on simulated time."""

import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from geometry_msgs.msg import PoseWithCovarianceStamped
from support.isolation import on_loopback
from support.ros_rig import HALL, Rig, StandingRobot, is_at
from visualization_msgs.msg import MarkerArray

from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.demo.drives import follow
from dmt_loc_ros.demo.recording import write_bag
from dmt_loc_ros.demo.robot import BASE_FROM_CAMERA
from dmt_loc_ros.maps.journal import JournalSource, journal_path
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.ros.common.messages import LATCHED
from dmt_loc_ros.ros.demo.playback import Player

TOPICS = {"image": "camera/image_raw", "depth": "camera/depth/image_raw"}


def recorded(rig):
    return int(rig.status.split()[1]) if rig.status.startswith("recording:") else 0


def drive(rig, player, keyframes):
    """Play from the start until the node says that it has that many keyframes."""
    rig.until_status("waiting")
    rig.until(player.publishers["/camera/image_raw/compressed"].get_subscription_count, "a subscription")
    player.play(rate=2, until=lambda: recorded(rig) >= keyframes)
    rig.until(lambda: recorded(rig) >= keyframes, "keyframes")


@on_loopback
def record_until_killed(rendered, map_path):
    with Rig() as rig:
        builder = rig.start("map_builder", TOPICS, map=map_path, use_sim_time=True)
        coverage = rig.record("map_builder/coverage", MarkerArray, LATCHED)
        drive(rig, Player(rig, rendered.map_bag, map_frame=True), 12)
        reported = recorded(rig)
        builder.stop(signal.SIGKILL)
        assert {marker.ns for marker in coverage[-1].markers} == {"keyframes", "coverage", "pose_jumps"}

    entries = list(JournalSource(journal_path(map_path)).entries())
    assert len(entries) >= reported and all(frame.read_depth for frame, _ in entries), "keyframes or depth were lost"
    assert any(token is not None for _, token in entries)


@on_loopback
def relocalize_in_the_hall(map_path):
    with Rig() as rig:
        poses = rig.record("relocalizer/pose", PoseWithCovarianceStamped)
        StandingRobot(rig)
        rig.start("relocalizer", {"image": "camera/image"}, map=map_path)
        rig.until(lambda: poses, "a fix")
        assert is_at(poses[0], HALL), poses[0]


def test_record_kill_recover_relocalize(rendered, tmp_path):
    """Each rig has a process of its own: a second one in the same process can crash as it shuts down."""
    map_path, cli = tmp_path / "my map", Path(sys.executable).with_name("dmt-loc")
    record_until_killed(rendered=rendered, map_path=map_path)
    subprocess.run([cli, "build", journal_path(map_path), "-o", map_path, "--no-train"], check=True)
    relocalize_in_the_hall(map_path=map_path)


@on_loopback
def test_ctrl_c_leaves_a_map_and_names_the_command_that_trains_it(rendered, tmp_path):
    with Rig() as rig:
        builder = rig.start("map_builder", TOPICS, map=tmp_path / "map", use_sim_time=True, keyframe_angle_deg=10)
        drive(rig, Player(rig, rendered.map_bag, map_frame=True), 5)
        reported = recorded(rig)
        assert builder.stop() == 0 and len(StoredMap(tmp_path / "map")) >= reported
        command = shlex.split(builder.log.split("To train it: ")[1].splitlines()[0])
        journal = str(journal_path(tmp_path / "map"))
        assert command == ["dmt-loc", "build", journal, "-o", str(tmp_path / "map"), "--keyframe-angle-deg=10.0"], (
            command
        )


@on_loopback
def test_pauses_and_appends_each_keyframe_once(rendered_map, tmp_path):
    map_path = shutil.copytree(rendered_map, tmp_path / "map")
    before, bag = len(StoredMap(map_path)), write_bag(follow([(4.5, 4.2), (2.5, 4.2)]), tmp_path / "bag")
    with Rig() as rig:
        refused = rig.start("map_builder", map=map_path)
        assert refused.process.wait(120) == 1 and "Set append to true" in refused.log, refused.log

        builder = rig.start("map_builder", TOPICS, map=map_path, use_sim_time=True, append=True, start_paused=True)
        player = Player(rig, bag, map_frame=True)
        rig.until_status("paused")
        player.play(rate=20)
        rig.idle(0.5)
        assert "Nothing new" in rig.call("save").message

        assert rig.call("resume").success
        player.play(rate=2, until=lambda: recorded(rig) >= 5)
        rig.idle(1)
        assert rig.call("pause").success
        answer = rig.call("save")
        after = len(StoredMap(map_path))
        assert answer.success and after >= before + 5 and f"{after} keyframes" in answer.message, answer

        assert "Nothing new" in rig.call("save").message
        assert builder.stop() == 0 and len(StoredMap(map_path)) == after and "Traceback" not in builder.log


@on_loopback
def test_a_rig_is_recorded_into_one_journal(tmp_path):
    bag = write_bag(follow([(4.6, 4.1), (3.0, 4.1)]), tmp_path / "bag", rear=True)
    with Rig() as rig:
        cameras = {"image": "camera/image_raw,rear/image_raw"}
        rig.start("map_builder", cameras, map=tmp_path / "map", use_sim_time=True, train=False)
        drive(rig, Player(rig, bag, map_frame=True), 14)
        assert rig.call("save").success
    assert {run.cameras[0].frame for run in StoredMap(tmp_path / "map").info.runs} == {"camera_optical", "rear_optical"}


@on_loopback
def test_a_robot_with_no_localizer_and_no_grid_is_mapped_on_odometry(rendered, tmp_path):
    with Rig() as rig:
        rig.start("map_builder", TOPICS, map=tmp_path / "map", use_sim_time=True, train=False)
        player = Player(rig, rendered.map_bag, skip=["/map"])
        rig.until_status("waiting")
        rig.idle(6)
        drive(rig, player, 15)
        assert "on odometry alone" in rig.status
        answer = rig.call("save")
    stored = StoredMap(tmp_path / "map")
    assert answer.success and "origin is where it started" in answer.message and stored.info.frame_id == "map"
    assert separation(stored.poses[0], BASE_FROM_CAMERA)[0] < 0.01
    assert any("beams" in stored.arrays(keyframe) for keyframe in range(len(stored)))
