"""Measures every figure of the docs, on the code in this checkout.

    python benchmarks/all_figures.py DATA WORK --env ENV [PART...]

docs/benchmarks.md describes DATA and ENV. Each part's output goes to WORK/figures, and a part that has one is not run
again, so give an empty WORK after a change of the code. The times need an otherwise idle computer.
"""

import argparse
import subprocess
import sys
from pathlib import Path

WORLDS = "warehouse", "bookstore"
FITTING_DAYS, FRESH_DAYS, LAP_DAYS = range(4), range(12, 20), range(32, 42)
Command = list[object]


def parts(data: Path, work: Path, env: Path) -> dict[str, list[Command]]:
    """In the order in which they build on each other."""
    scenes, maps = data / "scenes", work / "maps"

    def script(name: str, *words: object) -> Command:
        return [sys.executable, Path(__file__).with_name(f"{name}.py"), *words]

    def render(day: int, *words: object, out: Path = work) -> list[Command]:
        views = Path(__file__).with_name("gazebo_views.py")
        return [["micromamba", "run", "-p", env, "python", views, data, world, out, day, *words] for world in WORLDS]

    def without(scene: str) -> Command:
        return ["--weights", work / "weights" / f"without_{scene}.yaml"]

    def ablation(sources: str, queries: str, parts: str, *words: object) -> Command:
        mapped = ",".join(str(scenes / one) for one in sources.split())
        return script(
            "ablation", mapped, *(scenes / one for one in queries.split()), *words, "--without", *parts.split()
        )

    of_poses, of_places = "nothing sksa tcda cmp ssg alignment", "nothing sksa tcda ssg rectifier"
    sites = [
        script("site_check", part, work, data, site, "--env", env)
        for site in (*WORLDS, "building")
        for part in ("advice", "starts")
    ]
    return {
        "render": [
            *([] if (scenes / WORLDS[0]).exists() else render(0, "--scene", out=scenes)),
            *(one for day in FITTING_DAYS for one in render(day, "--furniture", 100 * bool(day))),
            *(one for day in FITTING_DAYS[:2] for one in render(day, "--spins", 6)),
            *(one for day in FRESH_DAYS for one in render(day, "--views", 250)),
            *(one for day in LAP_DAYS for one in render(day, "--spins", 1)),
        ],
        "weights": [script("fit_weights", "record", data, work), script("fit_weights", "fit", work)],
        "accuracy": [script("wrong_places", data, work, "--days", *FRESH_DAYS)],
        "hard_queries": [
            script("hard_queries", data, maps, "--groups", "degraded", "posters", "foreign", "uncalibrated")
        ],
        "faulty_setups": [script("faulty_setups", data)],
        "kidnaps": [
            script(
                "kidnaps",
                maps / "demo",
                *without("building"),
                "--first",
                31000,
                "--episodes",
                200,
                "--healthy-minutes",
                0,
            ),
            script("kidnaps", work / "site", "--site", *without("building"), "--first", 43000, "--episodes", 80),
        ],
        "navigation": [
            script(
                "gazebo_navigation",
                data,
                world,
                work / f"driven_{world}",
                "--env",
                env,
                *without(world),
                "--day",
                12,
                "--map-first",
                "--metres",
                100,
            )
            for world in WORLDS
        ],
        "without_poses": [
            *(script("without_poses", part, work / "without_poses", data) for part in ("worlds", "photos")),
            script(
                "without_poses",
                "laps",
                work / "without_poses",
                *(work / w / f"against{day}" for w in WORLDS for day in LAP_DAYS),
            ),
            script("build_scaling", work / "long", "--on-odometry"),
        ],
        "site_check": [*sites, script("site_check", "fit", work, data)],
        "update": [script("night_update", scenes / "walk", "--no-train")],
        "speed": [script("versus_colmap", *(scenes / one for one in ("kitchen", "street", "facade")))],
        "node": [script("node", mode, maps / "kitchen", scenes / "kitchen" / "query") for mode in ("start", "watch")],
        "ablation": [
            ablation("kitchen/map", "kitchen/query", of_poses),
            ablation("vicon/map vicon/map_right", "vicon/query", of_poses),
            ablation("corridor/map", "corridor/query", of_places, "--reach-m", 2),
            ablation("campus/map", "campus/day campus/night", of_places, "--reach-m", 2),
        ],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("parts", nargs="*", help="only these, once those that they build on have run")
    parser.add_argument("--env", type=Path, required=True)
    arguments = parser.parse_intermixed_args()
    every = parts(arguments.data.absolute(), work := arguments.work.absolute(), arguments.env.absolute())
    if unknown := set(arguments.parts) - every.keys():
        parser.error(f"there is no part {min(unknown)}, only {', '.join(every)}")
    (work / "figures").mkdir(parents=True, exist_ok=True)
    for name in (name for name in every if name in (arguments.parts or every)):
        if not (file := work / "figures" / f"{name}.txt").exists():
            with (draft := file.with_suffix(".unfinished")).open("w") as output:
                for command in every[name]:
                    subprocess.run(list(map(str, command)), stdout=output, check=True)
            draft.rename(file)
        print(f"## {name}\n\n{file.read_text()}", flush=True)


if __name__ == "__main__":
    main()
