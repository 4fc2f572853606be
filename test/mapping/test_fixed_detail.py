import cv2
import numpy as np
import pytest
from support.faulty import DECK_TOP, DOTS, drive, mended, picture, with_deck, with_dots
from support.networks import photograph
from support.scenes import camera_pose

from dmt_loc_ros.core.errors import SettingsError
from dmt_loc_ros.core.mask import Mask
from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.demo.robot import BASE_FROM_CAMERA
from dmt_loc_ros.sources.masks import read_mask


def masked(folder, image, **how):
    return mended(drive(image=image, pose=how.pop("pose", camera_pose)), folder, tokens_only=True, **how)


def test_the_robots_deck_is_masked_whole_and_nothing_else(tmp_path):
    run = masked(tmp_path, lambda step: with_deck(picture(step)))
    hidden = run.correction.mask.hidden
    assert hidden[DECK_TOP:].mean() > 0.98 and hidden[: DECK_TOP - 8].mean() < 0.005
    assert [note.kind for note in run.notes] == ["mask"]
    assert cv2.Laplacian(run.route[3].read_image()[DECK_TOP + 10 :], cv2.CV_32F).std() < 2


def test_a_projectors_dots_are_painted_out(tmp_path):
    run = masked(tmp_path, lambda step: with_dots(picture(step)))
    assert run.correction.mask.covers((DOTS + 0.5) / (480, 360)).mean() > 0.9 and run.correction.mask.share < 0.08
    errors = [np.abs(image - picture(6).astype(int))[tuple(DOTS.T[::-1])] for image in (run.route[3].read_image(), 255)]
    assert np.median(errors[0]) < np.median(errors[1]) / 4


def test_the_distant_scene_ahead_of_a_straight_drive_stays(tmp_path):
    def image(step):
        view = photograph(4.8 - 0.06 * step, 4.1, np.pi)[0].copy()
        view[100:180, 200:300] = picture(0)[200:280, 40:140]  # So far off that it never moves.
        return view

    run = masked(tmp_path, image, pose=lambda step: planar_pose(4.8 - 0.06 * step, 4.1, np.pi) @ BASE_FROM_CAMERA)
    assert run.correction.mask is None


def test_the_horizon_stays(tmp_path):
    def image(step):
        view = picture(step).copy()
        view[:120] = 250
        return view

    assert masked(tmp_path, image).correction.mask is None


def test_a_painted_mask_is_added_to_what_is_found(tmp_path):
    painted = Mask(np.tile(np.arange(120) < 12, (90, 1)))
    assert masked(tmp_path, picture, painted=painted).correction.mask.share == pytest.approx(0.1)
    hidden = masked(tmp_path, lambda step: with_deck(picture(step)), painted=painted).correction.mask.hidden
    assert hidden[:, :48].all() and hidden[DECK_TOP:].mean() > 0.98
    with pytest.raises(SettingsError, match="another shape than the 480x360 images"):
        masked(tmp_path, picture, painted=Mask(np.eye(90, dtype=bool)))


@pytest.mark.parametrize(("name", "white"), [("a.png", 255), ("a.png", 1), ("a.jpg", 255), ("a.pgm", 200)])
def test_a_mask_as_users_save_it(tmp_path, name, white):
    cv2.imwrite(str(tmp_path / name), np.pad(np.full((720, 1280), white, np.uint8), ((0, 240), (0, 0))))
    hidden = read_mask(tmp_path / name).hidden
    assert hidden[360:].all() and not hidden[:358].any()


def test_a_mask_that_cannot_serve_says_why(tmp_path):
    cv2.imwrite(str(tmp_path / "black.png"), np.zeros((4, 4), np.uint8))
    with pytest.raises(SettingsError, match="all black"):
        read_mask(tmp_path / "black.png")
    with pytest.raises(SettingsError, match=r"missing\.png"):
        read_mask(tmp_path / "missing.png")
