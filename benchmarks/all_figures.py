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
FITTING_DAYS, FRESH_DAYS, LAP_DAYS = range(4), range(12, 16), range(32, 42)
Command = list[object]


def parts(data: Path, work: Path, env: Path) -> dict[str, list[Command]]:
    """In the order in which they build on each other."""
    scenes, maps = data / "scenes", work / "maps"

    def script(name: str, *words: object) -> Command:
        return [sys.executable, Path(__file__).with_name(f"{name}.py"), *words]

    def render(day: int, *words: object, out: Path = work) -> list[Command]:
        views = Path(__file__).with_name("gazebo_views.py")
        return [["micromamba", "run", "-p", env, "python", views, data, world, out, day, *words] for world in WORLDS]

    def ablation(scene: str, queries: str, parts: str, *words: object) -> Command:
        sources = (scenes / scene / name for name in ("map", *queries.split()))
        return script("ablation", *sources, *words, "--without", "nothing", *parts.split())

    def kidnaps(folder: Path, first: int, episodes: int, *words: object) -> Command:
        return script("kidnaps", folder, "--first", first, "--episodes", episodes, *words)

    def in_gazebo(world: str) -> Command:
        route = "--day", 12, "--map-first", "--metres", 100
        return script("gazebo_navigation", data, world, work / f"driven_{world}", "--env", env, *route)

    def without_poses(part: str, *words: object) -> Command:
        return script("without_poses", part, work / "without_poses", *words)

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
            kidnaps(maps / "demo", 31000, 200, "--healthy-minutes", 0),
            kidnaps(work / "site", 43000, 80, "--site", "--weights", work / "weights" / "without_building.yaml"),
        ],
        "navigation": [
            *(script("navigation", maps / world, scenes / world / "drive") for world in WORLDS),
            *map(in_gazebo, WORLDS),
        ],
        "without_poses": [
            without_poses("worlds", data),
            without_poses("laps", *(work / "warehouse" / f"against{day}" for day in LAP_DAYS)),
            without_poses("laps", *(work / "bookstore" / f"against{day}" for day in LAP_DAYS)),
            without_poses("twins"),
            without_poses("photos", data),
        ],
        "long_route": [script("build_scaling", work / "long", "--on-odometry")],
        "kills": [script("kills", "--kills", 1000)],
        "update": [script("night_update", scenes / "walk", "--no-train")],
        "speed": [script("versus_colmap", *(scenes / one for one in ("kitchen", "street", "facade")))],
        "node": [script("node", mode, maps / "kitchen", scenes / "kitchen" / "query") for mode in ("start", "watch")],
        "ablation": [
            ablation("kitchen", "query", "sksa tcda cmp ssg alignment"),
            ablation("campus", "day night", "sksa tcda ssg rectifier", "--reach-m", 2),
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
