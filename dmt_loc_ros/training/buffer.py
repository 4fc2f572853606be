"""The frozen backbone runs once for each view. Its feature maps wait on disk, so memory does not grow with them."""

from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load
from torch import Tensor

from dmt_loc_ros.core.arrays import Array, Image, Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.progress import Progress
from dmt_loc_ros.networks.trainable.network import TrainableNetwork
from dmt_loc_ros.training import workers
from dmt_loc_ros.training.files import save_tensors
from dmt_loc_ros.training.stretches import held_out
from dmt_loc_ros.training.views import TrainingView

BATCH = 16

Render = Callable[[int], tuple[Image, Camera | None, Pose]]
"""Gives the image, camera and pose of the sample with this id."""


class Buffer:
    """Samples by id: first the keyframes, in order, then the views synthesised from them."""

    def __init__(self, network: TrainableNetwork, views: Sequence[TrainingView], folder: Path) -> None:
        self.network = network
        self.views = views
        self.sources: Array = np.empty(0, dtype=int)
        """The keyframe that each sample was made from."""
        self.poses: Pose = np.empty((0, 4, 4))
        self._folder = folder

    def __len__(self) -> int:
        return len(self.sources)

    @property
    def held_out(self) -> Array:
        """A mask of the samples that come from held-out stretches."""
        return held_out(self.views)[self.sources]

    def extend(self, sources: Array, render: Render, stage: str, progress: Progress) -> None:
        """Encode one new sample for each of `sources`. Samples that an earlier run left are reused."""
        ids = range(len(self), len(self) + len(sources))
        share = ids[workers.rank() :: workers.count()]
        for done, sample in enumerate(share, start=1):
            if not self._path(sample).exists():
                image, camera, pose = render(sample)
                features = torch.from_numpy(self.network.backbone(image)).permute(2, 0, 1).half()
                header = torch.from_numpy(self.network.header(image, camera))
                record = {"features": features, "header": header, "pose": torch.tensor(pose)}
                save_tensors(self._path(sample), record)
            progress(stage, done, len(share))
        workers.agree(True)
        self.sources = np.concatenate([self.sources, sources])
        self.poses = np.concatenate([self.poses, [self._read(sample)["pose"].numpy() for sample in ids]])

    def features(self, sample: int) -> Tensor:
        """(1, C, H, W)."""
        return self._read(sample)["features"][None].to(self.network.device, torch.float32)

    def tokens(self, samples: Sequence[int] | Array) -> Tensor:
        return self._map(samples, lambda features, _: self.network.trainable.mxit(features))

    @torch.no_grad()
    def layouts(self, samples: Sequence[int] | Array) -> Tensor:
        return self._map(samples, self.network.trainable.layout)

    def _map(self, samples: Sequence[int] | Array, head: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        """Run a head on batches of equal shape: runs may come from different cameras."""
        results, device = [], self.network.device
        for start in range(0, len(samples), BATCH):
            records = [self._read(sample) for sample in samples[start : start + BATCH]]
            for _, group in groupby(records, key=lambda record: record["features"].shape):
                alike = list(group)
                features, headers = (torch.stack([record[name] for record in alike]) for name in ("features", "header"))
                results.append(head(features.to(device, torch.float32), headers.to(device)))
        return torch.cat(results)

    def _path(self, sample: int) -> Path:
        return self._folder / f"view-{sample}.safetensors"

    def _read(self, sample: int) -> dict[str, Tensor]:
        return load(self._path(sample).read_bytes())
