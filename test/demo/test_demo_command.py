import pytest

from dmt_loc_ros.cli.demo import demo
from dmt_loc_ros.core.errors import DmtLocError
from dmt_loc_ros.core.transforms import yaw_rad
from dmt_loc_ros.demo import picture, routes, scoring
from dmt_loc_ros.demo.drives import TICK_HZ
from dmt_loc_ros.demo.recording import START_S
from dmt_loc_ros.demo.transcript import Heard, Transcript

DRIVE = routes.kidnap_drive()


def heard(seconds, off_m=0.0):
    pose = DRIVE.map_from_base[round(seconds * TICK_HZ)]
    return Heard(START_S + seconds, pose[0, 3] + off_m, pose[1, 3], yaw_rad(pose))


@pytest.mark.parametrize(
    ("seeds", "passed", "words"),
    [
        ([heard(1), heard(20)], True, "Seeded 1.0 s after the start"),
        ([heard(1)], False, "Not seeded after the kidnap"),
        ([heard(1), heard(20, off_m=1.1)], False, "Wrong seeds: 1"),
        ([], False, "Not seeded after the start"),
    ],
)
def test_the_verdict_follows_what_was_heard(seeds, passed, words):
    result = scoring.verdict(Transcript(seeds=seeds, fixes=[heard(3, off_m=0.02)]), DRIVE)
    assert result[0] == passed
    assert words in result[1]
    assert "2.0 cm" in result[1]


@pytest.mark.parametrize(
    ("poses", "passed", "words"),
    [
        ([heard(1), heard(17, off_m=5), heard(20)], True, "The transform stopped"),
        ([heard(1), heard(17, off_m=5)], False, "No pose after the kidnap"),
        ([heard(1), heard(2, off_m=1.1), heard(20)], False, "110.0 cm at most"),
        ([heard(1, off_m=1.1), heard(2), heard(20)], False, "110.0 cm at most"),
    ],
)
def test_so_does_the_verdict_in_place_of_amcl(poses, passed, words):
    result = scoring.verdict_in_place_of_amcl(Transcript(steered=poses), DRIVE)
    assert result[0] == passed and words in result[1]


def test_a_run_in_which_nothing_was_heard_still_gets_its_table_and_picture(tmp_path):
    picture.draw(Transcript(), DRIVE, DRIVE, tmp_path / "demo.png")
    assert (tmp_path / "demo.png").read_bytes().startswith(b"\x89PNG")
    assert scoring.timeline(Transcript(), DRIVE).row_count == 1


def test_a_folder_of_the_users_is_left_alone(tmp_path):
    pytest.importorskip("tf2_msgs")
    (tmp_path / "mapping_bag").mkdir()
    with pytest.raises(DmtLocError, match="not the demo's"):
        demo(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["mapping_bag"]
