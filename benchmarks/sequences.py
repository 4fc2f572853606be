"""Sequences and rigs on real images. docs/benchmarks.md has the protocol.

    python benchmarks/sequences.py DATA MAPS

Maps are built into MAPS, where a later run finds them.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from conditions import Condition
from degradations import occlude
from hard_queries import RIGHT, WRONG, map_for

from dmt_loc_ros import BuildSettings, Localizer, build_map
from dmt_loc_ros.core.frame import Frame, FrameNames
from dmt_loc_ros.core.transforms import invert, mahalanobis_squared, perturb, pose_error, separation
from dmt_loc_ros.demo.robot import covered
from dmt_loc_ros.localization.covariance import CHI2_95
from dmt_loc_ros.sources.opening import open_source
from dmt_loc_ros.tracking.playback import Playback

DRIFT = 0.02


@dataclass
class Frames:
    listed: list[Frame]
    name: str = "frames"
    count: int | None = None
    warnings: list[str] = field(default_factory=list)

    def frames(self) -> Iterator[Frame]:
        return iter(self.listed)


def showing(frame: Frame, image: np.ndarray) -> Frame:
    return replace(frame, read_image=lambda: image)


def with_odometry(frames: list[Frame], rng: np.random.Generator) -> list[Frame]:
    """Each step is 2% too long, turns 2% too far, and has as much noise again on every axis."""
    odometry = [np.eye(4)]
    for before, after in pairwise(frames):
        step = pose_error(invert(before.map_from_camera) @ after.map_from_camera, np.eye(4))
        noise = rng.normal(0, DRIFT, 6) * np.linalg.norm(step.reshape(2, 3), axis=1).repeat(3)
        odometry.append(odometry[-1] @ perturb(np.eye(4), (1 + DRIFT) * step + noise))
    return [replace(frame, odom_from_camera=pose) for frame, pose in zip(frames, odometry, strict=True)]


def kidnapped(frames: list[Frame], parts: int = 6) -> list[Frame]:
    """The same stretches in another order. Odometry does not notice the jumps between them."""
    joined: list[Frame] = []
    for part in np.array(np.array_split(np.arange(len(frames)), parts))[[0, 3, 1, 5, 2, 4]]:
        shift = joined[-1].odom_from_camera @ invert(frames[part[0]].odom_from_camera) if joined else np.eye(4)
        joined += [replace(frames[index], odom_from_camera=shift @ frames[index].odom_from_camera) for index in part]
    return [replace(frame, stamp=float(index)) for index, frame in enumerate(joined)]


def report(name: str, localizer: Localizer, frames: list[Frame], sequence: bool) -> None:
    answers = list(Playback(localizer, Frames(frames), "auto", sequence).answers())
    accepted = [(e, moment.lead.map_from_camera @ moment.camera_from_body) for moment, e in answers if e.accepted]
    errors = np.array([separation(estimate.pose, truth) for estimate, truth in accepted]).reshape(-1, 2)
    inside = [mahalanobis_squared(pose_error(e.pose, truth), e.covariance) < CHI2_95 for e, truth in accepted]
    bases = ", ".join(f"{count} {basis}" for basis, count in Counter(e.basis.value for e, _ in accepted).items())
    right, wrong = (errors < RIGHT).all(axis=1).sum(), (errors > WRONG).any(axis=1).sum()
    cells = [
        name,
        f"{right} of {len(answers)}",
        wrong,
        f"{100 * np.median(errors[:, 0]):.1f} cm",
        f"{np.mean(inside):.0%}",
    ]
    print("|", " | ".join(map(str, [*cells, bases])), "|", flush=True)


def kitchen(data: Path, maps: Path) -> None:
    scenes = data / "scenes"
    localizer = Localizer(map_for(Condition("kitchen", "", list), data, maps, train=True))
    others = [frame.read_image() for frame in open_source(scenes / "facade" / "query").frames()]
    clear = with_odometry(list(open_source(scenes / "kitchen" / "query").frames()), np.random.default_rng(0))
    for share in (0.7, 0.85):
        frames = [showing(f, occlude(f.read_image(), others[i % len(others)], share, i)) for i, f in enumerate(clear)]
        report(f"Kitchen, {share:.0%} hidden, single frames", localizer, frames, False)
        report(f"Kitchen, {share:.0%} hidden, as a sequence", localizer, frames, True)
        report(f"Kitchen, {share:.0%} hidden, with five kidnaps", localizer, kidnapped(frames), True)


def vicon(data: Path, maps: Path) -> None:
    scene, path, rng = data / "scenes" / "vicon", maps / "vicon-rig", np.random.default_rng(0)
    if not path.exists():
        build_map([scene / "map", scene / "map_right"], path, BuildSettings(depth=False))
    mounts = {"query": np.eye(4), "query_right": np.loadtxt(scene / "left_from_right.txt")}
    for dark in ("neither", "query", "query_right"):
        frames = [
            replace(
                showing(frame, covered(rng, frame.camera)) if name == dark else frame,
                base_from_camera=mount,
                names=FrameNames(camera=name, base="left"),
            )
            for name, mount in mounts.items()
            for frame in open_source(scene / name).frames()
        ]
        side = {"query": "the left", "query_right": "the right"}.get(dark, dark)
        report(f"Vicon rig, {side} camera covered", Localizer(path), sorted(frames, key=lambda f: f.stamp), False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("maps", type=Path)
    parser.add_argument("--scenes", nargs="+", choices=("kitchen", "vicon"), default=("kitchen", "vicon"))
    arguments = parser.parse_args()
    print("| Queries | Right | Wrong | Median error | In the 95% region | Basis |\n" + "|---" * 6 + "|")
    for scene in arguments.scenes:
        {"kitchen": kitchen, "vicon": vicon}[scene](arguments.data, arguments.maps)


if __name__ == "__main__":
    main()
