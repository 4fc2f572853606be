"""Poses and calibrations for photos or a video, from COLMAP's structure from motion."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.correction import Correction
from dmt_loc_ros.core.errors import ImageError, SourceError
from dmt_loc_ros.core.frame import FrameNames
from dmt_loc_ros.core.mask import Mask
from dmt_loc_ros.core.transforms import compose, invert, unit
from dmt_loc_ros.mapping.checkpoints import Arrays
from dmt_loc_ros.mapping.ingest.cache import CachedKeyframe
from dmt_loc_ros.mapping.ingest.novelty import ALWAYS_TAKEN, PARALLAX_DEG, Outlook
from dmt_loc_ros.mapping.ingest.recordings import map_from_start
from dmt_loc_ros.mapping.ingest.run import IngestedRun
from dmt_loc_ros.mapping.workshop import Workshop
from dmt_loc_ros.maps.contents import Finding
from dmt_loc_ros.maps.edits import Similarity
from dmt_loc_ros.networks.optics import assumed_camera
from dmt_loc_ros.sources.collection import route_order
from dmt_loc_ros.sources.masks import require_fit
from dmt_loc_ros.sources.reading import read_frames
from dmt_loc_ros.sources.reconstructions.colmap_cameras import from_colmap, model_called, to_colmap
from dmt_loc_ros.sources.source import Source

MOST_VIEWS, FEWEST_VIEWS, POSED_SHARE = 1000, 3, 0.5
SHIFT_DEG = PARALLAX_DEG / 2
"""Views lie closer than a drive's keyframes, since nothing else links them."""
MOST_FEATURES, NEIGHBOURS, MOST_ALIKE = 2000, (1, 2, 3, 5, 8), 8
"""A view is matched to those that many before it, and to that many of the others that look most like it."""
IN_DEPTH_SHARE = 0.05
"""Of the pairs that match, at least that many must show more than a plane. A camera that only turns gives none, and
COLMAP would make up a depth and a lens to fit."""
TYPICAL_RANGE = 3.0
"""Until the map is aligned, the typical point is taken to be that many metres away."""
_UNKNOWN_LENS = model_called("SIMPLE_RADIAL")
ADVICE = (
    "Walk slowly, sideways or along an arc, and do not turn on the spot. Keep furnished, well lit things in view, let "
    "each view overlap the last by two thirds, and do not zoom"
)


def posed_by_colmap(sources: Sequence[Source], mask: Mask | None, workshop: Workshop) -> IngestedRun:
    """One upright run, whose unit is unknown. Its first camera is the origin."""
    name = ", ".join(source.name for source in sources)
    if find_spec("pycolmap") is None:
        raise SourceError(
            f"{name} has neither poses nor odometry, and finding them in the images takes pycolmap: run `pip install "
            "pycolmap`, which is the extra 'photos' of dmt_loc_ros. Or give the camera's trajectory with --poses"
        )
    views = [(lens, replace(one, mask=mask)) for source in sources for lens, one in _views(source, workshop)]
    if mask and views:
        require_fit(mask, views[0][1].size)
    inputs = ["colmap", *((one.fingerprint(), lens) for lens, one in views)]
    found = workshop.checkpoints.result(inputs, lambda: _structure_from_motion(name, views, workshop))
    if (count := len(found["views"])) < max(FEWEST_VIEWS, POSED_SHARE * len(views)):
        raise SourceError(
            f"{name} cannot be reconstructed: only {count} of its {len(views)} distinct views fit together. {ADVICE}"
        )

    poses = Similarity(scale=TYPICAL_RANGE / float(found["range"])).of(found["poses"])
    poses = _upright(poses) @ poses
    order, route, lenses = route_order(poses), [], dict[Camera | None, int]()
    in_order = order == sorted(order) and (np.diff([views[one][1].stamp for one in found["views"]]) > 0).all()
    for place, index in enumerate(order):
        lens, one = views[found["views"][index]]
        camera = one.camera or from_colmap(_UNKNOWN_LENS, one.size[0], one.size[1], found["lenses"][index].tolist())
        number = lenses.setdefault(lens.camera or camera.resized(*lens.size), len(lenses))
        posed = replace(one, recorded_pose=poses[index], given_pose=poses[index], camera=camera, camera_number=number)
        route.append(posed if in_order else replace(posed, stamp=float(place)))
    notes = [Finding(kind="source", message=warning) for source in sources for warning in source.warnings]
    if count < len(views):
        message = f"{len(views) - count} of {len(views)} views fit no others, and were left out. {ADVICE}"
        notes.append(Finding(kind="unplaced", message=message))
    run = IngestedRun(
        name, next(iter(lenses)), FrameNames(), None, route, tuple(notes), collection=True, calibrations=tuple(lenses)
    )
    return replace(run, correction=Correction(mask=mask))


class _Lens(NamedTuple):
    """What a source says of one. Views for which it says the same share a calibration."""

    camera: Camera | None
    size: tuple[int, int]
    focal_in_diagonals: float | None


_Views = Sequence[tuple[_Lens, CachedKeyframe]]


def _views(source: Source, workshop: Workshop) -> Iterator[tuple[_Lens, CachedKeyframe]]:
    """Those that differ from the one before, or all of a few."""
    last, count = None, 0
    for done, frame in enumerate(read_frames(source), 1):
        workshop.progress(f"Reading {source.name}", done, source.count)
        with suppress(ImageError):
            image = frame.read_image()
            size = image.shape[1], image.shape[0]
            outlook = Outlook.of(image, frame.camera or assumed_camera(*size), np.eye(4))
            if last is None or (source.count or np.inf) <= ALWAYS_TAKEN or outlook.differs_from(last, SHIFT_DEG):
                if (count := count + 1) > MOST_VIEWS:
                    raise SourceError(
                        f"{source.name} has over {MOST_VIEWS:,} distinct views, which is the limit without "
                        "poses: map it in parts"
                    )
                last = outlook
                cached = workshop.cache.add(replace(frame, map_from_camera=np.eye(4)), image, None)
                yield _Lens(frame.camera, size, frame.focal_in_diagonals), cached


def _structure_from_motion(name: str, views: _Views, workshop: Workshop) -> Arrays:
    """COLMAP gets features and no files, so that not even a kill leaves images behind."""
    import pycolmap

    if len(views) < FEWEST_VIEWS:
        return {"views": np.empty(0, int)}
    pycolmap.logging.minloglevel, folder = int(pycolmap.logging.FATAL), workshop.writer.scratch
    pycolmap.set_random_seed(workshop.settings.seed)
    database, listed = folder / "colmap.db", folder / "pairs.txt"
    _write_features(views, database, workshop)
    pairs = _pairs([one for _, one in views], workshop)
    matching = pycolmap.FeatureMatchingOptions(num_threads=workshop.threads)
    for start in range(0, len(pairs), batch := 100):
        listed.write_text("".join(f"{a} {b}\n" for a, b in pairs[start : start + batch]))
        pycolmap.match_image_pairs(database, matching, pycolmap.ImportedPairingOptions(match_list_path=listed))
        workshop.progress("Matching views", min(start + batch, len(pairs)), len(pairs))
    with pycolmap.Database.open(database) as matched:
        kinds = [
            pycolmap.TwoViewGeometryConfiguration(one.config).name for one in matched.read_two_view_geometries()[1]
        ]
    if sum(kind.endswith("CALIBRATED") for kind in kinds) < IN_DEPTH_SHARE * len(kinds):
        raise SourceError(
            f"{name} cannot be reconstructed: the camera stays in one place, or sees only a flat surface. {ADVICE}"
        )

    options = pycolmap.IncrementalPipelineOptions(
        num_threads=workshop.threads,
        random_seed=workshop.settings.seed,
        extract_colors=False,
        min_model_size=FEWEST_VIEWS,
        ba_global_frames_ratio=1.4,
        ba_global_points_ratio=1.4,
        ba_global_max_refinements=2,
        constant_cameras={number for number, lens in enumerate(dict(views), 1) if lens.camera},
    )
    done = itertools.count(3)
    models = pycolmap.incremental_mapping(
        database,
        folder,
        folder / "models",
        options,
        next_image_callback=lambda: workshop.progress("Finding the poses", min(next(done), len(views)), len(views)),
    )
    if (model := max(models.values(), key=lambda one: one.num_reg_images(), default=None)) is None:
        return {"views": np.empty(0, int)}
    images = sorted((model.images[number] for number in model.reg_image_ids()), key=lambda image: int(image.name))
    ranges = [
        np.linalg.norm(point.xyz - model.images[point.track.elements[0].image_id].projection_center())
        for point in model.points3D.values()
    ]
    return {
        "views": np.array([int(image.name) for image in images]),
        "poses": invert(np.array([np.vstack([image.cam_from_world().matrix(), [0, 0, 0, 1]]) for image in images])),
        "lenses": np.array([model.cameras[image.camera_id].params[:4] for image in images]),
        "range": np.array(np.median(ranges)),
    }


def _write_features(views: _Views, path: Path, workshop: Workshop) -> None:
    import pycolmap

    options = pycolmap.FeatureExtractionOptions(sift=pycolmap.SiftExtractionOptions(max_num_features=MOST_FEATURES))
    extractor = pycolmap.FeatureExtractor.create(options)
    numbers = {lens: number for number, lens in enumerate(dict(views), 1)}
    with pycolmap.Database.open(path) as database:
        for lens, one in dict(views).items():
            diagonal = float(np.hypot(*one.size))
            guess = [(lens.focal_in_diagonals or 0.8) * diagonal, one.size[0] / 2, one.size[1] / 2, 0.0]
            model, parameters = to_colmap(one.camera) if one.camera else (_UNKNOWN_LENS, guess)
            camera = pycolmap.Camera(model=model.name, width=one.size[0], height=one.size[1], params=parameters)
            camera.has_prior_focal_length = bool(lens.camera or lens.focal_in_diagonals)
            database.write_camera(camera)
        for index, (lens, one) in enumerate(views):
            number = database.write_image(pycolmap.Image(name=str(index), camera_id=numbers[lens]))
            keypoints, descriptors = extractor.extract_from_uint8_array(
                cv2.cvtColor(one.read_image(), cv2.COLOR_RGB2GRAY)
            )
            database.write_keypoints(number, pycolmap.keypoints_to_matrix(keypoints))
            database.write_descriptors(number, descriptors)
            workshop.progress("Finding features", index + 1, len(views))


def _pairs(views: Sequence[CachedKeyframe], workshop: Workshop) -> list[tuple[int, int]]:
    network, numbers = workshop.network, np.arange(len(views))
    tokens = np.array(
        [network.describe(one.read_image(), one.camera, one.feature_map(network.backbone)).token for one in views]
    )
    apart = np.abs(numbers[:, None] - numbers)
    wanted = np.isin(apart, NEIGHBOURS)
    alike = np.argsort(np.where(wanted | (apart == 0), np.inf, -tokens @ tokens.T), axis=1)[:, :MOST_ALIKE]
    wanted[numbers[:, None], alike] = True
    return [(a, b) for a, b in np.argwhere(np.triu(wanted | wanted.T, 1)).tolist()]


def _upright(poses: Pose) -> Pose:
    """`map_from_model`. People hold a camera with its sides level, but tilt it up and down."""
    sideways, downs = poses[:, :3, 0], poses[:, :3, 1]
    up = unit(np.linalg.solve(sideways.T @ sideways / len(poses) + 0.01 * np.eye(3), -downs.mean(axis=0)))
    turn = compose(Rotation.align_vectors([[0, 0, 1]], [up])[0].as_matrix(), np.zeros(3))
    first = turn @ poses[0]
    return compose(np.eye(3), [0, 0, -first[2, 3]]) @ map_from_start(first, None) @ turn
