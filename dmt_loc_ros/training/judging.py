"""Whether a trained stage earns its place."""

import numpy as np
from torch import Tensor

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.training import workers

STANDARD_ERRORS = 1.5


def beats(after: Tensor, before: Tensor, samples: Array) -> bool:
    """True if held-out costs fell by more than chance would explain. Episodes of one sample count as one."""
    _, group, sizes = np.unique(samples, return_inverse=True, return_counts=True)
    gains = np.bincount(group, (before - after).cpu().numpy()) / sizes
    return workers.agree(bool(gains.mean() > STANDARD_ERRORS * gains.std() / np.sqrt(max(len(gains) - 1, 1))))
