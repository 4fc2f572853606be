"""Maps of version 2, of rendered images, as a release wrote them. They must always open, and are never changed.

The default map's camera had a wrong focal length, late stamps and the robot in view. That map was updated once, and
then lost a keyframe. The tokens-only map has a second run appended.
"""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from support.maps import random_frame, undo
from support.released import answer_of, printed_info, within
from support.scenes import write_scene
from support.tracking import tracker_of

from dmt_loc_ros import Camera, build_map
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.moment import Moment
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.maps.journal import JournalSource, JournalWriter
from dmt_loc_ros.maps.misses import MISSES_TABLE, Misses
from dmt_loc_ros.maps.stored import StoredMap

V2 = Path(__file__).parent / "v2"
FACTS = json.loads((V2 / "facts.json").read_text())
KINDS = pytest.mark.parametrize(("kind", "metres"), [("default", 0.03), ("tokens-only", 0.25)])


def error_m(path, kind):
    estimate = answer_of(path, V2 / "query.jpg", FACTS[kind]["camera"])
    assert estimate.accepted
    return separation(estimate.pose, np.array(FACTS["query_pose"]))[0]


@KINDS
def test_a_map_opens_whole_and_answers(kind, metres):
    stored, facts = StoredMap(V2 / kind), FACTS[kind]
    stored.verify()
    assert (stored.keyframe_ids.tolist(), stored.runs.tolist()) == (facts["ids"], facts["runs"])
    np.testing.assert_allclose(stored.poses[-1], facts["last_keyframe_pose"], atol=1e-5)
    released = facts["info"] | {"path": str(V2 / kind)}
    del released["twins"]  # These keys repeat `look_alikes` and a run's first camera.
    repeated = {"camera", "camera_frame", "base_from_camera"}
    released["runs"] = [{key: run[key] for key in run.keys() - repeated} for run in released["runs"]]
    assert within(released, printed_info(V2 / kind)) == released
    assert error_m(V2 / kind, kind) < metres


def test_a_map_keeps_its_mask_its_misses_and_its_time_offset():
    stored, facts = StoredMap(V2 / "default"), FACTS["default"]
    assert stored.masks()[0, 0].share == pytest.approx(facts["masked_share"], abs=0.001)
    assert len(Misses.from_table(stored.table(MISSES_TABLE)).points) == facts["missed_points"]
    estimate = answer_of(V2 / "default", V2 / "query.jpg", facts["camera"])
    assert estimate.time_offset_s == pytest.approx(-0.2, abs=0.001) and estimate.calibration is None


@KINDS
def test_a_map_goes_back_a_generation_and_takes_another_run(tmp_path, kind, metres):
    path, earlier = shutil.copytree(V2 / kind, tmp_path / "map"), FACTS[kind]["previous_ids"]
    assert undo(path).keyframe_ids.tolist() == earlier
    build_map([write_scene(tmp_path / "drive", range(18, 21))], path, append=True)
    ids = StoredMap(path).keyframe_ids.tolist()
    assert ids[: len(earlier)] == earlier and ids[len(earlier)] > max(FACTS[kind]["ids"])
    assert error_m(path, kind) < metres


def test_a_journal_keeps_the_motion_around_its_images_and_is_continued(tmp_path):
    path = shutil.copy(V2 / "drive.journal", tmp_path)
    with JournalWriter(path) as writer:
        writer.add(random_frame(0))
    first, second, added = JournalSource(path).frames()
    assert (first.session, second.session, added.session) == (0, 0, 1)
    assert first.read_image().shape == (120, 160, 3)
    np.testing.assert_allclose(second.at_offset(-0.5).map_from_camera, first.map_from_camera, atol=1e-5)


@KINDS
def test_the_node_and_the_command_line_get_the_same_answer(kind, metres):
    image = cv2.imread(str(V2 / "query.jpg"))[..., ::-1]
    tracker = tracker_of({"": V2 / kind})
    frame = tracker.corrected(Frame(0.0, lambda: image, Camera(**FACTS[kind]["camera"])))
    estimate = tracker.update(Moment((frame,)))
    assert estimate.accepted and separation(estimate.pose, np.array(FACTS["query_pose"]))[0] < metres
