"""Records the terms of every place that some views find, fits the view model to them, and judges it.

    python benchmarks/fit_weights.py record DATA WORK [--scenes SCENE...] [--days 0 1 2 3]
    python benchmarks/fit_weights.py fit WORK [--ship]

WORK holds what gazebo_views.py has rendered for those days. docs/belief.md has the protocol.
"""

import argparse
import json
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import yaml
from view_sets import SCENES, Sample, ViewSets
from weight_fitting import Places, fitted

from dmt_loc_ros.belief.hypothesis import SURE
from dmt_loc_ros.belief.view_model import WEIGHTS, ViewModel
from dmt_loc_ros.core.transforms import perturb, position_sigma_m, separation
from dmt_loc_ros.localization.answer import QUICK_NATS, Sighting, observed
from dmt_loc_ros.localization.patches import Patches
from dmt_loc_ros.localization.places import PlaceSolver
from dmt_loc_ros.localization.terms import among, terms_of

ODOMETRY_SIGMAS = 0.08, 0.08, 0.02, 0.005, 0.005, 0.03
"""By how much a pose that is known beforehand is off."""
UNMOUNTED_SHARE = 0.2
"""Of a robot's views. They get no floor, as where that is bare, or the map is older."""


def recorded(sets: ViewSets, sample: Sample, rng: np.random.Generator) -> Iterator[dict]:
    """One entry for each time that the sample is asked, and each stage that is worth trying."""

    def error(pose: np.ndarray, floor: str = sample.map) -> list[float] | None:
        known = sample.truth is not None and floor == sample.map
        return np.round(separation(pose, sample.truth), 4).tolist() if known else None

    def found(one: Sighting) -> dict:
        precise = position_sigma_m(one.pose.covariance) <= localizer.max_sigma_m
        where = {"error": error(one.place.pose, one.floor), "other_floor": one.floor != sample.map}
        return {"terms": one.terms, "precise": precise, "features_share": round(one.features_share, 3), **where}

    def expected(solver: PlaceSolver, pose: np.ndarray, quick: bool) -> Iterator[dict]:
        patches = [
            Patches.of(one.view, one.description.layout) for one in views if (one.quick if quick else one).telling
        ]
        if place := solver.near(perturb(pose, rng.normal(0, ODOMETRY_SIGMAS))):
            yield {"terms": terms_of(place, solver, patches, localizer.repeats), "error": error(place.pose)}

    localizer = sets.localizer(sample.map)
    mount = localizer.mounts.of(sample.views[0].camera, None) if rng.random() > UNMOUNTED_SHARE else None
    mounted = [
        replace(one, ground_from_camera=mount @ one.body_from_camera) for one in sample.views if mount is not None
    ]
    views = localizer.describe(mounted or sample.views, quick=True)
    other = sets.localizer(sample.other_floor) if sample.other_floor else None
    other_views = other.describe(sample.views, views, quick=True) if other else []
    for mask, usable in ((mask, usable) for mask, usable in sample.masks.items() if usable.sum() > 1):
        poses = [] if sample.truth is None else [sample.truth, rng.choice(localizer.map.poses[usable])]
        poses, key = [pose for pose in poses if rng.random() < 0.25], int(rng.integers(1 << 62))
        promising = localizer.promises(views, usable) or bool(other and other.promises(other_views))
        for quick in (False, True)[: 1 + promising]:
            answers = {sample.map: (answer := localizer.answer(views, 0.0, usable=usable, quick=quick))}
            if not answer.reporting:
                continue
            if other:
                answers[sample.other_floor] = other.answer(other_views, 0.0, quick=quick)
            sightings = list(observed(answers, np.eye(4), np.eye(4)).values())
            shared = (
                among([one.place.fit for one in sightings], [one.floor for one in sightings])[1] if sightings else []
            )
            yield {
                "key": key,
                "quick": quick,
                "condition": sample.condition,
                "mask": mask,
                "truth": None if sample.truth is None or not mounted else sample.truth.round(3).tolist(),
                "unexamined": sum(one.unexamined for one in answers.values()),
                "found": [found(one) for one in sightings],
                "shared": np.round(shared, 3).tolist(),
                "expected": [one for pose in poses for one in expected(answer.reporting.solver, pose, quick)],
            }


def record(arguments: argparse.Namespace) -> None:
    sets = ViewSets(arguments.data, arguments.work)
    (arguments.work / "terms").mkdir(exist_ok=True)
    for scene in arguments.scenes:
        rng = np.random.default_rng(0)
        with (arguments.work / "terms" / f"{scene}.jsonl").open("w", encoding="utf-8") as file:
            for sample in sets.of(scene, arguments.days):
                file.writelines(json.dumps(one) + "\n" for one in recorded(sets, sample, rng))


def fit(arguments: argparse.Namespace) -> None:
    """Writes for each scene the weights that were fitted without it, and judges each stage, and both together."""
    stages, folder = (
        [Places.read(arguments.work / "terms", quick) for quick in (False, True)],
        arguments.work / "weights",
    )
    folder.mkdir(exist_ok=True)
    _write(list(map(fitted, stages)), WEIGHTS if arguments.ship else folder / "all.yaml")
    print(
        "| Scene | Queries with a place | Full stage: placed | Wrong | Quick: placed | Wrong | Both: placed | Wrong |"
    )
    print("|---" * 8 + "|")
    for scene in np.unique(stages[0].scene):
        models = [fitted(places.where(places.scene != scene)) for places in stages]
        _write(models, folder / f"without_{scene}.yaml")
        own = [places.where(places.searched & (places.scene == scene)) for places in stages]
        full, quick = map(_outcomes, own, models, (False, True))
        counts = [
            sum(outcome) for one in (full, quick, full | quick) for outcome in zip((0, 0), *one.values(), strict=True)
        ]
        print("|", " | ".join(map(str, [scene, len(np.unique(own[0].key)), *counts])), "|")


def _outcomes(places: Places, model: ViewModel, quick: bool = False) -> dict[int, tuple[bool, bool]]:
    """For each query that a stage settles, whether it is placed, and whether it is wrong."""
    sure = (places.probabilities(model) >= SURE) & (places.evidence(model)[0] > (QUICK_NATS if quick else -np.inf))
    settled = places.where(places.precise & places.exhaustive & sure)
    return dict(zip(settled.key.tolist(), zip(settled.placed, settled.wrong, strict=True), strict=True))


def _write(models: list[ViewModel], path: Path) -> None:
    text = yaml.safe_dump(dict(zip(("full", "quick"), map(asdict, models), strict=True)), sort_keys=False)
    path.write_text(f"# Written by benchmarks/fit_weights.py.\n{text}", "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    actions = parser.add_subparsers(required=True)
    recording = actions.add_parser("record")
    recording.add_argument("data", type=Path)
    recording.add_argument("work", type=Path)
    recording.add_argument("--scenes", nargs="+", choices=SCENES, default=SCENES)
    recording.add_argument("--days", type=int, nargs="+", default=[0, 1, 2, 3])
    recording.set_defaults(action=record)
    fitting = actions.add_parser("fit")
    fitting.add_argument("work", type=Path)
    fitting.add_argument("--ship", action="store_true", help="replace the package's own weights too")
    fitting.set_defaults(action=fit)
    arguments = parser.parse_args()
    arguments.action(arguments)


if __name__ == "__main__":
    main()
