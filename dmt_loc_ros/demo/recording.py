"""A drive as a real rosbag."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

import numpy as np
from rosbags.interfaces import Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import StoragePlugin, Writer

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.progress import Progress, no_progress
from dmt_loc_ros.core.transforms import invert, yaw_rad
from dmt_loc_ros.demo import messages, robot
from dmt_loc_ros.demo.drives import TICK_HZ, Drive
from dmt_loc_ros.demo.laser_map import occupancy_grid
from dmt_loc_ros.demo.messages import BASE_FRAME, CAMERA_FRAME, LASER_FRAME, REAR_CAMERA_FRAME, TYPES, Message
from dmt_loc_ros.demo.world import World, building

START_S = 1_700_000_000
"""The stamp of a bag's first tick."""

_SCAN_TICKS = 4
_LATCHED = ("/tf_static", "/map")

Published = Iterator[tuple[str, Message]]


def write_bag(
    drive: Drive,
    path: Path,
    *,
    image_hz: float = 5.0,
    compressed: bool = True,
    depth: bool = False,
    storage: Literal["mcap", "sqlite3"] = "mcap",
    camera: Camera = robot.CAMERA,
    light: float = 1.0,
    seed: int = 0,
    rear: bool = False,
    world: Callable[[Pose], World] = lambda map_from_base: building(),
    believed: Array | None = None,
    localized: bool = True,
    progress: Progress = no_progress,
) -> Path:
    """Write a new bag folder. Its `map -> odom` transform makes the base's pose the exact truth at every tick.

    `believed` replaces those poses, and a robot that is not `localized` has neither them nor a grid.
    `rear` adds a second camera, which is not synchronised with the first.
    `world` gives what surrounds the robot at a pose.
    """
    rng = np.random.default_rng(seed)
    poses = drive.map_from_base if believed is None else believed
    image_ticks = max(round(TICK_HZ / image_hz), 1)

    def camera_messages(tick: int, stamp_ns: int, name: str, frame: str, mount: Pose) -> Published:
        base = drive.map_from_base[tick]
        image, metres = robot.photograph(base, rng, camera, light, world(base), mount)
        if drive.covered[tick]:
            image, metres = robot.covered(rng, camera), np.zeros_like(metres)
        yield f"/{name}/camera_info", messages.camera_info(stamp_ns, camera, frame)
        if depth:
            yield f"/{name}/depth/image_raw", messages.depth_image(stamp_ns, metres, frame)
        if compressed:
            yield f"/{name}/image_raw/compressed", messages.compressed_image(stamp_ns, image, frame)
        else:
            yield f"/{name}/image_raw", messages.raw_image(stamp_ns, image, frame)

    with Writer(path, version=8, storage_plugin=StoragePlugin[storage.upper()]) as writer:
        connections = {}
        for tick in range(len(drive)):
            stamp_ns = START_S * 10**9 + tick * 10**9 // TICK_HZ
            published = list(_base_messages(drive, tick, stamp_ns, poses[tick] if localized else None))
            if tick % _SCAN_TICKS == 0:
                ranges = rng.normal(robot.laser_scan(drive.map_from_base[tick], world(drive.map_from_base[tick])), 0.01)
                published.append(("/scan", messages.scan(stamp_ns, ranges)))
            if tick % image_ticks == 0:
                published += camera_messages(tick, stamp_ns, "camera", CAMERA_FRAME, robot.BASE_FROM_CAMERA)
            if rear and tick % image_ticks == image_ticks // 2:
                published += camera_messages(tick, stamp_ns, "rear", REAR_CAMERA_FRAME, robot.BASE_FROM_REAR_CAMERA)
            for topic, message in published:
                kind = message.__msgtype__
                if topic not in connections:
                    qos = [_qos(latched=topic in _LATCHED)]
                    connections[topic] = writer.add_connection(topic, kind, typestore=TYPES, offered_qos_profiles=qos)
                writer.write(connections[topic], stamp_ns, TYPES.serialize_cdr(message, kind))
            progress("Rendering", tick + 1, len(drive))
    return path


def _base_messages(drive: Drive, tick: int, stamp_ns: int, map_from_base: Pose | None) -> Published:
    if tick == 0:
        mounts = (
            (BASE_FRAME, "camera_link", robot.BASE_FROM_CAMERA_LINK),
            ("camera_link", CAMERA_FRAME, robot.LINK_FROM_OPTICAL),
            (BASE_FRAME, REAR_CAMERA_FRAME, robot.BASE_FROM_REAR_CAMERA),
            (BASE_FRAME, LASER_FRAME, robot.BASE_FROM_LASER),
        )
        yield "/tf_static", messages.transforms(stamp_ns, *mounts)
    if tick == 0 and map_from_base is not None:
        yield "/map", messages.grid(stamp_ns, occupancy_grid())
    odometry = drive.odom_from_base[tick]
    step = invert(drive.odom_from_base[max(tick - 1, 0)]) @ odometry
    yield "/tf", messages.transforms(stamp_ns, ("odom", BASE_FRAME, odometry))
    if map_from_base is not None:
        yield "/tf", messages.transforms(stamp_ns, ("map", "odom", map_from_base @ invert(odometry)))
    yield "/odom", messages.odometry(stamp_ns, odometry, step[0, 3] * TICK_HZ, yaw_rad(step) * TICK_HZ)


def _qos(latched: bool) -> Qos:
    unset = QosTime(0, 0)
    durability = QosDurability.TRANSIENT_LOCAL if latched else QosDurability.VOLATILE
    return Qos(
        QosHistory.KEEP_LAST,
        10,
        QosReliability.RELIABLE,
        durability,
        unset,
        unset,
        QosLiveliness.AUTOMATIC,
        unset,
        False,
    )
