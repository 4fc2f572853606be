"""The selective scan as one Triton kernel. Importing this needs Triton, which comes with torch for CUDA on x86."""

import torch
import triton
import triton.language as tl
from torch import Tensor


def launch(inputs: Tensor, steps: Tensor, rates: Tensor, into: Tensor, out_of: Tensor) -> Tensor:
    batch, channels, length = inputs.shape
    outputs = torch.empty(inputs.shape, device=inputs.device)
    tensors = [tensor.contiguous() for tensor in (inputs, steps, rates, into, out_of)]
    block = triton.next_power_of_2(length)
    _scan[channels, batch](*tensors, outputs, channels, length, rates.shape[1], block, num_warps=1)
    return outputs


@triton.jit
def _chain(first_decay: tl.tensor, first_state: tl.tensor, decay: tl.tensor, state: tl.tensor) -> tuple:
    return first_decay * decay, first_state * decay + state


@triton.jit
def _scan(
    inputs: tl.tensor,
    steps: tl.tensor,
    rates: tl.tensor,
    into: tl.tensor,
    out_of: tl.tensor,
    outputs: tl.tensor,
    channels: tl.constexpr,
    length: tl.constexpr,
    states: tl.constexpr,
    block: tl.constexpr,
) -> None:
    """Each program scans one channel of one sequence."""
    channel, sequence = tl.program_id(0), tl.program_id(1)
    times = tl.arange(0, block)
    inside = times < length
    row = (sequence * channels + channel) * length + times
    step = tl.load(steps + row, mask=inside, other=0.0)
    drive = step * tl.load(inputs + row, mask=inside, other=0.0)
    total = tl.zeros([block], dtype=tl.float32)
    for state in tl.static_range(states):
        projection = (sequence * states + state) * length + times
        decay = tl.exp(step * tl.load(rates + channel * states + state))
        written = drive * tl.load(into + projection, mask=inside, other=0.0)
        _, hidden = tl.associative_scan((decay, written), 0, _chain)
        total += hidden * tl.load(out_of + projection, mask=inside, other=0.0)
    tl.store(outputs + row, total, mask=inside)
