"""Maps and journals of generated keyframes, made without a network."""

import numpy as np
from scipy.spatial.transform import Rotation

from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.frame import Frame, FrameNames
from dmt_loc_ros.core.transforms import compose
from dmt_loc_ros.maps.contents import Keyframe, MapInfo, Run, RunCamera
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.maps.writer import MapWriter

CAMERA = Camera(width=8, height=6, fx=7.0, fy=7.0, cx=3.5, cy=2.5)
CAMERAS = (RunCamera(frame="camera", given=CAMERA),)
HEADS = {"gate.weight": np.arange(6, dtype=np.float32).reshape(2, 3)}


def random_pose(rng, origin=(0.0, 0.0, 0.0)):
    return compose(Rotation.from_quat(rng.normal(size=4)).as_matrix(), rng.normal(size=3) + origin)


def random_keyframes(count, seed=0, run=0, token_size=16):
    rng = np.random.default_rng(seed)
    tokens = rng.normal(size=(count, token_size))
    tokens /= np.linalg.norm(tokens, axis=1, keepdims=True)
    return [
        Keyframe(run, float(i), random_pose(rng), random_pose(rng), token, {"layout": rng.integers(0, 9, (2, 3), "u1")})
        for i, token in enumerate(tokens)
    ]


def map_info(runs, **fields):
    fixed = {"kind": "tokens-only", "frame_id": "map", "network": {}, "backbone_sha256": "b", "tokenizer_sha256": "t"}
    return MapInfo(runs=tuple(runs), **(fixed | fields))


def write_map(path, keyframes, *, append=False, findings=(), name="drive", cameras=CAMERAS, tables=None, **fields):
    with MapWriter(path, append=append) as writer:
        for keyframe in keyframes:
            writer.add(keyframe)
        run = Run(name=name, keyframes=len(keyframes), cameras=cameras, findings=findings)
        earlier = writer.existing.info.runs if append else ()
        writer.commit(map_info([*earlier, run], **fields), None if append else HEADS, tables)
    return StoredMap(path)


def files_of(folder):
    return {path.name: path.read_bytes() if path.is_file() else None for path in folder.iterdir()}


def random_frame(seed):
    rng = np.random.default_rng(seed)
    image = rng.integers(0, 256, (6, 8, 3), dtype=np.uint8)
    depth = rng.uniform(0.3, 20.0, (6, 8)).astype(np.float32)
    poses = [random_pose(rng) for _ in range(3)]
    return Frame(1.7e9 + seed, lambda: image, CAMERA, lambda: depth, *poses, 0.05, FrameNames("map", "optical", "base"))
