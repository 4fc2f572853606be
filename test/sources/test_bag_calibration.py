"""A bag whose CameraInfo does not fit its images, or that takes its calibration from a file."""

import pytest
from support import recordings as r

from dmt_loc_ros import SourceError, SourceSettings
from dmt_loc_ros.sources.opening import open_source

make = r.Messages()


def with_images_of(size, count=10):
    entries = make.drive()
    for entry, t in zip([entry for entry in entries if entry.topic == r.IMAGE][:count], r.IMAGE_TIMES, strict=False):
        entry.message = make.image(t, r.picture(0, size))
    return entries


@pytest.mark.parametrize("poses", [True, False])
@pytest.mark.parametrize(
    ("size", "cause"),
    [((64, 24), "side by side"), ((32, 48), "one above the other"), ((24, 32), "on its side"), ((32, 18), "shape")],
)
def test_a_calibration_that_does_not_fit_is_refused_by_its_cause(size, cause, poses, tmp_path):
    with pytest.raises(SourceError, match=f"none of the images.*calibration is for 32x24.*{cause}"):
        list(open_source(r.write_mcap(tmp_path / "a.mcap", with_images_of(size)), poses=poses).frames())


def test_a_model_that_is_not_supported_is_refused_by_name(tmp_path):
    entries = make.drive()
    for entry in (entry for entry in entries if entry.topic == r.INFO):
        entry.message.distortion_model = "double_sphere"
    with pytest.raises(SourceError, match="'double_sphere' is not supported"):
        list(open_source(r.write_mcap(tmp_path / "a.mcap", entries), poses=False).frames())


def test_a_few_images_that_do_not_fit_are_skipped(tmp_path):
    source = open_source(r.write_mcap(tmp_path / "a.mcap", with_images_of((32, 18), 2)), depth=False)
    r.assert_is_the_drive(source, range(2, 10), depth=False)
    assert r.warned(source, "skipped 2 of 10 images.*32x18")


def test_a_camchain_calibrates_a_bag_by_its_topic(tmp_path):
    lens = "camera_model: pinhole, distortion_model: none, distortion_coeffs: [], resolution: [32, 24]"
    (chain := tmp_path / "camchain.yaml").write_text(
        f"cam0: {{{lens}, intrinsics: [20, 20, 16, 12], rostopic: /rear/image_raw}}\n"
        f"cam1: {{{lens}, intrinsics: [30, 31, 15.2, 11.7], rostopic: {r.IMAGE}}}\n"
    )
    bag = r.write_mcap(tmp_path / "a.mcap", r.without(make.drive(), r.INFO))
    source = open_source(bag, SourceSettings(calibration=str(chain)))
    assert {frame.camera for frame in source.frames()} == {r.CAMERA} and not source.warnings
    (single := tmp_path / "camera.yaml").write_text(r.calibration_text())
    with pytest.raises(SourceError, match="calibrates one camera"):
        open_source(bag, SourceSettings(calibration=str(single), image_topic=f"{r.IMAGE},/rear/image_raw"))
