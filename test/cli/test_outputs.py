"""No command replaces a file that is not an earlier result of its own kind."""

import os
import shutil
from pathlib import Path

import pytest
from support.scenes import write_scene

from dmt_loc_ros.maps.stored import StoredMap

RELEASED = Path(__file__).parents[1] / "released" / "v2"
OTHERS = {
    "groundtruth.txt": b"# timestamp tx ty tz qx qy qz qw\n1 0 0 0 0 0 0 1\n",
    "labels.jsonl": b'{"stamp": 1.0, "label": "door"}\n',
    "index.html": b'<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n<title>Mine</title>\n',
    "scan.ply": b"ply\nformat ascii 1.0\nelement vertex 0\nproperty float x\nend_header\n",
    "photo.jpg": (RELEASED / "query.jpg").read_bytes(),
    "drive.journal": (RELEASED / "drive.journal").read_bytes(),
    "manifest.json": (RELEASED / "default" / "manifest.json").read_bytes(),
}


@pytest.mark.parametrize(
    "command",
    [
        "localize nowhere nothing -o",
        "evaluate nowhere nothing --report",
        "evaluate nowhere nothing --tum",
        "explain nowhere nothing -o",
        "info nowhere --report",
        "map export MAP --format ply -o",
        "map export MAP --format colmap -o",
        "map export MAP --format robot -o",
    ],
)
def test_other_files_are_refused_before_any_work(run, tmp_path, command):
    words = [RELEASED / "default" if word == "MAP" else word for word in command.split()]
    for name, contents in OTHERS.items():
        (path := tmp_path / name).write_bytes(contents)
        code, text = run(*words, path)
        assert code == 1 and str(path) in text and text.count("\n") == 1, text
        assert path.read_bytes() == contents


def test_a_truth_of_the_users_is_kept_even_if_it_is_laid_out_like_ours(run, tmp_path):
    truth = "# timestamp tx ty tz qx qy qz qw\n1.000000" + " 0.500000000" * 7 + "\n"
    (tmp_path / "truth.tum").write_text(truth)
    assert "would overwrite" in run("evaluate", "nowhere", "nothing", "--tum", tmp_path)[1]


def test_commands_run_again_over_their_results_also_where_no_name_is_utf8(run, rendered_map, tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    site, drive = (
        shutil.copytree(rendered_map, folder / "map"),
        shutil.move(write_scene(tmp_path / "drive", [2]), folder),
    )
    for *words, output in [
        ("localize", site, drive, "-o", "poses"),
        ("evaluate", site, drive, "--tum", "tum"),
        ("explain", site, drive, "-o", "page"),
        ("info", site, "--report", "page"),
        ("map", "export", site, "-o", "cloud.ply"),
    ]:
        for _ in range(1 if output == "page" else 2):
            code, text = run(*words, folder / output)
            assert code == 0, text
    assert "would overwrite" in run("localize", site, drive, "-o", folder / "page")[1]
    assert {path.name for path in folder.iterdir()} == {"map", "drive", "poses", "tum", "page", "cloud.ply"}


def test_a_source_whose_name_is_not_utf8_is_built(run, tmp_path):
    drive = write_scene(tmp_path / "drive", range(3)).rename(tmp_path / os.fsdecode(b"caf\xe9"))
    assert run("build", drive, "-o", tmp_path / "map", "--no-train", "--tokens-only")[0] == 0
    assert StoredMap(tmp_path / "map").info.runs[0].name.endswith("caf\\udce9")
