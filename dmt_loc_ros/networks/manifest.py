"""The backbones on offer, read from models/backbones.yaml."""

from functools import cache
from pathlib import Path
from typing import Literal

import yaml
from pydantic import BaseModel, ConfigDict

from dmt_loc_ros.core.errors import ModelError


class BackboneSpec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    family: Literal["dinov2", "mambavision"]
    source: str
    revision: str = "main"
    licence: str
    commercial: bool
    channels: int
    stride: int
    patches: int
    blocks: int = 0
    variant: str = ""


@cache
def backbone_specs() -> dict[str, BackboneSpec]:
    # In a checkout this file is a link to models/; an installed package holds a copy.
    entries = yaml.safe_load(Path(__file__).with_name("backbones.yaml").read_text(encoding="utf-8"))
    return {name: BackboneSpec(name=name, **entry) for name, entry in entries.items()}


def backbone_spec(name: str) -> BackboneSpec:
    specs = backbone_specs()
    if name.lower() not in specs:
        raise ModelError(f"unknown backbone '{name}': choose one of {', '.join(specs)}")
    return specs[name.lower()]
