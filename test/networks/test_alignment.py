import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.transforms import compose, separation, transform_points
from dmt_loc_ros.networks.layout import CELLS, DESCRIPTOR_SIZE, layout_header, share_optics
from dmt_loc_ros.networks.trainable.alignment import align
from dmt_loc_ros.networks.trainable.layout import LayoutEncoder, unpack
from dmt_loc_ros.networks.trainable.rotations import rotation_angle, rotation_from_quaternion
from dmt_loc_ros.training.synthesis import pixel_bearings

PINHOLE = Camera(width=640, height=480, fx=500, fy=510, cx=330, cy=230)
WIDE = Camera(width=1226, height=370, fx=700, fy=700, cx=600, cy=180, distortion=(-0.1, 0.02, 0, 0, 0))
FISHEYE = Camera(width=640, height=480, fx=300, fy=300, cx=320, cy=240, model="equidistant", distortion=(0.02, 0, 0, 0))


def layout_of(camera, grid, features=None):
    features = torch.randn(1, 32, *grid) if features is None else features
    header = layout_header(camera, (640, 480), grid)
    return LayoutEncoder(32)(features, torch.from_numpy(header)[None]).detach()


def wall_seen_by(camera, grid, pose, seed=0):
    """Cells of a wall at z = 3 with a smooth random pattern, and their true ranges."""
    rays = pixel_bearings(camera, *grid[::-1])
    ranges = (3 - pose[2, 3]) / (rays @ pose[:3, :3].T)[:, 2]
    points, rng = transform_points(pose, rays * ranges[:, None]), np.random.default_rng(seed)
    pattern = np.sin(points @ rng.normal(0, 4, (3, 32)) + rng.uniform(0, 7, 32))
    cells = unpack(layout_of(camera, grid, torch.tensor(pattern.T.reshape(1, 32, *grid)).float())[None])
    return cells._replace(ranges=torch.tensor(np.pad(ranges, (0, CELLS - len(ranges)), "edge")).float()[None, None])


@pytest.mark.parametrize(("camera", "grid"), [(PINHOLE, (12, 16)), (WIDE, (8, 24)), (FISHEYE, (10, 19))])
def test_a_layout_knows_the_direction_of_each_cell(camera, grid):
    cells, count = unpack(layout_of(camera, grid)), grid[0] * grid[1]
    np.testing.assert_allclose(cells.bearings[0, :count], pixel_bearings(camera, *grid[::-1]), atol=2e-3)
    assert cells.used.sum() == count and not cells.descriptors[0, count:].any()


def test_descriptors_survive_quantisation():
    features = torch.randn(1, 32, 12, 16, generator=torch.Generator().manual_seed(0))
    exact = features.flatten(2).mT[..., :DESCRIPTOR_SIZE]
    assert (
        torch.cosine_similarity(unpack(layout_of(PINHOLE, (12, 16), features)).descriptors, exact, dim=-1).mean() > 0.99
    )


@pytest.mark.parametrize(("camera", "grid"), [(PINHOLE, (12, 16)), (WIDE, (8, 24))])
def test_alignment_recovers_a_motion_also_with_another_camera(camera, grid):
    truth = compose(Rotation.from_euler("xyz", [4, -12, 6], degrees=True).as_matrix(), [0.4, -0.1, 0.3])
    result = align(wall_seen_by(camera, grid, truth), wall_seen_by(PINHOLE, (12, 16), np.eye(4)), 0)
    metres, degrees = separation(compose(result.rotation[0, 0], result.translation[0, 0]), truth)
    assert metres < 0.15 and degrees < 3 and result.support > 0.15


def test_another_scene_gets_little_support():
    other = wall_seen_by(PINHOLE, (12, 16), np.eye(4), seed=1)
    assert align(other, wall_seen_by(PINHOLE, (12, 16), np.eye(4)), 2).support < 0.04


def test_an_uncalibrated_query_borrows_the_lens_of_its_anchor():
    bare, fisheye, pinhole = (layout_of(camera, (12, 16))[0].numpy() for camera in (None, FISHEYE, PINHOLE))
    borrowed = unpack(torch.from_numpy(np.stack([share_optics(bare, fisheye), fisheye]))).bearings
    torch.testing.assert_close(borrowed[0], borrowed[1])
    assert share_optics(pinhole, fisheye) is pinhole


def test_rotations_agree_with_scipy_and_have_a_gradient_at_zero():
    quaternion = torch.tensor([0.3, -0.5, 0.2, 1.4])
    matrix, expected = rotation_from_quaternion(quaternion[:3], quaternion[3]), Rotation.from_quat(quaternion.numpy())
    np.testing.assert_allclose(matrix, expected.as_matrix(), atol=1e-6)
    assert rotation_angle(matrix) == pytest.approx(expected.magnitude(), abs=1e-6)
    zero = torch.zeros(3, requires_grad=True)
    rotation_angle(rotation_from_quaternion(zero)).backward()
    assert zero.grad.isfinite().all()
