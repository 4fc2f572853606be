"""Training, from keyframes to heads. A stage is kept only if it beats its start on held-out stretches."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from torch import Tensor

from dmt_loc_ros.core.progress import Progress
from dmt_loc_ros.core.settings import BuildSettings
from dmt_loc_ros.maps.contents import Calibration
from dmt_loc_ros.networks.network import TokenNetwork
from dmt_loc_ros.training.budget import Budget
from dmt_loc_ros.training.buffer import Buffer
from dmt_loc_ros.training.calibration import calibrate
from dmt_loc_ros.training.episodes import Episodes, validation_episodes
from dmt_loc_ros.training.fit_layout import fit_descriptors, fit_ranges
from dmt_loc_ros.training.fit_pointer import fit_pointer, pose_cost
from dmt_loc_ros.training.fit_tokenizer import fit_tokenizer
from dmt_loc_ros.training.heads_file import load_heads
from dmt_loc_ros.training.judging import beats
from dmt_loc_ros.training.loop import Loop
from dmt_loc_ros.training.samples import add_keyframes, add_synthetic_views
from dmt_loc_ros.training.stretches import FEWEST_KEYFRAMES, sample_route
from dmt_loc_ros.training.views import TrainingView

STAGES = ("mxit", "layout", "cmp", "ssg")


@dataclass(frozen=True)
class FitResult:
    stages: tuple[str, ...]
    """The trained stages that the heads hold, of `STAGES`."""
    calibration: Calibration = field(default_factory=Calibration)
    """For poses from tokens alone."""


def fit_heads(
    network: TokenNetwork, views: Sequence[TrainingView], settings: BuildSettings, progress: Progress, scratch: Path
) -> FitResult:
    """Train the network's heads in place. Called again with the same arguments, it resumes from `scratch`."""
    kept = load_heads(Path(settings.heads).expanduser(), network) if settings.heads else []
    calibration = Calibration()
    if settings.train and len(views) >= FEWEST_KEYFRAMES:
        budget, loop = Budget.of(settings), Loop(scratch / "training", settings.seed, progress)
        loop.folder.mkdir(parents=True, exist_ok=True)
        buffer = Buffer(network, sample_route(views, budget.keyframes), loop.folder)
        stages, validation = _train(buffer, budget, loop)
        kept, calibration = kept + stages, calibrate(buffer, validation)
    return FitResult(tuple(stage for stage in STAGES if stage in kept), calibration)


def _train(buffer: Buffer, budget: Budget, loop: Loop) -> tuple[list[str], Episodes]:
    """The stages that were kept, and the held-out queries."""
    starting_layout = copy.deepcopy(buffer.network.trainable.layout.state_dict())
    add_keyframes(buffer, loop.progress)
    fit_descriptors(buffer)
    fit_ranges(buffer, loop, budget.range_steps)
    add_synthetic_views(buffer, budget.synthetic_views, loop.seed, loop.progress)

    tokens, mxit_kept = fit_tokenizer(buffer, loop, budget.tokenizer_steps)
    validation, layout_kept = _judge_layout(buffer, tokens, starting_layout)
    kept = [stage for stage, better in (("mxit", mxit_kept), ("layout", layout_kept)) if better]
    return kept + fit_pointer(buffer, validation, loop, budget.pointer_steps), validation


def _judge_layout(buffer: Buffer, tokens: Tensor, start: dict[str, Tensor]) -> tuple[Episodes, bool]:
    """Keep the fitted layout if poses aligned with it beat those that the heads started with."""
    heads = buffer.network.trainable
    fitted, was_aligned = copy.deepcopy(heads.layout.state_dict()), heads.aligned.clone()
    after = validation_episodes(buffer, tokens)
    before = after  # Heads that do not align yet have no use for their starting layout.
    if was_aligned:
        heads.layout.load_state_dict(start)
        before = validation_episodes(buffer, tokens)
        heads.layout.load_state_dict(fitted)
    cost_before = pose_cost(heads, before)
    heads.aligned.fill_("alignment" not in heads.config.without)
    if beats(pose_cost(heads, after), cost_before, after.samples):
        return after, True
    heads.aligned.copy_(was_aligned)
    if was_aligned:
        heads.layout.load_state_dict(start)
    return before, False
