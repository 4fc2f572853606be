"""Runs a test in a process of its own, on loopback, where no robot can hear it."""

import functools
import os
import pickle
import runpy
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from dmt_loc_ros.ros.demo.loopback import is_isolated, loopback_command, loopback_environment


def on_loopback(test):
    """The test's fixtures must be picklable. Its assertions are not rewritten, so give them messages."""
    if is_isolated():
        return test

    @functools.wraps(test)
    def run(**fixtures):
        command = [
            sys.executable,
            "-Xfaulthandler",
            "-m",
            "support.isolation",
            test.__code__.co_filename,
            test.__name__,
        ]
        environment = loopback_environment()
        paths = [str(Path(__file__).parents[1]), environment.get("PYTHONPATH")]
        environment |= {"PYTHONPATH": os.pathsep.join(filter(None, paths)), "HF_HUB_OFFLINE": "1"}
        child = subprocess.Popen(
            loopback_command(command), env=environment, stdin=subprocess.PIPE, start_new_session=True
        )
        try:
            child.communicate(pickle.dumps(fixtures))
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
        assert child.returncode == 0, f"it ended with {child.returncode}: see the captured output"

    return run


if __name__ == "__main__":
    runpy.run_path(sys.argv[1])[sys.argv[2]](**pickle.load(sys.stdin.buffer))
