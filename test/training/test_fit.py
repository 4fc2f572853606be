import dataclasses

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from support.networks import candidates, learner, photograph, place, route, starting_network

from dmt_loc_ros.core.errors import ModelError
from dmt_loc_ros.core.progress import no_progress
from dmt_loc_ros.core.settings import BuildSettings
from dmt_loc_ros.core.transforms import compose, mahalanobis_squared, pose_error, separation
from dmt_loc_ros.demo.robot import CAMERA
from dmt_loc_ros.localization.covariance import CHI2_95
from dmt_loc_ros.localization.token_pose import token_pose
from dmt_loc_ros.networks.config import NetworkConfig
from dmt_loc_ros.networks.cpu.alignment import align
from dmt_loc_ros.networks.cpu.layout import unpack
from dmt_loc_ros.networks.head_weights import OPTIONAL
from dmt_loc_ros.networks.trainable.backbone import TorchBackbone
from dmt_loc_ros.networks.trainable.heads import Heads, Prediction
from dmt_loc_ros.training.buffer import Buffer
from dmt_loc_ros.training.episodes import make_episodes, validation_episodes
from dmt_loc_ros.training.fit import fit_heads
from dmt_loc_ros.training.fit_pointer import pointer_and_pose_loss
from dmt_loc_ros.training.heads_file import save_heads
from dmt_loc_ros.training.losses import fusion_loss, retrieval_loss
from dmt_loc_ros.training.samples import add_keyframes

VIEWS = route(24)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    network = learner()
    return network, fit_heads(
        network, VIEWS, BuildSettings(train_steps=160), no_progress, tmp_path_factory.mktemp("fit")
    )


@pytest.fixture(scope="module")
def buffer(trained, tmp_path_factory):
    buffer = Buffer(trained[0], VIEWS, tmp_path_factory.mktemp("buffer"))
    add_keyframes(buffer, no_progress)
    return buffer


@pytest.fixture(scope="module")
def keyframes(trained):
    return candidates(trained[0], VIEWS)


def localize(trained, keyframes, image):
    (network, result), (tokens, layouts) = trained, keyframes
    query = network.describe(image, CAMERA)
    ids = np.argsort(-tokens @ query.token)[:10]
    poses = np.stack([VIEWS[index].pose for index in ids])
    pointing = network.point(query, tokens[ids], layouts[ids])
    return token_pose(poses, pointing, tokens[ids] @ query.token, result.calibration, "multi-view"), poses[0]


def test_mxit_cmp_and_ssg_each_receive_gradients(buffer, monkeypatch):
    heads = Heads(NetworkConfig())
    monkeypatch.setattr(buffer.network, "trainable", heads)
    optimiser = torch.optim.SGD(heads.parameters(), lr=0.1)
    for _ in range(2):  # Output layers start at zero, so the first step opens the way for the layers behind them.
        tokens = buffer.tokens(np.arange(len(buffer)))
        episodes = make_episodes(buffer, tokens.detach(), np.array([0, 5, 12]))
        similarities = (tokens[episodes.samples][:, None] * tokens[torch.from_numpy(episodes.keyframes)]).sum(dim=-1)
        optimiser.zero_grad()
        (pointer_and_pose_loss(heads, episodes) + retrieval_loss(similarities, episodes.remoteness).mean()).backward()
        optimiser.step()
    learners = [(name, p.grad) for name, p in heads.named_parameters() if not name.startswith("layout.")]
    assert {name.split(".")[0] for name, _ in learners} == {"mxit", "cmp", "ssg"}
    assert [name for name, gradient in learners if gradient is None or not 0 < gradient.abs().sum() < np.inf] == []


def test_the_fusion_loss_counts_a_shared_bias_but_neither_scatter_nor_another_place():
    def loss(*errors_m):
        truth = torch.eye(4).repeat(1, len(errors_m), 1, 1)
        shifts = torch.tensor([[[error, 0.0, 0.0] for error in errors_m]])
        prediction = Prediction(torch.zeros(1, len(errors_m)), truth[..., :3, :3], shifts)
        return fusion_loss(prediction, truth, torch.full((1, len(errors_m)), 3.0)).item()

    assert (loss(0.2, -0.2), loss(0.2, -0.2, 9.0)) == pytest.approx((0, 0), abs=1e-4)
    assert loss(0.2, 0.2) == pytest.approx(loss(0.2)) and loss(0.2) > 1


@torch.no_grad()
def test_training_lowers_the_loss_on_held_out_keyframes(trained, buffer):
    episodes = validation_episodes(buffer, buffer.tokens(np.arange(len(buffer))))
    only_aligned = Heads(NetworkConfig())
    start = pointer_and_pose_loss(only_aligned, episodes)
    only_aligned.aligned.fill_(1)
    assert pointer_and_pose_loss(trained[0].trainable, episodes) < min(
        start, pointer_and_pose_loss(only_aligned, episodes)
    )
    assert {"layout", "alignment", "cmp"} <= set(trained[1].stages)


@torch.no_grad()
def test_training_queries_never_see_a_held_out_keyframe(buffer):
    episodes = make_episodes(buffer, buffer.tokens(np.arange(len(buffer))), np.flatnonzero(~buffer.held_out))
    assert buffer.held_out.any() and not buffer.held_out[episodes.keyframes].any()
    assert validation_episodes(buffer, episodes.tokens).gaps.min() > 0


def test_trained_tokens_are_rectified_and_hardly_depend_on_the_backbones_precision(trained):
    (network, result), image = trained, photograph(*place(3, aside=0.1))[0]
    assert "mxit" in result.stages and network.heads()["mxit.rectified"] == 1
    exact = network.describe(image, None, TorchBackbone(network.config, "", "cpu")(image))
    assert exact.token @ network.describe(image, None).token > 0.98


def test_matching_again_sharpens_the_alignment_and_leaves_its_support(trained, keyframes):
    errors = []
    for step in range(2, 22):
        image, _, truth = photograph(*place(step + 0.5, 0.3 * (-1) ** step, 0.15))
        cells = unpack(np.vstack([trained[0].describe(image, CAMERA).layout, keyframes[1][step - 2 : step + 3]]))
        anchors = np.stack([view.pose for view in VIEWS[step - 2 : step + 3]])
        once, again = align(cells, 0), align(cells, 2)
        np.testing.assert_array_equal(once.support, again.support)
        errors.append([separation(anchors @ compose(a.rotation, a.translation), truth)[0] for a in (once, again)])
    before, after = np.mean(errors, axis=(0, 2))
    assert after < 0.95 * before


def test_a_step_aside_is_not_taken_for_a_turn(trained, keyframes):
    shots = [
        photograph(*place(step + 0.5, aside, 0.15 * (-1) ** step)) for step in range(2, 22) for aside in (-0.3, 0.3)
    ]
    poses = np.stack([localize(trained, keyframes, image)[0].pose for image, _, _ in shots])
    metres, degrees = np.median(separation(poses, np.stack([truth for _, _, truth in shots])), axis=1)
    assert metres < 0.12 and degrees < 1.9


def test_tokens_alone_beat_the_nearest_keyframe(trained, keyframes):
    shots = [photograph(*place(step + 0.5, 0.3 * (-1) ** step, 0.15)) for step in range(2, 22, 3)]
    truths = np.stack([truth for _, _, truth in shots])
    answers, nearest = zip(*(localize(trained, keyframes, image) for image, _, _ in shots), strict=True)
    poses, covariances = np.stack([a.pose for a in answers]), np.stack([a.covariance for a in answers])
    errors, baseline = (
        np.median(separation(poses, truths), axis=1),
        np.median(separation(np.stack(nearest), truths), axis=1),
    )
    assert (errors < baseline * [0.85, 0.5]).all()
    assert sum(answer.reason is None for answer in answers) >= 5
    assert (mahalanobis_squared(pose_error(poses, truths), covariances) < CHI2_95).sum() >= 6


def test_blank_noisy_and_unmapped_views_are_rejected(trained, keyframes):
    noise = np.random.default_rng(0).integers(0, 256, (CAMERA.height, CAMERA.width, 3), dtype=np.uint8)
    for image in (noise, 0 * noise, 0 * noise + 255, photograph(6.0, 6.8, 0.0)[0], photograph(8.0, 7.9, 3.0)[0]):
        assert localize(trained, keyframes, image)[0].reason is not None


@pytest.mark.parametrize(("count", "train"), [(1, True), (2, True), (5, True), (24, False)])
def test_tiny_or_untrained_maps_keep_the_start(count, train, tmp_path):
    network = starting_network()
    before = network.tokenizer_sha256()
    result = fit_heads(network, VIEWS[:count], BuildSettings(train=train), no_progress, tmp_path)
    assert (result.stages, result.calibration.held_out, network.tokenizer_sha256()) == ((), 0, before)


def test_stages_that_do_not_help_are_put_back(tmp_path, monkeypatch):
    monkeypatch.setattr("dmt_loc_ros.training.judging.STANDARD_ERRORS", 1e9)
    network = learner()
    views = [dataclasses.replace(view, camera=None, read_depth=None) for view in VIEWS[:8]]
    assert fit_heads(network, views, BuildSettings(train_steps=4), no_progress, tmp_path).stages == ()
    assert network.tokenizer_sha256() == learner().tokenizer_sha256()
    query, (tokens, layouts) = network.describe(views[0].read_image(), None), candidates(network, views[1:3])
    after, before = (each.point(query, tokens, layouts) for each in (network, learner()))
    np.testing.assert_array_equal(after.confidences, before.confidences)
    np.testing.assert_array_equal(after.anchor_from_query, before.anchor_from_query)


def test_a_build_starts_from_heads_that_release_1_wrote(tmp_path):
    network, old = learner(), learner().trainable.state_dict()
    old["layout.centre"] += 1
    metadata = {"format": "dmt-loc heads 1", "backbone_sha256": network.backbone_sha256, "stages": "layout"}
    save_file({name: old[name] for name in old if name not in OPTIONAL}, tmp_path / "heads", metadata)
    settings = BuildSettings(heads=str(tmp_path / "heads"), train=False)
    assert fit_heads(network, VIEWS, settings, no_progress, tmp_path).stages == ("layout",)
    assert network.heads()["layout.centre"].all() and not network.heads()["mxit.rectified"]


def test_a_build_starts_from_saved_heads(trained, tmp_path):
    save_heads(tmp_path / "heads", trained[0], trained[1].stages)
    network = learner()
    settings = BuildSettings(heads=str(tmp_path / "heads"), train=False)
    assert fit_heads(network, VIEWS, settings, no_progress, tmp_path).stages == trained[1].stages
    assert network.tokenizer_sha256() == trained[0].tokenizer_sha256() != learner().tokenizer_sha256()

    assert (
        "layout"
        in fit_heads(
            network, VIEWS[:8], BuildSettings(heads=settings.heads, train_steps=4), no_progress, tmp_path
        ).stages
    )
    network.backbone_sha256 = "another"
    with pytest.raises(ModelError, match="other backbone weights"):
        fit_heads(network, VIEWS, settings, no_progress, tmp_path)
