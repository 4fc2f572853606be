"""A recorded drive with odometry: offline, and through the live node in place of AMCL.

    python benchmarks/navigation.py MAP DRIVE [--weights FILE] [--stall]

DRIVE is a world's folder `drive`. It is played in real time, with odometry at 50 Hz, and each frame is scored by the
transform that stands when it is taken. `--stall` stops the camera for 5 s in the middle.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from navigation_rig import NavigatingRobot, accuracy, held, packed, row
from node_rig import init_as_camera_driver, stay_on_loopback
from world_episodes import BASE_FROM_CAMERA

from dmt_loc_ros import Localizer
from dmt_loc_ros.belief import view_model
from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.transforms import interpolate, invert
from dmt_loc_ros.ros.demo.playback import spin_until
from dmt_loc_ros.sources.opening import open_source
from dmt_loc_ros.tracking.playback import Playback

ODOMETRY_HZ, STALL_S = 50, 5.0


def offline(map_path: Path, drive: Path) -> None:
    answers = Playback(Localizer(map_path), open_source(drive, odometry=True), "camera", sequence=True).answers()
    estimates, truths = zip(*((estimate, moment.lead.map_from_camera) for moment, estimate in answers), strict=True)
    claims = [(one.pose, one.covariance, truth) for one, truth in zip(estimates, truths, strict=True) if one.accepted]
    row("Offline", *accuracy([one.pose if one.accepted else None for one in estimates], truths), held(claims), "", "")


def live(map_path: Path, drive: Path, weights: Path | None, stall: bool) -> None:
    frames = list(open_source(drive, odometry=True).frames())
    times, images = np.array([one.stamp for one in frames]) - frames[0].stamp, [packed(f.read_image()) for f in frames]
    truths, odometry = np.swapaxes([(f.map_from_camera, f.odom_from_camera) for f in frames], 0, 1) @ invert(
        BASE_FROM_CAMERA
    )

    def at(poses: Pose, seconds: float) -> Pose:
        index = np.interp(seconds, times, np.arange(len(times)))
        return interpolate(poses[int(index)], poses[min(int(index) + 1, len(poses) - 1)], index % 1)

    robot, poses, cpu_s = NavigatingRobot(frames[0].camera), [], []
    with robot.relocalizer(map_path, weights) as process:
        began = time.time() + 0.2
        for seconds in np.union1d(times, np.arange(-0.2, times[-1], 1 / ODOMETRY_HZ) + 0.001):
            spin_until(robot, lambda: False, began + seconds - time.time())
            robot.catch_up()
            robot.send_odometry(began + seconds, at(odometry, seconds))
            if seconds in times:
                if not (stall and 0 < seconds - times[-1] / 2 < STALL_S):
                    robot.send_image(began + seconds, images[len(poses)])
                poses.append(robot.pose(began + seconds, odometry[len(poses)]))
                cpu_s.append(sum(process.cpu_times()[:2]))
    first = next(index for index, pose in enumerate(poses) if pose is not None)
    claims = [(pose, covariance, at(truths, stamp - began)) for stamp, pose, covariance in robot.poses]
    load, gap = f"{(cpu_s[-1] - cpu_s[first]) / (times[-1] - times[first]):.1%}", f"{max(robot.gaps_s):.2f} s"
    row("Live" + ", camera stalled" * stall, *accuracy(poses, list(truths)), held(claims), load, gap)
    print(*robot.losses, sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("map", type=Path)
    parser.add_argument("drive", type=Path)
    parser.add_argument("--weights", type=Path, help="of the belief, other than the shipped ones")
    parser.add_argument("--stall", action="store_true")
    arguments = parser.parse_args()
    stay_on_loopback()
    init_as_camera_driver()
    view_model.WEIGHTS = arguments.weights or view_model.WEIGHTS
    row("", "Right", "Wrong", "RMS error", "Worst", "Truth in the 95% region", "One core, once found", "Longest gap")
    live(arguments.map, arguments.drive, arguments.weights, arguments.stall)
    if not arguments.stall:
        offline(arguments.map, arguments.drive)


if __name__ == "__main__":
    main()
