"""AWS RoboMaker's small warehouse and bookstore (MIT-0), as current Gazebo takes them. Run it in Gazebo's ENV."""

import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import trimesh
from scipy import ndimage
from scipy.spatial.transform import Rotation

REACH_M, CELL_M, ROBOT_RADIUS_M = 12.5, 0.05, 0.22
"""A floor plan reaches that far from the origin."""
STEP_M = 0.01
"""Between the rows of a path, each of which is x, y and yaw."""
IN_THE_WAY_M = 0.06, 0.7

_FILES = {"warehouse": "small_warehouse.world", "bookstore": "bookstore.world"}
_FLOORS_M = {"warehouse": 0.0342, "bookstore": 0.0}
_LOOPS = {
    "warehouse": [[1.5, 1.5, 0.9, 0.9, -3.65, -3.65, -1.3, -0.3], [-7.4, 0.5, 2.5, 6.85, 6.85, -9.3, -9.25, -8.3]],
    "bookstore": [
        [0, -0.05, -0.7, -3, -7.1, -7.1, -5.5, -5.4, -3, -2.2, 3.9, 3.85, 1.3],
        [-0.6, 3.5, 4.7, 6.2, 6.3, -0.9, -1.2, -3, -3.1, -6.3, -6.2, -3, -2.9],
    ],
}
"""The x and the y of the corners of the mapped route."""
_ROUNDING_M = 0.45
_MOVABLE = re.compile("Bucket|Cluttering|DeskC|PalletJack|TrashCan|Bicycle|Chair|Holder")
_MOVED_SHARE, _MOVED = 0.3, np.array([1.5, 1.5, 0, 0, 0, 0.3])


@dataclass(frozen=True)
class Prop:
    visual: Path
    collision: Path
    pose: np.ndarray
    """x, y, z, roll, pitch and yaw."""

    @property
    def movable(self) -> bool:
        return bool(_MOVABLE.search(self.visual.name))


@dataclass(frozen=True)
class World:
    name: str
    props: list[Prop]
    lights: list[ElementTree.Element]

    @classmethod
    def read(cls, data: Path, name: str) -> "World":
        """With its floor at a height of zero. A model whose mesh is missing is left out."""
        folder = data.absolute() / "worlds" / name
        # The originals have their ceilings in comments, so that Gazebo's window can look in.
        comments = re.compile(r"<!--(.*?)-->", re.DOTALL)
        text = (folder / "worlds" / _FILES[name]).read_text()
        text = comments.sub(lambda one: one[1] if re.match(r"\s*<model name=.\w*Ceiling", one[1]) else "", text)
        world = ElementTree.fromstring(text)[0]
        for light in world.findall("light"):
            light.find("pose").attrib.clear()
            for shadows in light.iter("cast_shadows") if world.findtext("scene/shadows") == "false" else ():
                shadows.text = "false"
        props = [_prop(model, folder / "models", _FLOORS_M[name]) for model in world.findall("model")]
        return cls(name, [prop for prop in props if prop.visual.exists()], world.findall("light"))

    def on_day(self, day: int) -> tuple["World", np.random.Generator]:
        """With that day's random numbers. Every fourth, from 0, is as mapped. On others, furniture and light differ."""
        rng = np.random.default_rng([day, *self.name.encode()])
        if day % 4 == 0:
            return self, rng
        props = [
            replace(one, pose=one.pose + rng.uniform(-1, 1, 6) * _MOVED)
            if one.movable and rng.random() < _MOVED_SHARE
            else one
            for one in self.props
        ]
        lights, tint = (
            [ElementTree.fromstring(ElementTree.tostring(one)) for one in self.lights],
            rng.uniform(0.8, 1.2, 3),
        )
        for colour in (one for light in lights for one in light.iter("diffuse")):
            dimmed = np.array(colour.text.split()[:3], float) * tint * rng.uniform(0.1, 1.4)
            colour.text = "{:.3f} {:.3f} {:.3f} 1".format(*dimmed.clip(0, 1))
        return World(self.name, props, lights), rng

    def route(self) -> np.ndarray:
        corners = np.transpose(_LOOPS[self.name])
        outline = evenly(np.vstack([corners, corners[:1]]))[:, :2]
        return evenly(ndimage.gaussian_filter1d(outline, _ROUNDING_M / STEP_M, axis=0, mode="wrap"))

    def clearance_m(self) -> np.ndarray:
        """From each cell [x, y] to the nearest thing that is in a robot's way."""
        free = np.ones([round(2 * REACH_M / CELL_M)] * 2, dtype=bool)
        for prop in self.props:
            points = _surface(prop.visual) @ Rotation.from_euler("xyz", prop.pose[3:]).as_matrix().T + prop.pose[:3]
            in_the_way = (np.digitize(points[:, 2], IN_THE_WAY_M) == 1) & (np.abs(points[:, :2]).max(axis=1) < REACH_M)
            free[cells(points[in_the_way])] = False
        return ndimage.distance_transform_edt(free, CELL_M)


def cells(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    x, y = ((positions[..., axis] + REACH_M) / CELL_M for axis in (0, 1))
    return x.astype(int), y.astype(int)


def evenly(positions: np.ndarray) -> np.ndarray:
    """The path along them."""
    points = positions[:, :2] @ [1, 1j]
    metres = np.cumsum(np.abs(np.diff(points, prepend=points[0])))
    points = np.interp(np.arange(0, metres[-1], STEP_M), metres, points)
    return np.column_stack([points.real, points.imag, np.unwrap(np.angle(np.gradient(points)))])


def beside(path: np.ndarray, left_m: np.ndarray | float) -> np.ndarray:
    offsets = 1j * left_m * np.exp(1j * path[:, 2])
    return path + np.column_stack([offsets.real, offsets.imag, np.zeros(len(path))])


def wheel_odometry(path: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Its distances are 2% off. Its heading drifts by 0.15° a metre, and wanders by 1° for each root metre."""
    scale, drift = 1 + 0.02 * rng.choice([-1, 1]), 0.15 * rng.choice([-1, 1])
    errors = (
        np.radians(np.cumsum(np.append(0, rng.normal(drift * STEP_M, np.sqrt(STEP_M), len(path) - 1)))) - path[0, 2]
    )
    points = path[:, :2] @ [1, 1j]
    points = scale * np.cumsum(np.diff(points, prepend=points[0]) * np.exp(1j * errors))
    return np.column_stack([points.real, points.imag, path[:, 2] + errors])


def _prop(model: ElementTree.Element, models: Path, floor_m: float) -> Prop:
    name = model.findtext("include/uri").strip().rpartition("/")[2]
    # Not every one of these files is well-formed XML.
    text = (models / name / "model.sdf").read_text()
    uris = (text[text.index(f"<{part}") :].partition("<uri>")[2].partition("<")[0] for part in ("visual", "collision"))
    visual, collision = (models / uri.partition("://")[2].removeprefix("models/") for uri in uris)
    pose = np.array(model.findtext("pose").split(), float)
    pose[2] -= floor_m
    if "_Ball_" in name:  # The world places a sphere by its middle, but the mesh stands on its origin.
        pose[2:] = 0
    return Prop(visual, collision, pose)


@cache
def _surface(mesh: Path) -> np.ndarray:
    """Points all over it, about two in each cell."""
    unit_m = float(next(one for one in ElementTree.parse(mesh).iter() if one.tag.endswith("unit")).get("meter"))
    triangles = unit_m * np.concatenate([part.triangles for part in trimesh.load_scene(mesh).dump()])
    whole = trimesh.Trimesh(**trimesh.triangles.to_kwargs(triangles), process=False)
    return trimesh.sample.sample_surface(whole, min(100 + int(2 * whole.area / CELL_M**2), 600_000), seed=0)[0]
