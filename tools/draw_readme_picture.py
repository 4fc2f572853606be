"""Draws docs/street.png: a map from above, with the poses that it gives for another recording. It shows no image.

python tools/draw_readme_picture.py MAP QUERIES
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from dmt_loc_ros import Localizer
from dmt_loc_ros.core.transforms import invert, transform_points
from dmt_loc_ros.evaluation.evaluation import evaluate_map
from dmt_loc_ros.mapping.export.point_cloud import PointCloud
from dmt_loc_ros.sources.opening import open_source

PICTURE = Path(__file__).parents[1] / "docs" / "street.png"
BESIDE_M, BEYOND_M = 16.0, 22.0


def main(map_path: str, queries: str) -> None:
    localizer = Localizer(map_path)
    trials = [one for one in evaluate_map(localizer, open_source(Path(queries))).trials if one.estimate.accepted]
    middle_from_map = invert(localizer.map.poses[len(localizer.map) // 2])
    points = transform_points(middle_from_map, PointCloud.of(localizer.map).positions)
    route = middle_from_map @ localizer.map.poses
    fixes = middle_from_map @ np.array([trial.estimate.pose for trial in trials])

    figure = Figure(figsize=(10, 4.1), dpi=110, layout="tight")
    axes = figure.add_subplot(aspect="equal", xlabel="metres", ylim=(-BESIDE_M, BESIDE_M))
    axes.set_xlim(route[:, 2, 3].min() - 3, route[:, 2, 3].max() + BEYOND_M)
    axes.scatter(points[:, 2], -points[:, 0], 2, "#52606d", linewidths=0, label="Landmarks of the map")
    axes.plot(route[:, 2, 3], -route[:, 0, 3], color="#9fb3c8", zorder=1, label="The drive that made it")
    error_cm = 100 * np.median([trial.error[0] for trial in trials])
    label = f"Poses from single images (median error {error_cm:.1f} cm)"
    axes.scatter(fixes[:, 2, 3], -fixes[:, 0, 3], 22, "#d9480f", linewidths=0, label=label)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1.0), ncols=3, frameon=False, markerscale=1.6)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(PICTURE)


if __name__ == "__main__":
    main(*sys.argv[1:])
