"""Queries and maps of generated points, for the part of a query that follows retrieval."""

from dataclasses import dataclass

import numpy as np

from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.transforms import invert, transform_points, unit
from dmt_loc_ros.features.features import Features
from dmt_loc_ros.features.kind import FeatureKind
from dmt_loc_ros.features.landmarks import Landmarks
from dmt_loc_ros.localization.correspondence import view_matchers
from dmt_loc_ros.localization.landmark_index import LandmarkIndex
from dmt_loc_ros.localization.look_alikes import LookAlikes
from dmt_loc_ros.localization.places import PlaceSolver
from dmt_loc_ros.localization.scene import Scene
from dmt_loc_ros.localization.search import find_places

PINHOLE = Camera(width=600, height=400, fx=500, fy=500, cx=299.5, cy=199.5)
SIGMA_PX = 0.5


class Plain(FeatureKind):
    """Descriptors that are stored as signed bytes."""

    name, ratios, chance_rates, code_bytes = "plain", (0.85,), (0.01,), 48

    @staticmethod
    def detect(image, camera):
        raise NotImplementedError

    def coarse(self, image, camera):
        raise NotImplementedError

    def encode(self, described):
        return np.round(127 * described.descriptors).astype(np.int8).view(np.uint8)

    def decode(self, codes):
        return np.zeros(len(codes), np.uint8), unit(codes.view(np.int8).astype(np.float32))


@dataclass(frozen=True)
class Patch:
    """Points in the query's frame, with their descriptors."""

    points: np.ndarray
    descriptors: np.ndarray

    def __add__(self, other):
        return Patch(np.vstack([self.points, other.points]), np.vstack([self.descriptors, other.descriptors]))

    def __getitem__(self, keep):
        return Patch(self.points[keep], self.descriptors[keep])

    def seen_from(self, pose):
        return Patch(transform_points(invert(pose), self.points), self.descriptors)


def patch(seed, left, right, count=150, top=0.0, bottom=1.0, camera=PINHOLE):
    """It fills a box, whose edges are shares of the image's width and height."""
    rng = np.random.default_rng(seed)
    pixels = rng.uniform([left, top], [right, bottom], (count, 2)) * (camera.width - 1, camera.height - 1)
    points = camera.bearings(pixels[camera.has_ray(pixels)])
    points *= rng.uniform(2, 4, (len(points), 1))
    return Patch(points, unit(rng.standard_normal((len(points), Plain.code_bytes), dtype=np.float32)))


def features_of(seen, camera=PINHOLE):
    count = len(seen.points)
    pixels = camera.project(seen.points) + np.random.default_rng(9).normal(0, SIGMA_PX / 2, (count, 2))
    pixels = np.clip(pixels, 0, (camera.width - 1, camera.height - 1))
    grey = np.empty((camera.height, camera.width))
    return Features.found(camera, grey, pixels, np.full(count, SIGMA_PX), seen.descriptors)


class GeneratedMap:
    def __init__(self, keyframes, learned=()):
        self.poses, self._patches = np.array([pose for pose, _ in keyframes]), [seen for _, seen in keyframes]
        self.learned = np.isin(np.arange(len(keyframes)), learned)

    def spacing_m(self, quantile):
        return 0.1

    def arrays(self, keyframe):
        seen = self._patches[keyframe]
        count = len(seen.points)
        geometry = np.zeros((count, 2)), seen.points, np.full(count, 0.01), 10_000 * keyframe + np.arange(count)
        return Landmarks(*geometry, np.zeros(count, np.uint8), seen.descriptors).to_arrays(Plain())


def searched(views, keyframes, *, retrieved=None, look_alikes=(), learned=(), vote=False, mount=None):
    """For views (features, body_from_camera) and keyframes (pose, patch). Retrieval gives the first `retrieved`."""
    scene = Scene(GeneratedMap(keyframes, learned), Plain())
    solver = PlaceSolver(view_matchers(views, scene), scene, np.ones(len(keyframes), dtype=bool), mount)
    ranked = list(range(len(keyframes)))[:retrieved]
    return find_places(solver, ranked, LookAlikes(look_alikes, scene), index=LandmarkIndex(scene) if vote else None)
