"""What was heard on the relocalizer's topics during the demo."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from dmt_loc_ros.core.transforms import planar_pose, separation
from dmt_loc_ros.demo.drives import TICK_HZ, Drive
from dmt_loc_ros.demo.recording import START_S

_FILE = "transcript.json"


@dataclass(frozen=True)
class Heard:
    stamp: float
    x: float
    y: float
    yaw_rad: float

    @property
    def seconds(self) -> float:
        """Since the drive began."""
        return self.stamp - START_S

    def tick(self, drive: Drive) -> int:
        return min(max(round(self.seconds * TICK_HZ), 0), len(drive) - 1)

    def error(self, drive: Drive) -> tuple[float, float]:
        """Metres and degrees from the truth."""
        metres, degrees = separation(planar_pose(self.x, self.y, self.yaw_rad), drive.map_from_base[self.tick(drive)])
        return float(metres), float(degrees)


class Transcript(BaseModel):
    fixes: list[Heard] = []
    seeds: list[Heard] = []
    amcl: list[Heard] = []
    states: list[tuple[float, str]] = []
    steered: list[Heard] = []
    """In place of AMCL, the base's pose by TF, whenever the node published its transform."""

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_text(self.model_dump_json(indent=1), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Transcript":
        return cls.model_validate_json((folder / _FILE).read_bytes())
