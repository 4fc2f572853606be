"""Small generated files in the layouts of 7-Scenes and Cambridge Landmarks."""

import shutil

import numpy as np
import pytest
from support import recordings as r

from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.transforms import invert, separation
from dmt_loc_ros.sources.opening import open_source


@pytest.fixture
def chess(tmp_path):
    return r.write_seven_scenes(tmp_path / "chess")


@pytest.fixture
def college(tmp_path):
    return r.write_cambridge(tmp_path / "KingsCollege")


@pytest.mark.parametrize("zipped", [False, True])
def test_seven_scenes(chess, zipped):
    for folder in sorted(chess.glob("seq-*")) if zipped else []:
        shutil.make_archive(str(folder), "zip", chess, folder.name)
        shutil.rmtree(folder)
    for split, sequences in [("TrainSplit.txt", [1, 10]), ("TestSplit.txt", [2])]:
        frames = list(open_source(chess / split).frames())
        assert [frame.stamp for frame in frames] == [10_000 * s + f / 30 for s in sequences for f in range(3)]
        of_depth = np.array([r.map_from_camera(s + f) for s in sequences for f in range(3)])
        offsets = invert(of_depth) @ np.array([frame.map_from_camera for frame in frames])
        np.testing.assert_allclose(offsets[:, 0, 3], 0.0255, atol=1e-4, err_msg="the colour camera is to the right")
        np.testing.assert_allclose(
            separation(offsets, np.eye(4)), [[0.0256] * len(frames), [0.669] * len(frames)], 0.01
        )
    assert frames[0].camera.matrix.tolist() == [[525, 0, 320], [0, 525, 240], [0, 0, 1]]
    assert frames[0].read_image().shape == (480, 640, 3)


def test_seven_scenes_depth_is_moved_into_the_colour_view(chess):
    """The square's edges are 100 * 525 / 585 = 90 colour pixels from its centre, which the offset moves 11 left."""
    row = next(open_source(chess / "TestSplit.txt").frames()).read_depth()[236]
    assert [round(row[column], 1) for column in (5, 217, 222, 309, 396, 404)] == [0, 3, 2, 0, 2, 3]


def test_seven_scenes_faults(chess):
    (chess / "seq-02/frame-000001.pose.txt").write_text("INF " * 16)
    source = open_source(chess / "TestSplit.txt")
    assert source.count == 2 and r.warned(source, "frame-000001.pose.txt")
    assert [frame.map_from_camera for frame in open_source(chess / "TestSplit.txt", poses=False).frames()] == [None] * 3
    shutil.rmtree(chess / "seq-10")
    with pytest.raises(SourceError, match=r"neither seq-10 nor seq-10\.zip"):
        open_source(chess / "TrainSplit.txt")
    with pytest.raises(SourceError, match=r"two splits: give .*TrainSplit\.txt"):
        open_source(chess)


def test_cambridge(college):
    frames = list(open_source(college / "dataset_test.txt").frames())
    assert [frame.stamp for frame in frames] == [20_000.5, 20_001, 20_001.5]
    assert [(frame.camera.fx, frame.camera.distortion) for frame in frames] == [
        (f, (0.04,)) for f in (1661, 1662, 1663)
    ]
    np.testing.assert_allclose(
        [f.map_from_camera for f in frames], [r.map_from_camera(t) for t in (3, 4, 5)], atol=1e-9
    )


def test_cambridge_rotation_is_from_world_to_camera(college):
    """A quarter turn about z takes the world's x to the camera's y."""
    (college / "dataset_test.txt").write_text("seq2/frame00001.png 1 2 3 0.707107 0 0 0.707107\n")
    (frame,) = open_source(college / "dataset_test.txt").frames()
    np.testing.assert_allclose(frame.map_from_camera @ [0, 1, 0, 1], [2, 2, 3, 1], atol=1e-6)


def test_cambridge_faults(college):
    split = college / "dataset_train.txt"
    split.write_text(split.read_text() + "seq1/frame00009.png 3e9 1 1 1 0 0 0\nseq1/frame00010.png 1 1 1 1 0 0 0\n")
    source = open_source(split)
    assert source.count == 4 and r.warned(source, "invalid pose, the first seq1/frame00009.png")
    assert list(source.frames())[-1].camera.fx == 1662
    (college / "reconstruction.nvm").unlink()
    source = open_source(split)
    assert next(source.frames()).camera is None and r.warned(source, "no calibration")
