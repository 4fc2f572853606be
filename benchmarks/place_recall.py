"""The paper's Table 4: Recall@1, 5 and 10 of a tokens-only map, by the pointer and by similarity alone.

    python benchmarks/place_recall.py pitts250k|msls|nordland FOLDER [--split val|test] [-o PREDICTIONS] [--map MAP]

The heads are trained on the database images alone. MSLS withholds the truth of its test split, so give -o for the
file that its challenge takes: on each line a query's key, and then those of its ten best database images.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from place_sets import Place, PlaceSet, msls, nordland, pitts250k
from protocol_options import add_network_flags, network_settings
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from dmt_loc_ros import DmtLocError, Localizer, QuerySettings, SourceError
from dmt_loc_ros.cli.console import progress_bars
from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.files import ResultKind, replacing, require_replaceable, starts_like
from dmt_loc_ros.core.transforms import compose
from dmt_loc_ros.mapping.builder import build_map
from dmt_loc_ros.sources.picture_source import PictureSource, Shot
from dmt_loc_ros.sources.pictures import read_picture

DATA_SETS = {"pitts250k": (pitts250k, "test"), "msls": (msls, "val"), "nordland": (nordland, "test")}
RANKS = 1, 5, 10
_APART_M = 1e-3
"""Every other image is raised by this much, so that none is left out for having the pose of the one before."""
SUBMISSION = ResultKind("a submission", starts_like(rb"([\w-]+( [\w-]+){5,}\n)+[\w -]*\Z"))


def pose_of(place: Place, number: int) -> Pose:
    turn = Rotation.from_euler("ZX", [-place.heading_deg, place.pitch_deg - 90], degrees=True)
    return compose(turn.as_matrix(), [place.east_m, place.north_m, number % 2 * _APART_M])


def rankings(places: PlaceSet, arguments: argparse.Namespace, stored: Path) -> tuple[Array, Array]:
    """For each query, the numbers of the best database images: by the pointer, and by similarity."""
    settings, runtime = network_settings(arguments)
    shots = [Shot(n, one.image, None, pose_of(one, n), in_collection=True) for n, one in enumerate(places.database)]
    with progress_bars() as progress:
        if not (stored / "manifest.json").exists():
            every_image = settings.model_copy(update={"keyframe_distance_m": _APART_M / 2})
            build_map(
                [PictureSource(str(arguments.folder), shots, [])], stored, every_image, None, runtime, progress=progress
            )
        localizer, pointed, similar = Localizer(stored, QuerySettings(anchors=max(RANKS)), runtime), [], []
        for done, query in enumerate(places.queries, 1):
            image = read_picture(query.image)
            pointed.append([anchor.keyframe for anchor in localizer.localize(image, None).anchors])
            similar.append(localizer.map.nearest(localizer.network.describe(image, None).token, max(RANKS))[0])
            progress("Localizing", done, len(places.queries))
    numbers = localizer.map.stamps.astype(int)
    return numbers[np.array(pointed)], numbers[np.array(similar)]


def recalls(places: PlaceSet, ranking: Array) -> tuple[int, list[float]]:
    """The number of queries that have a right answer, and the shares of those that get one within each rank."""
    database, queries = (np.array([(p.east_m, p.north_m) for p in side]) for side in (places.database, places.queries))
    answerable = KDTree(database).query(queries)[0] <= places.reach_m
    right = np.linalg.norm(database[ranking] - queries[:, None], axis=2)[answerable] <= places.reach_m
    return int(answerable.sum()), [float(right[:, :rank].any(axis=1).mean()) for rank in RANKS]


def run(arguments: argparse.Namespace, stored: Path) -> None:
    read, usual_split = DATA_SETS[arguments.data_set]
    places = read(arguments.folder, arguments.split or usual_split)
    if not places.database or not places.queries:
        raise SourceError(f"{arguments.folder} does not hold {arguments.data_set} in the layout of docs/protocols.md")
    if places.reach_m is None and not arguments.output:
        raise SourceError("the truth of this split is withheld: give -o for a file to submit")
    if arguments.output:
        require_replaceable(arguments.output, SUBMISSION)
    pointed, similar = rankings(places, arguments, stored)
    if arguments.output:
        with replacing(arguments.output, SUBMISSION) as lines:
            for query, ranking in zip(places.queries, pointed, strict=True):
                print(query.image.stem, *(places.database[number].image.stem for number in ranking), file=lines)
    if places.reach_m is not None:
        print(f"| Ranked by | Database | Queries | {' | '.join(f'Recall@{r}' for r in RANKS)} |\n{'|---' * 6}|")
        for name, ranking in (("The pointer", pointed), ("Similarity", similar)):
            count, shares = recalls(places, ranking)
            print(f"| {name} | {len(places.database)} | {count} | {' | '.join(f'{share:.1%}' for share in shares)} |")


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data_set", choices=DATA_SETS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--split", choices=["val", "test"], help="by default 'test', and for MSLS 'val'")
    parser.add_argument("--output", "-o", type=Path)
    parser.add_argument("--map", type=Path, help="where to keep the map, and where a later run finds it")
    add_network_flags(parser)
    arguments = parser.parse_args(words)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            run(arguments, arguments.map or Path(scratch) / "map")
        except (DmtLocError, OSError) as error:
            parser.exit(1, f"error: {error}\n")


if __name__ == "__main__":
    main()
