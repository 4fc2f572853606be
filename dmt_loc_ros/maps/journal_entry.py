"""One keyframe of a journal, to and from bytes."""

from dataclasses import dataclass

import cv2
import numpy as np
from pydantic import ValidationError, field_validator

from dmt_loc_ros.core.arrays import Array, Depth, Image, Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.errors import ImageError, first_problem
from dmt_loc_ros.core.frame import Frame, FrameNames
from dmt_loc_ros.core.motion import Motion
from dmt_loc_ros.core.transforms import pose_from
from dmt_loc_ros.maps.blocks import pack, unpack
from dmt_loc_ros.maps.contents import Record
from dmt_loc_ros.maps.files import Damage
from dmt_loc_ros.maps.png import decode_png, encode_png
from dmt_loc_ros.maps.pose_vectors import are_poses, pose_vector

_DEPTH_PER_METRE = 1000

Vector = tuple[float, float, float, float, float, float, float]


class Facts(Record):
    """All of a frame but its pixels. Poses are x y z qx qy qz qw."""

    stamp: float
    camera: Camera | None
    map_from_camera: Vector
    base_from_camera: Vector | None
    odom_from_camera: Vector | None
    position_sigma_m: float | None
    map_frame: str
    camera_frame: str
    base_frame: str | None

    @field_validator("map_from_camera", "base_from_camera", "odom_from_camera")
    @classmethod
    def _rigid(cls, vector: Vector | None) -> Vector | None:
        if vector is not None and not are_poses(np.array([vector])):
            raise ValueError("not a rigid transform")
        return vector

    @property
    def names(self) -> FrameNames:
        return FrameNames(self.map_frame, self.camera_frame, self.base_frame)


@dataclass(frozen=True)
class Entry:
    facts: Facts
    arrays: dict[str, Array]
    """`image` and perhaps `depth`, both as PNG, and perhaps `token`, `motion`, `scan`, `start`, and those of a grid."""

    @classmethod
    def of(cls, frame: Frame, token: Array | None, **further: Array) -> "Entry":
        try:
            facts = Facts(
                stamp=frame.stamp,
                camera=frame.camera,
                map_from_camera=_vector(frame.map_from_camera),  # type: ignore[arg-type]
                base_from_camera=_vector(frame.base_from_camera),
                odom_from_camera=_vector(frame.odom_from_camera),
                position_sigma_m=frame.position_sigma_m,
                map_frame=frame.names.map,
                camera_frame=frame.names.camera,
                base_frame=frame.names.base,
            )
        except ValidationError as error:
            raise ImageError(f"The frame at {frame.stamp:.3f} s cannot be recorded: {first_problem(error)}.") from None
        arrays = {"image": encode_png(cv2.cvtColor(frame.read_image(), cv2.COLOR_RGB2BGR))}
        if frame.read_depth is not None:
            steps = np.rint(frame.read_depth() * _DEPTH_PER_METRE)
            arrays["depth"] = encode_png(np.where((steps > 0) & (steps < 2**16), steps, 0).astype(np.uint16))
        if frame.read_scan is not None:
            arrays["scan"] = frame.read_scan()
        if token is not None:
            arrays["token"] = np.asarray(token, np.float16)
        if frame.at_offset is not None:
            arrays["motion"] = Motion.around(frame).steps
        return cls(facts, arrays | further)

    def encode(self) -> bytes:
        return pack({"facts": np.frombuffer(self.facts.model_dump_json().encode(), np.uint8), **self.arrays})

    @classmethod
    def decode(cls, payload: bytes) -> "Entry":
        arrays = unpack(payload)
        if not {"facts", "image"} <= arrays.keys():
            raise Damage("a keyframe lacks its image or its pose")
        if "motion" in arrays and not Motion(arrays["motion"]).well_formed:
            raise Damage("a keyframe's motion is malformed")
        if "walls" in arrays and not (arrays["walls"].shape[1:] == (2,) and (np.abs(arrays["walls"]) < 1e12).all()):
            raise Damage("a keyframe's walls are malformed")
        if "scan" in arrays and not (
            arrays["scan"].shape[1:] == (3,) and len(arrays["scan"]) and (np.abs(arrays["scan"]) < 1e4).all()
        ):
            raise Damage("a keyframe's scan is malformed")
        try:
            return cls(Facts.model_validate_json(arrays.pop("facts").tobytes()), arrays)
        except ValidationError as error:
            raise Damage(first_problem(error)) from None

    def image(self) -> Image:
        pixels = decode_png(self.arrays["image"])
        camera = self.facts.camera
        if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,):
            raise Damage("its image is not 8-bit colour")
        if camera is not None and pixels.shape[:2] != (camera.height, camera.width):
            raise Damage("its image is not the size of its calibration")
        return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)

    def depth(self) -> Depth:
        steps = decode_png(self.arrays["depth"])
        if steps.dtype != np.uint16 or steps.ndim != 2:
            raise Damage("its depth is not 16-bit grey")
        return steps.astype(np.float32) / _DEPTH_PER_METRE


def pose_of(vector: Vector | None) -> Pose | None:
    return None if vector is None else pose_from(vector[:3], vector[3:])


def _vector(pose: Pose | None) -> Vector | None:
    return None if pose is None else tuple(pose_vector(pose).tolist())
