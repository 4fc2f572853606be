"""Small rendered scenes in the TUM layout."""

import cv2
import numpy as np
from scipy.spatial.transform import Rotation
from support.networks import photograph, place
from support.recordings import calibration_text

from dmt_loc_ros.core.frame import Frame, FrameNames
from dmt_loc_ros.core.transforms import perturb, planar_pose, quaternion_xyzw
from dmt_loc_ros.demo import robot
from dmt_loc_ros.maps.journal import JournalWriter


def camera_pose(step, aside=0.0, turn=0.0):
    return planar_pose(*place(step, aside, turn)) @ robot.BASE_FROM_CAMERA


def query(step, aside=0.15, turn=0.15):
    """An image from beside the route, and its true pose."""
    image, _, pose = photograph(*place(step, aside, turn))
    return image, pose


def jittered(poses, seed=0):
    """With 3 cm and 1° of noise on each axis."""
    sigmas = np.repeat([0.03, np.radians(1)], 3)
    return perturb(np.array(poses), np.random.default_rng(seed).normal(0, sigmas, (len(poses), 6)))


def turned(pose, axis, degrees):
    """The same place, with the camera's axes turned."""
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler(axis, degrees, degrees=True).as_matrix()
    return pose @ turn


def write_scene(folder, steps, *, poses=None, depth_scale=None, camera=robot.CAMERA):
    """`poses` replaces the true ones. `depth_scale` adds depth images, that many times too deep."""
    folder.mkdir(parents=True)
    poses = [camera_pose(step) for step in steps] if poses is None else poses
    for index, step in enumerate(steps):
        image, depth, _ = photograph(*place(step))
        cv2.imwrite(str(folder / f"{index}.png"), image[:, :, ::-1])
        if depth_scale:
            cv2.imwrite(str(folder / f"{index}-depth.png"), np.round(depth * depth_scale * 5000).astype(np.uint16))
    (folder / "rgb.txt").write_text("".join(f"{index + 1} {index}.png\n" for index in range(len(steps))))
    if depth_scale:
        (folder / "depth.txt").write_text("".join(f"{index + 1} {index}-depth.png\n" for index in range(len(steps))))
    rows = [[index + 1, *pose[:3, 3], *quaternion_xyzw(pose)] for index, pose in enumerate(poses)]
    np.savetxt(folder / "groundtruth.txt", rows, "%.9f")
    if camera:
        (folder / "camera.yaml").write_text(calibration_text(camera))
    return folder


def record(path, route, world=None, odometry=None, believed=None):
    """A journal of the base's poses on `route`."""
    with JournalWriter(path) as journal:
        for stamp, poses in enumerate(zip(route, believed or route, odometry or route, strict=True)):
            image = robot.photograph(poses[0], np.random.default_rng(stamp), world=world)[0]
            in_map, in_odom = np.array(poses[1:]) @ robot.BASE_FROM_CAMERA
            rest = in_map, robot.BASE_FROM_CAMERA, in_odom, None, FrameNames("map", "optical", "base")
            journal.add(Frame(float(stamp), lambda image=image: image, robot.CAMERA, None, *rest))
    return path
