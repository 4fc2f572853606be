"""Maps and journals of generated keyframes, made without a network."""

import json
import zlib
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.frame import Frame, FrameNames
from dmt_loc_ros.core.transforms import compose
from dmt_loc_ros.maps.contents import Keyframe, MapInfo, Run, RunCamera
from dmt_loc_ros.maps.edits import Edits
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


def rig_map(path):
    """Two cameras a metre apart take turns, and each moves 25 cm between its keyframes."""
    front = RunCamera(frame="front", given=CAMERA, refined=CAMERA.model_copy(update={"fx": 9.0}))
    rear = RunCamera(frame="rear", given=CAMERA, time_offset_s=0.02)
    poses = [compose(np.eye(3), [i // 2 / 4, i % 2, 0]) for i in range(8)]
    keyframes = [
        replace(keyframe, pose=poses[i], given_pose=poses[i], camera=i % 2)
        for i, keyframe in enumerate(random_keyframes(8))
    ]
    return write_map(path, keyframes, cameras=(front, rear))


def keep_keyframes(path, indices):
    with MapWriter(path, append=True) as writer:
        writer.edit(Edits(np.isin(np.arange(len(writer)), indices)))
        writer.commit(writer.existing.info, None)
    return StoredMap(path)


def undo(path, to=""):
    with MapWriter(path) as writer:
        writer.undo(to)
    return StoredMap(path)


def forge(folder, change):
    """Change the manifest, and give it the checksum to match."""
    document = json.loads((folder / "manifest.json").read_text())
    change(document["map"])
    rest = json.dumps(document["map"]).encode() + b"}"
    start = b'{"format": "dmt-loc-map", "version": %d, "crc32": %d, "map":' % (document["version"], zlib.crc32(rest))
    (folder / "manifest.json").write_bytes(start + rest)


def files_of(folder):
    return {path.name: path.read_bytes() if path.is_file() else None for path in folder.iterdir()}


def random_frame(seed):
    rng = np.random.default_rng(seed)
    image = rng.integers(0, 256, (6, 8, 3), dtype=np.uint8)
    depth = rng.uniform(0.3, 20.0, (6, 8)).astype(np.float32)
    poses = [random_pose(rng) for _ in range(3)]
    return Frame(1.7e9 + seed, lambda: image, CAMERA, lambda: depth, *poses, 0.05, FrameNames("map", "optical", "base"))
