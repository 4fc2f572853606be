"""Maps of version 1, of rendered images, as a release wrote them. They must always open, and are never changed."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.maps import files_of, forge, keep_keyframes, random_frame, undo
from support.released import answer_of, printed_info, within
from support.scenes import write_scene

from dmt_loc_ros import BuildSettings, Reason, build_map
from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.maps.journal import JournalSource, JournalWriter
from dmt_loc_ros.maps.stored import StoredMap

V1 = Path(__file__).parent / "v1"
FACTS = json.loads((V1 / "facts.json").read_text())


def answer(path):
    return answer_of(path, V1 / "query.jpg", FACTS["camera"])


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
    stored = StoredMap(path)
    assert (stored.manifest.version, stored.keyframe_ids.tolist()) == (3, list(range(18)))
    assert stored.manifest.segments[:2] == StoredMap(V1 / "default").manifest.segments
    assert stored.info.features == "sift" and stored.info.points >= stored.info.first_shared_point == 2**31
    assert len(undo(path)) == 15 and answer(path).accepted


def test_a_map_can_be_edited(tmp_path):
    path = shutil.copytree(V1 / "default", tmp_path / "map")
    assert keep_keyframes(path, range(1, 15)).keyframe_ids.tolist() == list(range(1, 15))
    assert answer(path).accepted


def test_info_prints_all_that_release_1_did(tmp_path):
    path = shutil.copytree(V1 / "default", tmp_path / "map")
    shutil.copy(V1 / "manifest_with_twin.json", path / "manifest.json")
    before = files_of(path)
    printed = printed_info(path)
    released = json.loads((V1.parent / "info_of_release_1.json").read_text()) | {"path": str(path)}
    released["look_alikes"] = released.pop("twins")
    for run in released["runs"]:
        lens, frame, mount = map(run.pop, ("camera", "camera_frame", "base_from_camera"))
        run["cameras"] = [{"given": lens, "frame": frame, "base_from_camera": mount}]
    assert within(released, printed) == released
    assert files_of(path) == before


def test_a_manifest_without_the_fields_of_its_version_is_refused(tmp_path):
    path = shutil.copytree(V1 / "tokens-only", tmp_path / "map")
    forge(path, lambda contents: contents["info"]["runs"][0].pop("camera"))
    with pytest.raises(MapError, match="fields of version 1"):
        StoredMap(path)


def test_a_twin_counts_and_outlives_an_append(tmp_path):
    path = shutil.copytree(V1 / "default", tmp_path / "map")
    shutil.copy(V1 / "manifest_with_twin.json", path / "manifest.json")  # Planted: the scene has none.
    build_map([write_scene(tmp_path / "drive", range(18, 21))], path, append=True)
    assert answer(path).reason is Reason.AMBIGUOUS


def test_a_journal_is_continued(tmp_path):
    path = shutil.copy(V1 / "drive.journal", tmp_path)
    with JournalWriter(path) as writer:
        writer.add(random_frame(0))
    assert [frame.stamp for frame in JournalSource(path).frames()] == [0.0, 2.0, random_frame(0).stamp]


def test_a_journal_becomes_a_map(tmp_path):
    build_map([V1 / "drive.journal"], tmp_path / "map", BuildSettings(train=False))
    assert StoredMap(tmp_path / "map").stamps.tolist() == [0.0, 2.0]
