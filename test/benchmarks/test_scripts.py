"""The benchmarks take too long to run here, but each must at least start."""

import subprocess
import sys
from pathlib import Path

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
IN_GAZEBOS_ENVIRONMENT = {"gazebo_robot", "gazebo_server", "gazebo_views", "gazebo_world"}


def test_every_script_finds_what_it_imports():
    names = sorted({path.stem for path in BENCHMARKS.glob("*.py")} - IN_GAZEBOS_ENVIRONMENT)
    command = [sys.executable, "-c", f"import {', '.join(names)}"]
    done = subprocess.run(command, cwd=BENCHMARKS, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
