"""A place that one floor's map gave for a query, as a pose of the robot's body."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.estimate import Hypothesis
from dmt_loc_ros.core.transforms import invert
from dmt_loc_ros.localization.answer import Answer
from dmt_loc_ros.localization.places import Place
from dmt_loc_ros.tracking.floor import Floor


@dataclass(frozen=True, eq=False)
class Sighting:
    floor: Floor
    answer: Answer
    index: int
    camera_from_body: Pose

    @property
    def place(self) -> Place:
        return self.answer.places[self.index]

    @property
    def pose(self) -> Pose:
        return self.place.pose @ self.camera_from_body

    @property
    def hypothesis(self) -> Hypothesis:
        return replace(self.answer.hypothesis(self.index), floor=self.floor.name).moved(self.camera_from_body)

    def holds(self, floor: str, pose: Pose) -> bool:
        return floor == self.floor.name and self.place.holds(pose @ invert(self.camera_from_body))

    def looks_like(self, other: "Sighting") -> bool:
        return other is not self and other.place.fit.conclusive and self.place.fit.resembles(other.place.fit)


def sighting_at(sightings: Sequence[Sighting], floor: str, pose: Pose) -> Sighting | None:
    there = (sighting for sighting in sightings if sighting.holds(floor, pose))
    return max(there, key=lambda sighting: sighting.place.fit.support, default=None)
