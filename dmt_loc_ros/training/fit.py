"""Training, from keyframes to heads. A stage is kept only if it beats its start on held-out stretches."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor

from dmt_loc_ros.core.progress import Progress
from dmt_loc_ros.core.settings import BuildSettings
from dmt_loc_ros.maps.contents import ErrorModel
from dmt_loc_ros.networks.trainable.heads import Heads
from dmt_loc_ros.networks.trainable.network import TrainableNetwork
from dmt_loc_ros.training.budget import Budget
from dmt_loc_ros.training.buffer import Buffer
from dmt_loc_ros.training.calibration import calibrate
from dmt_loc_ros.training.episodes import Episodes, validation_episodes
from dmt_loc_ros.training.fit_descriptors import descriptor_drift, fit_descriptors
from dmt_loc_ros.training.fit_pointer import fit_pointer, pose_cost
from dmt_loc_ros.training.fit_ranges import fit_ranges
from dmt_loc_ros.training.fit_tokenizer import fit_tokenizer
from dmt_loc_ros.training.heads_file import load_heads
from dmt_loc_ros.training.judging import beats
from dmt_loc_ros.training.loop import Loop
from dmt_loc_ros.training.samples import add_keyframes, add_synthetic_views
from dmt_loc_ros.training.stretches import FEWEST_KEYFRAMES, sample_route
from dmt_loc_ros.training.views import TrainingView

STAGES = ("mxit", "layout", "alignment", "cmp", "ssg")


@dataclass(frozen=True)
class FitResult:
    stages: tuple[str, ...]
    """The trained stages that the heads hold, of `STAGES`."""
    calibration: ErrorModel = field(default_factory=ErrorModel)
    """For poses from tokens alone."""


def fit_heads(
    network: TrainableNetwork, views: Sequence[TrainingView], settings: BuildSettings, progress: Progress, scratch: Path
) -> FitResult:
    """Train the network's heads in place. Called again with the same arguments, it resumes from `scratch`."""
    kept = load_heads(Path(settings.heads).expanduser(), network) if settings.heads else []
    calibration = ErrorModel()
    if settings.train and len(views) >= FEWEST_KEYFRAMES:
        budget, loop = Budget.of(settings), Loop(scratch / "training", settings.seed, progress)
        loop.folder.mkdir(parents=True, exist_ok=True)
        buffer = Buffer(network, sample_route(views, budget.keyframes), loop.folder)
        with torch.random.fork_rng(devices=[]):
            stages, validation = _train(buffer, budget, loop, had_layout="layout" in kept)
        kept += stages
        if "layout" in kept:  # The thresholds on support hold for fitted layouts only.
            calibration = calibrate(buffer, validation)
    return FitResult(tuple(stage for stage in STAGES if stage in kept), calibration)


def _train(buffer: Buffer, budget: Budget, loop: Loop, had_layout: bool) -> tuple[list[str], Episodes]:
    """The stages that were kept, and the held-out queries."""
    heads = buffer.network.trainable
    starting_layout = copy.deepcopy(heads.layout.state_dict())
    add_keyframes(buffer, loop.progress)
    fit_descriptors(buffer)
    fit_ranges(buffer, loop, budget.range_steps)
    add_synthetic_views(buffer, budget.synthetic_views, loop.seed, loop.progress)
    fit_descriptors(buffer, descriptor_drift(buffer))

    tokens, trained = fit_tokenizer(buffer, loop, budget.tokenizer_steps)
    validation = validation_episodes(buffer, tokens)
    if had_layout:
        validation = _better_layout(buffer, validation, starting_layout)
    stages = ["alignment"] if _align_if_better(heads, validation) else []
    stages += fit_pointer(buffer, validation, loop, budget.pointer_steps)
    if stages:  # Each of them reads the layout, so it has earned its place with them.
        stages.append("layout")
    elif not had_layout:
        heads.layout.load_state_dict(starting_layout)
    return stages + ["mxit"] * trained, validation


def _better_layout(buffer: Buffer, after: Episodes, start: dict[str, Tensor]) -> Episodes:
    """Of the layout fitted to this map and one that came trained, keep the one that gives better poses."""
    heads = buffer.network.trainable
    fitted = copy.deepcopy(heads.layout.state_dict())
    heads.layout.load_state_dict(start)
    before = validation_episodes(buffer, after.tokens)
    # Both are judged in the map's own ranges: another scene's may be of quite another scale.
    cost_before = pose_cost(heads, before, after.alignment.range)
    if not beats(pose_cost(heads, after), cost_before, after.samples):
        return before
    heads.layout.load_state_dict(fitted)
    return after


def _align_if_better(heads: Heads, validation: Episodes) -> bool:
    """Start each pose from the layouts' alignment, if that beats starting from the anchor's own pose."""
    if heads.aligned or "alignment" in heads.config.without:
        return False
    before = pose_cost(heads, validation)
    heads.aligned.fill_(1)
    better = beats(pose_cost(heads, validation), before, validation.samples)
    heads.aligned.fill_(better)
    return better
