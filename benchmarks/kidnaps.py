"""Cold starts, kidnaps and a healthy drive in the rendered worlds. docs/benchmarks.md has the protocol.

    python benchmarks/kidnaps.py demo_output/map
    python benchmarks/kidnaps.py FOLDER --site [--cameras 1] [--no-laser]
    python benchmarks/kidnaps.py WORK --world DATA/scenes/warehouse [--no-laser]

The harder site's bags and maps are made in FOLDER, where a later run finds them. WORK is that of fit_weights.py.
"""

import argparse
import json
import sys
from collections import Counter
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
from hard_site import GROUND, UPPER, map_of, rooms
from kidnap_episodes import KINDS, episode, healthy_drive
from kidnap_simulation import WRONG, Case, Result, Script, Simulation, describe
from site_episodes import site_episode
from world_episodes import world_episode

from dmt_loc_ros.belief import view_model
from dmt_loc_ros.core.settings import QuerySettings, RuntimeSettings
from dmt_loc_ros.demo.drives import TICK_HZ
from dmt_loc_ros.demo.laser_map import occupancy_grid
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.sources.grids import read_grid
from dmt_loc_ros.tracking.tracker import Tracker

MAPPED_AND_DISTINCT = "distinct", "dock"
FALSELY_LOCALIZED = 10.0, 5.0
"""The most seconds of driving, and metres, that are allowed."""
DEADLINES_S = {"start": 3.0, "kidnap": 10.0}


def in_time(result: Result) -> bool:
    return result.delay_s is not None and result.delay_s <= DEADLINES_S[result.case.kind]


def wrong_seeds(result: Result) -> int:
    return sum(bool(np.any(np.greater(error, WRONG))) for error in result.seed_errors)


def row(name: str, results: list[Result]) -> str:
    cells = [name]
    for kind in KINDS:
        chosen = [result for result in results if result.case.kind == kind]
        timely, delays = sum(map(in_time, chosen)), [one.delay_s for one in chosen if one.delay_s is not None]
        cells.append(f"{timely}/{len(chosen)} ({timely / len(chosen):.1%})" if chosen else "-")
        cells.append(f"{np.median(delays):.1f} s" if delays else "-")
    return "| " + " | ".join([*cells, str(sum(map(wrong_seeds, results)))]) + " |"


def report(results: list[Result]) -> None:
    print(f"{len(results)} episodes\n")
    print("| Place | Starts within 3 s | Median | Kidnaps within 10 s | Median | Wrong seeds |\n" + "|---" * 6 + "|")
    for place in sorted({result.case.place for result in results}):
        here = [result for result in results if result.case.place == place]
        print(row(place, here))
        kinds = [name for of in ("view", "motion") for name in sorted({getattr(one.case, of) for one in here})]
        for name in kinds if place in MAPPED_AND_DISTINCT else ():
            print(row(f"- {name}", [one for one in here if name in (one.case.view, one.case.motion)]))
    errors = [error for result in results for error in result.seed_errors] or [(0.0, 0.0)]
    print("\nSeeds: {}, the worst off by {:.2f} m and {:.1f} deg".format(len(errors), *np.max(errors, axis=0)))
    print("Answers:", dict(Counter(answer for result in results for answer in result.answers)))
    print("Accepted fixes that were wrong:", sum(len(result.wrong_fixes) for result in results))
    longest = np.max([result.falsely_localized for result in results], axis=0)
    print("Localized while over 1 m off, at the longest: {:.1f} s of driving, {:.1f} m".format(*longest))
    print(f"Median CPU time of a query: {1000 * np.median(np.concatenate([r.query_costs_s for r in results])):.0f} ms")


def note_trouble(script: Script, result: Result) -> None:
    case, tick = script.case, round(script.onset_s * TICK_HZ)
    late = case.place in MAPPED_AND_DISTINCT and not in_time(result)
    false = np.greater(result.falsely_localized, FALSELY_LOCALIZED).any()
    if late or false or result.wrong_fixes or wrong_seeds(result):
        where = f"{script.floor(tick)} {describe(script.drive.map_from_base[tick])}"
        print(
            f"#{case.number} {case.kind}, {case.place}, {case.view}, {case.motion} at {where}: delay {result.delay_s}, "
            f"{wrong_seeds(result)} wrong seeds, {dict(Counter(result.answers))}, {result.detail}; "
            f"{len(result.wrong_fixes)} wrong fixes {result.wrong_fixes[:1]}; "
            f"falsely localized {result.falsely_localized}",
            file=sys.stderr,
        )


def kept_results(path: Path | None) -> list[Result]:
    lines = path.read_text("utf-8").splitlines() if path and path.exists() else []
    return [Result(**{**fields, "case": Case(**fields["case"])}) for fields in map(json.loads, lines)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("map", type=Path, help="a map of the rendered building, as `dmt-loc demo` leaves")
    parser.add_argument("--site", action="store_true", help="the harder site instead")
    parser.add_argument("--world", type=Path, help="a Gazebo world instead")
    parser.add_argument("--days", type=int, nargs="+", default=range(4, 12), help="of that world")
    parser.add_argument("--weights", type=Path, default=view_model.WEIGHTS, help="other than the shipped ones")
    parser.add_argument("--cameras", type=int, choices=(1, 2), default=2, help="in the harder site")
    parser.add_argument("--no-laser", action="store_true", help="in the harder site or a world")
    parser.add_argument("--episodes", type=int, default=500)
    parser.add_argument("--first", type=int, default=0, help="the number of the first episode")
    parser.add_argument("--healthy-minutes", type=float, default=10.0)
    parser.add_argument("--latency", type=float, help="seconds per query, instead of its CPU time")
    parser.add_argument("--results", type=Path, help="a file that runs add to, to share the work or to resume it")
    arguments = parser.parse_args()
    maps, grids, numbered = {"": arguments.map}, {"": occupancy_grid()}, episode
    if arguments.site:
        maps = {floor: map_of(floor, arguments.cameras, arguments.map) for floor in (GROUND, UPPER)}
        grids = {floor: occupancy_grid(rooms(floor)) for floor in maps}
        numbered = partial(site_episode, cameras=arguments.cameras, laser=not arguments.no_laser)
    elif world := arguments.world:
        maps, grids = {"": arguments.map / "maps" / world.name}, {"": read_grid(world / "grid.yaml")}
        options = {"days": arguments.days, "grid": grids[""], "laser": not arguments.no_laser}
        numbered = partial(world_episode, world=arguments.map / world.name, **options)
    view_model.WEIGHTS = arguments.weights
    stored = {floor: StoredMap(path) for floor, path in maps.items()}
    tracker = Tracker.of(stored, grids, True, QuerySettings(), RuntimeSettings(device="cpu", threads=1))
    if arguments.healthy_minutes and numbered is episode:
        result = Simulation(healthy_drive(arguments.healthy_minutes), tracker, arguments.latency).run()
        print(
            f"Healthy drive of {arguments.healthy_minutes:g} min: {len(result.seed_errors)} seed(s), "
            f"{result.kidnaps_reported} kidnaps reported, {len(result.answers)} queries, "
            f"{len(result.wrong_fixes)} wrong fixes, "
            f"{sum(result.query_costs_s) / (60 * arguments.healthy_minutes):.1%} of a core in queries"
        )
    results = kept_results(arguments.results)
    numbers = set(range(arguments.first, arguments.first + arguments.episodes)) - {one.case.number for one in results}
    with suppress(KeyboardInterrupt):  # Ctrl-C reports on the episodes so far.
        for script in map(numbered, sorted(numbers)):
            results.append(Simulation(script, tracker, arguments.latency).run())
            note_trouble(script, results[-1])
            if arguments.results:
                with arguments.results.open("a", encoding="utf-8") as file:
                    file.write(json.dumps(asdict(results[-1])) + "\n")
    if results:
        report(results)


if __name__ == "__main__":
    main()
