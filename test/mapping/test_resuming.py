import subprocess
import sys

import numpy as np
from support.scenes import write_scene

from dmt_loc_ros import BuildSettings, build_map
from dmt_loc_ros.mapping.reconstruct import reconstruction
from dmt_loc_ros.maps.stored import StoredMap

KILLED_BUILD = """
import os, sys
from dmt_loc_ros import BuildSettings, build_map
build_map([sys.argv[1]], sys.argv[2], BuildSettings(train=False),
          progress=lambda stage, *_: stage == "Validating" and os.kill(os.getpid(), 9))
"""


def test_a_killed_build_leaves_no_images_and_is_resumed(tmp_path, monkeypatch):
    drive, path = write_scene(tmp_path / "drive", range(6)), tmp_path / "map"
    assert subprocess.run([sys.executable, "-c", KILLED_BUILD, drive, path]).returncode == -9
    left = [file.read_bytes() for file in path.rglob("*") if file.is_file()]
    assert len(left) > 2 and not any(b"JFIF" in data for data in left)

    stages = set()
    with monkeypatch.context() as patch:
        patch.delattr(reconstruction, "reconstruct")
        build_map([drive], path, BuildSettings(train=False), progress=lambda stage, *_: stages.add(stage))
    assert "Resuming an interrupted build" in stages and not list(path.glob(".dmt-loc*"))
    resumed = StoredMap(path)
    build_map([drive], path, BuildSettings(train=False))
    np.testing.assert_allclose(resumed.poses, StoredMap(path).poses, atol=5e-3)


def test_another_recording_does_not_take_over_what_ctrl_c_left(tmp_path):
    def interrupt(stage, *_):
        if stage == "Validating":
            raise KeyboardInterrupt

    path, settings = tmp_path / "map", BuildSettings(train=False)
    try:
        build_map([write_scene(tmp_path / "first", range(4))], path, settings, progress=interrupt)
    except KeyboardInterrupt:
        assert list(path.glob(".dmt-loc-scratch/checkpoints/*"))
    assert not (path / "manifest.json").exists()
    build_map([write_scene(tmp_path / "second", range(12, 16))], path, settings)
    stored = StoredMap(path)
    np.testing.assert_allclose(stored.poses, stored.given_poses, atol=0.02)
