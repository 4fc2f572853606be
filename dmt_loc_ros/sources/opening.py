"""Recognises a recording and opens it."""

from pathlib import Path

from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.sources.bags.bag import Bag, storage_files
from dmt_loc_ros.sources.bags.bag_source import BagSource
from dmt_loc_ros.sources.datasets import cambridge, seven_scenes
from dmt_loc_ros.sources.folder import open_folder
from dmt_loc_ros.sources.rig import RigSource, camera_settings
from dmt_loc_ros.sources.source import Source

_DEFAULTS = SourceSettings()


def open_source(
    path: Path, settings: SourceSettings = _DEFAULTS, *, poses: bool = True, depth: bool = True, odometry: bool = False
) -> Source:
    """Open a rosbag, a TUM folder or a split of a public data set.

    With `poses`, every frame has `map_from_camera`: images without one are skipped and counted in the warnings.
    Without, poses in the map are never read, but the camera's mount and a bag's odometry still are. A folder's
    is read only with `odometry`.
    """
    try:
        return _open(Path(path), settings, poses, depth, odometry)
    except OSError as error:
        raise SourceError(f"cannot read {error.filename or path}: {error.strerror}") from None


def _open(path: Path, settings: SourceSettings, poses: bool, depth: bool, odometry: bool) -> Source:
    if not path.exists():
        raise SourceError(f"{path} does not exist")
    if (path / "rgb.txt").exists():
        return open_folder(path, settings, poses=poses, depth=depth, odometry=odometry)
    if path.name in seven_scenes.SPLITS:
        return seven_scenes.open_seven_scenes(path, poses=poses, depth=depth)
    if path.name in cambridge.SPLITS:
        return cambridge.open_cambridge(path, poses=poses)
    for train, test in (seven_scenes.SPLITS, cambridge.SPLITS):
        if (path / train).exists():
            raise SourceError(
                f"{path} holds two splits: give {path / train} to build a map, or {path / test} to query it"
            )
    if storage_files(path) or path.name == "metadata.yaml" or (path / "metadata.yaml").exists():
        cameras = camera_settings(settings)
        if len(cameras) > 1:
            return RigSource(cameras, lambda own: BagSource(Bag(path), own, poses=poses, depth=depth))
        return BagSource(Bag(path), settings, poses=poses, depth=depth)
    raise SourceError(f"{path} is neither a rosbag (.mcap, .db3, .bag, or their folder) nor a folder with rgb.txt")
