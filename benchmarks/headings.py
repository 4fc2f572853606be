"""Success against heading, and whether the coverage in RViz predicts it.

    python benchmarks/headings.py WORK [--plot FILE]

This fits the coverage's weights to the views that fit_weights.py has recorded, and writes them. It then judges them on
the fresh views of wrong_places.py, each world with weights that were fitted without it.
"""

import argparse
from pathlib import Path

import numpy as np
import yaml
from matplotlib.figure import Figure
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import mannwhitneyu
from view_sets import WORLDS
from weight_fitting import Places, entries_of

from dmt_loc_ros.belief.hypothesis import SURE
from dmt_loc_ros.belief.view_model import fitted_model
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.evaluation.coverage import WEIGHTS, Coverage, fitted_weights, sector_of
from dmt_loc_ros.evaluation.plan import Plan
from dmt_loc_ros.maps.stored import StoredMap

MAPS = {"warehouse": "warehouse", "bookstore": "bookstore", "building": "demo"}
"""By scene, the map that its plain views are asked of."""
BANDS = 0.25, 0.75
TURNS_DEG = np.arange(0, 181, 30)
RIDGE = 1.0


def coverage_terms(stored: StoredMap, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A mask of the views that stand in a cell with a keyframe, and the terms of their cell and heading."""
    coverage = Coverage()
    for pose in stored.poses:
        coverage.add(pose)
    numbers = {cell: number for number, cell in enumerate(coverage.cells)}
    cells = np.array([numbers.get((round(pose[0, 3]), round(pose[1, 3])), -1) for pose in poses])
    sectors = sector_of(Plan().headings_rad(poses))
    return cells >= 0, coverage.terms()[cells, sectors][cells >= 0]


def recorded_views(work: Path) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each map, the poses of its plain views, and whether each was placed."""
    places = Places.read(work / "terms")
    places = places.where(places.searched)
    placed = set(places.query[places.placed & places.precise & (places.probabilities(fitted_model()) >= SURE)].tolist())
    files = sorted((work / "terms").glob("*.jsonl"))
    entries = [(file.stem, entry) for file in files for entry in entries_of(file)]
    views: dict[str, list] = {name: [] for name in MAPS.values()}
    for query, (scene, entry) in enumerate(entries, 1):
        plain = entry["mask"] == "mapped" and entry["condition"] in ("as mapped", "changed")
        if plain and entry["truth"] and scene in MAPS:
            views[MAPS[scene]].append((entry["truth"], query in placed))
    return {name: tuple(map(np.array, zip(*own, strict=True))) for name, own in views.items()}


def fitted(samples: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """By logistic regression on the terms. A site that repeats itself is never the better for it."""
    terms, placed = map(np.concatenate, zip(*samples, strict=True))

    def cost(weights: np.ndarray) -> float:
        return np.logaddexp(0, np.where(placed, -1, 1) * (terms @ weights)).sum() + RIDGE * np.sum(weights[1:] ** 2)

    return minimize(cost, np.zeros(4), bounds=[(None, None), (0, None), (0, None), (None, 0)]).x.round(2)


def write_weights(name: str, weights: np.ndarray) -> None:
    heading = "# For the terms of `terms_of`. benchmarks/headings.py writes the first, and site_check.py the second.\n"
    text = yaml.safe_dump(fitted_weights() | {name: weights.tolist()}, default_flow_style=None)
    WEIGHTS.write_text(heading + text, "utf-8")


def report(name: str, chances: np.ndarray, placed: np.ndarray) -> None:
    area = mannwhitneyu(chances[placed], chances[~placed]).statistic / (placed.sum() * (~placed).sum())
    bands = [np.digitize(chances, BANDS) == band for band in range(len(BANDS) + 1)]
    cells = [name, f"{chances.mean():.0%}", f"{placed.mean():.0%}", f"{area:.2f}"]
    print("|", " | ".join([*cells, *(f"{placed[band].sum()} of {band.sum()}" for band in bands)]), "|")


def by_turn(stored: StoredMap, poses: np.ndarray, values: np.ndarray) -> list[float]:
    """The means of the views that are turned by about each of TURNS_DEG from their nearest keyframe."""
    turns = np.array([degrees[metres.argmin()] for metres, degrees in (separation(stored.poses, p) for p in poses)])
    return [100 * values[np.abs(turns - turn) <= 15].mean() for turn in TURNS_DEG]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    maps, recorded = (
        {name: StoredMap(arguments.work / "maps" / name) for name in MAPS.values()},
        recorded_views(arguments.work),
    )
    axes = (figure := Figure((5.6, 3.8), layout="constrained")).subplots()
    print(
        "| World | Predicted | Placed | Area under the ROC curve | Unlikely | Possible | Likely |\n" + "|---" * 7 + "|"
    )
    found = {name: coverage_terms(maps[name], poses) for name, (poses, _) in recorded.items()}
    samples = {name: (terms, recorded[name][1][inside]) for name, (inside, terms) in found.items()}
    write_weights("assumed", fitted(list(samples.values())))
    for world in WORLDS:
        fresh = np.load(arguments.work / f"fresh_{world}.npz")
        inside, terms = coverage_terms(maps[world], fresh["poses"])
        chances = expit(terms @ fitted([own for name, own in samples.items() if name != world]))
        poses, placed = fresh["poses"][inside], fresh["placed"][inside]
        report(world, chances, placed)
        axes.plot(TURNS_DEG, shares := by_turn(maps[world], poses, placed), "o-", label=world)
        print(f"<!-- {world}, placed by turn: {np.round(shares)} -->")
    if arguments.plot:
        axes.set(xlabel="Turned from the mapped direction (°)", ylabel="Single images placed (%)", ylim=(0, 100))
        axes.set_xticks(TURNS_DEG)
        axes.legend(fontsize=8)
        figure.savefig(arguments.plot, dpi=110)


if __name__ == "__main__":
    main()
