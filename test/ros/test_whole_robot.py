"""Over real DDS: a rig, the laser, docks, memory and floors."""

import cv2
import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import OccupancyGrid as GridMessage
from rclpy.node import Node
from std_msgs.msg import String
from support.isolation import on_loopback
from support.ros_rig import CORNER, HALL, Rig, StandingRobot, is_at
from support.tracking import DOCK, UPSTAIRS_ROOMS, bare_wall, upstairs

from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.demo import messages
from dmt_loc_ros.demo.laser_map import occupancy_grid
from dmt_loc_ros.ros.common.messages import LATCHED
from dmt_loc_ros.ros.demo.amcl_stand_in import AmclStandIn

IMAGE = {"image": "camera/image"}
PARTS = "image", "camera_info", "mount", "odometry"


def save_grid(grid, path):
    cv2.imwrite(
        str(path.with_suffix(".pgm")), np.select([grid.cells > 0, grid.cells < 0], [0, 205], 254)[::-1].astype("u1")
    )
    x, y = grid.map_from_grid[:2, 3]
    path.write_text(f"image: {path.stem}.pgm\nresolution: {grid.resolution_m}\norigin: [{x}, {y}, 0]\n")
    return path


@on_loopback
def test_a_rig_carries_on_with_one_camera_and_publishes_no_pose_from_odometry_alone(rendered_map):
    backwards = CORNER @ planar_pose(0, 0, np.pi)
    with Rig() as rig:
        poses, robot = rig.record("relocalizer/pose", PoseWithCovarianceStamped), StandingRobot(rig, [*PARTS, "rear"])
        robot.carry_to(backwards)
        cameras = {"image": "camera/image,rear/image"}
        rig.start("relocalizer", cameras, map=rendered_map, publish_initial_pose=False, image_timeout_s=1)
        rig.until(lambda: poses and is_at(poses[-1], backwards), "a fix from what the front camera mapped")

        robot.carry_to(HALL)
        rig.until(lambda: is_at(poses[-1], HALL), "a fix after the kidnap")
        robot.parts.remove("rear")
        rig.until_status("localized", "going on without /rear/image")
        published = len(poses)
        rig.until(lambda: len(poses) > published + 1 and is_at(poses[-1], HALL), "a fix from the front camera")

        robot.image = bare_wall()
        rig.until(lambda: not rig.status.startswith("localized"), "the bare wall to be noticed")
        rig.idle(0.5)
        published = len(poses)
        rig.idle(2)
        assert len(poses) == published and is_at(poses[-1], HALL)


@on_loopback
def test_the_laser_confirms_a_dock_and_after_a_restart_the_remembered_pose(rendered_map, tmp_path):
    others = "".join(f"  far{number}:\n    pose: [{20 + number}, 0, 0]\n" for number in range(200))
    (tmp_path / "docks.yaml").write_text(f"docks:\n{others}  backwards:\n    pose: [3.6, 0.35, 1.54]\n")
    with Rig() as rig:
        robot = StandingRobot(rig, [*PARTS, "scan"])
        rig.send("map", messages.grid(0, occupancy_grid()), LATCHED)
        for docks in (tmp_path / "docks.yaml", ""):
            robot.carry_to(DOCK)
            amcl = AmclStandIn(node := rig.add(Node("amcl")))
            relocalizer = rig.start("relocalizer", IMAGE, map=rendered_map, docks=docks)
            rig.until(lambda amcl=amcl: amcl.seeds and rig.status.startswith("localized"), "a seed")
            assert is_at(amcl.seeds[0], DOCK) and relocalizer.stop() == 0
            rig.remove(node)

        robot.carry_to(planar_pose(5.0, 7.0, np.pi))
        amcl = AmclStandIn(rig)
        rig.start("relocalizer", IMAGE, map=rendered_map)
        rig.until(lambda: rig.status.startswith("searching") and "waiting for an image" not in rig.status, "a query")
        rig.idle(3)
        assert not amcl.seeds, "the robot was moved while it was off"


@on_loopback
def test_the_first_seed_waits_for_a_grid_that_is_on_its_way(rendered_map):
    with Rig() as rig:
        amcl, grid = AmclStandIn(rig), messages.grid(0, occupancy_grid())
        StandingRobot(rig, [*PARTS, "scan"])
        rig.create_publisher(GridMessage, "map", LATCHED)
        rig.start("relocalizer", IMAGE, map=rendered_map)
        rig.until_status("searching", "waits for 'map'")
        assert not amcl.seeds
        rig.send("map", grid, LATCHED)
        rig.until_status("localized")


@on_loopback
def test_the_floor_is_published_and_seeded_only_once_its_grid_is_loaded(rendered_map, upstairs_map, tmp_path):
    grids = {"rendered": occupancy_grid(), "upstairs": occupancy_grid(UPSTAIRS_ROOMS)}
    files = ",".join(str(save_grid(grid, tmp_path / f"{name}.yaml")) for name, grid in grids.items())
    with Rig() as rig:
        amcl, robot = AmclStandIn(rig), StandingRobot(rig, [*PARTS, "scan"])
        floors = rig.record("relocalizer/floor", String, LATCHED)
        rig.send("map", messages.grid(0, grids["rendered"]), LATCHED)
        lift = planar_pose(1.25, 3.2, -np.pi / 2)
        robot.carry_to(lift, world=upstairs())
        rig.start("relocalizer", IMAGE, map=f"{rendered_map},{upstairs_map}", grids=files)
        for seeds, floor in enumerate(["upstairs", "rendered"]):
            rig.until_status("changing_floor", f"on {floor}")
            rig.until(lambda floor=floor: floors and floors[-1].data == floor, "the floor's name")
            assert len(amcl.seeds) == seeds
            rig.send("map", messages.grid(0, grids[floor]))
            rig.until_status("localized")
            assert len(amcl.seeds) == seeds + 1 and is_at(amcl.seeds[-1], lift)
            robot.carry_to(lift)


@on_loopback
def test_an_amcl_that_keeps_its_first_grid_is_not_seeded_on_another_floor(rendered_map, upstairs_map, tmp_path):
    grids = {"rendered": occupancy_grid(), "upstairs": occupancy_grid(UPSTAIRS_ROOMS)}
    files = ",".join(str(save_grid(grid, tmp_path / f"{name}.yaml")) for name, grid in grids.items())
    with Rig() as rig:
        amcl = AmclStandIn(node := rig.add(Node("amcl")))
        node.declare_parameter("first_map_only", True)
        StandingRobot(rig, [*PARTS, "scan"]).carry_to(planar_pose(1.25, 3.2, -np.pi / 2), world=upstairs())
        rig.send("map", messages.grid(0, grids["rendered"]), LATCHED)
        rig.start("relocalizer", IMAGE, map=f"{rendered_map},{upstairs_map}", grids=files)
        rig.until_status("changing_floor", "first_map_only")
        rig.send("map", messages.grid(0, grids["upstairs"]))
        rig.idle(3)
        assert not amcl.seeds and "first_map_only" in rig.status
