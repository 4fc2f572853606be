"""The files of docks and of the last pose."""

import numpy as np
import pytest
from support.maps import random_keyframes, write_map

from dmt_loc_ros import DmtLocError
from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.ros.relocalizer.settings import SiteSettings
from dmt_loc_ros.ros.relocalizer.site import Site
from dmt_loc_ros.tracking.priors import Memory, read_docks

DOCKS = """# Küche
docks:
  1:
    type: "simple_charging_dock"
    frame: map
    pose: [0.3, -2, 1.57]
    id: kitchen
"""


@pytest.mark.parametrize("saved", [DOCKS.encode(), DOCKS.replace("\n", "\r\n").encode("utf-8-sig")])
def test_nav2s_dock_database_is_read(tmp_path, saved):
    (tmp_path / "docks.yaml").write_bytes(saved)
    ((floor, pose),) = read_docks(tmp_path / "docks.yaml", ["site"], "map")
    assert floor == "" and np.allclose(pose, planar_pose(0.3, -2, 1.57))


@pytest.mark.parametrize(
    ("text", "floors", "words"),
    [
        (DOCKS, ["ground", "upper"], "needs a floor, which is one of ground, upper"),
        (DOCKS + "    floor: Site", ["site"], "unknown floor 'Site'. It needs a floor, which is one of site"),
        (DOCKS + "  '1':\n    pose: [5, 5, 0]", ["site"], "'1' is on line 3 and again on line 8"),
        (DOCKS + "    pose: [5, 5, 0]", ["site"], "'pose' is on line 6 and again on line 8"),
        (DOCKS.replace("1.57", "90"), ["site"], "yaw in radians"),
        (DOCKS.replace("frame: map", "frame: odom"), ["site"], "is in 'odom'"),
        (DOCKS.replace("0.3", "0,3"), ["site"], "docks.1.pose"),
        (DOCKS.replace("0.3", "nan"), ["site"], "finite"),
        (DOCKS.replace("  1:", "\t1:"), ["site"], "not a list of docks"),
        ("", ["site"], "not a list of docks"),
    ],
)
def test_a_faulty_one_names_its_fault(tmp_path, text, floors, words):
    (tmp_path / "docks.yaml").write_text(text, "utf-8")
    with pytest.raises(DmtLocError, match=words):
        read_docks(tmp_path / "docks.yaml", floors, "map")


def test_the_last_pose_survives_and_a_damaged_file_is_forgotten(tmp_path):
    path, pose = tmp_path / "new" / "memory.json", planar_pose(4, -1, 2.5)
    Memory(path).keep("/maps/étage", pose)
    assert Memory(path).last[0] == "/maps/étage" and np.allclose(Memory(path).last[1], pose)
    written = path.stat().st_ino
    Memory(path).keep("/maps/étage", pose @ planar_pose(0.01, 0, 0))
    assert path.stat().st_ino == written, "a standing robot must not wear out its disk"
    path.write_bytes(path.read_bytes()[:20])
    assert Memory(path).last is None


def test_the_last_pose_is_not_kept_in_another_kind_of_file(tmp_path):
    stored, path = write_map(tmp_path / "map", random_keyframes(1)), tmp_path / "memory"
    arguments = str(stored.path), SiteSettings(memory_file=str(path)), "", "node"
    Site(*arguments).remember("", planar_pose(1, 2, 3))
    assert len(Site(*arguments).priors) == 1
    path.write_text(DOCKS, "utf-8")
    with pytest.raises(DmtLocError, match="not a remembered pose"):
        Site(*arguments)
