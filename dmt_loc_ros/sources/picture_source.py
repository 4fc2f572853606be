"""A list of picture files as a source. Folders and public data sets share it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from dmt_loc_ros.core.arrays import Depth, Image, Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.errors import ImageError, SourceError
from dmt_loc_ros.core.frame import Frame, FrameNames
from dmt_loc_ros.sources.calibration import fitted, scaling_note
from dmt_loc_ros.sources.pictures import File, fit_depth, picture_size, read_picture, same_shape
from dmt_loc_ros.sources.source import warn_once
from dmt_loc_ros.sources.track import MissingInput, Track


@dataclass(frozen=True)
class Shot:
    stamp: float
    image: File
    camera: Camera | None
    map_from_camera: Pose | None = None
    depth: File | None = None
    trajectory: Track | None = None
    """That the pose was taken from."""
    odometry: Track | None = None
    name: str = ""
    in_collection: bool = False


def along(track: Track, shots: list[Shot], path: Path, warnings: list[str]) -> list[Shot]:
    """Those that the trajectory from `path` has a pose for, with that pose."""
    posed, problem, images_at = [], None, Counter(shot.stamp for shot in shots)
    for shot in shots:
        try:
            if images_at[shot.stamp] > 1:
                raise MissingInput("several images have that stamp")
            posed.append(replace(shot, map_from_camera=track.at(shot.stamp), trajectory=track))
        except MissingInput as error:
            problem = problem or f"at {shot.stamp:.6f} s, {error}"
    if not posed:
        raise SourceError(
            f"no image has a pose in {path} ({problem}). "
            f"Images run from {shots[0].stamp:.3f} to {shots[-1].stamp:.3f} s "
            f"and poses from {track.stamps[0]:.3f} to {track.stamps[-1]:.3f} s: stamp both from one clock, in seconds"
        )
    if problem:
        warnings.append(f"skipped {len(shots) - len(posed)} of {len(shots)} images with no pose in {path}: {problem}")
    return posed


class PictureSource:
    """Checks the first readable picture at once, so that a fault of the whole folder is one early message."""

    def __init__(
        self,
        name: str,
        shots: Sequence[Shot],
        warnings: list[str],
        read_depth: Callable[[File], Depth] | None = None,
        names: FrameNames | None = None,
    ) -> None:
        self.name, self.warnings = name, warnings
        self.count: int | None = len(shots)
        self._shots, self._names = shots, names or FrameNames()
        shot, size = self._first_readable()
        self._read_depth = read_depth if self._depth_fits(size) else None
        self._frame(shot)

    def frames(self) -> Iterator[Frame]:
        for shot in self._shots:
            try:
                frame = self._frame(shot)
            except SourceError as error:
                frame = Frame(shot.stamp, partial(_fail, str(error)), shot.camera, map_from_camera=shot.map_from_camera)
            frame = replace(frame, names=self._names, odom_from_camera=_pose_at(shot.odometry, shot.stamp))
            frame = replace(frame, file=shot.name, in_collection=shot.in_collection)
            moves = shot.trajectory or shot.odometry
            yield replace(frame, at_offset=partial(_at_offset, frame, shot)) if moves else frame

    def _frame(self, shot: Shot) -> Frame:
        size = picture_size(shot.image)
        camera = shot.camera and self._fitted(shot.camera, size, shot.image)
        read_depth = (
            partial(_fitted_depth, self._read_depth, shot.depth, size) if shot.depth and self._read_depth else None
        )
        return Frame(shot.stamp, partial(read_picture, shot.image), camera, read_depth, shot.map_from_camera)

    def _fitted(self, camera: Camera, size: tuple[int, int], image: File) -> Camera:
        try:
            fitting = fitted(camera, size)
        except SourceError as error:
            raise ImageError(f"{image}: {error}") from None
        if fitting is not camera:
            warn_once(self.warnings, scaling_note(camera, size))
        return fitting

    def _first_readable(self) -> tuple[Shot, tuple[int, int]]:
        problem = None
        for shot in self._shots:
            try:
                return shot, picture_size(shot.image)
            except ImageError as error:
                problem = problem or error
        raise SourceError(f"none of the {len(self._shots)} images of {self.name} can be read: {problem}")

    def _depth_fits(self, size: tuple[int, int]) -> bool:
        problem = None
        for path in (shot.depth for shot in self._shots if shot.depth):
            try:
                width, height = picture_size(path)
            except ImageError as error:
                problem = problem or str(error)
                continue
            if same_shape((width, height), size):
                return True
            problem = f"{path} is {width}x{height}, so it is not aligned to the {size[0]}x{size[1]} images"
            break
        if problem:
            self.warnings.append(f"depth is not used: {problem}")
        return False


def _at_offset(frame: Frame, shot: Shot, offset_s: float) -> Frame | None:
    in_map, in_odom = (_pose_at(track, frame.stamp + offset_s) for track in (shot.trajectory, shot.odometry))
    if (in_map if shot.trajectory else in_odom) is None:
        return None
    return replace(frame, map_from_camera=in_map, odom_from_camera=in_odom)


def _pose_at(track: Track | None, stamp: float) -> Pose | None:
    try:
        return None if track is None else track.at(stamp)
    except MissingInput:
        return None


def _fitted_depth(read: Callable[[File], Depth], file: File, size: tuple[int, int]) -> Depth:
    return fit_depth(read(file), size)


def _fail(message: str) -> Image:
    raise ImageError(message)
