"""A tree of transforms over time, with the lookup rules of tf2."""

import math
from dataclasses import dataclass

import numpy as np

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.transforms import invert
from dmt_loc_ros.sources.limits import MAX_TRANSFORM_DEPTH
from dmt_loc_ros.sources.track import MissingInput, Track

KEEP_S = 30.0


def frame_name(name: str) -> str:
    """ROS 1 wrote '/map' for 'map'."""
    return name.strip().lstrip("/")


@dataclass
class _Link:
    parent: str
    motion: Pose | Track


class TransformBuffer:
    """Keeps static transforms for good, and the last `keep_s` seconds of the others."""

    def __init__(self, keep_s: float = KEEP_S, longest_gap_s: float = math.inf) -> None:
        self._keep_s, self._longest_gap_s = keep_s, longest_gap_s
        self._links: dict[str, _Link] = {}
        self.second_parents: dict[str, tuple[str, str]] = {}
        """Frames that were given two parents, which a tree cannot hold. The later one counts."""

    def add(self, parent: str, child: str, stamp: float, pose: Pose, static: bool = False) -> None:
        """Record `parent_from_child`."""
        parent, child = frame_name(parent), frame_name(child)
        if not parent or not child or parent == child:
            return
        link = self._links.get(child)
        if link and link.parent != parent:
            self.second_parents.setdefault(child, (link.parent, parent))
        if static:
            self._links[child] = _Link(parent, pose)
            return
        track = link.motion if link and link.parent == parent else None
        if not isinstance(track, Track):
            track = Track(self._keep_s, self._longest_gap_s)
            self._links[child] = _Link(parent, track)
        track.add(stamp, pose)

    def clear(self) -> None:
        """Forget what moves. Static transforms are sent only once, so they stay."""
        self._links = {child: link for child, link in self._links.items() if not isinstance(link.motion, Track)}

    @property
    def frames(self) -> set[str]:
        return set(self._links) | {link.parent for link in self._links.values()}

    def moves(self, child: str) -> bool:
        """Whether the link above this frame is not static."""
        return child in self._links and isinstance(self._links[child].motion, Track)

    def ancestry(self, frame: str) -> list[str]:
        """The frame, its parent, and so on up to the root."""
        chain = [frame_name(frame)]
        while link := self._links.get(chain[-1]):
            if len(chain) > MAX_TRANSFORM_DEPTH:
                fault = "form a loop" if link.parent in chain else f"are more than {MAX_TRANSFORM_DEPTH} links deep"
                raise SourceError(f"the transforms above {chain[0]} {fault}: check the tree with tf2_tools view_frames")
            chain.append(link.parent)
        return chain

    def lookup(self, target: str, source: str, stamp: float | None = None) -> Pose:
        """`target_from_source` at a time, or at the latest time that all links cover. Raises MissingInput."""
        up, down = self._path(target, source)
        if stamp is None:
            stamp = self._latest(up + down) or 0.0
        try:
            return invert(self._compose(down, stamp)) @ self._compose(up, stamp)
        except MissingInput as error:
            raise MissingInput(f"no transform from {target} to {source} at {stamp:.3f} s: {error}") from None

    def latest_stamp(self, target: str, source: str) -> float | None:
        """The latest time that all links between two frames cover; None if all are static. Raises MissingInput."""
        up, down = self._path(target, source)
        return self._latest(up + down)

    def _path(self, target: str, source: str) -> tuple[list[str], list[str]]:
        """The frames below the nearest common ancestor, on the source's side and on the target's."""
        up, down = self.ancestry(source), self.ancestry(target)
        if up[-1] != down[-1]:
            unknown = [chain[0] for chain in (down, up) if chain[0] not in self.frames]
            why = (
                f"TF has no frame {' or '.join(unknown)}"
                if unknown
                else f"one hangs from {down[-1]}, one from {up[-1]}"
            )
            raise MissingInput(f"no transform from {target} to {source}: {why}")
        while up and down and up[-1] == down[-1]:
            up.pop()
            down.pop()
        return up, down

    def _latest(self, children: list[str]) -> float | None:
        motions = [self._links[child].motion for child in children]
        return min((motion.stamps[-1] for motion in motions if isinstance(motion, Track)), default=None)

    def _compose(self, children: list[str], stamp: float) -> Pose:
        pose = np.eye(4)
        for child in children:
            link = self._links[child]
            try:
                pose = (link.motion.at(stamp) if isinstance(link.motion, Track) else link.motion) @ pose
            except MissingInput as error:
                raise MissingInput(f"for {link.parent} -> {child}, {error}") from None
        return pose
