"""The views that the weights are fitted on. None of them is a query of a real scene or of a Gazebo world.

Real scenes give their map frames, with the keyframes near each hidden. The rendered sites give fresh views. Masking the
keyframes that saw a view's place turns it into a hard negative.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain
from pathlib import Path

import cv2
import degradations
import hard_site
import numpy as np
from folders import write_folder

from dmt_loc_ros import BuildSettings, Localizer, RuntimeSettings, build_map
from dmt_loc_ros.core.arrays import Array, Image, Pose
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.transforms import flattened, invert, planar_pose, separation, transform_points, unit, yaw_rad
from dmt_loc_ros.core.view import View
from dmt_loc_ros.demo import floorplan, robot, routes
from dmt_loc_ros.demo.drives import follow
from dmt_loc_ros.demo.recording import write_bag
from dmt_loc_ros.demo.surfaces import surfaces_of
from dmt_loc_ros.demo.world import World, building
from dmt_loc_ros.sources.opening import open_source

REAL = "kitchen", "street", "facade", "vicon", "cabinet", "walk"
INDOORS = "kitchen", "vicon", "cabinet"
WORLDS = "warehouse", "bookstore"
SCENES = *REAL, *WORLDS, "building"
"""The demo's building and the harder site share their rooms, so they count as one scene."""
DRIVES = {
    "demo": routes.MAPPED_ROUTE,
    "hall": [(1.3, 1.3), (4.6, 1.3), (4.6, 4.1), (1.3, 4.1), (1.3, 1.3)],
    "lounge": [(1.3, 4.1), (1.3, 7.3), (3.2, 7.3)],
}
"""Through the demo's building. The short ones leave most of its rooms unmapped, as a first drive may."""
PARTS = {world: [f"{world}_from_{first}" for first in (0, 40, 80)] for world in WORLDS}
PART_FRAMES, PART_SHARE = 25, 0.4
"""Maps of a fifth of a world's loop, and the share of its views that ask one. They seldom show that things repeat."""
POSTER_SHARES = 0.05, 0.85
"""Of the view."""


@dataclass(frozen=True)
class Sample:
    map: str
    condition: str
    views: list[View]
    truth: Pose | None
    """Of the first view's camera. None if that is not in this map's frame."""
    masks: dict[str, Array]
    """The keyframes that may take part, for each time that the views are asked."""
    other_floor: str = ""
    """A further map that is asked."""


class ViewSets:
    def __init__(self, data: Path, work: Path) -> None:
        """`work` holds what gazebo_views.py has rendered. Maps are built there, and later runs find them."""
        self._scenes, self._work = data / "scenes", work
        self._frames = cache(lambda scene: list(open_source(self._scenes / scene / "map").frames()))
        self.localizer = cache(lambda name: Localizer(self.map_of(name), runtime=RuntimeSettings(threads=1)))

    def of(self, scene: str, days: list[int]) -> Iterator[Sample]:
        rng = np.random.default_rng([*days, *scene.encode()])
        if scene in WORLDS:
            return chain.from_iterable(draw(scene, day, rng) for draw in (self._world, self._parts) for day in days)
        counts = {self._building: 300, self._rooms: 150, self._furniture: 200}
        if scene in REAL:
            counts = {partial(self._real, scene): 75, partial(self._moved_object, scene): 40 * (scene in INDOORS)}
        return (draw(rng) for draw, count in counts.items() for _ in range(count * len(days)))

    def map_of(self, name: str) -> Path:
        if name in (hard_site.GROUND, hard_site.UPPER):
            return hard_site.map_of(name, 2, self._work / "site")
        path, source = self._work / "maps" / name, self._scenes / name / "map"
        if not (path / "manifest.json").exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            if name in DRIVES:
                source = write_bag(follow(DRIVES[name]), self._work / f"{name}_bag")
            elif any(name in parts for parts in PARTS.values()):
                world, first = name.split("_from_")
                source = write_folder(self._work / name, self._frames(world)[int(first) :][:PART_FRAMES])
            build_map([source], path, BuildSettings(depth=False))
        return path

    def _real(self, scene: str, rng: np.random.Generator) -> Sample:
        frames, poses = self._frames(scene), self.localizer(scene).map.poses
        frame, other = (frames[index] for index in rng.integers(len(frames), size=2))
        image, truth = frame.read_image(), frame.map_from_camera
        stranger = self._frames(rng.choice([name for name in REAL if name != scene]))
        strange = cv2.resize(stranger[rng.integers(len(stranger))].read_image(), image.shape[1::-1])
        condition, change = self._change(strange, rng)
        if rng.random() < 0.4:  # Another day's light changes more than one thing.
            image = _relit(image, rng)
        if rng.random() < 0.25:
            behind, truth = (strange, None) if rng.random() < 0.5 else (image, truth)
            share, seed = rng.uniform(*POSTER_SHARES), int(rng.integers(1 << 30))
            pasted = degradations.poster if rng.random() < 0.5 else _reaching_out_of_view
            condition, image = "poster", pasted(behind, other.read_image(), share, seed)
        else:
            image = change(image)
        metres, degrees = separation(poses, frame.map_from_camera)
        ranks = np.argsort(np.argsort(metres / self.localizer(scene).map.spacing_m(0.5) + degrees / 5))
        held_out = ranks > rng.integers(max(min(len(poses) // 5, 9), 1))
        stretch = np.abs(np.arange(len(poses)) - rng.integers(len(poses))) <= len(poses) // 7
        view = View(np.ascontiguousarray(image), self.localizer(scene).corrected(frame).camera)
        masks = {"mapped": held_out, "part-mapped": held_out & stretch}
        if truth is not None:
            masks["masked"] = held_out & ~self._saw(scene, [view], truth)
        return Sample(scene, condition, [view], truth, masks)

    def _moved_object(self, scene: str, rng: np.random.Generator) -> Sample:
        """What a keyframe shows within a ball of the size of furniture, before another scene."""
        stored, frames = self.localizer(scene).map, self._frames(scene)
        keyframe = int(rng.integers(len(stored)))
        frame = min(frames, key=lambda one: abs(one.stamp - stored.stamps[keyframe]))
        camera, points = self.localizer(scene).corrected(frame).camera, stored.arrays(keyframe)["points"].astype(float)
        inside = np.linalg.norm(points - rng.choice(points), axis=1) < rng.uniform(0.3, 0.9)
        outline, image = cv2.convexHull(camera.project(points[inside]).astype(np.int32)), frame.read_image()
        shown = cv2.dilate(cv2.fillConvexPoly(np.zeros(image.shape[:2], np.uint8), outline, 1), np.ones((15, 15)))
        stranger = self._frames(rng.choice([name for name in INDOORS if name != scene]))
        behind = cv2.resize(stranger[rng.integers(len(stranger))].read_image(), image.shape[1::-1])
        view = View(np.where(shown[..., None] > 0, image, behind), camera)
        return Sample(scene, "moved object", [view], None, {"mapped": np.abs(np.arange(len(stored)) - keyframe) > 0})

    def _change(self, strange: Image, rng: np.random.Generator) -> tuple[str, Callable[[Image], Image]]:
        seed, severity = int(rng.integers(1 << 30)), rng.random()
        blurred = partial(degradations.motion_blur, pixels=round(4 + 20 * severity), seed=seed)
        changes = {
            "as recorded": lambda image: image,
            "blurred": blurred,
            "dark": lambda image: degradations.low_light(image, 2 ** (-3 - 6 * severity), seed),
            "lamp": lambda image: degradations.lamp(image, seed),
            "shadows": lambda image: degradations.shadows(image, seed),
            "night": lambda image: degradations.jpeg(
                degradations.lamp(blurred(degradations.shadows(image, seed)), seed), 30
            ),
            "overexposed": lambda image: degradations.exposed(image, 2 ** (1 + 3 * severity)),
            "hidden": lambda image: degradations.occlude(image, strange, 0.1 + 0.7 * severity, seed),
            "hemmed in": partial(_hemmed_in, strange=strange, rng=rng),
        }
        name = str(rng.choice(list(changes)))
        return name, changes[name]

    def _world(self, scene: str, day: int, rng: np.random.Generator) -> Iterator[Sample]:
        everything = np.ones(len(self.localizer(scene).map), dtype=bool)
        for frame in self._rendered(scene, day):
            views, truth, masks = (
                [View(frame.read_image(), frame.camera)],
                frame.map_from_camera,
                {"mapped": everything},
            )
            if rng.random() < 0.3:
                masks["masked"] = ~self._saw(scene, views, truth)
            yield Sample(scene, "changed" if day % 4 else "as mapped", views, truth, masks)

    def _parts(self, scene: str, day: int, rng: np.random.Generator) -> Iterator[Sample]:
        for frame in (frame for frame in self._rendered(scene, day) if rng.random() < PART_SHARE):
            name, views = str(rng.choice(PARTS[scene])), [View(frame.read_image(), frame.camera)]
            masks = {"part-mapped": np.ones(len(self.localizer(name).map), dtype=bool)}
            yield Sample(name, "changed" if day % 4 else "as mapped", views, frame.map_from_camera, masks)

    def _rendered(self, scene: str, day: int) -> Iterator[Frame]:
        folders = [self._work / scene / f"{kind}{day}" for kind in ("views", "furniture", "spins")]
        return (frame for folder in filter(Path.exists, folders) for frame in open_source(folder).frames())

    def _building(self, rng: np.random.Generator) -> Sample:
        """The demo's building as it was mapped, or a floor of the harder site on another day."""
        name = str(rng.choice(["demo", hard_site.GROUND, hard_site.UPPER]))
        base, mounts = _beside_a_route(name, rng), [robot.BASE_FROM_CAMERA]
        if name == "demo":
            floor, condition = name, "hidden" if rng.random() < 0.3 else "as mapped"
            images = [robot.photograph(base, rng, light=rng.uniform(0.7, 1.1))[0]]
            images = [robot.occluded(images[0], rng)] if condition == "hidden" else images
        else:
            floor = hard_site.UNMAPPED if rng.random() < 0.1 else name
            mounts += [robot.BASE_FROM_REAR_CAMERA] * (rng.random() < 0.4)
            day, later = hard_site.Day.drawn(floor, base[None], rng), base @ planar_pose(0, 0, rng.normal(0, 0.02))
            world, condition = day.world(0.0, base), "rearranged" if floor == name else "unmapped floor"
            images = [day.photograph(world, base @ mount, later @ mount, rng) for mount in mounts]
            if len(images) > 1 and rng.random() < 0.15:
                images[1] = robot.photograph(_beside_a_route("demo", rng), rng, world=another_building())[0]
        views = [View(image, robot.CAMERA, invert(mounts[0]) @ m) for image, m in zip(images, mounts, strict=True)]
        masks, truth = {"mapped": np.ones(len(self.localizer(name).map), dtype=bool)}, base @ mounts[0]
        if floor == name and floorplan.region(*base[:2, 3]) == "distinct" and rng.random() < 0.3:
            masks["masked"] = ~self._saw(name, views, truth)
        other = {hard_site.GROUND: hard_site.UPPER, hard_site.UPPER: hard_site.GROUND}.get(name, "")
        other = other if len(masks) == 1 and rng.random() < 0.6 else ""
        return Sample(name, condition, views, truth if floor == name else None, masks, other)

    def _rooms(self, rng: np.random.Generator) -> Sample:
        """A short drive's map, with furniture that has moved, or with a part of one of its views in another room."""
        name = str(rng.choice(["hall", "lounge"]))
        poses = self.localizer(name).map.poses @ invert(robot.BASE_FROM_CAMERA)
        near = poses[rng.integers(len(poses))] @ planar_pose(*rng.normal(0, [0.1, 0.1, 0.25]))
        base = flattened(near) if rng.random() < 0.5 else _beside_a_route("demo", rng)
        rooms = [hard_site.rearranged(room, base[None], rng, 0.4, 0.1) for room in floorplan.ROOMS]
        world, condition = World(surfaces_of(rooms), building().atlas), "rearranged"
        image = robot.photograph(base, rng, light=rng.uniform(0.7, 1.1), world=world)[0]
        if rng.random() < 0.3:
            shown = robot.photograph(flattened(poses[rng.integers(len(poses))]), rng)[0]
            condition, image = (
                "poster",
                degradations.poster(image, shown, rng.uniform(*POSTER_SHARES), int(rng.integers(1 << 30))),
            )
        elif rng.random() < 0.3:
            condition, image = "hidden", robot.occluded(image, rng)
        masks = {"mapped": np.ones(len(poses), dtype=bool)}
        return Sample(name, condition, [View(image, robot.CAMERA)], base @ robot.BASE_FROM_CAMERA, masks)

    def _furniture(self, rng: np.random.Generator) -> Sample:
        """A piece of furniture close ahead, as a keyframe saw it. If it has moved, the robot has moved with it."""
        name = str(rng.choice(list(DRIVES)))
        poses = self.localizer(name).map.poses @ invert(robot.BASE_FROM_CAMERA)
        while True:
            base = flattened(poses[rng.integers(len(poses))] @ planar_pose(*rng.normal(0, [0.2, 0.2, 0.2])))
            rooms = [hard_site.rearranged(room, base[None], rng, 0.25, 0.0) for room in floorplan.ROOMS]
            index = rng.choice([floorplan.ROOMS.index(room) for room in (floorplan.HALL, floorplan.LOUNGE)])
            item = rng.integers(len(rooms[index].furniture))
            old, new = (np.mean(own[index].furniture[item].footprint.corners, 0) for own in (floorplan.ROOMS, rooms))
            x, y, _ = transform_points(invert(base), np.array([[*old, 0]]))[0]
            base = planar_pose(*(new - old), 0) @ base
            if 2 * abs(y) < x < 2.2 and floorplan.is_free(*base[:2, 3], rooms=rooms):
                break
        world = World(surfaces_of(rooms), building().atlas)
        image = robot.photograph(base, rng, light=rng.uniform(0.7, 1.1), world=world)[0]
        masks = {"mapped": np.ones(len(poses), dtype=bool)}
        return Sample(name, "facing furniture", [View(image, robot.CAMERA)], base @ robot.BASE_FROM_CAMERA, masks)

    def _saw(self, name: str, views: list[View], truth: Pose) -> Array:
        """For each keyframe, whether it saw a part of these views from about the same side. Walls are ignored."""
        stored, saw = self.localizer(name).map, np.zeros(len(self.localizer(name).map), dtype=bool)
        for view in views:
            half_angle = np.arctan(view.camera.width / 2 / view.camera.fx)
            for keyframe, pose in enumerate(invert(truth @ view.body_from_camera) @ stored.poses):
                points = transform_points(pose, stored.arrays(keyframe)["points"][::4].astype(float))
                ours, theirs = unit(points), unit(points - pose[:3, 3])
                near = np.linalg.norm(points, axis=1) < 2.5 * np.linalg.norm(points - pose[:3, 3], axis=1)
                seen = (
                    near & (ours[:, 2] > np.cos(half_angle)) & (np.sum(ours * theirs, axis=1) > np.cos(np.radians(40)))
                )
                saw[keyframe] |= seen.sum() > 0.15 * len(seen)
        return saw


def _reaching_out_of_view(image: Image, picture: Image, share: float, seed: int) -> Image:
    """A picture over that share of the image, which hides one or two of its edges."""
    rng, size = np.random.default_rng(seed), np.array(image.shape[:2])
    sides = (size * np.sqrt(share)).astype(int)
    corner = (rng.permutation([rng.integers(2), np.clip(rng.uniform(-0.25, 1.25), 0, 1)]) * (size - sides)).astype(int)
    window, pasted = tuple(map(slice, corner, corner + sides)), image.copy()
    pasted[window] = picture[window]
    return pasted


def _hemmed_in(image: Image, strange: Image, rng: np.random.Generator) -> Image:
    """Between two or three things that stand close by, and reach into the view from its edges."""
    hidden, size = np.zeros(image.shape[:2], np.uint8), np.array(image.shape[1::-1])
    for angle in rng.uniform(0, 2 * np.pi, rng.integers(2, 4)):
        centre, axes = size * (0.5 + 0.55 * np.array([np.cos(angle), np.sin(angle)])), size * rng.uniform(0.4, 1.1, 2)
        cv2.ellipse(hidden, (centre.tolist(), axes.tolist(), rng.uniform(0, 180)), 1, -1)
    return np.where(hidden[..., None] > 0, strange, image)


def _relit(image: Image, rng: np.random.Generator) -> Image:
    """With another tone curve in each part of the image, another mix of the colours, and a softer lens."""

    def field(spread: float) -> Array:
        coarse = np.exp(rng.normal(0, spread, (rng.integers(2, 9), rng.integers(2, 12))))
        return cv2.resize(coarse, image.shape[1::-1], interpolation=cv2.INTER_CUBIC).clip(0.1)[..., None]

    severity, grey = rng.random(), rng.dirichlet(np.ones(3))
    mixed = (1 - severity) * image + severity * (image @ grey)[..., None]
    lit = 255 * (mixed / 255) ** field(0.6 * severity) * field(0.6 * severity)
    return cv2.GaussianBlur(lit, (0, 0), 0.1 + 3 * severity * rng.random()).clip(0, 255).astype(np.uint8)


@cache
def another_building() -> World:
    """In the same style as the demo's, and mapped nowhere."""
    return World(replace(one, seed=(one.seed[0] + 300, one.seed[1])) for one in surfaces_of(floorplan.ROOMS))


@cache
def _patrol(name: str, office: bool) -> Pose:
    route = routes.OFFICE_ROUTE if office else routes.MAPPED_ROUTE if name == "demo" else hard_site.ROUTE
    return routes.patrol(600, seed=5, route=route).map_from_base


def _beside_a_route(name: str, rng: np.random.Generator) -> Pose:
    poses, rooms = _patrol(name, rng.random() < 0.15), floorplan.ROOMS if name == "demo" else hard_site.rooms(name)
    while True:
        on_route = poses[rng.integers(len(poses))]
        x, y = on_route[:2, 3] + rng.uniform(-0.4, 0.4, 2)
        if floorplan.is_free(x, y, rooms=rooms):
            turn = rng.uniform(-1, 1) * (np.pi if rng.random() < 0.3 else np.radians(30))
            return planar_pose(x, y, yaw_rad(on_route) + turn)
