"""Covariance and acceptance for a tokens-only map, from its held-out queries."""

import numpy as np
import torch

from dmt_loc_ros.core.transforms import pose_error, separation
from dmt_loc_ros.localization.covariance import fit_error_model
from dmt_loc_ros.localization.token_pose import TokenPose, token_pose
from dmt_loc_ros.maps.contents import ErrorModel
from dmt_loc_ros.networks.pointing import Pointing
from dmt_loc_ros.networks.trainable.heads import pointing_table
from dmt_loc_ros.training.buffer import Buffer
from dmt_loc_ros.training.episodes import Episodes

LEAST_SUPPORT = 0.08
"""Views of unrelated scenes stay below this."""
WRONG_RANGES, WRONG_DEG = 0.4, 25.0
MARGIN = 1.25
"""A second pass differs more from the map than its held-out stretches do."""

_RAW = ErrorModel(covariance_scale=1.0, position_floor_m=0.0, rotation_floor_deg=0.0, gate={"support": 0.0})


def calibrate(buffer: Buffer, validation: Episodes) -> ErrorModel:
    """Ask for more support than held-out mistakes had, then fit the covariance to what passes."""
    answers, truths = _answers(buffer, validation), buffer.poses[validation.samples]
    poses, supports = np.stack([answer.pose for answer in answers]), np.array([answer.support for answer in answers])
    unambiguous = np.array([answer.reason is None for answer in answers])
    metres, degrees = separation(poses, truths)
    wrong = (metres > WRONG_RANGES * validation.alignment.range.mean(dim=1).cpu().numpy()) | (degrees > WRONG_DEG)
    needed = max(LEAST_SUPPORT, 1.05 * supports[wrong & unambiguous].max(initial=0.0))

    passed = unambiguous & (supports >= needed)
    covariances = np.stack([answer.covariance for answer in answers])
    fitted = fit_error_model(pose_error(poses, truths)[passed], covariances[passed], MARGIN)
    if not fitted.held_out:
        return fitted
    held_out = len(np.unique(buffer.sources[validation.samples[passed]]))
    return fitted.model_copy(update={"held_out": held_out, "gate": {"support": float(needed)}})


@torch.no_grad()
def _answers(buffer: Buffer, episodes: Episodes) -> list[TokenPose]:
    tables = pointing_table(episodes.predict(buffer.network.trainable), episodes.alignment).cpu().numpy()
    tokens = episodes.tokens.cpu().numpy()
    return [
        token_pose(
            buffer.poses[keyframes], Pointing.from_table(table), tokens[keyframes] @ tokens[sample], _RAW, "multi-view"
        )
        for sample, keyframes, table in zip(episodes.samples, episodes.keyframes, tables, strict=True)
    ]
