from fractions import Fraction

import av
import numpy as np
import PIL.Image
import pytest
from support import formats
from support import recordings as r

from dmt_loc_ros import SourceError, SourceSettings
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.sources.final_poses import WithFinalPoses
from dmt_loc_ros.sources.opening import open_source


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    return list(open_source(r.write_folder(tmp_path_factory.mktemp("drive") / "tum")).frames())


def frames_of(path, **settings):
    return list(open_source(path, SourceSettings(**settings), poses=False).frames())


def test_a_folder_is_read_in_the_order_of_its_names(tmp_path):
    for name in ("IMG_10.PNG", "IMG_9.png", "._IMG_9.png", "notes.txt"):
        (tmp_path / name).write_bytes(r.encoded(r.picture(len(name))))
    assert [(f.stamp, f.file, f.camera) for f in frames_of(tmp_path)] == [
        (0, "IMG_9.png", None),
        (1, "IMG_10.PNG", None),
    ]
    np.testing.assert_array_equal(frames_of(tmp_path / "IMG_10.PNG")[0].read_image(), r.picture(10))
    with pytest.raises(SourceError, match=r"photos without poses.*build"):
        open_source(tmp_path)


def test_names_that_are_numbers_are_stamps(tmp_path):
    for name in ("1403715273262142976.png", "1403715273312143104.png"):
        (tmp_path / name).write_bytes(r.encoded(r.picture(0)))
    assert [frame.stamp for frame in frames_of(tmp_path)] == [1403715273.262142976, 1403715273.312143104]


def test_a_photo_without_a_calibration_is_turned_upright(tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112], exif.get_ifd(0x8769)[0xA405] = 6, 26
    (photo := tmp_path / "photo.png").write_bytes(r.encoded(r.picture(0), exif=exif.tobytes()))
    (frame,) = frames_of(photo)
    np.testing.assert_array_equal(frame.read_image(), np.rot90(r.picture(0), -1))
    assert frame.focal_in_diagonals == pytest.approx(0.6, abs=0.01)


def photo_file(folder, pixels, turns):
    exif = PIL.Image.Exif()
    exif[0x0112] = (1, 8, 3, 6)[turns]
    (folder / "photo.png").write_bytes(r.encoded(pixels, exif=exif.tobytes()))
    return folder / "photo.png"


def video_file(folder, pixels, turns):
    frame = Frame(0.0, lambda: np.ascontiguousarray(pixels), r.CAMERA, map_from_camera=np.eye(4))
    return formats.write_video(folder, [frame], rotation=(0, 90, 180, -90)[turns])


@pytest.mark.parametrize("write", [photo_file, video_file])
@pytest.mark.parametrize(
    ("stored", "tagged", "shown"),
    [(0, 0, 0), (0, 1, 1), (0, 2, 2), (0, 3, 3), (3, 0, 3), (1, 3, 0), (3, 1, 0)],
    ids=["level", "left", "upside down", "portrait", "portrait without a tag", "calibrated as shown", "as shown too"],
)
def test_the_calibration_is_turned_upright_with_the_image(write, stored, tagged, shown, tmp_path):
    """The numbers are anticlockwise quarter turns: of the file's pixels, of its tag, and of the two together."""
    (tmp_path / "camera.yaml").write_text(r.calibration_text())
    (frame,) = frames_of(write(tmp_path, np.rot90(r.picture(0), stored), tagged))
    np.testing.assert_array_equal(frame.read_image(), np.rot90(r.picture(0), shown))
    assert (frame.camera, frame.quarter_turns) == (r.CAMERA.turned(shown), shown)


def test_a_tum_folder_keeps_the_pixels_that_its_poses_describe(tmp_path):
    (tmp_path / "camera.yaml").write_text(r.calibration_text())
    (tmp_path / "rgb.txt").write_text(f"1.0 {photo_file(tmp_path, r.picture(0), 3).name}")
    (frame,) = frames_of(tmp_path)
    np.testing.assert_array_equal(frame.read_image(), r.picture(0))
    assert frame.camera == r.CAMERA


@pytest.mark.parametrize("names", [("IMG_1.jpg", "IMG_2.jpg"), ("IMG_1.HEIC.jpg", "IMG_2.jpg"), ("5.jpg", "7.jpg")])
def test_the_original_of_a_converted_photo_takes_no_number(names, tmp_path):
    for name in names:
        (tmp_path / name).write_bytes(r.encoded(r.picture(0)))
    before = [(frame.stamp, frame.file) for frame in frames_of(tmp_path)]
    (tmp_path / f"{names[0].partition('.')[0]}.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    assert [(frame.stamp, frame.file) for frame in frames_of(tmp_path)] == before


@pytest.mark.parametrize(("extra", "poses"), [("IMG_1a.HEIC", 3), ("IMG_1 copy.jpg", 3), ("notes.txt", 4)])
def test_photos_that_their_trajectory_counts_differently_are_refused(extra, poses, tmp_path):
    for name in ("IMG_1.jpg", "IMG_2.jpg", "IMG_3.jpg", extra):
        (tmp_path / name).write_bytes(r.encoded(r.picture(0)))

    def posed(count):
        (tmp_path / "poses.txt").write_text("".join(f"{n} {n} 0 0 0 0 0 1\n" for n in range(count)))
        return WithFinalPoses(open_source(tmp_path, poses=False), tmp_path / "poses.txt", SourceSettings())

    with pytest.raises(SourceError, match="each other's poses"):
        posed(poses)
    assert len(list(posed(7 - poses).frames())) == 7 - poses


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_trajectory_is_turned_with_its_calibration(turns, tmp_path):
    (frame,) = open_source(video_file(tmp_path, r.picture(0), turns)).frames()
    point = np.array([[0.2, -0.1, 1.0]])
    (x, y), (u, v) = (
        np.rint(camera.project(point @ pose[:3, :3])[0]).astype(int)
        for camera, pose in ((r.CAMERA, np.eye(4)), (frame.camera, frame.map_from_camera))
    )
    np.testing.assert_array_equal(frame.read_image()[v, u], r.picture(0)[y, x])


def test_a_photo_that_cannot_be_read_says_which_kinds_can(tmp_path):
    (tmp_path / "photo.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    with pytest.raises(SourceError, match="none of JPEG, PNG"):
        frames_of(tmp_path / "photo.HEIC")


@pytest.mark.parametrize("name", ["walk.MP4", "walk.mkv", "walk.ts"])
def test_a_video_starts_at_zero_unless_told(name, drive, tmp_path):
    path = formats.write_video(tmp_path, drive, name, "libx264")
    assert [frame.stamp for frame in frames_of(path)] == [index / 2 for index in range(10)]
    assert frames_of(path, video_start_s=100)[1].stamp == 100.5
    with pytest.raises(SourceError, match="--video-start-s"):
        list(open_source(path, SourceSettings(video_start_s=100)).frames())


def test_a_video_without_a_calibration_is_turned_upright(drive, tmp_path):
    path = formats.write_video(tmp_path, drive, rotation=-90)
    (tmp_path / "camera.yaml").unlink()
    np.testing.assert_array_equal(frames_of(path)[0].read_image(), np.rot90(r.picture(0), -1))


def numbered_video(path, numbers, params="bframes=3:b-adapt=0:keyint=8:scenecut=0"):
    """At 25 frames a second. Each frame's shade gives its number."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 25, {"x264-params": params, "crf": "5"})
        stream.width, stream.height = 32, 24
        for number in numbers:
            picture = av.VideoFrame.from_ndarray(np.full((24, 32, 3), 6 * number, np.uint8), format="rgb24")
            picture.pts, picture.time_base = number - numbers[0], Fraction(1, 25)
            container.mux(stream.encode(picture))
        container.mux(stream.encode(None))
    return path


def assert_each_frame_has_its_time(path, numbers):
    frames = frames_of(path)
    assert [round(frame.read_image().mean() / 6) for frame in frames] == list(numbers)
    assert [25 * frame.stamp for frame in frames] == pytest.approx(list(numbers))


@pytest.mark.parametrize("name", ["walk.avi", "walk.mp4", "walk.mkv", "walk.ts"])
def test_b_frames_and_dropped_frames_keep_their_times(name, tmp_path):
    assert_each_frame_has_its_time(numbered_video(tmp_path / name, range(20)), range(20))
    with_a_gap = [*range(5), *range(8, 20)]
    assert_each_frame_has_its_time(numbered_video(tmp_path / name, with_a_gap, "bframes=0"), with_a_gap)


def test_joined_transport_streams_follow_each_other(tmp_path):
    parts = (numbered_video(tmp_path / "part.ts", range(*ends)).read_bytes() for ends in [(0, 13), (13, 30), (30, 40)])
    (tmp_path / "walk.ts").write_bytes(b"".join(parts))
    assert_each_frame_has_its_time(tmp_path / "walk.ts", range(40))


def test_a_video_without_its_trajectory_says_where_to_put_one(drive, tmp_path):
    path = formats.write_video(tmp_path, drive)
    path.with_suffix(".txt").unlink()
    with pytest.raises(SourceError, match=r"walk\.txt.*timestamp"):
        open_source(path)


@pytest.mark.parametrize(
    "playlist", ["ffconcat version 1.0\nfile walk.ts\n", "#EXTM3U\n#EXT-X-TARGETDURATION:5\n#EXTINF:5,\nwalk.ts\n"]
)
def test_a_playlist_under_a_videos_name_opens_nothing(playlist, drive, tmp_path, monkeypatch):
    monkeypatch.chdir(formats.write_video(tmp_path, drive, "walk.ts", "libx264").parent)
    (tmp_path / "list.mp4").write_text(playlist)
    with pytest.raises(SourceError, match="no MP4"):
        frames_of(tmp_path / "list.mp4")
