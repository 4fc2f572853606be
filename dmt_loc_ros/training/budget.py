"""How much work training does. It never depends on the clock, so a seed gives the same map on a slow machine."""

from dataclasses import dataclass

from dmt_loc_ros.core.settings import BuildSettings

DEFAULT_MAP_STEPS, TOKENS_ONLY_STEPS = 40, 800
"""A default map's pose comes from geometry. Its heads only order the candidates, so they get little training."""
MOST_VIEWS = 20_000


@dataclass(frozen=True)
class Budget:
    keyframes: int
    """Most keyframes to learn from. A longer route is sampled in stretches."""
    synthetic_views: int
    range_steps: int
    tokenizer_steps: int
    pointer_steps: int

    @classmethod
    def of(cls, settings: BuildSettings) -> "Budget":
        steps = settings.train_steps or (TOKENS_ONLY_STEPS if settings.tokens_only else DEFAULT_MAP_STEPS)
        views = min(max(steps, 32), MOST_VIEWS)
        return cls(min(views, MOST_VIEWS // 5), views, 2 * steps, max(steps // 8, 1), steps)
