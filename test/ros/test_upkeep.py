"""What the nodes do for a map over its life, over real DDS."""

import shutil
from dataclasses import replace

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from support.isolation import on_loopback
from support.maps import random_frame
from support.ros_rig import HALL, Rig, StandingRobot, is_at
from visualization_msgs.msg import MarkerArray

from dmt_loc_ros.core.settings import QuerySettings, RuntimeSettings
from dmt_loc_ros.core.transforms import invert, planar_pose
from dmt_loc_ros.demo import messages
from dmt_loc_ros.demo.drives import follow
from dmt_loc_ros.demo.laser_map import occupancy_grid
from dmt_loc_ros.demo.recording import write_bag
from dmt_loc_ros.evaluation.site.readiness import Readiness
from dmt_loc_ros.evaluation.site.report import site_report
from dmt_loc_ros.mapping.edit.edits import transform_map
from dmt_loc_ros.maps.journal import JournalSource, JournalWriter, journal_path
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.ros.common.messages import LATCHED
from dmt_loc_ros.ros.demo.amcl_stand_in import AmclStandIn
from dmt_loc_ros.ros.demo.playback import Player
from dmt_loc_ros.ros.relocalizer.settings import SiteSettings
from dmt_loc_ros.ros.relocalizer.site import Site
from dmt_loc_ros.tracking.service_record import ServiceRecord


def test_the_cpu_takes_over_the_map_that_the_node_opened(rendered_map, tmp_path):
    path = shutil.copytree(rendered_map, tmp_path / "map")
    site = Site(str(path), SiteSettings(remember_pose=False), "", "node")
    transform_map(path, planar_pose(5, 0, 0))
    tracker = site.load_tracker(QuerySettings(), RuntimeSettings(device="cpu"))
    np.testing.assert_array_equal(tracker.localizer.map.poses, StoredMap(rendered_map).poses)


@on_loopback
def test_a_new_grid_stops_the_recording_until_a_fresh_start_and_a_jump_is_shown(tmp_path):
    path, grid = tmp_path / "map", occupancy_grid()
    with JournalWriter(journal_path(path)) as journal:
        journal.add(random_frame(0), grid=replace(grid, map_from_grid=planar_pose(1.1, 0.6, 0.1)))
    drive = follow([(4.6, 4.1), (2.6, 4.1)])
    believed = drive.map_from_base.copy()
    believed[len(drive) // 2 :, 1, 3] += 1.5
    bag = write_bag(drive, tmp_path / "bag", believed=believed)
    with Rig() as rig:
        rig.send("map", messages.grid(0, grid), LATCHED)
        rig.start("map_builder", {"image": "camera/image_raw"}, map=path, use_sim_time=True, save_on_exit=False)
        coverage = rig.record("map_builder/coverage", MarkerArray, LATCHED)
        player = Player(rig, bag, map_frame=True)
        rig.until_status("new_grid", "start_afresh")
        assert "map.old-1.journal" in rig.call("start_afresh").message
        rig.until(player.publishers["/camera/image_raw/compressed"].get_subscription_count, "a subscription")
        player.play()
        rig.until_status("recording", "the pose jumped")
        rig.until(lambda: coverage and coverage[-1].markers[-1].points, "a mark at the jump")
    assert JournalSource(tmp_path / "map.old-1.journal").count == 1
    assert JournalSource(journal_path(path)).grid.difference(grid) == 0


@on_loopback
def test_a_changed_map_is_loaded_when_its_path_is_set_again_and_not_before(rendered_map, tmp_path):
    path, motion = shutil.copytree(rendered_map, tmp_path / "map"), planar_pose(10, 0, 0)
    with Rig() as rig:
        poses = rig.record("relocalizer/pose", PoseWithCovarianceStamped)
        StandingRobot(rig)
        rig.start("relocalizer", {"image": "camera/image"}, map=path, publish_initial_pose=False)
        rig.until(lambda: poses, "a fix")
        transform_map(path, motion)
        for name, value, expected in (("docks", "", HALL), ("map", str(path), motion @ HALL)):
            assert rig.set(name, value).successful
            poses.clear()
            rig.until(lambda: len(poses) > 2, "more fixes")
            assert is_at(poses[-1], expected), name


@on_loopback
def test_the_relocalizer_updates_its_map_and_notes_its_failures(rendered_map, tmp_path):
    path = shutil.copytree(rendered_map, tmp_path / "map")
    with Rig() as rig:
        robot, seeds = StandingRobot(rig), rig.record("initialpose", PoseWithCovarianceStamped)
        AmclStandIn(rig)
        parameters = {"update_map": True, "record_images": True, "pose_rate_hz": 2.0}
        node = rig.start("relocalizer", {"image": "camera/image"}, map=path, **parameters)
        rig.until_status("localized")
        odom_from_map, sent = robot.odom_from_base @ invert(HALL), len(seeds)
        for step in range(1, 8):
            robot.carry_to(HALL @ planar_pose(0.22 * step, 0, 0))
            robot.odom_from_base = odom_from_map @ robot.map_from_base
            rig.idle(1.0)
        answer = rig.call("update_map")
        assert answer.success and "Updated" in answer.message, answer
        assert StoredMap(path).manifest != StoredMap(rendered_map).manifest and node.log.count("Loaded") == 2
        assert rig.status.startswith("localized") and len(seeds) == sent

        transform_map(path, planar_pose(10, 0, 0))
        moved, pending = StoredMap(path).manifest, tmp_path / "map.record" / "views.pending"
        rig.until(pending.exists, "a new view")
        for _ in range(2):
            answer = rig.call("update_map")
            assert not answer.success and "set the parameter 'map' again" in answer.message, answer
        assert StoredMap(path).manifest == moved and JournalSource(pending).count and node.log.count("Loaded") == 2

        robot.image = np.zeros_like(robot.image)
        rig.until(lambda: list(tmp_path.glob("map.record/*.journal")), "the image of a failure")
        assert node.stop() == 0
    notes = ServiceRecord(StoredMap(path)).queries
    assert sum(not note.failure for note in notes) >= 2 and notes[-1].failure and notes[-1].keyframe is not None
    assert "Stale places" in site_report(Readiness.of(StoredMap(path)))
