"""The images and their calibration, each on its own."""

import numpy as np

from dmt_loc_ros.core.errors import ImageError
from dmt_loc_ros.doctor.check import Check
from dmt_loc_ros.doctor.sample import Sample

_BLANK_CONTRAST = 4.0
_PLAUSIBLE_VIEW_DEG = (20.0, 150.0)
_RECALIBRATE = "calibrate the camera with camera_calibration, at the resolution in use"


def check_images(sample: Sample) -> Check:
    try:
        images = [frame.read_image() for frame in sample.frames]
        depths = [frame.read_depth() for frame in sample.frames if frame.read_depth]
    except ImageError as error:
        return Check(
            "error", "images", f"{error}. Such frames are skipped: replace the file, or fix the camera's driver"
        )
    if np.median([image.std() for image in images]) < _BLANK_CONTRAST:
        return Check("error", "images", "most images are blank: uncover the lens, add light or raise the exposure")
    distances = [np.median(depth[depth > 0]) for depth in depths if depth.any()]
    if depths and not (distances and 0.25 < np.median(distances) < 100):
        seen = f"typically {np.median(distances):.3f} m" if distances else "empty"
        fix = "check its unit (--depth-units-per-m for a folder), or build with --no-depth"
        return Check("warning", "images", f"depth is {seen}: {fix}")
    height, width = images[0].shape[:2]
    depth = f"{sample.with_depth} with depth" if sample.with_depth else "no depth"
    return Check("ok", "images", f"{sample.count} of {width}x{height} over {sample.seconds:.1f} s, {depth}")


def check_calibration(sample: Sample, required: bool) -> Check:
    camera = next((frame.camera for frame in sample.frames if frame.camera), None)
    if camera is None:
        fix = (
            f"{_RECALIBRATE}, and supply the CameraInfo or camera.yaml. Without it, builds and nodes need "
            "--tokens-only, and `dmt-loc localize` estimates the lens"
        )
        return Check("error" if required else "warning", "calibration", f"there is none that can be used: {fix}")
    right, bottom = camera.width - 1, camera.height - 1
    view_deg = np.degrees(np.ptp(np.arctan(camera.normalize(np.array([[0, camera.cy], [right, camera.cy]]))[:, 0])))
    corners = np.array([[0, 0], [right, 0], [0, bottom], [right, bottom]], dtype=np.float64)
    fisheye = camera.model == "equidistant"
    faults = {
        f"a field of view of {view_deg:.0f}° is unlikely": not fisheye
        and not _PLAUSIBLE_VIEW_DEG[0] < view_deg < _PLAUSIBLE_VIEW_DEG[1],
        f"the principal point ({camera.cx:.0f}, {camera.cy:.0f}) is far from the image's centre": (
            max(abs(camera.cx / camera.width - 0.5), abs(camera.cy / camera.height - 0.5)) > 0.2
        ),
        "the distortion model folds over before the corners": not fisheye and not camera.has_ray(corners).all(),
    }
    if found := [text for text, applies in faults.items() if applies]:
        return Check("warning", "calibration", f"{'; '.join(found)}: {_RECALIBRATE}")
    return Check("ok", "calibration", f"{'pinhole' if camera.is_pinhole else camera.model}, {view_deg:.0f}° wide")
