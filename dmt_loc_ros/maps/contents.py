"""What a map holds, apart from how it is stored."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    ValidationInfo,
    field_validator,
    model_validator,
)

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.camera import Camera, same_camera
from dmt_loc_ros.maps import limits
from dmt_loc_ros.maps.pose_vectors import are_poses

FROM_STORAGE = {"stored": True}
"""The validation context in which a record may have fields that a later release added."""

FEATURE_TABLE = "features"
"""The table that the map's kind of feature has fitted to its images."""
MASK_TABLE = "masks"

Text = Annotated[str, AfterValidator(lambda text: text.encode(errors="backslashreplace").decode())]
"""It may hold a path, which need not be UTF-8 as a manifest is."""


class Record(BaseModel):
    """Unknown fields are kept when they come from a stored map. Anywhere else they are a mistake."""

    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown(cls, data: Any, info: ValidationInfo) -> Any:
        if info.context != FROM_STORAGE and isinstance(data, dict) and (unknown := data.keys() - cls.model_fields):
            raise ValueError(f"there is no field {min(unknown)!r:.80}")
        return data


class Finding(Record):
    """Something about a recording that its maker should know."""

    kind: str
    message: Text
    keyframes: tuple[int, ...] = ()


class RunCamera(Record):
    """One camera of a run. Mounts are x y z qx qy qz qw."""

    frame: str
    given: Camera | None
    """As recorded."""
    refined: Camera | None = None
    """Estimated from the images, where that fits them better."""
    base_from_camera: tuple[float, ...] | None = None
    """As recorded, at the first keyframe."""
    refined_base_from_camera: tuple[float, ...] | None = None
    """Estimated from the images. Without a base, it is relative to the frame whose poses were recorded."""
    time_offset_s: float = 0.0
    """Added to an image's stamp, it gives the time of the exposure on the poses' clock."""

    @field_validator("base_from_camera", "refined_base_from_camera")
    @classmethod
    def _rigid(cls, vector: tuple[float, ...] | None) -> tuple[float, ...] | None:
        if vector is not None and not (len(vector) == 7 and are_poses(np.array([vector]))):
            raise ValueError("not a rigid transform")
        return vector

    @property
    def calibration(self) -> Camera | None:
        """The one that the landmarks were made with."""
        return self.refined or self.given

    def is_like(self, other: "RunCamera") -> bool:
        """Whatever their focus, and their mounts, which TF never gives twice alike."""
        varying = {"given", "base_from_camera", "refined_base_from_camera"}
        alike = self.model_dump(exclude=varying) == other.model_dump(exclude=varying)
        return alike and same_camera(self.given, other.given)


class Run(Record):
    """One recording. Its id is its place in `MapInfo.runs`."""

    name: Text
    keyframes: int
    cameras: tuple[RunCamera, ...] = Field(min_length=1)
    base_frame: str | None = None
    used_depth: bool = False
    findings: tuple[Finding, ...] = ()
    learned: bool = False
    """It is no recording, but what updates have added from one camera."""
    on_odometry: bool = False
    """Its recording had no poses in a map, so its given poses are odometry's."""
    bend: tuple[NonNegativeFloat, NonNegativeFloat] = 0.0, 0.0
    """The drift that is left in such a run, as sigmas: metres along x and y, and degrees of yaw."""

    @property
    def camera(self) -> Camera | None:
        """The first camera's calibration."""
        return self.cameras[0].calibration

    def renumbered(self, indices: Mapping[int, int]) -> "Run":
        """With these new indices for its findings' keyframes. A finding whose keyframes are all gone goes too."""
        left = ((one, tuple(indices[own] for own in one.keyframes if own in indices)) for one in self.findings)
        findings = tuple(one.model_copy(update={"keyframes": own}) for one, own in left if own or not one.keyframes)
        return self.model_copy(update={"findings": findings})


class ErrorModel(Record):
    """Covariance and acceptance, fitted on held-out stretches of the map itself."""

    held_out: int = 0
    """Keyframes behind these figures. With none, they are conservative defaults."""
    covariance_scale: float = 4.0
    position_floor_m: float = 0.03
    rotation_floor_deg: float = 1.0
    gate: dict[str, float] = {}
    """Acceptance thresholds, by name."""

    def covering(self, new: "ErrorModel") -> "ErrorModel":
        """One model serves all runs, so it must cover the noisiest. A run that was not validated may be that one."""
        return ErrorModel(
            held_out=self.held_out + new.held_out,
            covariance_scale=max(self.covariance_scale, new.covariance_scale),
            position_floor_m=max(self.position_floor_m, new.position_floor_m),
            rotation_floor_deg=max(self.rotation_floor_deg, new.rotation_floor_deg),
            gate=self.gate | {name: max(value, self.gate.get(name, value)) for name, value in new.gate.items()},
        )


class LookAlike(Record):
    """A keyframe whose view also fits another place."""

    keyframe: int
    other: int
    """A keyframe that shows the other place, or `keyframe` itself if that place has been removed."""
    pose: tuple[float, float, float, float, float, float, float]
    """Where the view fits there: x y z qx qy qz qw."""

    def renumbered(self, indices: Mapping[int, int]) -> "LookAlike | None":
        """None unless both its keyframes have a new index."""
        if self.keyframe not in indices or self.other not in indices:
            return None
        return self.model_copy(update={"keyframe": indices[self.keyframe], "other": indices[self.other]})


class MapInfo(Record):
    kind: Literal["default", "tokens-only"]
    features: str = "sift"
    """The kind of local feature in a default map."""
    frame_id: str
    metric: bool = True
    """False for a map from images alone, whose unit is unknown until it is aligned."""
    network: dict[str, Any]
    """The backbone and the sizes of the heads: a `NetworkConfig`."""
    backbone_sha256: str
    tokenizer_sha256: str
    trained_stages: tuple[str, ...] = ()
    calibration: ErrorModel = ErrorModel()
    runs: tuple[Run, ...] = ()
    undone_runs: tuple[str, ...] = ()
    """The names of runs that an undo has taken out. `map_builder` must not take their journals for unsaved."""
    look_alikes: tuple[LookAlike, ...] = ()
    points: int = Field(default=0, ge=0, le=limits.MAX_IDS)
    """The next unused point id."""
    first_shared_point: int = Field(default=0, ge=0, le=limits.MAX_IDS)
    """From here up, an id means one point in the whole map. Below, as in version 1, it does so only within a run."""


@dataclass(frozen=True)
class Keyframe:
    """Its index is its place in the map, which only a removal changes. Its id never changes."""

    run: int
    stamp: float
    given_pose: Pose
    """`map_from_camera`, as recorded."""
    pose: Pose
    """`map_from_camera`, refined against the images."""
    token: Array
    """Unit length. Stored as float16."""
    arrays: dict[str, Array] = field(default_factory=dict)
    """Read only when the keyframe is an anchor: its layout, and its landmarks in a default map."""
    camera: int = 0
    """Its place in the run's `cameras`."""
    id: int | None = None
    """None for a new keyframe, which the writer gives the next unused id."""
