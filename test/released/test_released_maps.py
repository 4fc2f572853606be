"""Maps of rendered images, as a release wrote them. They must always open: add a folder for a new version, and never
change an old one."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from support.scenes import write_scene

from dmt_loc_ros import BuildSettings, Camera, Localizer, Reason, build_map
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.maps.stored import StoredMap

V1 = Path(__file__).parent / "v1"
FACTS = json.loads((V1 / "facts.json").read_text())


def answer(path):
    image = cv2.cvtColor(cv2.imread(str(V1 / "query.jpg")), cv2.COLOR_BGR2RGB)
    return Localizer(path).localize(image, Camera(**FACTS["camera"]))


@pytest.mark.parametrize(("kind", "metres"), [("default", 0.03), ("tokens-only", 0.25)])
def test_a_map_opens_whole_and_answers(kind, metres):
    stored = StoredMap(V1 / kind)
    stored.verify()
    assert (stored.info.kind, list(stored.info.trained_stages)) == (kind, FACTS[kind]["trained_stages"])
    assert stored.runs.tolist() == [0] * 12 + [1] * 3
    np.testing.assert_allclose(stored.given_poses[-1], FACTS["last_keyframe_pose"], atol=1e-5)

    estimate = answer(V1 / kind)
    assert estimate.accepted
    assert separation(estimate.pose, np.array(FACTS["query_pose"]))[0] < metres


def test_a_map_takes_another_run(tmp_path):
    path = shutil.copytree(V1 / "default", tmp_path / "map")
    build_map([write_scene(tmp_path / "drive", range(18, 21))], path, append=True)
    assert len(StoredMap(path)) == 18


def test_a_twin_counts_and_outlives_an_append(tmp_path):
    path = shutil.copytree(V1 / "default", tmp_path / "map")
    shutil.copy(V1 / "manifest_with_twin.json", path / "manifest.json")  # Planted: the scene has none.
    build_map([write_scene(tmp_path / "drive", range(18, 21))], path, append=True)
    assert answer(path).reason is Reason.AMBIGUOUS


def test_a_journal_becomes_a_map(tmp_path):
    build_map([V1 / "drive.journal"], tmp_path / "map", BuildSettings(train=False))
    assert StoredMap(tmp_path / "map").stamps.tolist() == [0.0, 2.0]
