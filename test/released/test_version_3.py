"""A map of version 3, of rendered images, and a journal with scans. They must always open, and are never changed.

The map was built on odometry, with a laser. It was then moved, and lost a keyframe and some points. Beside it are its
record, and a map and a journal of random contents that have a grid.
"""

import json
import shutil
from pathlib import Path

import numpy as np
from support.maps import undo
from support.released import answer_of, printed_info, within

from dmt_loc_ros import Localizer
from dmt_loc_ros.core.transforms import planar_pose, separation
from dmt_loc_ros.evaluation.stories import read_starts
from dmt_loc_ros.localization.kept_features import read_features
from dmt_loc_ros.mapping.export.floor_plan import floor_plan
from dmt_loc_ros.maps.journal import JournalSource
from dmt_loc_ros.maps.stored import StoredMap

V3 = Path(__file__).parent / "v3"
FACTS = json.loads((V3 / "facts.json").read_text())


def test_the_map_opens_whole_and_answers():
    stored = StoredMap(V3 / "default")
    stored.verify()
    assert stored.keyframe_ids.tolist() == FACTS["ids"]
    np.testing.assert_allclose(stored.poses[-1], FACTS["last_keyframe_pose"], atol=1e-5)
    for name, counts in (("points", FACTS["landmarks"]), ("beams", FACTS["beams"])):
        assert [len(stored.arrays(index).get(name, ())) for index in range(len(stored))] == counts
    assert within(FACTS["info"], printed_info(V3 / "default")) == FACTS["info"]
    assert (floor_plan(stored, 0.2).cells > 0).sum() > 100
    estimate = answer_of(V3 / "default", V3 / "query.jpg", FACTS["camera"])
    assert estimate.accepted and separation(estimate.pose, np.array(FACTS["query_pose"]))[0] < 0.1


def test_each_generation_comes_back_by_its_id(tmp_path):
    path = shutil.copytree(V3 / "default", tmp_path / "map")
    for generation in reversed(FACTS["history"]):
        restored = undo(path, generation["id"])
        assert (len(restored), restored.manifest.change) == (generation["keyframes"], generation["change"])


def test_the_journal_keeps_its_scans_and_its_frame():
    last = list(JournalSource(V3 / "drive.journal").frames())[-1]
    assert (len(last.read_scan()), last.names.map) == (FACTS["last_scan_points"], "odom")


def test_a_map_and_a_journal_keep_their_grid():
    stored = StoredMap(V3 / "tied")
    for grid in (stored.grid, JournalSource(V3 / "tied.journal").grid):
        assert grid.cells.shape == (201, 211) and set(np.unique(grid.cells)) == {-1, 0, 100}
        assert not grid.objection(planar_pose(1.3, 1.3, 0)) and grid.objection(planar_pose(3.0, 2.7, 0))
    assert stored.info.runs[0].bend == (0.05, 0.8)


def test_a_log_is_told_and_its_features_are_answered():
    (start,) = read_starts([V3 / "default"])["robot7/relocalizer"]
    (trouble,) = start.troubles
    assert (len(start.events), trouble.event.name, trouble.pose) == (6, "unconfirmed", (2, 2, 0))
    localizer = Localizer(V3 / "default")
    stamp, views = read_features(start.folder / trouble.event.features, localizer.map)
    assert separation(localizer.answer(views, stamp).estimate.pose, np.array(FACTS["query_pose"]))[0] < 0.1
