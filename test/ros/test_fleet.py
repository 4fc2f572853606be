"""Several robots on one site, and a robot in a grid that is not its map's, over real DDS."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import SetParameters
from rclpy.node import Node
from rclpy.parameter import Parameter
from support.isolation import on_loopback
from support.ros_rig import CORNER, HALL, Rig, StandingRobot, is_at

from dmt_loc_ros.core.transforms import invert, planar_pose
from dmt_loc_ros.demo import messages
from dmt_loc_ros.demo.laser_map import occupancy_grid
from dmt_loc_ros.mapping.edit.edits import move_to_grid, remove_keyframes
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.ros.common.messages import LATCHED
from dmt_loc_ros.ros.demo.amcl_stand_in import AmclStandIn

IMAGE = {"image": "camera/image"}
OFFICE = planar_pose(7.0, 7.2, 0.3)
"""It was never mapped."""


def dmt_loc(*arguments):
    done = subprocess.run([sys.executable, "-m", "dmt_loc_ros", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@on_loopback
def test_a_map_is_rolled_out_and_back_and_a_failed_start_is_explained_from_its_record(rendered_map, tmp_path):
    names, office_map = ("robot1", "robot2", "robot7"), shutil.copytree(rendered_map, tmp_path / "site")
    sites = {name: shutil.copytree(rendered_map, tmp_path / name / "site") for name in names}
    remove_keyframes(office_map, area=(2, 0, 3, 2))
    dmt_loc("map", "export", office_map, "-o", update := tmp_path / "update", "--no-weights")
    old, new = (StoredMap(path).manifest.fingerprint for path in (rendered_map, update))
    with Rig() as rig:
        diagnostics, robots, amcls, nodes = rig.record("/diagnostics", DiagnosticArray), {}, {}, {}
        for name, pose in zip(names, (HALL, CORNER, OFFICE), strict=True):
            robots[name], amcls[name] = (
                StandingRobot(rig, namespace=name),
                AmclStandIn(rig.add(Node("amcl", namespace=name))),
            )
            robots[name].carry_to(pose)
            nodes[name] = rig.start("relocalizer", {**IMAGE, "__ns": f"/{name}"}, map=sites[name], threads=1)

        def shown(key):
            statuses = (status for message in diagnostics for status in message.status)
            newest = {one.name: {pair.key: pair.value for pair in one.values}.get(key) for one in statuses}
            return [newest.get(f"{name}/relocalizer") for name in names]

        def reload(name):
            parameters = [Parameter("map", value=str(sites[name])).to_parameter_msg()]
            return rig.call(f"/{name}/relocalizer/set_parameters", SetParameters, parameters=parameters).results[0]

        rig.until(lambda: shown("state")[:2] == ["localized"] * 2, "two robots to find themselves")
        rig.until(lambda: list(tmp_path.glob("robot7/site.record/*.features")), "the third to fail")
        assert shown("map_id") == [old] * 3 and not amcls["robot7"].seeds

        robots["robot7"].odom_from_base = robots["robot7"].odom_from_base @ invert(OFFICE) @ HALL
        robots["robot7"].carry_to(HALL)
        rig.until(lambda: shown("state") == ["localized"] * 3, "the third to find itself in the hall")

        shutil.copy(update / "manifest.json", sites["robot1"])
        answer = reload("robot1")
        assert not answer.successful and "is missing" in answer.reason, "a half-copied map was taken up"
        rig.idle(1.5)
        assert shown("map_id")[0] == old and shown("state")[0] == "localized"
        shutil.copy(rendered_map / "manifest.json", sites["robot1"])

        for command, expected in ((("install", update), new), (("undo",), old)):
            for name in names:
                dmt_loc("map", *command, sites[name])
                assert reload(name).successful and f"id {expected}" in nodes[name].log.rpartition("Loaded")[2]
            rig.until(lambda own=expected: shown("map_id") == [own] * 3, f"every robot to show {expected}")
            rig.until(lambda: shown("state") == ["localized"] * 3, "every robot to be localized")
        assert [node.stop() for node in nodes.values()] == [0] * 3

    record = Path(shutil.move(tmp_path / "robot7" / "site.record", tmp_path / "from robot 7"))
    shutil.rmtree(tmp_path / "robot7")
    story = dmt_loc("log", record, "--all")
    assert "A view was rejected" in story and "It was at (7.0, 7.2), facing 17°" in story and "--append" in story, story
    assert story.index(f"map {old}") < story.index("Seeded AMCL at (3.6, 4.2)") < story.index(f"map {new}"), story
    assert {file.suffix for file in record.iterdir()} == {".jsonl", ".features", ".json"}, "an image is on the disk"
    dmt_loc("explain", rendered_map, min(record.glob("*.features")), "-o", why := tmp_path / "why.html")
    assert "Rejected as" in why.read_text()
    records = (record, sites["robot1"], tmp_path / "robot2" / "site.record")
    fleet = dmt_loc("log", *records, "--map", rendered_map, "--report", page := tmp_path / "fleet.html")
    assert all(f"{name}/relocalizer" in fleet for name in names) and "Refused another map" in fleet
    assert "(7.0, 7.2)" in fleet.partition("Where they had trouble")[2] and "data:image/png" in page.read_text()


@on_loopback
def test_no_seed_goes_into_a_grid_with_another_origin_and_a_touched_up_one_stops_nothing(rendered_map, tmp_path):
    path, grid, shift = shutil.copytree(rendered_map, tmp_path / "map"), occupancy_grid(), planar_pose(1.2, 0, 0)
    moved = replace(grid, map_from_grid=shift @ grid.map_from_grid)
    with Rig() as rig:
        amcl, _ = AmclStandIn(rig), StandingRobot(rig)
        rig.send("map", messages.grid(0, moved), LATCHED)
        rig.start("relocalizer", IMAGE, map=path)
        rig.until_status("fault", f"dmt-loc map transform {path} --to-grid")
        answer = rig.call("relocalize")
        assert not answer.success and "1.2 m" in answer.message and not amcl.seeds, answer

        move_to_grid(path, moved)
        cells = np.where(np.arange(grid.cells.shape[1]) > 150, np.minimum(grid.cells, 0), grid.cells)
        rig.send("map", messages.grid(0, replace(moved, cells=cells)))
        assert rig.set("map", str(path)).successful
        rig.until_status("localized")
        assert len(amcl.seeds) == 1 and is_at(amcl.seeds[0], shift @ HALL), amcl.seeds
