"""What the node benchmarks share."""

import importlib
import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from rclpy.serialization import deserialize_message

from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.demo import messages
from dmt_loc_ros.ros.demo.loopback import is_isolated, loopback_command, loopback_environment


def stay_on_loopback() -> None:
    """Start this script again where no robot can hear it. The weights must be in the cache."""
    if not is_isolated():
        command = loopback_command([sys.executable, *sys.argv])
        os.execvpe(command[0], command, loopback_environment() | {"HF_HUB_OFFLINE": "1"})


def init_as_camera_driver() -> None:
    """With the profile for large images. Without it, they crowd this process's odometry out for a second at a time."""
    profile = str(Path(__file__).parents[1] / "config" / "fastdds_large_images.xml")
    os.environ.update(FASTRTPS_DEFAULT_PROFILES_FILE=profile, FASTDDS_DEFAULT_PROFILES_FILE=profile)
    rclpy.init()


@contextmanager
def running(
    node: str, remaps: dict[str, str], belief_weights: Path | None = None, **parameters: Any
) -> Iterator[subprocess.Popen[bytes]]:
    program = ["-m", f"dmt_loc_ros.ros.{node}"]
    if belief_weights:
        weighing = f"from dmt_loc_ros.belief import view_model as v; v.WEIGHTS = v.Path({str(belief_weights)!r})"
        program = ["-c", f"from dmt_loc_ros.ros.{node} import main; {weighing}; main()"]
    command = [sys.executable, *program, "--ros-args", "--log-level", "error"]
    command += [word for old, new in remaps.items() for word in ("-r", f"{old}:={new}")]
    for name, value in parameters.items():
        command += ["-p", f"{name}:={json.dumps(value, default=str, ensure_ascii=False)}"]
    command += ["-p", "remember_pose:=false"] if node == "relocalizer" else []
    process = subprocess.Popen(command, env=loopback_environment())
    try:
        yield process
    finally:
        process.send_signal(signal.SIGINT)
        process.wait()


def camera_info(stamp_ns: int, camera: Camera, frame: str = messages.CAMERA_FRAME) -> Any:
    message = messages.camera_info(stamp_ns, camera, frame)
    message.distortion_model, message.d = camera.model, np.array(camera.distortion, dtype=float)
    return message


def serialized(message: Any) -> bytes:
    return bytes(messages.TYPES.serialize_cdr(message, message.__msgtype__))


def to_rclpy(message: Any) -> Any:
    module, _, name = message.__msgtype__.replace("/", ".").rpartition(".")
    return deserialize_message(serialized(message), getattr(importlib.import_module(module), name))
