"""Cold starts that face away from the mapped direction: driving against it, or turning on the spot.

    python benchmarks/starts.py WORK DATA/scenes/WORLD [--days 12 13 ...] [--laser] [--weights FILE]

WORK is that of fit_weights.py, with what `gazebo_views.py --spins` has rendered for those days.
"""

import argparse
from pathlib import Path

import numpy as np
from kidnap_simulation import Simulation
from kidnaps import note_trouble, wrong_seeds
from world_episodes import ALLOWED_S, start_facing_away

from dmt_loc_ros.belief import view_model
from dmt_loc_ros.core.settings import QuerySettings, RuntimeSettings
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.sources.grids import read_grid
from dmt_loc_ros.tracking.tracker import Tracker

LATENCY_S = 0.25


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("world", type=Path)
    parser.add_argument("--days", type=int, nargs="+", default=range(12, 20))
    parser.add_argument("--motions", nargs="+", choices=ALLOWED_S, default=ALLOWED_S)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--laser", action="store_true")
    parser.add_argument("--weights", type=Path, default=view_model.WEIGHTS, help="other than the shipped ones")
    arguments = parser.parse_args()
    view_model.WEIGHTS, name, grid = arguments.weights, arguments.world.name, read_grid(arguments.world / "grid.yaml")
    maps, runtime = {"": StoredMap(arguments.work / "maps" / name)}, RuntimeSettings(device="cpu", threads=1)
    tracker = Tracker.of(maps, {"": grid}, True, QuerySettings(), runtime)
    print("| Motion | Seeded | On days as mapped | Median time | Wrong seeds | Wrong fixes |\n" + "|---" * 6 + "|")
    for motion in arguments.motions:
        results = []
        for number in range(arguments.trials):
            script = start_facing_away(number, motion, arguments.work / name, arguments.days, grid, arguments.laser)
            results.append(Simulation(script, tracker, LATENCY_S).run())
            note_trouble(script, results[-1])
        as_mapped = [one for one in results if one.case.view == "as mapped"]
        shares = (f"{sum(one.delay_s is not None for one in some)} of {len(some)}" for some in (results, as_mapped))
        median_s = np.median([one.delay_s for one in results if one.delay_s is not None] or [np.nan])
        wrong = sum(map(wrong_seeds, results)), sum(len(one.wrong_fixes) for one in results)
        print("|", " | ".join(map(str, [motion, *shares, f"{median_s:.1f} s", *wrong])), "|", flush=True)


if __name__ == "__main__":
    main()
