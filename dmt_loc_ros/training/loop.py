"""The optimisation loop that every stage shares."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from dmt_loc_ros.core.progress import Progress
from dmt_loc_ros.networks.weights import read_weights
from dmt_loc_ros.training import workers
from dmt_loc_ros.training.files import save_tensors

WEIGHT_DECAY = 1e-4
CHECKPOINT_SECONDS = 20.0

Groups = Sequence[tuple[Sequence[Tensor], float]]
"""Parameters, with their peak learning rate."""


@dataclass(frozen=True)
class Loop:
    """Adam with warm-up, cosine decay and clipping. Run again on the same folder, it continues where it was."""

    folder: Path
    seed: int
    progress: Progress

    def optimise(self, stage: str, groups: Groups, loss: Callable[[np.random.Generator], Tensor], steps: int) -> None:
        parameters = [parameter for group, _ in groups for parameter in group]
        optimiser = torch.optim.Adam(
            [{"params": group} for group, _ in groups], weight_decay=WEIGHT_DECAY, foreach=True
        )
        path = self.folder / f"{stage.lower().replace(' ', '-')}.safetensors"
        first, saved = _restore(path, parameters, optimiser), time.monotonic()
        workers.agree(True)  # Nobody writes the checkpoint before everybody has read it.
        for step in range(first, steps):
            rng = np.random.default_rng([self.seed, workers.rank(), step])
            for group, (_, peak) in zip(optimiser.param_groups, groups, strict=True):
                group["lr"] = peak * min(1.0, (step + 1) / (0.05 * steps)) * (1 + math.cos(math.pi * step / steps)) / 2
            optimiser.zero_grad()
            torch.manual_seed(int(rng.integers(2**62)))
            loss(rng).backward()
            workers.average_gradients(parameters)
            if torch.nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True).isfinite():
                optimiser.step()
            if workers.rank() == 0 and (step + 1 == steps or time.monotonic() - saved > CHECKPOINT_SECONDS):
                _save(path, step + 1, parameters, optimiser)
                saved = time.monotonic()
            self.progress(stage, step + 1, steps)


def _save(path: Path, done: int, parameters: Sequence[Tensor], optimiser: torch.optim.Optimizer) -> None:
    tensors = {"done": torch.tensor(done)}
    for index, parameter in enumerate(parameters):
        tensors[f"{index}"] = parameter
        tensors |= {f"{index}.{name}": value for name, value in optimiser.state[parameter].items()}
    save_tensors(path, tensors)


def _restore(path: Path, parameters: Sequence[Tensor], optimiser: torch.optim.Optimizer) -> int:
    """The number of steps that were done."""
    if not path.exists():
        return 0
    tensors = {name: torch.from_numpy(array) for name, array in read_weights(path).items()}
    state = optimiser.state_dict()
    for index, parameter in enumerate(parameters):
        parameter.data.copy_(tensors[f"{index}"])
        if f"{index}.step" in tensors:
            state["state"][index] = {
                name: tensors[f"{index}.{name}"].clone() for name in ("step", "exp_avg", "exp_avg_sq")
            }
    optimiser.load_state_dict(state)
    return int(tensors["done"])
