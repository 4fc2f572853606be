"""TUM folders as people, Windows and spreadsheets leave them."""

import re

import numpy as np
import pytest
from support import recordings as r
from support.recordings import IMAGE_TIMES, START, assert_is_the_drive, pose_row, warned

from dmt_loc_ros.core.errors import ImageError, SourceError
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.sources.opening import open_source

TABLES = ("rgb.txt", "depth.txt", "groundtruth.txt")


@pytest.fixture
def folder(tmp_path):
    return r.write_folder(tmp_path / "salle d'été, nº 1")


def edit(folder, change, *names):
    for name in names or TABLES:
        (folder / name).write_bytes(change((folder / name).read_text(encoding="utf-8")).encode())


def each_row(change):
    return lambda text: "\n".join(line if line[0] == "#" else change(line) for line in text.splitlines())


def stamps(change):
    return each_row(lambda line: f"{change(line.split()[0])} {line.split(maxsplit=1)[1]}")


def decimal_commas(separator):
    return lambda text: re.sub(r"(\d)\.(\d)", r"\1,\2", text.replace(" ", separator))


SAME = {
    "as is": lambda text: text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text.split("\n", 1)[1],
    "tabs": lambda text: text.replace(" ", "\t"),
    "commas": lambda text: text.replace(" ", ","),
    "commas and spaces": lambda text: text.replace(" ", ", "),
    "trailing commas": each_row(lambda line: line.replace(" ", ",") + ",,"),
    "one trailing comma": each_row(lambda line: line + ","),
    "more columns under a header": lambda text: "\n".join(
        f"{index or 'Row'},{line.replace(' ', ',')},{'seen it' if index % 2 == 0 else ''}"
        for index, line in enumerate(text.removeprefix("# ").splitlines())
    ),
    "quoted": each_row(lambda line: ",".join(f'"{cell}"' for cell in line.split())),
    "semicolons and decimal commas": decimal_commas(";"),
    "tabs and decimal commas": decimal_commas("\t"),
    "aligned columns": each_row(lambda line: "  " + line.replace(" ", "   ") + " "),
    "title and header": lambda text: "Drive of Monday\n\n" + text.removeprefix("# "),
    "blank rows and comments": each_row(lambda line: f"{line}  # fine\n\n,,\n# more"),
    "unsorted": lambda text: "\n".join(reversed(text.splitlines())),
    "repeated": lambda text: text + text,
    "backslashes": lambda text: text.replace("/", "\\"),
    "nanoseconds": stamps(lambda stamp: stamp.replace(".", "") + "000"),
    "microseconds": stamps(lambda stamp: stamp.replace(".", "")),
    "milliseconds": stamps(lambda stamp: stamp.replace(".", "")[:-3]),
    "exponents": stamps(lambda stamp: f"{float(stamp):.18e}"),
}


@pytest.mark.parametrize("names", [TABLES, TABLES[:1]])
@pytest.mark.parametrize("form", SAME)
def test_same_result(folder, form, names):
    edit(folder, SAME[form], *names)
    source = open_source(folder)
    assert_is_the_drive(source)
    assert source.warnings == []


def test_nanoseconds_of_simulated_time(folder):
    edit(folder, stamps(lambda stamp: round((float(stamp) - START + 1000) * 1e3) * 10**6))
    assert_is_the_drive(open_source(folder), start=1000.0)


def test_a_header_gives_the_order_of_columns(folder):
    rows = [[row[0], row[7], *row[4:7], *row[1:4]] for row in (pose_row(t).split() for t in IMAGE_TIMES)]
    (folder / "groundtruth.txt").write_text("\n".join(["time [s],q_w,q_x,q_y,q_z,x,y,z", *map(",".join, rows)]))
    assert_is_the_drive(open_source(folder))


def test_spaces_and_accents_in_file_names(folder):
    (folder / "rgb").rename(folder / "vue de côté, 2")
    edit(folder, lambda text: text.replace("rgb/", "vue de côté, 2/"), "rgb.txt")
    assert_is_the_drive(open_source(folder))


def test_poses_at_another_rate(folder):
    (folder / "groundtruth.txt").write_text("\n".join(map(pose_row, np.arange(0.6, 5, 0.07))))
    source = open_source(folder)
    assert_is_the_drive(source, range(1, 10), tolerance=1e-4)
    assert warned(source, "skipped 1 of 10 images")


def test_quaternions_that_are_not_unit(folder):
    edit(
        folder,
        each_row(lambda line: " ".join(line.split()[:4] + [str(-3 * float(v)) for v in line.split()[4:]])),
        TABLES[2],
    )
    source = open_source(folder)
    assert_is_the_drive(source)
    assert warned(source, "normalised 10 quaternions")


@pytest.mark.parametrize(
    "values", ["nan 0 0 0 0 0 1", "0 0 0 0 0 0 0", "0 0 inf 0 0 0 1", "0 0 0 NaN 0 0 1", "1 2 x 0 0 0 1"]
)
def test_an_invalid_pose_is_not_bridged(folder, values):
    edit(
        folder, lambda text: text.replace(pose_row(IMAGE_TIMES[4]), f"{START + IMAGE_TIMES[4]:.6f} {values}"), TABLES[2]
    )
    source = open_source(folder)
    assert_is_the_drive(source, [0, 1, 2, 3, 5, 6, 7, 8, 9])
    assert warned(source, "ignored 1 poses")


def test_rivals_at_one_stamp_are_not_guessed(folder):
    edit(folder, lambda text: text + pose_row(IMAGE_TIMES[0], np.eye(4)), "groundtruth.txt")
    edit(folder, lambda text: text + f"{START + IMAGE_TIMES[1]:.6f} rgb/7.png", "rgb.txt")
    assert_is_the_drive(open_source(folder), range(2, 10))
    assert open_source(folder, poses=False).count == 11


def test_a_last_row_cut_short(folder):
    edit(folder, lambda text: text + pose_row(5.0)[:40], "groundtruth.txt")
    source = open_source(folder)
    assert_is_the_drive(source)
    assert warned(source, "line 12 is not 'timestamp tx")


@pytest.mark.parametrize("name", ["rgb.txt", "groundtruth.txt"])
def test_a_broken_first_stamp_is_not_taken_for_a_title(folder, name):
    edit(folder, lambda text: text.replace(f"{START + IMAGE_TIMES[0]:.6f}", "NaN"), name)
    source = open_source(folder)
    assert_is_the_drive(source, range(1, 10))
    assert warned(source, "line 2 .*'NaN' is not a time")


def test_utm_coordinates_keep_their_precision(folder):
    utm = planar_pose(699_123.456, 9_876_543.21, 0.0)
    (folder / "groundtruth.txt").write_text("\n".join(pose_row(t, utm @ r.map_from_camera(t)) for t in IMAGE_TIMES))
    poses = [frame.map_from_camera for frame in open_source(folder).frames()]
    np.testing.assert_allclose(poses, [utm @ r.map_from_camera(t) for t in IMAGE_TIMES], rtol=0, atol=1e-7)


def test_one_bad_image_spares_the_others(folder):
    (folder / "rgb/0.png").unlink()
    (folder / "rgb/1.png").write_bytes(b"not a picture")
    (folder / "rgb/2.png").write_bytes((folder / "rgb/2.png").read_bytes()[:900])
    (folder / "rgb/3.png").write_bytes(r.encoded(r.picture(3, (32, 16))))
    frames = list(open_source(folder).frames())
    for frame, message in zip(
        frames, ["0.png is missing", "1.png is damaged", "truncated", "another shape"], strict=False
    ):
        with pytest.raises(ImageError, match=message):
            frame.read_image()
    np.testing.assert_array_equal(frames[4].read_image(), r.picture(4))


def test_no_calibration_is_valid(folder):
    (folder / "camera.yaml").unlink()
    assert [frame.camera for frame in open_source(folder).frames()] == [None] * 10


def test_a_query_never_reads_the_poses(folder):
    (folder / "groundtruth.txt").write_bytes(b"\xff broken")
    assert [frame.map_from_camera for frame in open_source(folder, poses=False).frames()] == [None] * 10


def test_a_calibration_for_another_size(folder):
    (folder / "camera.yaml").write_text(r.calibration_text(r.CAMERA.resized(64, 48)))
    source = open_source(folder)
    np.testing.assert_allclose(next(source.frames()).camera.matrix, r.CAMERA.matrix)
    assert warned(source, "for 64x48 but images are 32x24")
    (folder / "camera.yaml").write_text(r.calibration_text(r.CAMERA.resized(64, 36)))
    with pytest.raises(SourceError, match="for 64x36 but the image is 32x24"):
        open_source(folder)


def test_depth_options(folder):
    assert_is_the_drive(open_source(folder, depth=False), depth=False)
    frame = next(open_source(folder, SourceSettings(depth_units_per_m=1000)).frames())
    assert frame.read_depth()[0, 0] == pytest.approx(5.0)
    (folder / "depth/0.png").write_bytes(r.encoded(np.ones((18, 32), np.uint16)))
    source = open_source(folder)
    assert_is_the_drive(source, depth=False)
    assert warned(source, "not aligned")


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("groundtruth.txt", stamps(lambda stamp: float(stamp) - START), "no image has a pose.*one clock"),
        ("groundtruth.txt", each_row(lambda line: line + " 0 0 0"), "line 2 is not .*it has 11 columns"),
        ("groundtruth.txt", each_row(lambda line: line + "m"), "holds no valid pose"),
        ("groundtruth.txt", lambda text: "", "has no rows"),
        ("rgb.txt", lambda text: text.replace("rgb/", "color/"), "none of the 10 images.*color/0.png is missing"),
        ("rgb.txt", stamps(lambda stamp: "2024-05-01T10:00:00"), "line 2 .*is not a time"),
    ],
)
def test_one_clear_refusal(folder, name, change, message):
    edit(folder, change, name)
    with pytest.raises(SourceError, match=message):
        open_source(folder)


def test_missing_poses_and_other_text_encodings(folder):
    (folder / "groundtruth.txt").unlink()
    with pytest.raises(SourceError, match=r"groundtruth\.txt is missing"):
        open_source(folder)
    (folder / "rgb.txt").write_text("1 rgb/0.png", encoding="utf-16")
    with pytest.raises(SourceError, match="save it as UTF-8"):
        open_source(folder)
