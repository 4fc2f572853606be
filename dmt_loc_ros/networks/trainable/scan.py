"""Mamba's selective scan, with the signature of `mamba_ssm`'s, on any device."""

import logging
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

Scan = Callable[[Tensor, Tensor, Tensor, Tensor, Tensor], Tensor]
"""Inputs and step sizes (B, D, L), decay rates (D, N), and the in and out projections (B, N, L), to (B, D, L)."""

_log = logging.getLogger(__name__)


def selective_scan_fn(
    u: Tensor,
    delta: Tensor,
    A: Tensor,
    B: Tensor,
    C: Tensor,
    D: Tensor | None = None,
    z: Tensor | None = None,
    delta_bias: Tensor | None = None,
    delta_softplus: bool = False,
    return_last_state: bool | None = False,
) -> Tensor:
    if return_last_state:
        raise NotImplementedError("this scan does not return its last state")
    inputs, steps = u.float(), delta.float()
    if delta_bias is not None:
        steps = steps + delta_bias[:, None]
    if delta_softplus:
        steps = functional.softplus(steps)
    outputs = (cuda_scan() if u.is_cuda else plain_scan)(inputs, steps, A.float(), B.float(), C.float())
    if D is not None:
        outputs = torch.addcmul(outputs, inputs, D[:, None])
    return (outputs if z is None else outputs * functional.silu(z)).to(u.dtype)


def plain_scan(inputs: Tensor, steps: Tensor, rates: Tensor, into: Tensor, out_of: Tensor) -> Tensor:
    """One step at a time, with the channels innermost."""
    drives, steps = ((tensor.permute(2, 0, 1)[:, :, None]).contiguous() for tensor in (inputs * steps, steps))
    state, rates, outputs = torch.zeros((), device=inputs.device), rates.T.contiguous(), []
    for step, drive, write, read in zip(steps, drives, into.permute(2, 0, 1), out_of.permute(2, 0, 1), strict=True):
        state = torch.addcmul(drive * write[..., None], state, torch.exp(step * rates))
        outputs.append((read[:, None] @ state)[:, 0])
    return torch.stack(outputs, dim=-1)


@cache
def cuda_scan() -> Scan:
    """The first of `mamba_ssm`'s kernel and our Triton kernel that runs here, else the plain scan."""
    ones = torch.ones(1, 8, 8, device="cuda")
    for scan in (mamba_ssm_scan, triton_scan):
        try:
            scan(ones, ones, -ones[0], ones, ones)
        except Exception as error:  # Not installed, built for another torch, or without a C compiler.
            _log.debug("%s is not usable: %r", scan.__name__, error)
        else:
            return scan
    _log.warning("neither mamba_ssm nor Triton works here, so MambaVision uses a slow scan")
    return plain_scan


def mamba_ssm_scan(inputs: Tensor, steps: Tensor, rates: Tensor, into: Tensor, out_of: Tensor) -> Tensor:
    from mamba_ssm.ops.selective_scan_interface import selective_scan_fn as fused

    return fused(inputs, steps, rates, into, out_of)


def triton_scan(inputs: Tensor, steps: Tensor, rates: Tensor, into: Tensor, out_of: Tensor) -> Tensor:
    from dmt_loc_ros.networks.trainable.scan_kernel import launch

    return launch(inputs, steps, rates, into, out_of)
