"""One photo, or a folder of them."""

from functools import partial
from pathlib import Path

from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.sources.calibration import camera_in, turned_upright
from dmt_loc_ros.sources.collection import named_stamps, stamped
from dmt_loc_ros.sources.picture_source import PictureSource, Shot
from dmt_loc_ros.sources.pictures import focal_in_35_mm, picture_size, quarter_turns, read_picture
from dmt_loc_ros.sources.source import NoPoses

_READABLE = (".jpg", ".jpeg", ".png", ".ppm", ".pgm", ".bmp", ".tif", ".tiff", ".webp")
_UNREADABLE = (".heic", ".heif", ".avif", ".jxl", ".dng")
"""These are photos too, so that a message says why they give no pose."""
_FILM_DIAGONAL_MM = 43.27


def photos_at(path: Path) -> list[Path]:
    """Without hidden files, such as those that macOS puts beside each photo, and originals that have been converted."""
    files = [file for file in path.iterdir() if not file.name.startswith(".")] if path.is_dir() else [path]
    photos = [file for file in files if file.suffix.lower() in _READABLE + _UNREADABLE and file.is_file()]
    converted = {file.stem for file in photos if file.suffix.lower() in _READABLE}
    return [file for file in photos if file.suffix.lower() in _READABLE or converted.isdisjoint([file.stem, file.name])]


class PhotoSource(PictureSource):
    """Each is turned as a viewer shows it, and its calibration with it."""

    def __init__(self, path: Path, settings: SourceSettings, *, poses: bool) -> None:
        if poses:
            raise NoPoses(f"{path} holds photos without poses, which `dmt-loc build` and `dmt-loc localize` take")
        folder = path if path.is_dir() else path.parent
        camera, files = camera_in(folder, settings), stamped(file.name for file in photos_at(path))
        super().__init__(str(path), [Shot(stamp, folder / name, camera, name=name) for stamp, name in files], [])

    def require_same_count(self, last_stamp: float, trajectory: Path) -> None:
        """Where photos are numbered by their order, one too many or too few would shift all the later ones."""
        names = [shot.name for shot in self._shots]
        if named_stamps(names) is None and last_stamp != len(names) - 1:
            odd = next((f", {name} among them," for name in names if name.lower().endswith(_UNREADABLE)), "")
            raise SourceError(
                f"the {len(names)} photos of {self.name}{odd} are numbered 0 to {len(names) - 1} in the order of their "
                f"names, but {trajectory} ends at {last_stamp:.15g}, so they could get each other's poses: keep only "
                "the trajectory's photos in the folder, or name each after its timestamp"
            )

    def _frame(self, shot: Shot) -> Frame:
        if shot.camera is None:
            focal_mm, read = focal_in_35_mm(shot.image), partial(read_picture, shot.image, upright=True)
            return Frame(shot.stamp, read, focal_in_diagonals=focal_mm and focal_mm / _FILM_DIAGONAL_MM)
        size, tagged = picture_size(shot.image), quarter_turns(shot.image)
        camera, turns = turned_upright(shot.camera, size, tagged, self.warnings)
        camera = self._fitted(camera, (size[1], size[0]) if tagged % 2 else size, shot.image)
        return Frame(shot.stamp, partial(read_picture, shot.image, upright=bool(tagged)), camera, quarter_turns=turns)
