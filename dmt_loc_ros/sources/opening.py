"""Recognises a recording and opens it."""

from pathlib import Path

from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.sources import video_file
from dmt_loc_ros.sources.bags.bag import Bag
from dmt_loc_ros.sources.bags.bag_source import BagSource
from dmt_loc_ros.sources.bags.storage import storage_files
from dmt_loc_ros.sources.calibration import camera_in
from dmt_loc_ros.sources.confined import inside
from dmt_loc_ros.sources.datasets import cambridge, euroc, kitti, seven_scenes
from dmt_loc_ros.sources.final_poses import WithFinalPoses
from dmt_loc_ros.sources.folder import open_folder
from dmt_loc_ros.sources.photos import PhotoSource, photos_at
from dmt_loc_ros.sources.reconstructions import colmap, nerfstudio, rtabmap
from dmt_loc_ros.sources.rig import RigSource, camera_settings
from dmt_loc_ros.sources.source import NoPoses, Source

_DEFAULTS = SourceSettings()


def open_source(
    path: Path, settings: SourceSettings = _DEFAULTS, *, poses: bool = True, depth: bool = True, odometry: bool = False
) -> Source:
    """Open a rosbag, a data set, another tool's reconstruction, a video or photos.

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
    data_set = _data_set(path, poses, depth)
    if data_set is None and (bag := _bag(path, settings, poses, depth)):
        return bag
    if calibrated := data_set or _reconstruction(path, settings, poses, depth):
        if settings.calibration:
            raise SourceError(f"--calibration is for photos, videos, TUM folders and rosbags, and not for {path}")
        return calibrated
    if path.suffix.lower() in video_file.SUFFIXES and path.is_file():
        return _video(path, settings, poses)
    if photos_at(path):
        return PhotoSource(path, settings, poses=poses)
    raise SourceError(
        f"{path} is neither a rosbag (.mcap, .db3, .bag, or their folder), a TUM, EuRoC or KITTI odometry folder, "
        "a COLMAP model, a transforms.json, an RTAB-Map database (.db), a video, a photo, nor a folder of photos"
    )


def _data_set(path: Path, poses: bool, depth: bool) -> Source | None:
    if path.name in seven_scenes.SPLITS:
        return seven_scenes.open_seven_scenes(path, poses=poses, depth=depth)
    if path.name in cambridge.SPLITS:
        return cambridge.open_cambridge(path, poses=poses)
    for train, test in (seven_scenes.SPLITS, cambridge.SPLITS):
        if (path / train).exists():
            raise SourceError(
                f"{path} holds two splits: give {path / train} to build a map, or {path / test} to query it"
            )
    if camera := euroc.find_camera(path):
        return euroc.open_euroc(camera, poses=poses)
    if camera := kitti.find_camera(path):
        return kitti.open_kitti(camera, poses=poses)
    return None


def _bag(path: Path, settings: SourceSettings, poses: bool, depth: bool) -> Source | None:
    if not (storage_files(path) or path.name == "metadata.yaml" or (path / "metadata.yaml").exists()):
        return None
    cameras = camera_settings(settings)
    if len(cameras) > 1:
        if settings.calibration and len({camera_in(path, own) for own in cameras}) == 1:
            raise SourceError(f"{settings.calibration} calibrates one camera: give a rig a camchain with each topic")
        return RigSource(cameras, lambda own: BagSource(Bag(path), own, poses=poses, depth=depth))
    return BagSource(Bag(path), settings, poses=poses, depth=depth)


def _reconstruction(path: Path, settings: SourceSettings, poses: bool, depth: bool) -> Source | None:
    if (transforms := path if path.suffix == ".json" else path / nerfstudio.FILE).exists():
        return nerfstudio.open_nerfstudio(transforms, settings, poses=poses, depth=depth)
    if models := colmap.find_models(path):
        return colmap.open_colmap(models, settings, poses=poses)
    if path.suffix == rtabmap.SUFFIX and path.is_file():
        return rtabmap.RtabmapSource(path, settings, poses=poses, depth=depth)
    return None


def _video(path: Path, settings: SourceSettings, poses: bool) -> Source:
    video, trajectory = video_file.VideoFile(path, settings), path.with_suffix(".txt")
    if poses and not trajectory.is_file():
        raise NoPoses(
            f"{path} has no poses: put its camera's trajectory in {trajectory}, as 'timestamp tx ty tz qx qy qz qw'"
        )
    return WithFinalPoses(video, inside(path.parent, trajectory.name), settings) if poses else video
