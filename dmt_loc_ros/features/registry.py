"""The kinds of feature that a map may name."""

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.features.hybrid import Hybrid
from dmt_loc_ros.features.kind import FeatureKind
from dmt_loc_ros.features.sift import Sift

KINDS: dict[str, type[FeatureKind]] = {Hybrid.name: Hybrid, Sift.name: Sift}
DEFAULT_KIND = Hybrid


def feature_kind(name: str, table: dict[str, Array]) -> FeatureKind:
    if name not in KINDS:
        raise MapError(f"the map has features of the kind {name!r}, which this version lacks: upgrade dmt_loc_ros")
    return KINDS[name](table)
