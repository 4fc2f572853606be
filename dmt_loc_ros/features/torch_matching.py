"""The search of `matching`, on a device of torch's."""

import torch

from dmt_loc_ros.core.arrays import Array


def best_two_on(device: str, ours: Array, theirs: Array) -> tuple[Array, Array, Array, Array]:
    """As `matching.best_two`, with one download."""
    similarity = torch.tensor(ours, device=device) @ torch.tensor(theirs, device=device).T
    values, columns = similarity.topk(2, dim=1)
    mutual = values[:, 0] >= similarity.amax(dim=0)[columns[:, 0]]
    table = torch.stack([columns[:, 0].float(), values[:, 0], values[:, 1], mutual.float()]).cpu().numpy()
    return table[0].astype(int), table[1], table[2], table[3] > 0
