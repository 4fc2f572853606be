"""What counts as the right place, and as a site that is ready."""

from pydantic import Field

from dmt_loc_ros.core.settings import Settings


class EvaluationSettings(Settings):
    """A keyframe within reach of a query's true pose is a right answer for Recall@k."""

    reach_m: float = Field(
        default=0.0, ge=0, description="Reach in metres; 0 takes two keyframe spacings, at least 1 m."
    )
    reach_deg: float = Field(default=45.0, gt=0, le=180, description="Reach in degrees.")


class CheckSettings(Settings):
    """What a site needs to be ready."""

    min_share: float = Field(
        default=0.6, ge=0, le=1, description="Of all views from the free floor, the share that the map must know."
    )
    robot_radius_m: float = Field(default=0.25, ge=0, le=5, description="The floor is free this far from obstacles.")
