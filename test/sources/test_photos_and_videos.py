import numpy as np
import PIL.Image
import pytest
from support import formats
from support import recordings as r

from dmt_loc_ros import SourceError, SourceSettings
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
    with pytest.raises(SourceError, match=r"photos without poses.*COLMAP"):
        open_source(tmp_path)


def test_names_that_are_numbers_are_stamps(tmp_path):
    for name in ("1403715273262142976.png", "1403715273312143104.png"):
        (tmp_path / name).write_bytes(r.encoded(r.picture(0)))
    assert [frame.stamp for frame in frames_of(tmp_path)] == [1403715273.262142976, 1403715273.312143104]


def test_a_photo_is_turned_upright_unless_it_has_a_calibration(tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112], exif.get_ifd(0x8769)[0xA405] = 6, 26
    (photo := tmp_path / "photo.png").write_bytes(r.encoded(r.picture(0), exif=exif.tobytes()))
    (frame,) = frames_of(photo)
    np.testing.assert_array_equal(frame.read_image(), np.rot90(r.picture(0), -1))
    assert frame.focal_in_diagonals == pytest.approx(0.6, abs=0.01)
    (tmp_path / "lens.yaml").write_text(r.calibration_text())
    (frame,) = frames_of(photo, calibration=str(tmp_path / "lens.yaml"))
    np.testing.assert_array_equal(frame.read_image(), r.picture(0))
    assert frame.camera == r.CAMERA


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


def test_a_phones_video_is_turned_upright_unless_it_has_a_calibration(drive, tmp_path):
    path = formats.write_video(tmp_path, drive, rotation=-90)
    np.testing.assert_array_equal(frames_of(path)[0].read_image(), r.picture(0))
    (tmp_path / "camera.yaml").unlink()
    np.testing.assert_array_equal(frames_of(path)[0].read_image(), np.rot90(r.picture(0), -1))


def test_a_video_without_its_trajectory_says_where_to_put_one(drive, tmp_path):
    path = formats.write_video(tmp_path, drive)
    path.with_suffix(".txt").unlink()
    with pytest.raises(SourceError, match=r"walk\.txt.*--poses"):
        open_source(path)


@pytest.mark.parametrize(
    "playlist", ["ffconcat version 1.0\nfile walk.ts\n", "#EXTM3U\n#EXT-X-TARGETDURATION:5\n#EXTINF:5,\nwalk.ts\n"]
)
def test_a_playlist_under_a_videos_name_opens_nothing(playlist, drive, tmp_path, monkeypatch):
    monkeypatch.chdir(formats.write_video(tmp_path, drive, "walk.ts", "libx264").parent)
    (tmp_path / "list.mp4").write_text(playlist)
    with pytest.raises(SourceError, match="no MP4"):
        frames_of(tmp_path / "list.mp4")
