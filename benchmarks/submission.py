"""The paper's Table 3: a file to submit to visuallocalization.net, which keeps the true poses to itself.

    python benchmarks/submission.py aachen|inloc FOLDER -o FILE [--tokens-only] [--map MAP]

Each line is 'name qw qx qy qz tx ty tz', from the world to the camera. A rejected query gets its best guess.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from protocol_options import add_network_flags, network_settings
from submission_sets import aachen, inloc

from dmt_loc_ros import DmtLocError, Localizer
from dmt_loc_ros.cli.console import progress_bars
from dmt_loc_ros.core.files import ResultKind, replacing, starts_like
from dmt_loc_ros.core.transforms import invert, quaternion_xyzw
from dmt_loc_ros.mapping.builder import build_map

DATA_SETS = {"aachen": aachen, "inloc": inloc}
SUBMISSION = ResultKind("a submission", starts_like(rb"\S+\.\w+[a-zA-Z]( [-+.\de]+){7}\n"))


def submit(arguments: argparse.Namespace, stored: Path) -> str:
    benchmark, accepted = DATA_SETS[arguments.data_set](arguments.folder), 0
    settings, runtime = network_settings(arguments, tokens_only=arguments.tokens_only)
    with replacing(arguments.output, SUBMISSION) as lines, progress_bars() as progress:
        if not (stored / "manifest.json").exists():
            build_map([benchmark.database], stored, settings, None, runtime, progress=progress)
        localizer = Localizer(stored, runtime=runtime)
        for done, query in enumerate(benchmark.queries, 1):
            estimate = localizer.localize(query.read_image(), query.camera)
            pose, accepted = invert(benchmark.in_its_frame(estimate.pose)), accepted + estimate.accepted
            print(Path(query.file).name, *np.roll(quaternion_xyzw(pose), 1), *pose[:3, 3], file=lines)
            progress("Localizing", done, len(benchmark.queries))
    return f"Wrote {arguments.output}: {len(benchmark.queries)} queries, of which {accepted} are accepted"


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data_set", choices=DATA_SETS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--output", "-o", type=Path, required=True)
    parser.add_argument("--tokens-only", action="store_true", help="the paper's system, without geometry")
    parser.add_argument("--map", type=Path, help="where to keep the map, and where a later run finds it")
    add_network_flags(parser)
    arguments = parser.parse_args(words)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            print(submit(arguments, arguments.map or Path(scratch) / "map"))
        except (DmtLocError, OSError) as error:
            parser.exit(1, f"error: {error}\n")


if __name__ == "__main__":
    main()
