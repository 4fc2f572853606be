"""A node that cannot start says why, without a traceback."""

import subprocess
import sys
from pathlib import Path

import pytest

import dmt_loc_ros
from dmt_loc_ros.ros.demo.loopback import loopback_command, loopback_environment


def last_words(*arguments):
    command = loopback_command([sys.executable, *arguments])
    done = subprocess.run(command, env=loopback_environment(), capture_output=True, text=True)
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    return done.stderr.splitlines()[-1]


@pytest.mark.parametrize("node", ["relocalizer", "map_builder"])
def test_without_ros(node):
    """-S leaves out every installed package, and with them ROS."""
    root = str(Path(dmt_loc_ros.__file__).parents[1])
    code = f"import sys; sys.path.append({root!r}); from dmt_loc_ros.ros.{node} import main; main()"
    assert f"{node} needs ROS 2" in last_words("-I", "-S", "-c", code)


@pytest.mark.parametrize(
    ("text", "words"),
    [("map: /maps/site", "before ros__parameters"), ("/**:\n  ros__parameters:\n    use_sim_time: 2", "use_sim_time")],
)
def test_a_bad_parameter_file(tmp_path, text, words):
    (path := tmp_path / "parameters.yaml").write_text(text)
    assert words in last_words("-m", "dmt_loc_ros.ros.map_builder", "--ros-args", "--params-file", str(path))
