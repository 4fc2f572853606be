"""The hand-off's settings."""

from pydantic import Field

from dmt_loc_ros.core.settings import Settings


class HandoffSettings(Settings):
    """When to seed AMCL."""

    reseed_after_kidnap: bool = Field(False, description="Seed AMCL again after a kidnap, besides reporting it.")
    search_period_s: float = Field(0.2, ge=0, description="Pause between queries while the pose is in question.")
    watch_period_s: float = Field(3.5, ge=0, description="Pause between queries while AMCL is healthy.")
    kidnap_after_s: float = Field(2.0, ge=0, description="How long fixes must disagree with AMCL to be a kidnap.")
    verified_for_s: float = Field(8.0, gt=0, description="Driving time after which an unconfirmed pose is unverified.")
    verified_for_m: float = Field(4.0, gt=0, description="The same, as a distance.")
    agreement_m: float = Field(0.5, gt=0, description="Poses closer than this, plus their uncertainty, agree.")
    agreement_deg: float = Field(20.0, gt=0, lt=180, description="The same for headings.")
    seed_sigma_m: float = Field(0.1, gt=0, description="Least position sigma of a seed.")
    seed_sigma_deg: float = Field(3.0, gt=0, description="Least heading sigma of a seed.")
    confirm_timeout_s: float = Field(2.0, gt=0, description="Wait for amcl_pose after a seed; doubles at each retry.")
    seed_attempts: int = Field(5, ge=1, le=20, description="Seeds to send before giving up on a confirmation.")
    relocalize_timeout_s: float = Field(10.0, gt=0, description="Time after which a request to relocalize fails.")
