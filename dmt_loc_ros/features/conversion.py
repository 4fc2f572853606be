"""Carries descriptors from one map's kind of feature to another's, for a merge."""

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.transforms import unit
from dmt_loc_ros.features.hybrid import BLOB, SIZE, Hybrid
from dmt_loc_ros.features.kind import FeatureKind
from dmt_loc_ros.features.matching import Described


def converted(described: Described, source: FeatureKind, target: FeatureKind) -> Array:
    """What the source's principal components left out is lost, so the result matches a little worse."""
    descriptors = described.descriptors
    if not isinstance(target, Hybrid):
        if isinstance(source, Hybrid):
            raise MapError("a map with SIFT features cannot take one with hybrid features: merge the other way round")
        return descriptors
    if not isinstance(source, Hybrid):
        return unit(target.reduced("blob", descriptors))
    blobs, result = described.families == BLOB, np.empty_like(descriptors)
    result[blobs] = target.reduced("blob", source.expanded("blob", descriptors[blobs]))
    for part, half in (("corner", slice(SIZE // 2)), ("context", slice(SIZE // 2, SIZE))):
        result[~blobs, half] = unit(target.reduced(part, source.expanded(part, unit(descriptors[~blobs, half]))))
    return unit(result)
