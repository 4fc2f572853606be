"""The same drive, stored in every way that recorders and accidents store it."""

import shutil
import sqlite3
import tracemalloc
from contextlib import closing

import pytest
from mcap.writer import CompressionType, IndexType
from rosbags.typesys import Stores
from support.recordings import (
    IMAGE,
    Entry,
    Messages,
    assert_is_the_drive,
    picture,
    warned,
    write_bag,
    write_humble,
    write_mcap,
)

from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.sources.bags import replay
from dmt_loc_ros.sources.bags.bag import Bag
from dmt_loc_ros.sources.opening import open_source

DRIVE = Messages().drive()


def assert_clean(path):
    source = open_source(path)
    assert_is_the_drive(source)
    assert source.warnings == []


def assert_starts_the_drive(source, at_least=3):
    """The last image may have lost its depth, so only the others are compared."""
    count = len(list(source.frames()))
    assert at_least <= count < 10
    assert_is_the_drive(source, range(count), depth=False)


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
@pytest.mark.parametrize("store", [Stores.ROS2_HUMBLE, Stores.ROS2_IRON, Stores.ROS2_JAZZY, Stores.ROS2_KILTED])
def test_every_distribution(tmp_path, store, storage):
    assert_clean(write_bag(tmp_path / "bag", Messages(store).drive(), storage, store=store))


def test_humble_without_message_definitions(tmp_path):
    assert_clean(write_humble(tmp_path / "bag", Messages(Stores.ROS2_HUMBLE).drive()))


@pytest.mark.parametrize("compression", [None, "bz2", "lz4"])
def test_ros1(tmp_path, compression):
    store = Stores.ROS1_NOETIC
    assert_clean(write_bag(tmp_path / "a.bag", Messages(store).drive(), store=store, compression=compression))


def test_ros1_messages_in_an_mcap(tmp_path):
    assert_clean(write_mcap(tmp_path / "a.mcap", Messages(Stores.ROS1_NOETIC).drive(), encoding="ros1"))


def test_an_mcap_without_ros_messages_is_refused_for_that(tmp_path):
    with pytest.raises(SourceError, match="its messages are in protobuf"):
        open_source(write_mcap(tmp_path / "a.mcap", [Entry(IMAGE, 1.0, b"\x08")], encoding="protobuf"))


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
@pytest.mark.parametrize("compression", [None, "file", "message"])
def test_folder_bare_file_and_no_metadata(tmp_path, storage, compression):
    bag = write_bag(tmp_path / "bag", DRIVE, storage, compression=compression).rename(tmp_path / "été #1? 100%")
    assert_clean(bag)
    assert_clean(bag / "metadata.yaml")
    (bag / "metadata.yaml").unlink()
    assert_clean(bag)
    assert_clean(next(bag.iterdir()))


@pytest.mark.parametrize(
    "options",
    [
        {"compression": CompressionType.LZ4},
        {"use_chunking": False},
        {"index_types": IndexType.CHUNK},
        {"index_types": IndexType.NONE, "use_statistics": False},
    ],
)
def test_mcap_layouts(tmp_path, options):
    assert_clean(write_mcap(tmp_path / "a.mcap", DRIVE, **options))


def test_written_topic_by_topic(tmp_path):
    entries = sorted(DRIVE, key=lambda entry: entry.topic)
    assert_clean(write_mcap(tmp_path / "a.mcap", entries, sort=False))
    assert_clean(write_bag(tmp_path / "bag", entries, "sqlite3", sort=False))


def split(folder):
    folder.mkdir()
    for part in range(12):
        write_mcap(folder / f"bag_{part}.mcap", [entry for entry in DRIVE if int(entry.received / 0.42) == part])
    (folder / "metadata.yaml").write_text(f"rosbag2_bagfile_information: {{message_count: {len(DRIVE)}}}")
    return folder


def test_split_past_ten_files(tmp_path):
    assert_clean(split(tmp_path / "bag"))


def test_fewer_messages_than_declared(tmp_path):
    bag = split(tmp_path / "bag")
    (bag / "bag_11.mcap").unlink()
    source = open_source(bag)
    assert_is_the_drive(source)
    assert warned(source, f"declares {len(DRIVE)} messages, but the files hold")


def test_empty_last_file_and_damaged_metadata(tmp_path):
    bag = split(tmp_path / "bag")
    (bag / "bag_12.mcap").touch()
    (bag / "metadata.yaml").write_text("rosbag2_bagfile_information: [")
    source = open_source(bag)
    assert_is_the_drive(source)
    assert warned(source, "bag_12.mcap cannot be read: it is empty") and warned(source, "metadata.yaml is damaged")


@pytest.mark.parametrize("tail", [b"", bytes(5000)])
def test_mcap_cut_off(tmp_path, tail):
    path = write_mcap(tmp_path / "a.mcap", DRIVE)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2] + tail)
    source = open_source(path, depth=False)
    assert_starts_the_drive(source)
    assert warned(source, "cut off.*intact part")


def test_sqlite_cut_off(tmp_path):
    path = next(write_bag(tmp_path / "bag", DRIVE, "sqlite3").glob("*.db3"))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    source = open_source(path, depth=False)
    assert_starts_the_drive(source)
    assert warned(source, "cut off.*intact part")


def test_sqlite_with_messages_left_in_its_log(tmp_path):
    path = next(write_bag(tmp_path / "bag", DRIVE, "sqlite3").glob("*.db3"))
    with closing(sqlite3.connect(path)) as database:
        rows = database.execute("SELECT * FROM messages").fetchall()
        database.executescript("DELETE FROM messages; PRAGMA journal_mode=WAL;")
        with database:
            database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", rows)
        shutil.copytree(path.parent, tmp_path / "killed", ignore=shutil.ignore_patterns("*-shm"))
    assert_clean(tmp_path / "killed")


def test_damaged_chunk_loses_only_itself(tmp_path):
    path = write_mcap(tmp_path / "a.mcap", DRIVE, compression=CompressionType.NONE)
    data = bytearray(path.read_bytes())
    data[data.index(picture(4).tobytes()) + 9] ^= 1
    path.write_bytes(data)
    source = open_source(path, depth=False)
    assert_is_the_drive(source, [0, 1, 2, 3, 5, 6, 7, 8, 9], depth=False)
    assert warned(source, "damaged chunks") and warned(source, f"only 9 of the 10 messages on {IMAGE}")


def test_unknown_types_on_other_topics(tmp_path):
    assert_clean(write_mcap(tmp_path / "a.mcap", [*DRIVE, Entry("/secret", 1.0, b"\xff\xfe")]))


def test_unparsable_message_is_counted(tmp_path):
    source = open_source(write_mcap(tmp_path / "a.mcap", [*DRIVE, Entry(IMAGE, 2.0, b"\x00\x01\x00\x00abc")]))
    assert_is_the_drive(source)
    assert warned(source, "only 10 of the 11 messages")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.mcap", b"", "it is empty"),
        ("a.db3", b"hello world", "not an MCAP, sqlite3 or ROS 1 bag"),
        ("a.bag", b"#ROSBAG V2.0\n", "rosbag reindex"),
        ("a.mcap", b"\x89MCAP0\r\n\x01", "no camera images.*cut off"),
        ("a.pdf", b"x", "neither a rosbag"),
        ("metadata.yaml", b"", "holds no .mcap"),
    ],
)
def test_what_is_no_bag(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SourceError, match=message):
        open_source(tmp_path / name)
    with pytest.raises(SourceError, match="does not exist"):
        open_source(tmp_path / "absent")


def test_memory_does_not_grow_with_the_bag(tmp_path, monkeypatch):
    monkeypatch.setattr(replay, "_HOLD_S", 0.5)
    peaks = []
    for seconds in (2, 20):
        entries = Messages().drive([0.5 + index / 5 for index in range(5 * seconds)], seconds + 1)
        for entry in entries:
            if entry.topic == IMAGE:
                entry.message = Messages().image(entry.received - 0.03, picture(0, (320, 240)))
        source = open_source(write_mcap(tmp_path / f"{seconds}.mcap", entries), depth=False)
        tracemalloc.start()
        assert sum(1 for _ in source.frames()) == 5 * seconds
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


@pytest.mark.parametrize(
    ("name", "count"), [("qos_mismatch", 20), ("split_mcap", 6074), ("empty", 0), ("nav2_turtlebot.mcap", 8197)]
)
def test_real_bags_without_images(shared_data, name, count):
    path = shared_data / "bags" / name
    bag = Bag(path)
    assert sum(1 for _, storage in bag._files for _ in storage.records(bag.topics)) == count
    assert sum(topic.count for topic in bag.topics.values()) == count and bag.warnings == []
    with pytest.raises(SourceError, match="has no camera images"):
        open_source(path)


def test_real_ros1_bag_with_jpeg(shared_data):
    path = shared_data / "bags" / "aruco_images.bag"
    (frame,) = open_source(path, poses=False).frames()
    assert frame.read_image().shape == (960, 1280, 3)
    assert frame.camera.fx == pytest.approx(1014.3431) and frame.names.base is None
    with pytest.raises(SourceError, match=r"no transform from map to raspicam \(there is no TF\)"):
        open_source(path)
