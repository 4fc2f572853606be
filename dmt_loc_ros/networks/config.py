"""The shape of a map's network."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from dmt_loc_ros.core.errors import SettingsError
from dmt_loc_ros.core.settings import BuildSettings
from dmt_loc_ros.networks.manifest import backbone_spec

Part = Literal["rectifier", "sksa", "spatial", "frequency", "channel", "alignment", "cmp", "ssg"]

PAPER_BACKBONE = "mambavision-l-21k"
PROPOSING_PATCHES = 130
"""Enough for a default map, whose tokens only propose anchors. A query is a third quicker than with 192."""
TOKENS_ONLY_REMATCHES = 2
"""A default map needs none: they sharpen a pose that its local features replace."""


class NetworkConfig(BaseModel):
    """Stored in every map. The bounds keep a stranger's map from asking for unbounded memory."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    backbone: str = "dinov2-small"
    patches: int = Field(default=192, ge=16, le=1200)
    """Most patches in the backbone's feature map."""
    anchors: int = Field(default=10, ge=1, le=100)
    """k."""
    pointer_layers: int = Field(default=2, ge=1, le=8)
    """τ."""
    pointer_width: int = Field(default=64, ge=8, le=1568, multiple_of=8)
    regressor_width: int = Field(default=128, ge=8, le=2048)
    rematches: int = Field(default=0, ge=0, le=8)
    """How often the alignment matches the cells again, guided by the motion that it has found."""
    without: tuple[Part, ...] = ()
    """Parts that are switched off, for ablations."""


def network_config(settings: BuildSettings) -> NetworkConfig:
    spec = backbone_spec(settings.backbone)
    rematches = TOKENS_ONLY_REMATCHES if settings.tokens_only else 0
    if settings.preset == "default":
        patches = spec.patches if settings.tokens_only else min(spec.patches, PROPOSING_PATCHES)
        return NetworkConfig(backbone=spec.name, patches=patches, rematches=rematches)
    if spec.name == BuildSettings().backbone:
        spec = backbone_spec(PAPER_BACKBONE)
    if spec.family != "mambavision":
        raise SettingsError(f"the paper preset needs a MambaVision backbone, not {spec.name}: drop one of the two")
    patches = (640 // spec.stride) * (480 // spec.stride)
    return NetworkConfig(
        backbone=spec.name,
        patches=patches,
        pointer_layers=6,
        pointer_width=1536,
        regressor_width=1024,
        rematches=rematches,
    )
