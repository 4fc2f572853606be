"""Tiny generated recordings of a robot whose true pose is known at every instant."""

import gzip
import io
import re
import sqlite3
import struct
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np
import PIL.Image
import yaml
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.transforms import compose, invert, planar_pose, pose_from, quaternion_xyzw

START = 1_700_000_000.0
CAMERA = Camera(width=32, height=24, fx=30.0, fy=31.0, cx=15.2, cy=11.7)
BASE_FROM_LINK = pose_from([0.2, -0.1, 0.5], [0.0, 0.08, 0.0, 1.0])
LINK_FROM_OPTICAL = compose([[0, 0, 1], [-1, 0, 0], [0, -1, 0]], [0.0, 0.02, 0.0])
BASE_FROM_CAMERA = BASE_FROM_LINK @ LINK_FROM_OPTICAL
MAP_FROM_ODOM = planar_pose(5.0, -3.0, 0.7)
IMAGE_TIMES = [0.51 + 0.4 * index for index in range(10)]
IMAGE, INFO, DEPTH = "/camera/image_raw", "/camera/camera_info", "/camera/depth/image_raw"
VIDEO_TYPES = {
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket": [
        *("std_msgs/Header header", "int32 width", "int32 height", "string encoding"),
        *("uint64 pts", "uint8 flags", "bool is_bigendian", "uint8[] data"),
    ],
    "foxglove_msgs/msg/CompressedVideo": [
        *("builtin_interfaces/Time timestamp", "string frame_id", "uint8[] data", "string format")
    ],
}


def odom_from_base(t):
    """Constant speeds, which interpolation reproduces exactly."""
    return planar_pose(0.5 * t, 0.1 * t, 0.2 * t)


def map_from_camera(t):
    return MAP_FROM_ODOM @ odom_from_base(t) @ BASE_FROM_CAMERA


def picture(index, size=(32, 24)):
    return np.random.default_rng(index).integers(0, 256, (size[1], size[0], 3), dtype=np.uint8)


def encoded(pixels, form="PNG", **options):
    stream = io.BytesIO()
    PIL.Image.fromarray(pixels).save(stream, form, **options)
    return stream.getvalue()


def zstd_packed(image, compress=gzip.compress):
    """An Image message as zstd_image_transport sends it."""
    fields = struct.pack("<IIBII", image.height, image.width, image.is_bigendian, image.step, len(image.encoding))
    return fields + image.encoding.encode() + compress(bytes(image.data))


def encoded_video(pictures, encoder="libx264", keyframes=10, b_frames=0, params="", layout="rgb24"):
    """Each packet, in the order of sending, with the number of the picture that it holds."""
    import av

    context = av.CodecContext.create(encoder, "w")
    context.height, context.width = pictures[0].shape[:2]
    context.height = context.height * 2 // 3 if layout == "yuv420p" else context.height
    context.pix_fmt, context.time_base, context.thread_count = "yuv420p", Fraction(1, 30), 1
    common = f"keyint={keyframes}:min-keyint={keyframes}:scenecut=0:bframes={b_frames}:b-adapt=0"
    own = ":log-level=none:pools=none:frame-threads=1" if encoder == "libx265" else ""
    context.options = {"crf": "12", f"{encoder[3:]}-params": f"{common}{own}{params}"}
    packets = []
    for number, pixels in enumerate(pictures):
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format=layout)
        frame.pts = number
        packets += context.encode(frame)
    return [(packet.pts, bytes(packet)) for packet in [*packets, *context.encode(None)]]


@cache
def typestore(store):
    types = get_typestore(store)
    if "tf2_msgs/msg/TFMessage" not in types.types:
        types.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage"))
    for name, fields in VIDEO_TYPES.items():
        types.register(get_types_from_msg("\n".join(fields), name))
    return types


@dataclass
class Entry:
    topic: str
    received: float
    message: Any


class Messages:
    """Makes messages. Times are seconds after START."""

    def __init__(self, store=Stores.ROS2_JAZZY):
        self.types, self.ros1 = typestore(store), store == Stores.ROS1_NOETIC

    def make(self, name, *values, **fields):
        return self.types.types[name.replace("/", "/msg/")](*values, **fields)

    def time(self, stamp):
        return self.make("builtin_interfaces/Time", *divmod(round(stamp * 1e6) * 1000, 10**9))

    def header(self, t, frame):
        return self.make(
            "std_msgs/Header", stamp=self.time(START + t), frame_id=frame, **{"seq": 0} if self.ros1 else {}
        )

    def transform(self, t, parent, child, pose):
        rotation = self.make("geometry_msgs/Quaternion", *quaternion_xyzw(pose))
        transform = self.make("geometry_msgs/Transform", self.make("geometry_msgs/Vector3", *pose[:3, 3]), rotation)
        return self.make("geometry_msgs/TransformStamped", self.header(t, parent), child, transform)

    def tf(self, t, *links):
        return self.make("tf2_msgs/TFMessage", [self.transform(t, *link) for link in links])

    def mount(self, t=0.0):
        return self.tf(t, ("base_link", "camera_link", BASE_FROM_LINK), ("camera_link", "optical", LINK_FROM_OPTICAL))

    def pose(self, pose):
        rotation = self.make("geometry_msgs/Quaternion", *quaternion_xyzw(pose))
        return self.make("geometry_msgs/Pose", self.make("geometry_msgs/Point", *pose[:3, 3]), rotation)

    def pose_stamped(self, t, pose, frame="map"):
        return self.make("geometry_msgs/PoseStamped", self.header(t, frame), self.pose(pose))

    def amcl(self, t, pose, sigma=0.1):
        pose = self.make("geometry_msgs/PoseWithCovariance", self.pose(pose), np.eye(6).ravel() * sigma**2)
        return self.make("geometry_msgs/PoseWithCovarianceStamped", self.header(t, "map"), pose)

    def odometry(self, t):
        still = self.make("geometry_msgs/Vector3", 0.0, 0.0, 0.0)
        twist = self.make(
            "geometry_msgs/TwistWithCovariance", self.make("geometry_msgs/Twist", still, still), np.zeros(36)
        )
        pose = self.amcl(t, odom_from_base(t)).pose
        return self.make("nav_msgs/Odometry", self.header(t, "odom"), "base_link", pose, twist)

    def image(self, t, pixels, encoding="rgb8", frame="optical"):
        data = np.frombuffer(pixels.tobytes(), np.uint8)
        height, width = pixels.shape[:2]
        return self.make(
            "sensor_msgs/Image", self.header(t, frame), height, width, encoding, 0, len(data) // height, data
        )

    def depth(self, t, millimetres, frame="optical", size=(32, 24)):
        return self.image(t, np.full(size[::-1], millimetres, np.uint16), "16UC1", frame)

    def compressed(self, t, data, form="png"):
        return self.make("sensor_msgs/CompressedImage", self.header(t, "optical"), form, np.frombuffer(data, np.uint8))

    def packet(self, t, data, encoding="libx264", frame="optical"):
        """As depthai fills it in: with no size and no count."""
        data = np.frombuffer(data, np.uint8)
        return self.make(
            "ffmpeg_image_transport_msgs/FFMPEGPacket", self.header(t, frame), 0, 0, encoding, 0, 0, False, data
        )

    def video(self, t, data, form="h264", frame="optical"):
        return self.make(
            "foxglove_msgs/CompressedVideo", self.time(START + t), frame, np.frombuffer(data, np.uint8), form
        )

    def info(self, t=0.0, camera=CAMERA, frame="optical", p=None, binning=0, roi=(0, 0, 0, 0, False)):
        """`roi` is x, y, height, width and do_rectify."""
        p = np.c_[camera.matrix, np.zeros(3)] if p is None else np.array(p, float)
        d, k = np.array(camera.distortion or [0.0] * 5), camera.matrix.ravel()
        region = self.make("sensor_msgs/RegionOfInterest", *roi)
        values = camera.height, camera.width, camera.model, d, k, np.eye(3).ravel(), p.ravel(), binning, binning, region
        return self.make("sensor_msgs/CameraInfo", self.header(t, frame), *values)

    def drive(self, times=IMAGE_TIMES, seconds=5.0):
        """What a Nav2 robot records. Image number i shows `picture(i)`, and its depth is 1 m + i mm."""
        entries = [Entry("/tf_static", 0.0, self.mount())]
        for t in np.arange(0, seconds, 0.1):
            entries.append(Entry("/tf", t + 0.002, self.tf(t, ("odom", "base_link", odom_from_base(t)))))
            entries.append(Entry("/tf", t + 0.004, self.tf(t, ("map", "odom", MAP_FROM_ODOM))))
        for index, t in enumerate(times):
            entries.append(Entry(IMAGE, t + 0.03, self.image(t, picture(index))))
            entries.append(Entry(INFO, t + 0.031, self.info(t)))
            entries.append(Entry(DEPTH, t + 0.05, self.depth(t + 0.005, 1000 + index)))
        return entries


def headers(entries, *topics):
    """The headers on these topics (all, by default), each with its entry."""
    for entry in entries:
        if not topics or entry.topic in topics:
            for part in getattr(entry.message, "transforms", [entry.message]):
                yield entry, part.header


def without(entries, *topics, child=None):
    def is_link(entry):
        return any(part.child_frame_id == child for part in getattr(entry.message, "transforms", []))

    return [entry for entry in entries if entry.topic not in topics and not is_link(entry)]


def write_bag(path, entries, storage="mcap", *, store=Stores.ROS2_JAZZY, version=9, compression=None, sort=True):
    """Through the writers of rosbags. `compression` is 'file' or 'message'; for ROS 1, 'bz2' or 'lz4'."""
    types, ros1 = typestore(store), store == Stores.ROS1_NOETIC
    if ros1:
        writer = rosbag1.Writer(path)
        if compression:
            writer.set_compression(writer.CompressionFormat[compression.upper()])
    else:
        writer = rosbag2.Writer(path, version=version, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
        if compression:
            writer.set_compression(rosbag2.CompressionMode[compression.upper()], rosbag2.CompressionFormat.ZSTD)
    with writer:
        connections = {}
        for entry in sorted(entries, key=lambda entry: entry.received) if sort else entries:
            kind = entry.message.__msgtype__
            if entry.topic not in connections:
                connections[entry.topic] = writer.add_connection(entry.topic, kind, typestore=types)
            data = (types.serialize_ros1 if ros1 else types.serialize_cdr)(entry.message, kind)
            writer.write(connections[entry.topic], _nanoseconds(entry), data)
    return path


def write_mcap(path, entries, sort=True, encoding="cdr", **options):
    """A bare file with small chunks, through the mcap library. A message may also be raw bytes of an unknown type."""
    from mcap.writer import Writer

    with path.open("wb") as stream:
        writer, channels = Writer(stream, **{"chunk_size": 4096} | options), {}
        ros1 = encoding == "ros1"
        writer.start("ros1" if ros1 else "ros2")
        serialize = typestore(Stores.ROS1_NOETIC).serialize_ros1 if ros1 else typestore(Stores.ROS2_JAZZY).serialize_cdr
        for entry in sorted(entries, key=lambda entry: entry.received) if sort else entries:
            kind, raw = getattr(entry.message, "__msgtype__", "acme/msg/Secret"), isinstance(entry.message, bytes)
            if entry.topic not in channels:
                name, language = (kind.replace("/msg/", "/"), "ros1msg") if ros1 else (kind, "ros2msg")
                schema = writer.register_schema(name, language, b"not a [[definition")
                channels[entry.topic] = writer.register_channel(entry.topic, encoding, schema)
            data = entry.message if raw else bytes(serialize(entry.message, kind))
            writer.add_message(channels[entry.topic], _nanoseconds(entry), data, _nanoseconds(entry))
        writer.finish()
    return path


def write_humble(path, entries):
    """sqlite3 with Humble's schema, which holds no message definitions."""
    write_bag(path, entries, "sqlite3", store=Stores.ROS2_HUMBLE, version=8)
    with closing(sqlite3.connect(next(path.glob("*.db3")))) as database:
        database.executescript("DROP TABLE message_definitions; UPDATE schema SET schema_version = 3;")
    metadata = path / "metadata.yaml"
    metadata.write_text(re.sub(r"version: 8", "version: 5", metadata.read_text()))
    return path


def _nanoseconds(entry):
    return int(START) * 10**9 + round(entry.received * 1e9)


def calibration_text(camera=CAMERA, p=None):
    p = np.c_[camera.matrix, np.zeros(3)].ravel().tolist() if p is None else p
    distortion = list(camera.distortion or [0.0] * 5)
    fields = {
        "image_width": camera.width,
        "image_height": camera.height,
        "camera_matrix": {"rows": 3, "cols": 3, "data": camera.matrix.ravel().tolist()},
        "distortion_model": camera.model,
        "distortion_coefficients": {"rows": 1, "cols": len(distortion), "data": distortion},
        "projection_matrix": {"rows": 3, "cols": 4, "data": p},
    }
    return yaml.safe_dump(fields, sort_keys=False, default_flow_style=None)


def pose_row(t, pose=None):
    pose = map_from_camera(t) if pose is None else pose
    return " ".join([f"{START + t:.6f}", *(f"{value:.9f}" for value in [*pose[:3, 3], *quaternion_xyzw(pose)])])


def write_folder(folder):
    """The same drive in the TUM layout."""
    for kind in ("rgb", "depth"):
        (folder / kind).mkdir(parents=True)
        rows = [f"{START + t:.6f} {kind}/{index}.png" for index, t in enumerate(IMAGE_TIMES)]
        (folder / f"{kind}.txt").write_text("\n".join(["# timestamp filename", *rows, ""]))
    for index in range(len(IMAGE_TIMES)):
        (folder / f"rgb/{index}.png").write_bytes(encoded(picture(index)))
        (folder / f"depth/{index}.png").write_bytes(encoded(np.full((24, 32), 5 * (1000 + index), np.uint16)))
    rows = ["# timestamp tx ty tz qx qy qz qw", *map(pose_row, IMAGE_TIMES), ""]
    (folder / "groundtruth.txt").write_text("\n".join(rows))
    (folder / "camera.yaml").write_text(calibration_text())
    return folder


def write_seven_scenes(scene):
    """Sequences 1 and 10 to train and 2 to test, of three frames each. Depth has a square at 2 m before 3 m."""
    depth = np.full((480, 640), 3000, np.uint16)
    depth[140:340, 220:420], depth[235:245, 315:325] = 2000, 65535
    colour, depth = encoded(np.full((480, 640, 3), 90, np.uint8)), encoded(depth)
    for sequence in (1, 2, 10):
        folder = scene / f"seq-{sequence:02}"
        folder.mkdir(parents=True)
        for frame in range(3):
            (folder / f"frame-{frame:06}.color.png").write_bytes(colour)
            (folder / f"frame-{frame:06}.depth.png").write_bytes(depth)
            rows = ["".join(f"{value:.7e}\t " for value in row) for row in map_from_camera(sequence + frame)]
            (folder / f"frame-{frame:06}.pose.txt").write_bytes("\r\n".join(rows).encode())
    (scene / "TrainSplit.txt").write_bytes(b"sequence1\r\nsequence10\r\n")
    (scene / "TestSplit.txt").write_bytes(b"sequence2\r\n")
    return scene


def write_cambridge(scene):
    """Sequence 1 to train and 2 to test, of three frames each, listed out of order."""
    image, cameras = encoded(np.zeros((1080, 1920), np.uint8)), []
    for sequence, split in [(1, "train"), (2, "test")]:
        (scene / f"seq{sequence}").mkdir(parents=True)
        rows = ["Visual Landmark Dataset V1", "ImageFile, Camera Position [X Y Z W P Q R]", ""]
        for frame in (3, 1, 2):
            name, pose = f"seq{sequence}/frame{frame:05}", map_from_camera(sequence + frame)
            (scene / f"{name}.png").write_bytes(image)
            centre = " ".join(map(str, pose[:3, 3]))
            wxyz = " ".join(map(str, np.roll(quaternion_xyzw(invert(pose)), 1)))
            rows.append(f"{name}.png {centre} {wxyz}")
            cameras.append(f"{name}.jpg\t{1660 + frame} {wxyz} {centre} -0.04 0")
        (scene / f"dataset_{split}.txt").write_text("\n".join(rows) + "\n")
    (scene / "reconstruction.nvm").write_text("\n".join(["NVM_V3", "", str(len(cameras)), *cameras, "", "0", ""]))
    return scene


def assert_is_the_drive(source, indices=range(10), *, tolerance=1e-5, depth=True, start=START):
    """Every frame has the right time, pixels, camera, pose and depth."""
    frames = list(source.frames())
    times = [IMAGE_TIMES[index] for index in indices]
    np.testing.assert_allclose([frame.stamp - start for frame in frames], times, rtol=0, atol=max(tolerance, 1e-5))
    for frame, index, t in zip(frames, indices, times, strict=True):
        np.testing.assert_array_equal(frame.read_image(), picture(index))
        np.testing.assert_allclose(frame.map_from_camera, map_from_camera(t), rtol=0, atol=tolerance)
        assert frame.camera == CAMERA
        if depth:
            np.testing.assert_allclose(frame.read_depth(), np.full((24, 32), 1 + index / 1000), rtol=1e-6)
        else:
            assert frame.read_depth is None
    return frames


def warned(source, pattern):
    return any(re.search(pattern, warning) for warning in source.warnings)
