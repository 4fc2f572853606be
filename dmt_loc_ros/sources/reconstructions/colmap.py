"""A COLMAP model with its images. Its points are not read, since a map needs features of its own."""

from pathlib import Path

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.core.transforms import invert
from dmt_loc_ros.sources.collection import collection, scale_warnings
from dmt_loc_ros.sources.confined import inside
from dmt_loc_ros.sources.picture_source import PictureSource, Shot
from dmt_loc_ros.sources.reconstructions.colmap_files import Registered, read_cameras, read_images
from dmt_loc_ros.sources.track import pose_from_values

_KINDS = ".bin", ".txt"
_NAME_THE_IMAGES = "give the folder that really holds the images with --images"


def find_models(path: Path) -> list[Path]:
    """The folder of a model, from that or one of its files, or those of all the models in a project's folder."""
    if path.stem in ("cameras", "images", "points3D") and path.suffix in _KINDS:
        path = path.parent
    if _kind(path):
        return [path]
    found = (one for pattern in ("[0-9]*", "sparse", "sparse/[0-9]*") for one in sorted(path.glob(pattern)))
    return [inside(path, str(one.relative_to(path))) for one in found if _kind(one)]


def open_colmap(models: list[Path], settings: SourceSettings, *, poses: bool) -> PictureSource:
    """Opens the one with the most images, since they share no frame."""
    registered = {model: read_images(_file(model, "images")) for model in models}
    model, images = max(registered.items(), key=lambda entry: len(entry[1]))
    cameras, listing = read_cameras(_file(model, "cameras")), _file(model, "images")
    if not images:
        raise SourceError(f"{listing} lists no image")
    warnings = scale_warnings("a COLMAP model", settings) if poses else []
    if len(models) > 1:
        warnings.append(
            f"of {len(models)} COLMAP models, which share no frame, the largest is used: {model}, with {len(images)} "
            f"of their {sum(map(len, registered.values()))} images. For another, give its folder"
        )
    folder, shots = _image_folder(model, settings), []
    for image in images:
        if image.camera_id not in cameras:
            raise SourceError(f"{listing}: {image.name!r:.80} has the camera {image.camera_id}, which the model lacks")
        pose = _pose(image, settings, listing) if poses else None
        file = inside(folder, image.name, _NAME_THE_IMAGES)
        shots.append(Shot(0.0, file, cameras[image.camera_id], pose, name=image.name))
    return PictureSource(str(model), collection(shots), warnings)


def _file(model: Path, name: str) -> Path:
    return inside(model, f"{name}{_kind(model)}")


def _kind(folder: Path) -> str | None:
    """Of two copies, COLMAP too reads the binary one."""
    return next((k for k in _KINDS if (folder / f"cameras{k}").exists() and (folder / f"images{k}").exists()), None)


def _image_folder(model: Path, settings: SourceSettings) -> Path:
    if settings.images:
        return Path(settings.images).expanduser()
    for project in (model, *model.resolve().parents[:2]):
        if (project / "images").is_dir():
            return inside(project, "images", _NAME_THE_IMAGES)
    raise SourceError(f"there is no folder 'images' in {model} or the two folders above it: name it with --images")


def _pose(image: Registered, settings: SourceSettings, listing: Path) -> Pose:
    qw, qx, qy, qz, *shift = image.camera_from_world
    x, y, z = (value / settings.trajectory_units_per_m for value in shift)
    if (camera_from_world := pose_from_values(x, y, z, qx, qy, qz, qw)) is None:
        raise SourceError(f"{listing}: the pose of {image.name!r:.80} is not a finite position and a quaternion")
    return invert(camera_from_world)
