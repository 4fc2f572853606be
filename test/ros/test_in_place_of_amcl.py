"""The relocalizer with `tf_broadcast`, and what a robot can ask in both modes, over real DDS."""

import importlib.util
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from geometry_msgs.msg import PoseWithCovarianceStamped
from lifecycle_msgs.srv import GetState
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage
from std_msgs.msg import Bool
from std_srvs.srv import Empty
from support.isolation import on_loopback
from support.ros_rig import CORNER, HALL, Rig, StandingRobot, is_at
from support.tracking import bare_wall
from tf2_msgs.msg import TFMessage

from dmt_loc_ros.core.transforms import planar_pose, separation
from dmt_loc_ros.demo import messages
from dmt_loc_ros.ros.common.messages import LATCHED, fix_message, seconds
from dmt_loc_ros.ros.demo.amcl_stand_in import AmclStandIn
from dmt_loc_ros.sources.messages import pose_of

IMAGE = {"image": "camera/image"}


class Listener:
    def __init__(self, rig, robot):
        self._rig, self._robot, self._heard = rig, robot, rig.record("tf", TFMessage)
        self.localized = rig.record("relocalizer/localized", Bool, LATCHED)

    @property
    def transforms(self):
        return [one for message in self._heard for one in message.transforms if one.header.frame_id == "map"]

    def until_at(self, pose):
        def there():
            by_tf = (pose_of(one) @ self._robot.odom_from_base for one in self.transforms[-1:])
            return any(separation(one, pose)[0] < 0.1 for one in by_tf)

        self._heard.clear()
        self._rig.until(lambda: there() and self.localized and self.localized[-1].data, "the transform")

    def expect_silence(self):
        self._rig.until(lambda: self.localized and not self.localized[-1].data, "~/localized to be false")
        self._rig.idle(1.0)
        self._heard.clear()
        self._rig.idle(1.0)
        assert not self.transforms and not self._rig.call("is_localized").success


def call(rig, kind, service):
    client = rig.create_client(kind, service)
    rig.until(client.service_is_ready, service)
    rig.until((answer := client.call_async(kind.Request())).done, service)
    return answer.result()


@on_loopback
def test_the_transform_outlasts_the_camera_stops_when_lost_and_takes_a_click(rendered_map):
    with Rig("/robot1") as rig:
        tf = Listener(rig, robot := StandingRobot(rig))
        seeds = rig.record("initialpose", PoseWithCovarianceStamped)
        node = rig.start(
            "relocalizer", IMAGE, map=rendered_map, tf_broadcast=True, transform_tolerance=30, image_timeout_s=1
        )
        tf.until_at(HALL)
        assert tf.transforms[-1].child_frame_id == "odom" and seconds(tf.transforms[-1].header.stamp) > time.time() + 15
        poses = rig.record("amcl_pose", PoseWithCovarianceStamped, LATCHED)
        rig.until(lambda: poses, "a latched amcl_pose")
        assert is_at(poses[-1], HALL) and call(rig, GetState, "amcl/get_state").current_state.label == "active"
        assert not seeds

        robot.parts.remove("image")
        rig.until_status("waiting", "the camera has stopped")
        tf.until_at(HALL)
        assert rig.call("is_localized").success
        robot.parts.add("image")
        robot.carry_to(CORNER)
        tf.until_at(CORNER)

        robot.image = bare_wall()
        rig.until_status("lost", "bare")
        tf.expect_silence()
        rig.send("initialpose", fix_message(rig.get_clock().now().to_msg(), "map", HALL, np.eye(6) / 4))
        tf.until_at(HALL)
        call(rig, Empty, "reinitialize_global_localization")
        tf.expect_silence()
        robot.carry_to(CORNER)
        tf.until_at(CORNER)
        assert rig.transition("deactivate")
        tf.expect_silence()
        assert node.stop() == 0 and "Traceback" not in node.log


@on_loopback
def test_it_does_not_fight_another_publisher(rendered_map):
    with Rig() as rig:
        tf = Listener(rig, StandingRobot(rig))
        rig.start("relocalizer", IMAGE, map=rendered_map, tf_broadcast=True)
        tf.until_at(HALL)
        rival = rig.create_timer(
            0.1, lambda: rig.send("tf", messages.transforms(time.time_ns(), ("world", "odom", np.eye(4))))
        )
        rig.until_status("fault", "something else publishes world -> odom")
        tf.expect_silence()
        rival.cancel()
        tf.until_at(HALL)


@on_loopback
def test_beside_amcl_there_is_no_transform_and_a_kidnap_makes_localized_false(rendered_map):
    with Rig() as rig:
        tf, _ = Listener(rig, robot := StandingRobot(rig)), AmclStandIn(rig)
        rig.start("relocalizer", IMAGE, map=rendered_map, watch_period_s=0.3)
        rig.until(lambda: tf.localized and tf.localized[-1].data, "~/localized")
        assert rig.call("is_localized").success and not tf.transforms
        assert (
            not {"/reinitialize_global_localization", "/amcl/get_state"}
            & dict(rig.get_service_names_and_types()).keys()
        )
        robot.carry_to(CORNER)
        rig.until_status("kidnapped")
        tf.expect_silence()
        assert "kidnapped" in rig.call("is_localized").message


@on_loopback
def test_a_localizer_that_publishes_on_pose_and_starts_late_on_its_own_is_seeded_once(rendered_map):
    """As Beluga and slam_toolbox do. Neither has the service set_initial_pose."""
    with Rig() as rig:
        StandingRobot(rig)
        other, seeds, state = rig.add(Node("other_localizer")), [], {"pose": None}
        poses = other.create_publisher(PoseWithCovarianceStamped, "pose", 1)

        def publish(odometry):
            pose = pose_of(seeds[-1]) if seeds else state["pose"]
            if pose is not None:
                poses.publish(fix_message(odometry.header.stamp, "map", pose, np.eye(6) / 100))

        other.create_subscription(PoseWithCovarianceStamped, "initialpose", seeds.append, 10)
        other.create_subscription(Odometry, "odom", publish, 10)
        rig.start("relocalizer", {"image": "late/image", "camera_info": "camera/camera_info"}, map=rendered_map)
        rig.until_status("waiting")
        rig.idle(3.0)
        state["pose"] = planar_pose(1.0, 1.0, 0.0)
        rig.idle(2.0)
        images = rig.record("camera/image/compressed", CompressedImage, qos_profile_sensor_data)
        rig.create_timer(0.2, lambda: [rig.send("late/image/compressed", image) for image in images[-1:]])
        rig.until_status("localized")
        assert len(seeds) == 1 and is_at(seeds[0], HALL)


@pytest.mark.skipif(not importlib.util.find_spec("bond"), reason="needs the package bond, from a sourced ROS 2")
@on_loopback
def test_a_node_that_a_manager_starts_sends_heartbeats_while_it_is_active(rendered_map):
    from bond.msg import Status

    with Rig() as rig:
        beats = rig.record("bond", Status)
        rig.start("relocalizer", IMAGE, map=rendered_map, autostart=False)
        assert rig.transition("configure") and not beats and rig.transition("activate")
        rig.until(lambda: len(beats) > 3, "heartbeats")
        assert {(one.id, one.active) for one in beats} == {("relocalizer", True)}
        assert rig.transition("deactivate")
        rig.until(lambda: not beats[-1].active, "the bond's end")


def test_the_tree_turns_on_the_spot_before_it_drops_the_pose():
    tree = ElementTree.parse(Path(__file__).parents[2] / "config" / "navigate_and_turn_when_lost.xml")
    nodes = [node.tag for node in tree.iter()]
    assert nodes.index("Spin") < nodes.index("ReinitializeGlobalLocalization")
    assert all(abs(float(spin.get("spin_dist"))) > 6 for spin in tree.iter("Spin"))
