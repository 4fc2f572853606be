"""Keeps the ROS processes of the demo, the tests and the benchmarks away from any real robot. Imports no ROS."""

import functools
import os
import random
import shutil
import subprocess
from collections.abc import Sequence

# ROS variables that could lead DDS off this machine, and the wheels' mark that a child must not inherit.
_DROPPED = (
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "ROS_SUPER_CLIENT",
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "CYCLONEDDS_URI",
    "_ROS_WHEELS_BOOTSTRAP_COMPLETE",
)
_INSIDE = "DMT_LOC_LOOPBACK"
_UNSHARE = ("unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")


def loopback_environment() -> dict[str, str]:
    """This process's environment, with discovery limited to this machine and to a domain of its own.

    Children of a process that was started with it stay in that domain.
    """
    environment = {name: value for name, value in os.environ.items() if name not in _DROPPED}
    environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if environment.get("ROS_DISTRO") == "humble":
        environment["ROS_LOCALHOST_ONLY"] = "1"
    if not is_isolated():
        environment |= {"ROS_DOMAIN_ID": str(random.SystemRandom().randint(32, 101)), _INSIDE: "1"}
    return environment


def loopback_command(command: Sequence[str]) -> list[str]:
    """`command`, in a new network namespace that has only loopback, where the user may create one.

    Run it with `loopback_environment()`. The process keeps its id, so signals reach it. It can talk only to its own
    children, for which this function changes nothing, and it cannot download weights.
    """
    return [*_UNSHARE, *command] if not is_isolated() and _can_unshare() else list(command)


def is_isolated() -> bool:
    """Whether this process descends from one that was started with `loopback_environment()`."""
    return _INSIDE in os.environ


@functools.cache
def _can_unshare() -> bool:
    return bool(shutil.which("unshare")) and subprocess.run([*_UNSHARE, "true"], capture_output=True).returncode == 0
