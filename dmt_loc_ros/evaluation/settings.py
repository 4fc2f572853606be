"""What counts as the right place."""

from pydantic import Field

from dmt_loc_ros.core.settings import Settings


class EvaluationSettings(Settings):
    """A keyframe within reach of a query's true pose is a right answer for Recall@k."""

    reach_m: float = Field(
        default=0.0, ge=0, description="Reach in metres; 0 takes two keyframe spacings, at least 1 m."
    )
    reach_deg: float = Field(default=45.0, gt=0, le=180, description="Reach in degrees.")
