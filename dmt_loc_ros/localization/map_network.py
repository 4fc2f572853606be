"""The network that made a map's tokens, and the kind of feature that made its landmarks."""

from pydantic import ValidationError

from dmt_loc_ros.core.errors import MapError, ModelError
from dmt_loc_ros.core.settings import RuntimeSettings
from dmt_loc_ros.features.kind import FeatureKind
from dmt_loc_ros.features.registry import feature_kind
from dmt_loc_ros.maps.contents import FEATURE_TABLE
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.networks.config import NetworkConfig
from dmt_loc_ros.networks.network import TokenNetwork
from dmt_loc_ros.networks.opening import open_backbone, open_network


def load_feature_kind(stored: StoredMap) -> FeatureKind | None:
    """None for a tokens-only map."""
    return feature_kind(stored.info.features, stored.table(FEATURE_TABLE)) if stored.info.kind == "default" else None


def load_network(stored: StoredMap, runtime: RuntimeSettings, other: TokenNetwork | None = None) -> TokenNetwork:
    """Refuses other weights than the map's own, whose tokens would not compare. It shares the backbone of `other`."""
    try:
        config = NetworkConfig.model_validate(stored.info.network)
    except ValidationError as error:
        problem = error.errors()[0]
        raise MapError(f"{stored.path} describes an unknown network: {problem['loc']}: {problem['msg']}") from None
    if other and (other.config.backbone, other.config.patches) != (config.backbone, config.patches):
        raise MapError(f"{stored.path} has another backbone, or is of another kind, than the first floor's map")
    if not runtime.weights and (packed := stored.packed_weights).is_file() and not packed.is_symlink():
        runtime = runtime.model_copy(update={"weights": str(packed)})
    network = open_network(config, other.backbone if other else open_backbone(config, runtime), stored.heads())
    if network.backbone_sha256 != stored.info.backbone_sha256:
        raise ModelError(
            f"{stored.path} was built with other backbone weights (SHA-256 {stored.info.backbone_sha256[:12]}, "
            f"not {network.backbone_sha256[:12]}): point the setting 'weights' at those, or build the map again"
        )
    if network.tokenizer_sha256() != stored.info.tokenizer_sha256:
        raise MapError(f"the tokens in {stored.path} were not made by its own heads: build the map again")
    return network
