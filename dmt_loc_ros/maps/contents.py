"""What a map holds, apart from how it is stored."""

from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.camera import Camera


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Finding(Record):
    """Something about a recording that its maker should know."""

    kind: str
    message: str
    keyframes: tuple[int, ...] = ()


class Run(Record):
    """One recording with one camera. Its id is its place in `MapInfo.runs`."""

    name: str
    keyframes: int
    camera: Camera | None
    camera_frame: str
    base_frame: str | None = None
    base_from_camera: tuple[float, ...] | None = None
    """x y z qx qy qz qw, at the first keyframe."""
    used_depth: bool = False
    findings: tuple[Finding, ...] = ()


class ErrorModel(Record):
    """Covariance and acceptance, fitted on held-out stretches of the map itself."""

    held_out: int = 0
    """Keyframes behind these figures. With none, they are conservative defaults."""
    covariance_scale: float = 4.0
    position_floor_m: float = 0.03
    rotation_floor_deg: float = 1.0
    gate: dict[str, float] = {}
    """Acceptance thresholds, by name."""


class LookAlike(Record):
    """A keyframe whose view also fits another place."""

    keyframe: int
    other: int
    """A keyframe that shows the other place."""
    pose: tuple[float, float, float, float, float, float, float]
    """Where the view fits there: x y z qx qy qz qw."""


class MapInfo(Record):
    kind: Literal["default", "tokens-only"]
    features: str = "sift"
    """The kind of local feature in a default map."""
    frame_id: str
    network: dict[str, Any]
    """The backbone and the sizes of the heads: a `NetworkConfig`."""
    backbone_sha256: str
    tokenizer_sha256: str
    trained_stages: tuple[str, ...] = ()
    calibration: ErrorModel = ErrorModel()
    runs: tuple[Run, ...] = ()
    look_alikes: tuple[LookAlike, ...] = Field(default=(), validation_alias=AliasChoices("look_alikes", "twins"))

    def look_alike_keyframes(self) -> list[int]:
        findings = (finding for run in self.runs for finding in run.findings if finding.kind == "look_alike")
        return [keyframe for finding in findings for keyframe in finding.keyframes]


@dataclass(frozen=True)
class Keyframe:
    """Its id is its place in the map, which appending never changes."""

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
