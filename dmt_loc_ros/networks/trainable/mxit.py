"""MxIT, the paper's Eq. 1 to 7: a feature map becomes one token."""

from collections.abc import Collection

import torch
from torch import Tensor, nn
from torch.nn import functional

from dmt_loc_ros.networks.cpu.mxit import ALPHA, BETA, EPSILON, FIRING_SPREADS, GAMMA
from dmt_loc_ros.networks.head_weights import FREQUENCY_GROUP_CHANNELS, KERNEL_CHANNELS

SPARSEMAX_STEPS = 8


def sparsemax(scores: Tensor) -> Tensor:
    """Project each row onto the simplex (Martins and Astudillo, 2016). Low scores get exactly zero."""
    with torch.no_grad():  # Newton's method finds the support several times faster than a sort.
        threshold = scores.mean(dim=-1, keepdim=True) - 1 / scores.shape[-1]
        for _ in range(SPARSEMAX_STEPS):
            excess = functional.relu(scores - threshold)
            support = excess.sign()
            threshold = threshold + (excess.sum(dim=-1, keepdim=True) - 1) / support.sum(dim=-1, keepdim=True)
    threshold = ((scores * support).sum(dim=-1, keepdim=True) - 1) / support.sum(dim=-1, keepdim=True)
    return functional.relu(scores - threshold)


class SKSA(nn.Module):
    """Sparse attention between patches (B, N, C) under a Gaussian kernel. Starts as the identity."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.theta, self.phi, self.value = (nn.Linear(channels, KERNEL_CHANNELS, bias=False) for _ in range(3))
        self.lift = nn.Linear(KERNEL_CHANNELS, channels, bias=False)
        self.phi.load_state_dict(self.theta.state_dict())
        nn.init.zeros_(self.lift.weight)

    def forward(self, patches: Tensor) -> Tensor:
        cosines = functional.normalize(self.theta(patches), dim=-1) @ functional.normalize(self.phi(patches), dim=-1).mT
        kernel = torch.exp(-GAMMA * (2 - 2 * cosines))  # Eq. 1
        return patches + self.lift(sparsemax(kernel) @ self.value(patches))  # Eq. 2 and 3


class FrequencyBranch(nn.Module):
    """Eq. 5, on a map (B, C, H, W). Starts as the identity."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        groups = channels // FREQUENCY_GROUP_CHANNELS
        self.filter = nn.Parameter(torch.zeros(groups, FREQUENCY_GROUP_CHANNELS, FREQUENCY_GROUP_CHANNELS))

    def forward(self, features: Tensor) -> Tensor:
        # The real part of a real map's spectrum is the spectrum of its even part, and a 1x1 convolution commutes
        # with the transform. So Eq. 5 needs no FFT.
        even = (features + features.flip(2, 3).roll((1, 1), (2, 3))) / 2
        return features + (self.filter @ even.flatten(2).unflatten(1, (len(self.filter), -1))).reshape(features.shape)


def spatial_weights(features: Tensor) -> Tensor:
    """Eq. 4: (B, H, W), large where the map responds strongly."""
    response = functional.relu(features).sum(dim=1) + EPSILON
    return (response / response.pow(ALPHA).sum(dim=(1, 2), keepdim=True).pow(1 / ALPHA)).pow(1 / BETA)


def channel_weights(features: Tensor) -> Tensor:
    """Eq. 6 and 7: (B, C), large for channels that seldom fire."""
    active = (features > 0).float().mean(dim=(2, 3))
    return torch.log((active + EPSILON).sum(dim=1, keepdim=True) / (active + EPSILON))


class MxIT(nn.Module):
    """Feature maps (B, C, H, W) to unit tokens (B, C). Starts as plain weighted pooling."""

    centre: Tensor
    log_spread: Tensor
    rectified: Tensor
    """1 once each channel's `centre` and spread are fitted, and 0 while the features pass as they are."""

    def __init__(self, channels: int, without: Collection[str] = ()) -> None:
        super().__init__()
        self._without = without
        self.register_buffer("centre", torch.zeros(channels))
        self.register_buffer("log_spread", torch.zeros(channels))
        self.register_buffer("rectified", torch.zeros(1))
        self.sksa = SKSA(channels)
        self.frequency = FrequencyBranch(channels)

    def rectify(self, centre: Tensor, spread: Tensor) -> None:
        """From now on a channel counts only where it stands out from its usual values."""
        self.centre.copy_(centre)
        self.log_spread.copy_(spread.log())
        self.rectified.fill_(1)

    def forward(self, features: Tensor) -> Tensor:
        patches = (features.flatten(2).mT - self.centre) / self.log_spread.exp()
        patches = patches if "sksa" in self._without else self.sksa(patches)
        patches = torch.lerp(patches, functional.relu(patches - FIRING_SPREADS), self.rectified)
        attended = patches.mT.reshape(features.shape)
        filtered = attended if "frequency" in self._without else self.frequency(attended)
        if "spatial" not in self._without:
            filtered = filtered * spatial_weights(attended)[:, None]
        token = filtered.sum(dim=(2, 3))
        if "channel" not in self._without:
            token = token * channel_weights(attended)
        return functional.normalize(token, dim=-1)
