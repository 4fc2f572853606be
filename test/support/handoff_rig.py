"""A hand-off between a scripted camera and a scripted AMCL, in simulated time."""

import numpy as np

from dmt_loc_ros.core.estimate import Estimate, Reason, UncertainPose
from dmt_loc_ros.core.transforms import invert, planar_pose
from dmt_loc_ros.handoff import Handoff, HandoffSettings

TIGHT = np.diag([0.02, 0.02, 0.02, 0.01, 0.01, 0.01]) ** 2
STEP_S = 0.1
HOME, ELSEWHERE = planar_pose(2, 1, 0.5), planar_pose(-6, 4, -2.0)
TO_TWIN = planar_pose(0, 3, 0)


def sees(stamp, truth):
    return Estimate(stamp, None, "base", truth, TIGHT)


def sees_twin(stamp, truth):
    """Accepted, and wrong."""
    return sees(stamp, TO_TWIN @ truth)


def sees_both(stamp, truth):
    return Estimate(stamp, Reason.AMBIGUOUS, "base", TO_TWIN @ truth, TIGHT, rivals=(UncertainPose(truth, TIGHT),))


def blind(stamp, truth):
    return Estimate(stamp, Reason.FEATURELESS)


class Rig:
    def __init__(self, **settings):
        self.handoff = Handoff(HandoffSettings(**settings))
        self.now, self.truth, self.odom = 100.0, HOME, planar_pose(-30, 12, 1.0)
        self.listener = self.amcl_answers = True
        self.amcl_from_odom = None
        self.seeds, self.states, self.queries = [], [], 0

    def run(self, seconds, camera=sees, speed=0.0, turn=0.0):
        for _ in range(round(seconds / STEP_S)):
            self.now += STEP_S
            step = planar_pose(speed * STEP_S, 0, turn * STEP_S)
            self.truth, self.odom = self.truth @ step, self.odom @ step
            self.handoff.on_odometry(self.now, self.odom)
            if speed or turn:
                self._publish_amcl()
            if camera is not None and self.handoff.wants_image(self.now):
                self.queries += 1
                self.handoff.on_estimate(self.now, camera(self.now, self.truth), self.odom)
            if seed := self.handoff.poll(self.now, self.listener):
                self.seeds.append(seed)
                self.handoff.on_operator_pose(self.now, seed.pose)
                self.set_amcl(seed.pose)
            if self.handoff.state not in self.states[-1:]:
                self.states.append(self.handoff.state)
        return self

    def set_amcl(self, pose):
        if self.amcl_answers:
            self.amcl_from_odom = pose @ invert(self.odom)
            self._publish_amcl()

    def click(self, pose):
        self.handoff.on_operator_pose(self.now, pose)
        self.set_amcl(pose)

    def _publish_amcl(self):
        if self.amcl_from_odom is not None:
            self.handoff.on_amcl(self.now, self.now, self.amcl_from_odom @ self.odom, TIGHT, self.odom)
