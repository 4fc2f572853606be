"""Over real DDS: that the relocalizer says `localized` only when that is so."""

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.node import Node
from std_msgs.msg import String
from support.isolation import on_loopback
from support.ros_rig import CORNER, HALL, PATIENCE_S, Rig, StandingRobot, is_at
from support.tracking import bare_wall

from dmt_loc_ros.core.errors import DmtLocError
from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.ros.common.managed import ManagedNode
from dmt_loc_ros.ros.common.messages import LATCHED, fix_message
from dmt_loc_ros.ros.common.status import Status
from dmt_loc_ros.ros.demo.amcl_stand_in import AmclStandIn
from dmt_loc_ros.ros.demo.playback import spin_until
from dmt_loc_ros.ros.wait import wait_until_localized

IMAGE = {"image": "camera/image"}
OFFICE = planar_pose(6.0, 7.0, 0.3)


def _ignore(message):
    pass


@on_loopback
def test_a_robot_on_an_unmapped_floor_is_unverified_and_parameters_change_while_running(rendered_map):
    with Rig() as rig:
        amcl, robot = AmclStandIn(rig), StandingRobot(rig)
        diagnostics = rig.record("/diagnostics", DiagnosticArray)
        rig.start("relocalizer", IMAGE, map=rendered_map, verified_for_s=600)
        rig.until_status("localized")
        assert rig.set("relocalize_timeout_s", 1).successful and not rig.set("relocalize_timeout_s", -1).successful

        robot.carry_to(OFFICE)
        rig.idle(0.5)
        assert not rig.call("relocalize").success
        rig.until_status("unverified", "could not relocalize")
        rig.until(lambda: diagnostics[-1].status[0].message.startswith("unverified"), "diagnostics")
        report = diagnostics[-1].status[0]
        values = {pair.key: pair.value for pair in report.values}
        assert report.level == DiagnosticStatus.WARN, report
        assert float(values["since_confirmation_s"]) > 1 and float(values["since_confirmation_m"]) == 0, values
        with pytest.raises(DmtLocError, match="unverified"):
            wait_until_localized(rig, 1)

        robot.carry_to(HALL)
        rig.until_status("localized")
        assert rig.set("verified_for_s", 1).successful
        robot.carry_to(OFFICE)
        rig.until_status("unverified", "nothing has confirmed")

        assert rig.set("reseed_after_kidnap", True).successful
        robot.carry_to(CORNER)
        rig.until(lambda: len(amcl.seeds) == 2 and is_at(amcl.seeds[1], CORNER), "a seed after the kidnap")


@on_loopback
def test_a_recorder_is_not_taken_for_amcl(rendered_map):
    def start_amcl():
        node = rig.add(Node("amcl"))
        amcl = AmclStandIn(node)
        rig.until(lambda: amcl.seeds and rig.status.startswith("localized"), "a seed for this AMCL")
        return node

    with Rig() as rig:
        StandingRobot(rig)
        rig.add(Node("rosbag2_recorder")).create_subscription(PoseWithCovarianceStamped, "initialpose", _ignore, 10)
        rig.start("relocalizer", IMAGE, map=rendered_map, seed_attempts=1, confirm_timeout_s=2)
        rig.until_status("waiting_for_amcl")
        rig.add(Node("logger")).create_subscription(PoseWithCovarianceStamped, "initialpose", _ignore, 10)
        rig.until_status("unconfirmed")

        late = start_amcl()
        rig.remove(late)
        rig.remove(start_amcl())
        rig.until(lambda: not rig.status.startswith("localized"), "the loss of AMCL to be noticed")


@on_loopback
def test_a_pose_from_amcls_service_is_an_operators(rendered_map):
    with Rig() as rig:
        amcl = AmclStandIn(rig)
        StandingRobot(rig)
        rig.start("relocalizer", IMAGE, map=rendered_map, reseed_after_kidnap=True, watch_period_s=0.3)
        rig.until_status("localized")
        amcl.set_initial_pose(fix_message(rig.get_clock().now().to_msg(), "map", CORNER, np.eye(6) / 4))
        rig.until(lambda: any(status.data.startswith("disagreeing") for status in rig.statuses), "a disagreement")
        rig.idle(1)
        assert len(amcl.seeds) == 1 and any(status.data.startswith("operator") for status in rig.statuses)


@on_loopback
def test_a_robot_that_was_carried_off_is_not_seeded_where_it_was_and_a_wall_is_no_covered_lens(rendered_map):
    with Rig() as rig:
        robot = StandingRobot(rig)
        robot.image = bare_wall()
        rig.start("relocalizer", IMAGE, map=rendered_map, search_period_s=1.5)
        rig.until_status("searching", "bare surface")
        assert "covered" not in rig.status

        robot.carry_to(HALL)
        rig.until_status("waiting_for_amcl")
        robot.carry_to(OFFICE)
        robot.image = bare_wall()
        rig.idle(0.4)
        amcl = AmclStandIn(rig)
        rig.idle(4)
        assert not amcl.seeds, amcl.seeds
        robot.carry_to(CORNER)
        rig.until_status("localized")
        assert len(amcl.seeds) == 1 and is_at(amcl.seeds[0], CORNER)


@on_loopback
def test_an_error_in_the_tick_is_a_fault_and_the_node_goes_on():
    class Failing(ManagedNode):
        divisor = 1

        def step(self):
            return Status("localized", str(1 / self.divisor)), {}

    with Rig() as rig:
        node = rig.add(Failing("failing", []))
        states, node.active = rig.record("failing/state", String, LATCHED), True
        for divisor, state in ((1, "localized"), (0, "fault"), (1, "localized")):
            node.divisor = divisor
            spin_until(rig, lambda state=state: bool(states) and states[-1].data == state, PATIENCE_S)
            assert states[-1].data == state
