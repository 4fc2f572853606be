"""Importing NVIDIA's `mambavision` package, whose own dependency `mamba_ssm` cannot be imported without CUDA."""

import importlib
import sys
import types
import warnings
from functools import cache

import torch

from dmt_loc_ros.core.errors import ModelError
from dmt_loc_ros.networks.trainable import scan

INSTALL = "tools/setup_mambavision.sh VENV, or: pip install timm einops && pip install --no-deps mambavision==1.2.0"
_SCAN_MODULE = "mamba_ssm.ops.selective_scan_interface"


@cache
def import_mambavision() -> types.ModuleType:
    """The module with the constructors, wired to our scan."""
    hidden = sys.modules.get(_SCAN_MODULE)
    sys.modules[_SCAN_MODULE] = scan
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)  # It imports timm by its old names.
            _import_torchvision()
            module = importlib.import_module("mambavision.models.mamba_vision")
    except (ImportError, RuntimeError) as error:
        raise ModelError(f"MambaVision cannot be imported ({error}). Install it with {INSTALL}") from error
    finally:
        del sys.modules[_SCAN_MODULE]
        if hidden is not None:
            sys.modules[_SCAN_MODULE] = hidden
    vars(module)["selective_scan_fn"] = scan.selective_scan_fn
    return module


def _import_torchvision() -> None:
    """timm imports torchvision, which fails beside a torch it was not compiled for, over two unused operators."""
    try:
        importlib.import_module("torchvision")
    except RuntimeError as error:
        if "torchvision::nms" not in str(error):
            raise
        for name in ("nms", "qnms"):
            torch.library.define(f"torchvision::{name}", "(Tensor dets, Tensor scores, float iou_threshold) -> Tensor")
        for name in [name for name in sys.modules if name.startswith("torchvision.")]:
            del sys.modules[name]
        importlib.import_module("torchvision")
