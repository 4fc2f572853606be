import json

import numpy as np
import pytest

from dmt_loc_ros.core.estimate import Anchor, Estimate, Reason
from dmt_loc_ros.core.transforms import perturb, planar_pose, pose_from
from dmt_loc_ros.evaluation.metrics import measure
from dmt_loc_ros.evaluation.page import embed_figure
from dmt_loc_ros.evaluation.plan import Plan
from dmt_loc_ros.evaluation.score_figures import error_curves, trajectory, trust_curves
from dmt_loc_ros.evaluation.score_tables import score_tables
from dmt_loc_ros.evaluation.trajectories import write_trajectories
from dmt_loc_ros.evaluation.trial import Trial

TRUTH = planar_pose(500_000.0, 5_000_000.0, 1.0)
UNREADABLE = Trial(TRUTH, Estimate(9.0, Reason.BAD_IMAGE), None)


def trial(metres, degrees=0.0, reason=None, sigma=0.1, anchors=(), **fields):
    pose = perturb(TRUTH, np.array([metres, 0, 0, 0, 0, np.radians(degrees)]))
    ranked = tuple(Anchor(keyframe, 0.0, 0.1) for keyframe in anchors)
    estimate = Estimate(1.7e9 + metres, reason, "base", pose, np.eye(6) * sigma**2, ranked)
    return Trial(TRUTH, estimate, perturb(TRUTH, np.array([0, 0.4, 0, 0, 0, 0])), **fields)


def test_a_rejection_is_an_infinite_error_but_its_guess_is_scored_too():
    figures = measure([trial(0.01, 1), trial(0.1, 3), trial(2.0, 2), trial(0.02, 4, Reason.AMBIGUOUS), UNREADABLE])
    assert (figures["frames"], figures["accepted"], figures["wrong"]) == (5, 3, 1)
    assert figures["rejected"] == {"ambiguous": 1, "bad_image": 1}
    errors = figures["errors"]
    spread = {"median_m": 0.1, "median_deg": 2, "mean_m": 2.11 / 3, "mean_deg": 2, "worst_m": 2, "worst_deg": 3}
    assert errors["accepted"] == pytest.approx(spread)
    medians = [errors[method]["median_m"] for method in ("all", "best_guess", "nearest_token")]
    assert medians == pytest.approx([2.0, 0.1, 0.4])
    assert errors["all"]["worst_m"] is None
    within = {(row.pop("m"), row.pop("deg")): row for row in figures["within"]}
    assert within[0.25, 10] == pytest.approx({"all": 0.4, "accepted": 2 / 3, "best_guess": 0.6, "nearest_token": 0})
    assert (within[0.25, 2]["all"], within[0.5, 5]["nearest_token"]) == (0.2, 0.8)


def test_a_turned_pose_is_wrong_only_if_accepted():
    assert [t.wrong for t in (trial(0, 31), trial(0, 29), trial(0, 31, Reason.UNCONFIRMED))] == [True, False, False]


def test_recall_counts_only_frames_within_reach_of_a_keyframe():
    ranked = {"anchors": range(10), "by_similarity": tuple(range(9, -1, -1))}
    recall = measure([trial(0, in_reach=frozenset(right), **ranked) for right in ([0], [4, 20], [5], [20], [])])[
        "recall"
    ]
    assert recall["frames_in_reach"] == 4
    assert recall["anchors"] == {"1": 0.25, "5": 0.5, "10": 0.75}
    assert recall["nearest_token"] == {"1": 0.0, "5": 0.25, "10": 0.75}


def test_precision_falls_as_less_certain_guesses_are_admitted():
    trials = [trial(0, 0, Reason.AMBIGUOUS, sigma=0.01), trial(0.5, sigma=0.2), trial(0, sigma=0.1), UNREADABLE]
    ranking = measure(trials)["precision_recall"]
    assert [(point["recall"], point["precision"]) for point in ranking["curve"]] == [
        (0.25, 1),
        (0.25, 0.5),
        (0.5, 2 / 3),
    ]
    assert (ranking["precision"], ranking["recall"]) == (0.5, 0.25)
    assert ranking["average_precision"] == pytest.approx(0.25 + 0.25 * 2 / 3)


@pytest.mark.parametrize(("claimed", "expected"), [(1.0, [0.5, 0.68, 0.95, 0.99]), (0.1, [0, 0, 0, 0])])
def test_coverage_tells_an_honest_covariance_from_a_boastful_one(claimed, expected):
    rng = np.random.default_rng(0)
    root = rng.normal(0, 0.02, (6, 6))
    estimates = [
        Estimate(0.0, None, "base", perturb(TRUTH, root @ noise), claimed**2 * root @ root.T)
        for noise in rng.normal(size=(600, 6))
    ]
    covariance = measure([Trial(TRUTH, estimate, TRUTH) for estimate in estimates])["covariance"]
    assert list(covariance["coverage"].values()) == pytest.approx(expected, abs=0.05)
    assert covariance["median_sigma_m"] == pytest.approx(claimed * np.linalg.norm(root[:3]))


@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
@pytest.mark.parametrize("only", [UNREADABLE, trial(0, sigma=0)])
def test_nothing_to_measure_still_gives_json_tables_and_plots(only):
    figures = json.loads(json.dumps(measure([only]), allow_nan=False))
    tables = score_tables(figures | {"frame": "base", "device": "cpu", "reach_m": 1, "reach_deg": 45})
    assert "nan" not in str([table.rows for table in tables])
    for figure in (trajectory([only], TRUTH[None], Plan()), error_curves([only]), trust_curves([only])):
        assert embed_figure(figure).startswith("data:image/png")


def test_trajectories_keep_large_coordinates_and_leave_out_missing_poses(tmp_path):
    trials = [trial(0.001, 5), trial(0.5, 0, Reason.AMBIGUOUS), UNREADABLE]
    write_trajectories(tmp_path, trials)
    rows = {file.stem: np.loadtxt(file, ndmin=2) for file in tmp_path.iterdir()}
    assert {name: len(table) for name, table in rows.items()} == {
        "truth": 3,
        "accepted": 1,
        "best_guess": 2,
        "nearest_token": 2,
    }
    [row] = rows["accepted"]
    assert row[0] == pytest.approx(trials[0].estimate.stamp, abs=1e-6)
    np.testing.assert_allclose(pose_from(row[1:4], row[4:]), trials[0].estimate.pose, atol=1e-8, rtol=0)
