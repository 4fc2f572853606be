"""The search of `matching`, on a device of torch's."""

from collections.abc import Sequence

import numpy as np
import torch

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.features.matching import BestTwo


def best_two_on(device: str, sets: Sequence[Array], theirs: Array) -> list[BestTwo]:
    """As `matching.best_two`, in one batch. Each set is filled up with its own last row, which changes nothing."""
    rows = np.arange(max(map(len, sets)))
    ours = np.stack([one.take(rows, axis=0, mode="clip") for one in sets])
    similarity = torch.tensor(ours, device=device) @ torch.tensor(theirs, device=device).T
    values, columns = similarity.topk(2, dim=2)
    mutual = values[..., 0] >= similarity.amax(dim=1).gather(1, columns[..., 0]) - 1e-6
    tables = torch.cat([columns.float(), values, mutual[..., None].float()], dim=2).cpu().numpy()
    cut = [table[: len(one)].T for table, one in zip(tables, sets, strict=True)]
    return [(table[:2].astype(int), table[2:4], table[4] > 0) for table in cut]
