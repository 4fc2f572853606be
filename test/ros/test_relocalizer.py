"""The relocalizer in its own process, over real DDS."""

import shutil
import time

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseWithCovarianceStamped
from sensor_msgs.msg import Image
from std_msgs.msg import String
from support.isolation import on_loopback
from support.ros_rig import CORNER, HALL, Rig, StandingRobot, is_at
from visualization_msgs.msg import MarkerArray

from dmt_loc_ros.core.errors import DmtLocError
from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.demo import messages
from dmt_loc_ros.demo.drives import TICK_HZ
from dmt_loc_ros.demo.laser_map import occupancy_grid
from dmt_loc_ros.demo.recording import START_S
from dmt_loc_ros.demo.robot import CAMERA
from dmt_loc_ros.demo.samples import short_query_drive
from dmt_loc_ros.handoff import OccupancyGrid
from dmt_loc_ros.maps.writer import MapWriter
from dmt_loc_ros.ros.common.messages import LATCHED, fix_message, seconds
from dmt_loc_ros.ros.demo.amcl_stand_in import AmclStandIn
from dmt_loc_ros.ros.demo.playback import Player
from dmt_loc_ros.ros.wait import wait_until_localized

IMAGE = {"image": "camera/image"}


@on_loopback
def test_names_each_missing_input_then_gives_the_base_pose_and_outlives_faults(rendered_map):
    with Rig() as rig:
        poses = rig.record("relocalizer/pose", PoseWithCovarianceStamped)
        node = rig.start("relocalizer", IMAGE, map=rendered_map, image_timeout_s=1)
        robot = StandingRobot(rig, parts=[], compressed=False)
        rig.until_status("waiting", "nothing publishes /camera/image")
        robot.parts.add("image")
        rig.until_status("waiting", "no transform from base_link to camera_optical")
        robot.parts.add("mount")
        rig.until_status("waiting", "no calibration")
        assert not poses, "a pose came before its inputs"

        def expect_fix(truth):
            poses.clear()
            rig.until(lambda: poses and is_at(poses[-1], truth), "the base's pose")

        robot.parts.add("camera_info")
        expect_fix(HALL)
        covariance = np.reshape(poses[-1].pose.covariance, (6, 6))
        assert poses[-1].header.frame_id == "map" and np.linalg.eigvalsh(covariance).min() > 0, poses[-1]

        robot.corrupt = True
        rig.until_status("fault", "bytes")
        robot.corrupt = False
        robot.carry_to(CORNER, CAMERA.resized(640, 480))
        expect_fix(CORNER)

        robot.parts.remove("image")
        rig.until_status("waiting", "the camera has stopped")
        robot.parts.add("image")
        robot.clock_offset_s = -500
        robot.carry_to(HALL)
        expect_fix(HALL)
        rig.until(lambda: "clock mismatch" in rig.status and "use_sim_time" in rig.status, "the clocks to be named")
        assert "Time jumped back" in node.log

        assert node.stop() == 0 and "Traceback" not in node.log


@on_loopback
def test_hands_off_to_amcl_in_a_namespace(rendered_map):
    with Rig("/robot1") as rig:
        amcl, robot = AmclStandIn(rig), StandingRobot(rig)
        states = rig.record("relocalizer/state", String, LATCHED)
        diagnostics = rig.record("/diagnostics", DiagnosticArray)
        keyframes = rig.record("relocalizer/keyframes", MarkerArray, LATCHED)
        markers, pictures = rig.record("relocalizer/markers", MarkerArray), rig.record("relocalizer/debug_image", Image)
        grid = occupancy_grid()
        walls = OccupancyGrid(np.full_like(grid.cells, 100), grid.resolution_m, grid.map_from_grid)
        rig.send("map", messages.grid(0, walls), LATCHED)
        rig.start("relocalizer", IMAGE, map=rendered_map, watch_period_s=0.3, relocalize_timeout_s=8)

        rig.until_status("searching", "inside an obstacle")
        with pytest.raises(DmtLocError, match="Not localized after 1 s: searching"):
            wait_until_localized(rig, 1)
        rig.send("map", messages.grid(0, grid))
        wait_until_localized(rig, 120)
        rig.idle(2)
        assert len(amcl.seeds) == 1 and is_at(amcl.seeds[0], HALL), amcl.seeds
        assert min(amcl.seeds[0].pose.covariance) >= 0 and states[-1].data == "localized", states
        report = diagnostics[-1].status[0]
        assert report.name == "robot1/relocalizer" and {"device", "seeds"} <= {pair.key for pair in report.values}
        assert keyframes[-1].markers[0].points and {"anchors", "fix"} <= {m.ns for m in markers[-1].markers}
        assert len(pictures[-1].data) == pictures[-1].height * pictures[-1].step

        robot.carry_to(CORNER)
        rig.until(lambda: rig.status.startswith(("disagreeing", "kidnapped")), "the kidnap to be noticed")
        assert len(amcl.seeds) == 1, "seeded again without being asked"
        answer = rig.call("relocalize")
        assert answer.success and len(amcl.seeds) == 2 and is_at(amcl.seeds[-1], CORNER), answer

        click = fix_message(rig.get_clock().now().to_msg(), "map", CORNER @ planar_pose(0.1, 0, 0), np.eye(6) / 4)
        rig.send("initialpose", click)
        rig.until(lambda: "operator" in [state.data for state in states], "the click to be noticed")

        robot.image = np.zeros_like(robot.image)
        rig.idle(1)
        answer = rig.call("relocalize")
        assert not answer.success and "lens may be covered" in answer.message, answer


@on_loopback
def test_seeds_a_moving_robot_on_simulated_time_and_outlives_a_restart_of_the_bag(rendered, rendered_map):
    truth = short_query_drive().map_from_base
    with Rig() as rig:
        amcl, player = AmclStandIn(rig), Player(rig, rendered.query_bag)
        node = rig.start("relocalizer", {"image": "camera/image_raw/compressed"}, map=rendered_map, use_sim_time=True)
        rig.until_status("waiting")
        end = time.monotonic() + 3  # Far enough for the restart to be a jump.
        player.play(until=lambda: rig.status.startswith("localized") and time.monotonic() > end)
        tick = round((seconds(amcl.seeds[0].header.stamp) - START_S) * TICK_HZ)
        assert is_at(amcl.seeds[0], truth[tick], metres=0.15, degrees=3), "not the pose at the seed's stamp"

        rig.statuses.clear()
        player.play(until=lambda: "AMCL is already at" in rig.status)
        assert "Time jumped back" in node.log and rig.status.startswith("localized"), rig.status
        assert len(amcl.seeds) == 1, "the stand-in follows the odometry back, so it needs no second seed"


@on_loopback
def test_follows_the_lifecycle_and_switches_maps(rendered_map, tmp_path):
    with Rig() as rig:
        poses = rig.record("relocalizer/pose", PoseWithCovarianceStamped)
        StandingRobot(rig)
        node = rig.start("relocalizer", IMAGE, autostart=False, publish_initial_pose=False)
        rig.until_status("unconfigured")
        assert not rig.transition("configure")
        rig.until_status("fault", "No map is given")
        assert "greater than 0" in rig.set("max_position_sigma_m", -1.0).reason
        assert rig.set("max_position_sigma_m", 1).successful, "an integer must do for a float"
        assert rig.set("map", str(rendered_map)).successful and rig.transition("configure")
        rig.until_status("inactive")
        assert not rig.call("relocalize").success and not poses and not rig.count_subscribers("camera/image")

        assert rig.transition("activate")
        rig.until_status("localized")
        assert not rig.count_publishers("tf") > 1 and "cannot change" in rig.set("threads", 1).reason

        refusal = rig.set("map", str(tmp_path / "nowhere"))
        assert not refusal.successful and "nowhere" in refusal.reason, refusal
        poses.clear()
        rig.until(lambda: poses and is_at(poses[-1], HALL), "the old map to stay in use")

        upstairs = shutil.copytree(rendered_map, tmp_path / "étage 2")
        diagnostics = rig.record("/diagnostics", DiagnosticArray)
        assert rig.set("map", str(upstairs)).successful
        poses.clear()
        rig.until(lambda: poses and is_at(poses[-1], HALL), "a fix in the new map")
        rig.until(lambda: any(str(upstairs) in str(report) for report in diagnostics), "the new map's name")

        assert rig.transition("deactivate")
        rig.until_status("inactive")
        rig.idle(0.5)
        poses.clear()
        rig.idle(1)
        assert not poses and rig.transition("activate")
        rig.until(lambda: poses, "fixes to resume")
        assert rig.transition("deactivate") and rig.transition("cleanup")
        assert node.stop() == 0 and "Traceback" not in node.log


@on_loopback
def test_a_bad_start_gives_one_message_and_a_failed_exit(tmp_path):
    cases = {
        "did you mean 'watch_period_s'": {"watch_period": 1.0},
        "anchors = -3": {"anchors": -3},
        str(tmp_path / "nowhere"): {"somebody_elses": 1},
    }
    with Rig() as rig:
        for words, parameters in cases.items():
            node = rig.start("relocalizer", map=tmp_path / "nowhere", **parameters)
            assert node.process.wait(120) == 1
            errors = [line for line in node.log.splitlines() if "[ERROR]" in line]
            assert len(errors) == 1 and words in errors[0] and "Traceback" not in node.log, node.log


@on_loopback
def test_a_fix_has_the_time_of_its_exposure_and_a_wrong_calibration_is_named(rendered_map, tmp_path):
    path = shutil.copytree(rendered_map, tmp_path / "map")
    with MapWriter(path, append=True) as writer:
        info = writer.existing.info
        late = info.runs[0].cameras[0].model_copy(update={"time_offset_s": -0.25})
        writer.commit(info.model_copy(update={"runs": (info.runs[0].model_copy(update={"cameras": (late,)}),)}), None)

    with Rig() as rig:
        poses, images = rig.record("relocalizer/pose", PoseWithCovarianceStamped), rig.record("camera/image", Image)
        rig.start("relocalizer", {"image": "camera/image"}, map=path, publish_initial_pose=False)
        robot = StandingRobot(rig, compressed=False)
        rig.until(lambda: poses and is_at(poses[-1], HALL), "the base's pose")
        rig.idle(0.5)
        lags = [seconds(image.header.stamp) - seconds(poses[-1].header.stamp) for image in images]
        assert min(abs(lag - 0.25) for lag in lags) < 1e-5, lags

        sound = robot.image
        robot.carry_to(HALL, CAMERA.model_copy(update={"fx": 1.1 * CAMERA.fx, "fy": 1.1 * CAMERA.fy}))
        robot.image = sound
        rig.until_status("localized", "the calibration does not fit the images")
        assert is_at(poses[-1], HALL)
