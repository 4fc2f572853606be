"""Another origin or a look-alike? The map and a new drive are straight routes of 20 keyframes, 30 m apart."""

import numpy as np
import pytest

from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.mapping.link.origins import other_origin
from dmt_loc_ros.mapping.link.revisits import Revisit

POSES = np.array([planar_pose(step / 2, y, 0) for y in (0, 30) for step in range(20)])


@pytest.mark.parametrize(
    ("lands_at_x", "whole_view", "refused"),
    [(0, True, True), (0, False, False), (12, False, True)],
    ids=["whole views", "one object, on a route that is otherwise unlike the map's", "a glimpse from past its end"],
)
def test_a_few_views_that_the_map_puts_far_away(lands_at_x, whole_view, refused):
    motion, trials = planar_pose(lands_at_x, -30, 0), dict.fromkeys(range(20, 40))
    for keyframe in range(20, 25):
        trials[keyframe] = Revisit(
            keyframe, 0, motion @ POSES[keyframe], motion, np.zeros((6, 6)), (30.0, 0.0), whole_view
        )
    problem = other_origin("drive", POSES, trials)
    assert problem.endswith(f"--x {lands_at_x}.000 --y -30.000 --yaw-deg 0.00") if refused else problem is None
