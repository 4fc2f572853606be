"""Accuracy and honesty on real scenes, in every condition of conditions.py. docs/benchmarks.md has the protocol.

    python benchmarks/hard_queries.py DATA MAPS [--groups clean degraded ...] [--only REGEX]

Maps are built into MAPS, where a later run finds them.
"""

import argparse
import re
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from conditions import Condition, Conditions, Query
from scipy.stats import chi2

from dmt_loc_ros import BuildSettings, Estimate, Localizer, build_map
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.transforms import pose_error, separation

GROUPS = "clean", "degraded", "lenses", "uncalibrated", "foreign", "posters", "sparse"
RIGHT, WRONG = (0.25, 10.0), (1.0, 30.0)
"""Metres and degrees."""
WALK_RIGHT, WALK_WRONG = (5.0, 180.0), (8.0, 180.0)
"""The walk's truth is only the nearest frame of the map."""
COLUMNS = (
    "Scene",
    "Queries",
    "Accepted",
    "Right",
    "Wrong",
    "Median error",
    "In the 95% region",
    "Sigma",
    "Lens corrected",
    "ms",
    "Rejected",
)


def map_for(condition: Condition, data: Path, maps: Path, *, train: bool) -> Path:
    mapping, scene = condition.mapping, data / "scenes" / condition.scene
    path = maps / (f"{condition.scene}-{mapping.spacing_m}" if mapping.spacing_m else condition.scene)
    if not (path / "manifest.json").exists():
        sparse = {"keyframe_distance_m": mapping.spacing_m, "keyframe_angle_deg": 30} if mapping.spacing_m else {}
        build_map([scene / "map"], path, BuildSettings(depth=False, train=train, **sparse))
    return path


def answer(localizer: Localizer, query: Query) -> Estimate:
    if query.camera is not None:
        return localizer.localize(query.image, query.camera)
    start = time.perf_counter()
    estimate = localizer.localize_frame(localizer.calibrated(Frame(0.0, lambda: query.image)))
    return replace(estimate, latency_ms=1e3 * (time.perf_counter() - start))


def row(condition: Condition, queries: Sequence[Query], estimates: Sequence[Estimate]) -> list[str]:
    """A rejected query counts as an infinite error in the median."""
    right, wrong = (WALK_RIGHT, WALK_WRONG) if condition.scene == "walk" else (RIGHT, WRONG)
    accepted = np.array([estimate.accepted for estimate in estimates])
    placed = [(e, q.truth) for e, q in zip(estimates, queries, strict=True) if e.accepted and q.truth is not None]
    errors = np.full((len(queries), 2), np.inf)
    if placed:
        errors[accepted] = [separation(estimate.pose, truth) for estimate, truth in placed]
    cells = [condition.scene, condition.name, f"{accepted.sum()} of {len(queries)}"]
    cells += [str((errors < right).all(axis=1).sum()), str((errors[accepted] > wrong).any(axis=1).sum())]
    cells += _precision(errors, accepted, placed) if placed and condition.scene != "walk" else ["", "", ""]
    rejected = Counter(estimate.reason.value for estimate in estimates if not estimate.accepted)
    cells.append(str(sum(getattr(estimate, "calibration", None) is not None for estimate in estimates)))
    cells.append(f"{np.median([estimate.latency_ms for estimate in estimates]):.0f}")
    return [*cells, ", ".join(f"{count} {reason}" for reason, count in rejected.most_common())]


def _precision(errors: np.ndarray, accepted: np.ndarray, placed: list[tuple[Estimate, np.ndarray]]) -> list[str]:
    offsets = [(pose_error(estimate.pose, truth), estimate.covariance) for estimate, truth in placed]
    inside = [offset @ np.linalg.solve(covariance, offset) < chi2.ppf(0.95, 6) for offset, covariance in offsets]
    sigma_m = np.median([np.sqrt(np.trace(covariance[:3, :3])) for _, covariance in offsets])
    metres, degrees = np.median(errors, axis=0)
    sigma = f"{100 * sigma_m:.1f} cm, {sigma_m / np.median(errors[accepted, 0]):.1f} times the error"
    return [f"{100 * metres:.2f} cm, {degrees:.2f}°", f"{np.mean(inside):.0%}", sigma]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("maps", type=Path)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=GROUPS)
    parser.add_argument("--only", default="", help="a pattern that 'SCENE CONDITION' must contain")
    parser.add_argument("--no-train", action="store_true", help="build the maps without training")
    arguments = parser.parse_args()
    conditions = Conditions(arguments.data / "scenes")
    print("|", " | ".join(COLUMNS), "|\n" + "|---" * len(COLUMNS) + "|")
    for condition in (condition for group in arguments.groups for condition in getattr(conditions, group)()):
        if re.search(arguments.only, f"{condition.scene} {condition.name}"):
            localizer = Localizer(map_for(condition, arguments.data, arguments.maps, train=not arguments.no_train))
            localizer.warm_up()
            queries = list(condition.queries())
            estimates = [answer(localizer, query) for query in queries]
            print("|", " | ".join(row(condition, queries, estimates)), "|", flush=True)


if __name__ == "__main__":
    main()
