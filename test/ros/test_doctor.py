"""The doctor's probe, against a robot on real topics."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from geometry_msgs.msg import PoseWithCovarianceStamped
from rosgraph_msgs.msg import Clock
from support.isolation import on_loopback
from support.ros_rig import PATIENCE_S, Rig, StandingRobot

from dmt_loc_ros.core.settings import RuntimeSettings, SourceSettings
from dmt_loc_ros.demo import messages
from dmt_loc_ros.doctor.examination import examine
from dmt_loc_ros.ros.demo.loopback import loopback_environment
from dmt_loc_ros.ros.demo.playback import spin_until
from dmt_loc_ros.ros.doctor.probe import listen

DOCTOR = [sys.executable, "-m", "dmt_loc_ros", "doctor", "--json"]


def beside(rig, job, *arguments, **options):
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(job, *arguments, **options)
        spin_until(rig, future.done, PATIENCE_S)
        return future.result()


def assert_finds(capture, *expected):
    checks = list(examine(capture, None, SourceSettings(), RuntimeSettings()))
    for status, subject, words in expected:
        assert any((c.status, c.subject) == (status, subject) and words in c.message for c in checks), (words, checks)


@on_loopback
def test_a_healthy_robot_in_a_namespace(rendered_map):
    with Rig("/robot1") as rig:
        StandingRobot(rig)
        rig.record("initialpose", PoseWithCovarianceStamped)
        command = [*DOCTOR, "--live", "--seconds", "3", "--map", rendered_map]
        result = beside(rig, subprocess.run, command, env=loopback_environment(), capture_output=True, text=True)
    assert result.returncode == 0, result
    checks = {check["subject"]: check for check in json.loads(result.stdout)}
    for subject in ("topics", "QoS", "TF", "Nav2", "images", "calibration", "map", "model", "fit"):
        assert checks[subject]["status"] == "ok", checks[subject]
    assert "/robot1/camera/image/compressed is best effort" in checks["QoS"]["message"], checks["QoS"]


@on_loopback
def test_a_silent_system_then_a_faulty_one():
    with Rig() as rig:
        assert_finds(listen(SourceSettings(), 0.1), ("error", "topics", "ROS_DOMAIN_ID"))

        robot = StandingRobot(rig, parts=["image", "odometry"])
        robot.clock_offset_s = -3600.0
        rig.send("tf_static", messages.transforms(0, ("base_link", "laser", robot.odom_from_base)))
        clock = Clock()
        clock.clock.sec = rig.get_clock().now().to_msg().sec - 3600
        rig.create_timer(0.1, lambda: rig.send("/clock", clock))
        capture = beside(rig, listen, SourceSettings(), 2.0)
    assert_finds(
        capture,
        ("warning", "QoS", "/tf_static is volatile"),
        ("warning", "Nav2", "start AMCL"),
        ("error", "TF", "no transform from base_link to camera_optical"),
        ("warning", "calibration", "camera_calibration"),
        ("warning", "clocks", "use_sim_time:=true"),
    )


def errors_of(command):
    result = subprocess.run(command, env=loopback_environment(), capture_output=True, text=True)
    errors = [check["message"] for check in json.loads(result.stdout) if check["status"] == "error"]
    assert result.returncode == bool(errors), result
    return " ".join(errors)


@on_loopback
def test_without_arguments_it_looks_for_the_robot():
    errors = errors_of([*DOCTOR, "--seconds", "1"])
    assert "nothing publishes images" in errors, errors


@on_loopback
def test_without_ros_it_says_that_the_robot_was_not_checked():
    code = "import sys; sys.modules['rclpy'] = None; from dmt_loc_ros.cli.app import main; main()"
    errors = errors_of([sys.executable, "-c", code, "doctor", "--json"])
    assert "the robot was not checked" in errors and "source your ROS" in errors, errors


@on_loopback
def test_a_map_alone_needs_no_robot(rendered_map):
    errors = errors_of([*DOCTOR, "--map", rendered_map])
    assert not errors, errors
