"""The paper's protocols, each on a few rendered views in its data set's layout."""

import csv
import importlib
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat
from support import formats
from support.networks import photograph, place
from support.recordings import encoded
from support.scenes import query

from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.transforms import invert, planar_pose, pose_from, separation, transform_points
from dmt_loc_ros.demo.robot import CAMERA

STEPS = range(0, 21, 4)


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return lambda name, *words: importlib.import_module(name).main(list(map(str, words)))


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encoded(np.ascontiguousarray(image), "PNG" if path.suffix == ".png" else "JPEG", quality=95))


def submitted(path):
    rows = {name: np.array(values, float) for name, *values in map(str.split, path.read_text().splitlines())}
    return {name: invert(pose_from(row[4:], np.roll(row[:4], -1))) for name, row in rows.items()}


def test_aachen(script, tmp_path):
    views = [photograph(*place(step)) for step in range(6)]
    formats.write_colmap(tmp_path, [Frame(0, lambda v=v: v[0], CAMERA, None, v[2]) for v in views], binary=True)
    (tmp_path / "images").rename(tmp_path / "images_upright")
    (tmp_path / "sparse").rename(tmp_path / "3D-models")
    (tmp_path / "3D-models/0").rename(tmp_path / "3D-models/aachen_v_1_1")
    (image, truth), name = query(3), "query/night/nexus5x/IMG_1.jpg"
    save(tmp_path / "images_upright" / name, image)
    (tmp_path / "queries").mkdir()
    row = f"{name} SIMPLE_RADIAL {CAMERA.width} {CAMERA.height} {CAMERA.fx} {CAMERA.cx + 0.5} {CAMERA.cy + 0.5} 0\n"
    (tmp_path / "queries/night_time_queries_with_intrinsics.txt").write_text(row)
    script("submission", "aachen", tmp_path, "-o", tmp_path / "poses.txt")
    assert separation(submitted(tmp_path / "poses.txt")["IMG_1.jpg"], truth)[0] < 0.05


def narrowed(pixels, focal_in_widths):
    """The middle of a rendered view, as a longer lens has it."""
    margin = round((CAMERA.width - CAMERA.fx / focal_in_widths) / 2)
    return pixels[:, margin:-margin]


def test_inloc_gives_each_pose_in_its_own_floors_frame(script, tmp_path):
    for floor, scan, spot in [("DUC1", "000", (1.5, 7.0, 0.0)), ("DUC2", "024", place(12))]:
        floor_from_scan = planar_pose(*spot[:2], 1.0)
        matrices = ["\n".join(" ".join(map(str, row)) for row in one) for one in (np.eye(4), floor_from_scan)]
        (alignments := tmp_path / "database/alignments" / floor / "transformations").mkdir(parents=True)
        (alignments / f"DUC_trans_{scan}.txt").write_text("Before:\n{}\n\nAfter:\n{}\n".format(*matrices))
        for yaw in (0, 30):
            image, depth, pose = photograph(*spot[:2], spot[2] + np.radians(yaw))
            pixels = np.mgrid[: CAMERA.height, : CAMERA.width][::-1].reshape(2, -1).T
            rays = np.c_[CAMERA.normalize(pixels), np.ones(len(pixels))].reshape(*depth.shape, 3)
            points = transform_points(invert(floor_from_scan) @ pose, rays * np.where(depth, depth, np.nan)[..., None])
            path = tmp_path / "database/cutouts" / floor / scan / f"DUC_cutout_{scan}_{yaw}_0.jpg"
            save(path, narrowed(image, np.sqrt(3) / 2))
            savemat(f"{path}.mat", {"XYZcut": narrowed(points, np.sqrt(3) / 2).astype(np.float32)})
    image, truth = query(12)
    save(tmp_path / "query/iphone7/IMG_0731.JPG", narrowed(image, 28 / 36))
    script("submission", "inloc", tmp_path, "-o", tmp_path / "poses.txt")
    assert separation(submitted(tmp_path / "poses.txt")["IMG_0731.JPG"], truth)[0] < 0.15


def table(capsys):
    """The cells of the pointer's row."""
    return [cell.strip() for cell in capsys.readouterr().out.splitlines()[2].split("|")[2:-1]]


def test_pitts250k_counts_within_the_distance_that_it_gives(script, tmp_path, capsys):
    """The last query is said to be at the first one's place."""
    names = [f"000/{step:06}_pitch1_yaw3.jpg" for step in STEPS]
    for name, step in zip(names, STEPS, strict=True):
        for folder in (tmp_path, tmp_path / "queries_real"):
            save(folder / name, photograph(*place(step))[0])
    utm = np.array([[584_000.0 + 10 * step, 4_477_000.0] for step in STEPS])
    listed = np.array(names, object)[:, None]
    fields = {"whichSet": "test", "dbImageFns": listed, "utmDb": utm.T, "qImageFns": listed[[0, 1, 2, 5]]}
    fields |= {"utmQ": utm[[0, 1, 2, 0]].T + 17, "numImages": 6, "numQueries": 4, "posDistThr": 25, "posDistSqThr": 625}
    (tmp_path / "datasets").mkdir()
    savemat(tmp_path / "datasets/pitts250k_test.mat", {"dbStruct": fields})
    script("place_recall", "pitts250k", tmp_path)
    database, queries, first, _, tenth = table(capsys)
    assert (database, queries, first, tenth) == ("6", "4", "75.0%", "100.0%")


def write_msls_side(folder, steps, panorama=None, elsewhere=None):
    for step in steps:
        save(folder / f"images/{folder.name}{step}.jpg", photograph(*place(step))[0])
    columns = {
        "seq_info": lambda step: {"sequence_key": "a", "frame_number": step},
        "subtask_index": lambda step: {"all": True},
        "raw": lambda step: {"ca": 90.0, "pano": step == panorama},
        "postprocessed": lambda step: {"easting": 10 * step + 500 * (step == elsewhere), "northing": 6e6},
    }
    for name, own in list(columns.items())[: 2 if "test" in folder.parts[-3:] else 4]:
        rows = [{"": index, "key": f"{folder.name}{step}", **own(step)} for index, step in enumerate(steps)]
        with (folder / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])


def test_msls_leaves_out_panoramas_and_queries_without_an_answer(script, tmp_path, capsys):
    for city, steps in [("cph", STEPS[:3]), ("sf", STEPS[3:])]:
        write_msls_side(tmp_path / "train_val" / city / "database", steps)
        write_msls_side(tmp_path / "train_val" / city / "query", steps, panorama=0, elsewhere=20)
    script("place_recall", "msls", tmp_path)
    assert table(capsys) == ["6", "4", "100.0%", "100.0%", "100.0%"]


def test_the_msls_challenge_gets_a_file_of_keys(script, tmp_path):
    for city, step in zip(("miami", "athens", "buenosaires", "stockholm", "bengaluru", "kampala"), STEPS, strict=True):
        for side in ("database", "query"):
            write_msls_side(tmp_path / "test" / city / side, [step])
    script("place_recall", "msls", tmp_path, "--split", "test", "-o", tmp_path / "keys.csv")
    rows = [line.split() for line in (tmp_path / "keys.csv").read_text().splitlines()]
    assert [(*row[:2], len(row)) for row in rows] == [(f"query{step}", f"database{step}", 7) for step in STEPS]


def test_nordland_keeps_to_the_list_of_frames(script, tmp_path, capsys):
    for step in STEPS:
        for season, light in [("summer", 1.0), ("winter", 0.6)]:
            save(tmp_path / season / f"images-{step:05}.png", np.uint8(light * photograph(*place(step))[0]))
    names = "".join(f"./nordland/summer/images-{step:05}.png\n" for step in STEPS[1:])
    (tmp_path / "nordland_imageNames_index.txt").write_text(names)
    script("place_recall", "nordland", tmp_path)
    assert table(capsys) == ["5", "5", "100.0%", "100.0%", "100.0%"]
