"""The cameras at the head of a VisualSFM reconstruction."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.sources.calibration import camera_matrix, checked_camera
from dmt_loc_ros.sources.tables import stream_lines
from dmt_loc_ros.sources.track import pose_from_values


@dataclass(frozen=True)
class NvmCamera:
    focal: float
    radial: float
    """It undistorts. To first order, its negative distorts."""
    map_from_camera: Pose | None = None

    def of_size(self, width: int, height: int) -> Camera:
        matrix = camera_matrix(self.focal, self.focal, (width - 1) / 2, (height - 1) / 2)
        return checked_camera(width, height, "plumb_bob", matrix, [-self.radial])


def read_nvm(path: Path) -> dict[str, NvmCamera]:
    """By the name of each image."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = filter(None, map(str.split, stream_lines(file)))
            if not next(lines)[0].startswith("NVM_V3"):
                raise ValueError("it does not start with NVM_V3")
            return {row[0]: _camera(*map(float, row[1:10])) for row in islice(lines, int(next(lines)[0]))}
    except (ValueError, TypeError, StopIteration, SourceError):
        raise SourceError(f"{path} is not a VisualSFM reconstruction (NVM_V3): download it again") from None


def _camera(
    focal: float, qw: float, qx: float, qy: float, qz: float, x: float, y: float, z: float, radial: float
) -> NvmCamera:
    """The rotation is from the world to the camera, but the position is the camera's in the world."""
    return NvmCamera(focal, radial, pose_from_values(x, y, z, -qx, -qy, -qz, qw))
