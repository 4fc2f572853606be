"""The step of a build that mends a run's camera set-up, or refuses the run and names the fault."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from dmt_loc_ros.core.correction import Correction
from dmt_loc_ros.core.mask import Mask
from dmt_loc_ros.core.progress import reporting
from dmt_loc_ros.core.settings import BuildSettings
from dmt_loc_ros.geometry import lens
from dmt_loc_ros.mapping.calibrate import gross_faults
from dmt_loc_ros.mapping.calibrate.conventions import require_metres
from dmt_loc_ros.mapping.calibrate.fixed_detail import find_fixed_detail, spread_out
from dmt_loc_ros.mapping.calibrate.self_calibration import Sample
from dmt_loc_ros.mapping.ingest.run import IngestedRun
from dmt_loc_ros.mapping.workshop import Workshop
from dmt_loc_ros.maps.contents import Finding
from dmt_loc_ros.maps.corrections import Corrections
from dmt_loc_ros.sources.masks import require_fit


def mend_cameras(
    recordings: list[list[IngestedRun]], known: Corrections, painted: Callable[[str], Mask | None], workshop: Workshop
) -> list[list[IngestedRun]]:
    """The longest run comes first, so that one which is too short to show a fault starts from what that found."""
    runs, mended = sorted((run for runs in recordings for run in runs), key=lambda run: -len(run.route)), {}
    for run in reporting(runs, "Checking the camera", workshop.progress):
        start = known.of(run.camera, run.names.camera, run.base_from_camera)
        mended[run] = mend_camera(run, start, painted(run.names.camera), workshop.settings)[0]
        known.add(mended[run].record.cameras[0], mended[run].correction)
    return [[mended[run] for run in runs] for runs in recordings]


def mend_camera(
    run: IngestedRun, known: Correction, painted: Mask | None, settings: BuildSettings
) -> tuple[IngestedRun, bool]:
    """The run with its correction noted, and whether the images overlap enough to judge the camera.

    `known` is what earlier runs found for the same camera. Raises SetupFault.
    """
    if len(run.calibrations) > 1:  # Structure from motion has calibrated each photo, and they share nothing to mend.
        return run.corrected(Correction(mask=painted)), False
    mask, notes = _mask(run, painted, known.mask)
    run = run.corrected(Correction(mask=mask)).noting(*notes)
    correction = known if settings.self_calibrate else Correction()
    sample = None if settings.tokens_only else Sample(run.route, correction)
    if sample and settings.self_calibrate:
        gross_faults.require_matrix_of_this_size(run, sample)
    if sample and sample.flow:
        terms = gross_faults.coarse_terms(run, sample, sample.flow)
        if run.base_from_camera is None:
            require_metres(run.name, sample.flow, sample.poses(terms))
        if settings.self_calibrate:
            solution = sample.solved(terms, run.fixed_mount)
            gross_faults.require_rigid_mount(run, sample, solution)
            correction = sample.corrected(solution, run.fixed_mount)
            if correction is not known:
                gross_faults.require_explained(run, sample, correction)
    run = run.corrected(replace(correction, mask=mask))
    return run.noting(*_describe(run)), bool(sample and sample.flow)


def _mask(run: IngestedRun, painted: Mask | None, known: Mask | None) -> tuple[Mask | None, list[Finding]]:
    if painted is not None:
        require_fit(painted, run.route[0].size)
    poses = np.array([keyframe.recorded_pose for keyframe in run.route])
    chosen = [index for index in spread_out(poses) if run.route[index].size == run.route[0].size]
    found = find_fixed_detail([run.route[index].read_image() for index in chosen], poses[chosen])
    if found is None:
        return painted or known, []
    mask = found.joined(painted)
    if painted is None or mask.share > 1.2 * painted.share:
        message = (
            f"{mask.share:.1%} of the image is ignored, since it holds detail that stays in place while the camera "
            "turns, such as the robot itself, text or dirt. `dmt-loc info --report` shows the mask"
        )
        return mask, [Finding(kind="mask", message=message)]
    return mask, []


def _describe(run: IngestedRun) -> list[Finding]:
    correction, found = run.correction, {}
    if run.camera and correction.camera:
        found["calibration"] = (
            f"the calibration does not fit the images, which show {lens.difference(run.camera, correction.camera)}. "
            "That is used instead, also for queries from this camera. To be exact, calibrate it again"
        )
    if offset_s := correction.time_offset_s:
        found["time_offset"] = (
            f"the images are stamped {abs(offset_s) * 1000:.0f} ms {'after' if offset_s < 0 else 'before'} they were "
            "taken. That is corrected, also for queries from this camera. Once its driver or clock is mended, "
            "turn correct_stamps off"
        )
    if correction.turned:
        found["mount"] = f"{_turn_in_words(correction)}. That is corrected, also for queries with this mount"
    return [Finding(kind=kind, message=message) for kind, message in found.items()]


def _turn_in_words(correction: Correction) -> str:
    yaw, pitch, roll = Rotation.from_matrix(correction.turn[:3, :3]).as_euler("YXZ", degrees=True)
    if abs(roll) > 60:
        return (
            f"the images are {'upside down' if abs(roll) > 135 else 'on their side'} compared with the camera's frame, "
            f"by {abs(roll):.0f}°, as when the driver flips them and TF still has the camera as it hangs"
        )
    return (
        f"the camera's mount is off: it really looks {abs(yaw):.1f}° further {'right' if yaw > 0 else 'left'} and "
        f"{abs(pitch):.1f}° further {'up' if pitch > 0 else 'down'}, and is rolled "
        f"{abs(roll):.1f}° {'clockwise' if roll > 0 else 'anticlockwise'}"
    )
