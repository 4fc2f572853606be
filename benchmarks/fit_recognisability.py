"""Fits how a landmark's chance of being matched falls with the change of viewpoint, by Poisson regression.

    python benchmarks/fit_recognisability.py DATA WORK

WORK is that of fit_weights.py, whose views it uses. Record their terms again afterwards.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import yaml
from scipy.optimize import minimize
from view_sets import SCENES, Sample, ViewSets

from dmt_loc_ros.features.features import FLOOR
from dmt_loc_ros.localization.correspondence import view_matchers
from dmt_loc_ros.localization.map_network import load_feature_kind
from dmt_loc_ros.localization.recognisability import FAMILIES, WEIGHTS, viewpoint_changes
from dmt_loc_ros.localization.scene import Scene

VIEWS, KEYFRAMES = 60, 30
"""Of each scene, and for each view."""


def landmarks_in_view(sets: ViewSets, sample: Sample, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Rows with the family, whether it was matched in its place, and the changes of viewpoint."""
    localizer, view = sets.localizer(sample.map), sample.views[0]
    (described,) = localizer.describe([replace(view, ground_from_camera=localizer.mounts.of(view.camera, None))])
    if sample.truth is None or not described.telling:
        return
    scene = Scene(localizer.map, load_feature_kind(localizer.map))
    (matcher,) = view_matchers([(described.features(), np.eye(4))], scene)
    for keyframe in rng.permutation(np.flatnonzero(sample.masks["mapped"]))[:KEYFRAMES].tolist():
        theirs = scene.landmarks(keyframe)
        ours = theirs.points - sample.truth[:3, 3]
        bearings = ours @ sample.truth[:3, :3] / np.linalg.norm(ours, axis=1, keepdims=True)
        rows = np.column_stack(
            [theirs.families, matcher.in_place(keyframe, bearings), *viewpoint_changes(ours, theirs.sights)]
        )
        yield rows[
            matcher.in_image(bearings)[1] & ((theirs.families != FLOOR) | (described.detection.floor is not None))
        ]


def fitted(scenes: list[np.ndarray]) -> list[float]:
    """Each scene has its own rate of matches, and counts as much as any other."""
    scenes = [rows for rows in scenes if rows[:, 1].any()]

    def cost(weights: np.ndarray) -> float:
        logs = [rows[:, 2:] @ weights for rows in scenes]
        return sum(
            np.log(np.exp(own).sum()) - own[rows[:, 1] > 0].mean() for rows, own in zip(scenes, logs, strict=True)
        )

    return minimize(cost, -np.ones(3), bounds=[(None, 0)] * 3).x.round(2).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    arguments = parser.parse_args()
    sets, rng = ViewSets(arguments.data, arguments.work), np.random.default_rng(0)
    samples = (islice(sets.of(scene, [0, 1]), VIEWS) for scene in SCENES)
    scenes = [np.concatenate([rows for one in own for rows in landmarks_in_view(sets, one, rng)]) for own in samples]
    weights = {name: fitted([rows[rows[:, 0] == family] for rows in scenes]) for family, name in enumerate(FAMILIES)}
    heading = (
        "# Written by benchmarks/fit_recognisability.py. The weights are for the angle, for further and for closer.\n"
    )
    WEIGHTS.write_text(heading + yaml.safe_dump(weights, default_flow_style=None), "utf-8")


if __name__ == "__main__":
    main()
