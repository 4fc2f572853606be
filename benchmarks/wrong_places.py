"""How often an accepted pose is wrong, each scene with the weights that were fitted without it.

    python benchmarks/wrong_places.py DATA WORK [--groups real worlds ...] [--days 4 5 6 7] [--plot FILE]

WORK is that of fit_weights.py. The group `fresh` needs days from gazebo_views.py that the weights have not seen.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from conditions import QUERIES
from folders import frames_of, write_part_mapped
from hard_queries import RIGHT, WALK_RIGHT, WALK_WRONG, WRONG
from matplotlib.figure import Figure
from scipy.special import logit
from view_sets import WORLDS, ViewSets

from dmt_loc_ros import BuildSettings, Localizer, build_map
from dmt_loc_ros.belief import view_model
from dmt_loc_ros.core.estimate import Estimate
from dmt_loc_ros.core.transforms import mahalanobis_squared, pose_error, separation
from dmt_loc_ros.localization.covariance import CHI2_95
from dmt_loc_ros.sources.opening import open_source
from dmt_loc_ros.tracking.playback import Playback

Case = tuple[str, str, Localizer, list[Path], bool]
"""The scene, the name of the row, its map, its folders of queries, and whether odometry links those."""
PART_MAPPED_FROM = 0, 7, 14, 21, 28, 35


class Cases:
    def __init__(self, data: Path, work: Path, days: list[int]) -> None:
        self._scenes, self._work, self._days = data / "scenes", work, days
        self._localizer = ViewSets(data, work).localizer

    def real(self) -> Iterator[Case]:
        for scene, folders in (QUERIES | {"fountain": ["query"]}).items():
            for folder in folders:
                yield scene, folder, self._localizer(scene), [self._scenes / scene / folder], False

    def worlds(self) -> Iterator[Case]:
        for world in WORLDS:
            for folder in ("turn000", "turn045", "turn090", "turn135", "turn180", "drive"):
                yield world, folder, self._localizer(world), [self._scenes / world / folder], folder == "drive"

    def part_mapped(self) -> Iterator[Case]:
        for first in PART_MAPPED_FROM:
            folder, cabinet = self._work / f"cabinet_from_{first}", self._scenes / "cabinet"
            if not (folder / "built").exists():
                write_part_mapped(folder, frames_of(cabinet / "map", cabinet / "query")[first:], 16)
                build_map([folder / "map"], folder / "built", BuildSettings(depth=False))
            for linked in (False, True):
                name = f"16 frames from {first}" + ", with odometry" * linked
                yield "cabinet", name, Localizer(folder / "built"), [folder / "query"], linked

    def fresh(self) -> Iterator[Case]:
        for world in WORLDS:
            for kind in ("views", "drive"):
                folders = [self._work / world / f"{kind}{day}" for day in self._days]
                yield world, f"fresh {kind}", self._localizer(world), folders, kind == "drive"


def answers(localizer: Localizer, folders: list[Path], linked: bool) -> Iterator[tuple[Estimate, np.ndarray, bool]]:
    """Each with its error in metres and degrees, and whether its 95% region holds the truth."""
    for folder in folders:
        for moment, estimate in Playback(localizer, open_source(folder, odometry=True), "camera", linked).answers():
            pose, truth = estimate.pose, moment.lead.map_from_camera
            held = estimate.accepted and mahalanobis_squared(pose_error(pose, truth), estimate.covariance) < CHI2_95
            yield estimate, np.array((np.inf, np.inf) if pose is None else separation(pose, truth)), held


def plot(stated: dict[str, list[tuple[float, bool]]], path: Path) -> None:
    figure = Figure((5.2, 4), layout="constrained")
    axes, edges = figure.subplots(), logit([0.1, 0.3, 0.6, 0.8, 0.9, 0.97, 0.99, 0.9999])
    axes.plot([0.1, 0.999], [0.1, 0.999], ":", color="grey", label="As stated")
    for name, pairs in stated.items():
        probabilities, right = np.array(pairs).T
        bins = [np.digitize(logit(probabilities), edges) == index for index in range(1, len(edges))]
        points = [(probabilities[one].mean(), (right[one].sum() + 0.5) / (one.sum() + 1)) for one in bins if one.any()]
        axes.plot(*np.transpose(points), "o-", label=name)
    axes.set(xscale="logit", yscale="logit", xlabel="Stated probability", ylabel="Share within 1 m and 30°")
    ticks = [0.1, 0.5, 0.9, 0.99, 0.999]
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ticks, map(str, ticks))
        axis.set_ticks([], minor=True)
    axes.legend()
    figure.savefig(path, dpi=110)


def main() -> None:
    groups = "real", "worlds", "part_mapped", "fresh"
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--groups", nargs="+", choices=groups, default=groups)
    parser.add_argument("--days", type=int, nargs="+", default=[4, 5, 6, 7])
    parser.add_argument("--shipped", action="store_true", help="judge with the weights that were fitted on all scenes")
    parser.add_argument("--plot", type=Path, help="of stated probability against frequency, for the fresh views")
    arguments = parser.parse_args()
    cases, stated, shipped = Cases(arguments.data, arguments.work, arguments.days), {}, view_model.WEIGHTS
    print(
        "| Scene | Queries | Accepted | Placed | Wrong | Median error of those | In the 95% region | ms |\n"
        + "|---" * 8
        + "|"
    )
    for scene, name, *case in (case for group in arguments.groups for case in getattr(cases, group)()):
        without = arguments.work / "weights" / f"without_{scene}.yaml"
        view_model.WEIGHTS = shipped if arguments.shipped or scene == "fountain" else without  # None saw the fountain.
        view_model.fitted_model.cache_clear()
        estimates, errors, held = zip(*answers(*case), strict=True)
        view_model.WEIGHTS = shipped
        view_model.fitted_model.cache_clear()
        right, wrong = (WALK_RIGHT, WALK_WRONG) if scene == "walk" else (RIGHT, WRONG)
        accepted, astray = np.array([one.accepted for one in estimates]), (np.array(errors) > wrong).any(axis=1)
        placed = accepted & (np.array(errors) < right).all(axis=1)
        counts = placed.sum(), np.sum(accepted & astray)
        latency_ms = round(np.median([one.latency_ms for one in estimates]))
        metres, degrees = np.median(np.array(errors)[accepted], axis=0) if accepted.any() else (np.nan, np.nan)
        precision = f"{100 * metres:.1f} cm, {degrees:.2f}°", f"{sum(held) / max(accepted.sum(), 1):.0%}"
        cells = scene, name, f"{accepted.sum()} of {len(accepted)}", *counts, *precision, latency_ms
        print("|", " | ".join(map(str, cells)), "|", flush=True)
        if name == "fresh views":
            poses = [frame.map_from_camera for folder in case[1] for frame in open_source(folder).frames()]
            np.savez(arguments.work / f"fresh_{scene}", poses=poses, placed=placed)  # For headings.py.
            stated[scene] = [
                (one.probability, not off) for one, off in zip(estimates, astray, strict=True) if one.probability
            ]
    if arguments.plot:
        plot(stated, arguments.plot)


if __name__ == "__main__":
    main()
