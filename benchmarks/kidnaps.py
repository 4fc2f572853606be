"""Cold starts, kidnaps and a healthy drive in the rendered building. docs/handoff.md has the protocol.

python benchmarks/kidnaps.py demo_output/map
"""

import argparse
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
from kidnap_episodes import KINDS, MOTIONS, PLACES, VIEWS, Episode, episode, healthy_drive
from kidnap_simulation import WRONG, Result, describe, simulate

from dmt_loc_ros.core.settings import RuntimeSettings
from dmt_loc_ros.demo.drives import TICK_HZ
from dmt_loc_ros.localization.localizer import Localizer

DEADLINES_S = {"start": 3.0, "kidnap": 10.0}
Run = tuple[Episode, Result]


def in_time(case: Episode, result: Result) -> bool:
    return result.delay_s is not None and result.delay_s <= DEADLINES_S[case.kind]


def wrong_seeds(result: Result) -> int:
    return sum(bool(np.any(np.greater(error, WRONG))) for error in result.seed_errors)


def row(name: str, runs: list[Run]) -> str:
    cells = [name]
    for kind in KINDS:
        chosen = [run for run in runs if run[0].kind == kind]
        timely = sum(in_time(*run) for run in chosen)
        delays = [result.delay_s for _, result in chosen if result.delay_s is not None]
        cells.append(f"{timely}/{len(chosen)} ({timely / len(chosen):.1%})" if chosen else "-")
        cells.append(f"{np.median(delays):.1f} s" if delays else "-")
    return "| " + " | ".join([*cells, str(sum(wrong_seeds(result) for _, result in runs))]) + " |"


def report(runs: list[Run]) -> None:
    print(f"{len(runs)} episodes\n")
    print("| Place | Starts within 3 s | Median | Kidnaps within 10 s | Median | Wrong seeds |\n" + "|---" * 6 + "|")
    for place in PLACES:
        here = [run for run in runs if run[0].place == place]
        print(row(place, here))
        for name in (*VIEWS, *MOTIONS) if place == "distinct" else ():
            print(row(f"- {name}", [run for run in here if name in (run[0].view, run[0].motion)]))
    results = [result for _, result in runs]
    errors = [error for result in results for error in result.seed_errors] or [(0.0, 0.0)]
    print("\nSeeds: {}, the worst off by {:.2f} m and {:.1f} deg".format(len(errors), *np.max(errors, axis=0)))
    print("Answers:", dict(Counter(answer for result in results for answer in result.answers)))
    print("Accepted fixes that were wrong:", sum(len(result.wrong_fixes) for result in results))
    print(f"Median CPU time of a query: {1000 * np.median(np.concatenate([r.query_costs_s for r in results])):.0f} ms")


def note_trouble(case: Episode, result: Result) -> None:
    if result.wrong_fixes or wrong_seeds(result) or (case.place == "distinct" and not in_time(case, result)):
        where = describe(case.drive.map_from_base[round(case.onset_s * TICK_HZ)])
        print(
            f"#{case.number} {case.kind}, {case.place}, {case.view}, {case.motion} at {where}: delay {result.delay_s}, "
            f"{wrong_seeds(result)} wrong seeds, {dict(Counter(result.answers))}, {result.detail}; "
            f"{len(result.wrong_fixes)} wrong fixes {result.wrong_fixes[:1]}",
            file=sys.stderr,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("map", type=Path, help="a map of the rendered building, as `dmt-loc demo` leaves")
    parser.add_argument("--episodes", type=int, default=500)
    parser.add_argument("--first", type=int, default=0, help="the number of the first episode")
    parser.add_argument("--healthy-minutes", type=float, default=10.0)
    parser.add_argument("--latency", type=float, help="seconds per query, instead of its CPU time")
    arguments = parser.parse_args()
    localizer = Localizer(arguments.map, runtime=RuntimeSettings(device="cpu", threads=1))
    localizer.warm_up()
    if arguments.healthy_minutes:
        result = simulate(healthy_drive(arguments.healthy_minutes), localizer, arguments.latency)
        print(
            f"Healthy drive of {arguments.healthy_minutes:g} min: {len(result.seed_errors)} seed(s), "
            f"{result.kidnaps_reported} kidnaps reported, {len(result.answers)} queries, "
            f"{len(result.wrong_fixes)} wrong fixes, "
            f"{sum(result.query_costs_s) / (60 * arguments.healthy_minutes):.1%} of a core in queries"
        )
    runs = []
    with suppress(KeyboardInterrupt):  # Ctrl-C reports on the episodes so far.
        for case in map(episode, range(arguments.first, arguments.first + arguments.episodes)):
            runs.append((case, simulate(case, localizer, arguments.latency)))
            note_trouble(*runs[-1])
    if runs:
        report(runs)


if __name__ == "__main__":
    main()
