"""Training under torchrun: workers share the encoding and average their gradients. Alone, all of this is a no-op."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, distributed

from dmt_loc_ros.core.settings import RuntimeSettings
from dmt_loc_ros.networks.device import choose_device


@contextmanager
def joined(runtime: RuntimeSettings) -> Iterator[RuntimeSettings]:
    """Join torchrun's group, if there is one, and give the runtime with this worker's own GPU."""
    if "LOCAL_RANK" not in os.environ:
        yield runtime
        return
    on_gpu = choose_device(runtime.device) != "cpu"
    if on_gpu:
        runtime = runtime.model_copy(update={"device": f"cuda:{os.environ['LOCAL_RANK']}"})
        torch.cuda.set_device(choose_device(runtime.device))
    distributed.init_process_group("cpu:gloo,cuda:nccl" if on_gpu else "gloo")
    try:
        yield runtime
        distributed.barrier()  # A worker that exits while gloo's thread still holds a tensor aborts.
    finally:
        distributed.destroy_process_group()


def count() -> int:
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if count() > 1 else 0


def agree(decision: bool) -> bool:
    """Wait for every worker. True if all of them decided so."""
    votes = torch.tensor([float(decision)])
    if count() > 1:
        distributed.all_reduce(votes)
    return votes.item() == count()


def average_gradients(parameters: Sequence[Tensor]) -> None:
    if count() == 1:
        return
    for gradient in (parameter.grad for parameter in parameters if parameter.grad is not None):
        distributed.all_reduce(gradient)
        gradient /= count()
