"""What a few cheap features make of one pose that is known beforehand, with no network and no search."""

import numpy as np

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.estimate import Estimate, Reason
from dmt_loc_ros.core.view import View
from dmt_loc_ros.features.features import MIN_FEATURES, Features
from dmt_loc_ros.localization.answer import Answer, Reporting
from dmt_loc_ros.localization.correspondence import view_matchers
from dmt_loc_ros.localization.lens_check import check_lens
from dmt_loc_ros.localization.look_alikes import LookAlikes
from dmt_loc_ros.localization.places import MOST_ANCHORS, QUICK_ANCHORS, Place, PlaceSolver
from dmt_loc_ros.localization.proposal import anchors_by_support
from dmt_loc_ros.localization.scene import Keyframes, Scene


class BriefLook:
    """Its answers are None where it takes a whole query."""

    def __init__(self, keyframes: Keyframes, scene: Scene, view: View, stamp: float, pose: Pose) -> None:
        assert view.camera is not None
        self._keyframes, self._scene, self._view, self._stamp, self._pose = keyframes, scene, view, stamp, pose
        self._upright = scene.kind.coarse(view.image, view.camera).outside(view.mask)

    def confirmation(self, look_alikes: LookAlikes) -> Answer | None:
        """Of someone else's pose. The view has to fit all over, and have no look-alike."""
        found = self._near(self._upright, None, QUICK_ANCHORS)
        whole = found and found[0].fit.conclusive and found[0].fit.reaches_the_rim
        return self._answer(*found) if found and whole and not any(look_alikes.rivals(*found)) else None

    def tracking(self, floor: Features | None) -> Answer | None:
        """Of the belief's own pose, with which it is enough to agree. `floor` is as detected."""
        features = self._upright
        if floor is not None:
            features = features.joined(self._scene.kind.describe_blobs(floor).outside(self._view.mask))
        found = self._near(features, self._view.ground_from_body, MOST_ANCHORS)
        return self._answer(*found) if found and found[0].agrees else None

    def _near(self, features: Features, mount: Pose | None, anchors: int) -> tuple[Place, PlaceSolver] | None:
        if len(features) < MIN_FEATURES:
            return None
        matchers = view_matchers([(features, self._view.body_from_camera)], self._scene)
        solver = PlaceSolver(matchers, self._scene, np.ones(len(self._scene.poses), dtype=bool), mount, anchors)
        return (place, solver) if (place := solver.near(self._pose)) else None

    def _answer(self, place: Place, solver: PlaceSolver) -> Answer | None:
        error_model = self._keyframes.info.calibration
        lens = check_lens(self._view, solver.views[0], place.pose, place.anchors, error_model)
        guess = Estimate(
            self._stamp, Reason.UNCONFIRMED, anchors=anchors_by_support(place.support, self._keyframes.stamps)
        )
        reporting = Reporting(solver, error_model, {})
        return None if lens.mended else Answer(guess, [place], reporting=reporting, lens_doubt=lens.covariance)
