"""Frames written out as other tools and data sets store them. Each writer returns the path that a user would give."""

import json
import sqlite3
import struct
import zlib
from contextlib import closing
from fractions import Fraction

import cv2
import numpy as np
from support.recordings import BASE_FROM_CAMERA, calibration_text, encoded

from dmt_loc_ros.core.transforms import compose, invert, quaternion_xyzw

KITTI_FIRST_FROM_COLOUR = compose(np.eye(3), [-0.06, 0.0, 0.0])


def _numbers(values, separator=" "):
    return separator.join(repr(float(value)) for value in np.ravel(values))


def _save(path, frame):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encoded(frame.read_image(), compress_level=1))


def _coefficients(camera):
    assert camera.model == "plumb_bob" and not any(camera.distortion[4:])
    return [*camera.distortion, 0.0, 0.0, 0.0, 0.0][:4]


def write_photos(folder, frames):
    for index, frame in enumerate(frames):
        _save(folder / f"IMG_{index}.png", frame)
    return folder


def write_colmap(project, frames, binary=False):
    """With a camera for each image, and no points."""
    write_photos(project / "images", frames)
    (model := project / "sparse/0").mkdir(parents=True)
    cameras, images = [struct.pack("<Q", len(frames))] * 2 if binary else [b"# A comment\n"] * 2
    for key, frame in reversed(list(enumerate(frames, 1))):
        lens, inverse, name = frame.camera, invert(frame.map_from_camera), f"IMG_{key - 1}.png"
        values = [lens.fx, lens.fy, lens.cx + 0.5, lens.cy + 0.5, *_coefficients(lens)]
        pose = [*np.roll(quaternion_xyzw(inverse), 1), *inverse[:3, 3]]
        if binary:
            cameras += struct.pack("<IiQQ8d", key, 4, lens.width, lens.height, *values)
            images += struct.pack("<I7dI", key, *pose, key) + name.encode() + struct.pack("<xQddq", 1, 5, 6, -1)
        else:
            cameras += f"{key} OPENCV {lens.width} {lens.height} {_numbers(values)}\n".encode()
            images += f"{key} {_numbers(pose)} {key} {name}\n{'5.0 6.0 -1 ' * (key % 5)}\n".encode()
    for name, data in (("cameras", cameras), ("images", images)):
        (model / f"{name}.{'bin' if binary else 'txt'}").write_bytes(data)
    return project


def write_nerfstudio(folder, frames):
    write_photos(folder / "images", frames)
    lens = frames[0].camera
    fields = {"w": lens.width, "h": lens.height, "fl_x": lens.fx, "fl_y": lens.fy, "cx": lens.cx + 0.5}
    fields |= {"cy": lens.cy + 0.5, **dict(zip(("k1", "k2", "p1", "p2"), _coefficients(lens), strict=True))}
    entries = [
        {"file_path": f"./images/IMG_{i}.png", "transform_matrix": (frame.map_from_camera * [1, -1, -1, 1]).tolist()}
        for i, frame in enumerate(frames)
    ]
    (folder / "transforms.json").write_text(
        json.dumps(fields | {"camera_model": "OPENCV", "frames": entries}, indent=1)
    )
    return folder


def write_euroc(folder, frames):
    camera, truth, lens = folder / "mav0/cam0", folder / "mav0/state_groundtruth_estimate0", frames[0].camera
    truth.mkdir(parents=True)
    listing = ["#timestamp [ns],filename"]
    names = ["#timestamp", *(f"p_RS_R_{a} [m]" for a in "xyz"), *(f"q_RS_{a} []" for a in "wxyz")]
    poses = [", ".join([*names, *(f"v_RS_R_{a} [m s^-1]" for a in "xyz")])]
    for frame in frames:
        stamp, body = round(frame.stamp * 1e6) * 1000, frame.map_from_camera @ invert(BASE_FROM_CAMERA)
        _save(camera / f"data/{stamp}.png", frame)
        listing.append(f"{stamp},{stamp}.png")
        poses.append(f"{stamp},{_numbers([*body[:3, 3], *np.roll(quaternion_xyzw(body), 1), 0, 0, 0], ',')}")
    (camera / "data.csv").write_text("\r\n".join(listing) + "\r\n")
    (truth / "data.csv").write_text("\n".join(poses) + "\n")
    (truth / "sensor.yaml").write_text(f"T_BS:\n  cols: 4\n  rows: 4\n  data: [{_numbers(np.eye(4), ', ')}]\n")
    (camera / "sensor.yaml").write_text(
        f"sensor_type: camera\nT_BS:\n  cols: 4\n  rows: 4\n  data: [{_numbers(BASE_FROM_CAMERA, ', ')}]\n"
        f"rate_hz: 20\nresolution: [{lens.width}, {lens.height}]\ncamera_model: pinhole\n"
        f"intrinsics: [{lens.fx}, {lens.fy}, {lens.cx}, {lens.cy}] #fu, fv, cu, cv\n"
        f"distortion_model: radial-tangential\ndistortion_coefficients: [{_numbers(_coefficients(lens), ', ')}]\n"
    )
    return folder


def write_kitti(folder, frames):
    """As the colour camera of sequence 07, whose poses are those of the first, grey one."""
    sequence, lens = folder / "sequences/07", frames[0].camera
    assert lens.is_pinhole
    for index, frame in enumerate(frames):
        _save(sequence / f"image_2/{index:06}.png", frame)
    projections = {"P0": lens.matrix @ np.eye(3, 4), "P2": lens.matrix @ invert(KITTI_FIRST_FROM_COLOUR)[:3]}
    (sequence / "calib.txt").write_text("".join(f"{name}: {_numbers(p)}\n" for name, p in projections.items()))
    (sequence / "times.txt").write_text("".join(f"{frame.stamp - frames[0].stamp:e}\n" for frame in frames))
    (folder / "poses").mkdir()
    firsts = (frame.map_from_camera @ invert(KITTI_FIRST_FROM_COLOUR) for frame in frames)
    (folder / "poses/07.txt").write_text("".join(f"{_numbers(pose[:3])}\n" for pose in firsts))
    return sequence


def write_video(folder, frames, name="walk.mp4", encoder="libx264rgb", rotation=0):
    """At two frames a second, with its trajectory and its calibration beside it. The default encoder loses nothing."""
    import av

    folder.mkdir(parents=True, exist_ok=True)
    with av.open(str(folder / name), "w") as container:
        lossless = encoder == "libx264rgb"
        stream = container.add_stream(encoder, 2, {"crf": "0" if lossless else "18"})
        stream.height, stream.width = frames[0].read_image().shape[:2]
        stream.pix_fmt = "rgb24" if lossless else "yuv420p"
        if rotation:
            stream.set_display_rotation(rotation)
        for index, frame in enumerate(frames):
            picture = av.VideoFrame.from_ndarray(frame.read_image(), format="rgb24")
            picture.pts, picture.time_base = index, Fraction(1, 2)
            container.mux(stream.encode(picture))
        container.mux(stream.encode(None))
    poses = [frame.map_from_camera for frame in frames]
    rows = (_numbers([index / 2, *pose[:3, 3], *quaternion_xyzw(pose)]) for index, pose in enumerate(poses))
    (folder / name).with_suffix(".txt").write_text("\n".join(rows) + "\n")
    (folder / "camera.yaml").write_text(calibration_text(frames[0].camera))
    return folder / name


def rtabmap_calibration(lens, mount=BASE_FROM_CAMERA):
    """A distorted camera has no projection matrix, which is how RTAB-Map knows that its images are raw."""
    d, p = ([], lens.matrix @ np.eye(3, 4)) if lens.is_pinhole else (_coefficients(lens), np.empty(0))
    header = struct.pack("<11i", 0, 22, 1, 0, lens.width, lens.height, 9, len(d), 0, p.size, 12)
    return header + np.r_[lens.matrix.ravel(), d, p.ravel()].tobytes() + mount[:3].astype("<f4").tobytes()


def rtabmap_matrix(values, kind):
    return zlib.compress(values.tobytes()) + struct.pack("<3i", 1, values.size, kind)


def rvl(depth):
    """Millimetres, as RTAB-Map packs them."""
    numbers, pixels, last = [], depth.ravel().astype(int).tolist(), 0
    while pixels:
        zeros = next((i for i, value in enumerate(pixels) if value), len(pixels))
        end = next((i for i in range(zeros, len(pixels)) if not pixels[i]), len(pixels))
        numbers += [zeros, end - zeros]
        for value in pixels[zeros:end]:
            numbers.append(2 * (value - last) if value >= last else 2 * (last - value) - 1)
            last = value
        pixels = pixels[end:]
    octals = (f"{number:o}"[::-1] for number in numbers)
    text = "".join("".join(f"{int(digit) + 8:x}" for digit in octal[:-1]) + octal[-1] for octal in octals)
    words = np.frombuffer(bytes.fromhex(text + "0" * (-len(text) % 8)), ">u4").astype("<u4")
    return b"DEPTHRVL" + struct.pack("<II", *depth.shape[::-1]) + words.tobytes()


def packed_floats(depth):
    return cv2.imencode(".png", depth.astype("<f4")[..., None].view(np.uint8))[1].tobytes()


def write_rtabmap(folder, frames, pack_depth=lambda metres: rvl(np.rint(1000 * metres))):
    """The nodes' own poses are odometry's, and only the optimised ones are right."""
    folder.mkdir(parents=True, exist_ok=True)
    bases = np.array([frame.map_from_camera @ invert(BASE_FROM_CAMERA) for frame in frames])[:, :3].astype("<f4")
    with closing(sqlite3.connect(folder / "rtabmap.db")) as database, database:
        database.executescript(
            "CREATE TABLE Node (id INTEGER PRIMARY KEY, map_id INTEGER, stamp FLOAT, pose BLOB);"
            "CREATE TABLE Data (id INTEGER PRIMARY KEY, image BLOB, depth BLOB, calibration BLOB);"
            "CREATE TABLE Admin (version TEXT, opt_ids BLOB, opt_poses BLOB);"
        )
        ids = rtabmap_matrix(np.arange(1, len(frames) + 1, dtype="<i4"), 4)
        database.execute("INSERT INTO Admin VALUES ('0.22.1', ?, ?)", (ids, rtabmap_matrix(bases, 5)))
        for key, frame in enumerate(frames, 1):
            depth = pack_depth(frame.read_depth()) if frame.read_depth else None
            data = key, encoded(frame.read_image(), compress_level=1), depth, rtabmap_calibration(frame.camera)
            database.execute("INSERT INTO Node VALUES (?, 0, ?, ?)", (key, frame.stamp, bases[0].tobytes()))
            database.execute("INSERT INTO Data VALUES (?, ?, ?, ?)", data)
    return folder / "rtabmap.db"


WRITERS = {
    "colmap_text": write_colmap,
    "colmap_binary": lambda folder, frames: write_colmap(folder, frames, binary=True),
    "nerfstudio": write_nerfstudio,
    "euroc": write_euroc,
    "kitti": write_kitti,
    "video": write_video,
    "rtabmap": write_rtabmap,
}
