"""The figures of an evaluation, as plain data. None stands for infinite, or for nothing to measure."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.stats import chi2

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.transforms import pose_error
from dmt_loc_ros.evaluation.trial import Trial

Figures = dict[str, Any]

THRESHOLDS = ((0.05, 5), (0.25, 2), (0.25, 10), (0.5, 5), (0.5, 10), (1, 10), (5, 10))
"""Metres and degrees: the usual pair for 7-Scenes, and the paper's for InLoc and Aachen."""
RECALL_RANKS = (1, 5, 10)
REGIONS = (50, 68, 95, 99)
_CURVE_POINTS = 50


def measure(trials: Sequence[Trial]) -> Figures:
    errors = errors_by_method(trials)
    accepted = [trial for trial in trials if trial.estimate.accepted]
    latencies = [trial.estimate.latency_ms for trial in trials if trial.nearest_token is not None]
    return {
        "frames": len(trials),
        "accepted": len(accepted),
        "wrong": sum(trial.wrong for trial in trials),
        "rejected": dict(Counter(t.estimate.reason.value for t in trials if t.estimate.reason).most_common()),
        "errors": {method: _spread(values) for method, values in errors.items()},
        "within": [
            {"m": metres, "deg": degrees}
            | {method: _of(np.mean, (values < (metres, degrees)).all(axis=1)) for method, values in errors.items()}
            for metres, degrees in THRESHOLDS
        ],
        "recall": _recall([trial for trial in trials if trial.in_reach]),
        "precision_recall": _precision_recall(trials),
        "covariance": _calibration(accepted),
        "latency_ms": {"median": _of(np.median, latencies), "p99": _of(lambda v: np.percentile(v, 99), latencies)},
    }


def errors_by_method(trials: Sequence[Trial]) -> dict[str, Array]:
    """Rows of metres and degrees. In `all`, a rejected frame is infinitely far off."""
    guesses = np.reshape([trial.error for trial in trials], (-1, 2))
    accepted = np.array([trial.estimate.accepted for trial in trials], dtype=bool)
    return {
        "all": np.where(accepted[:, None], guesses, np.inf),
        "accepted": guesses[accepted],
        "best_guess": guesses,
        "nearest_token": np.reshape([trial.error_of(trial.nearest_token) for trial in trials], (-1, 2)),
    }


def precision_recall_curve(trials: Sequence[Trial]) -> tuple[Array, Array]:
    """Precision and recall as guesses are admitted: the accepted ones first, each group by rising sigma."""
    guesses = [trial for trial in trials if trial.estimate.pose is not None]
    guesses.sort(key=lambda trial: (not trial.estimate.accepted, trial.position_sigma_m))
    correct = np.cumsum([trial.badness < 1 for trial in guesses])
    return correct / np.arange(1, len(guesses) + 1), correct / len(trials)


def region_needed(trials: Sequence[Trial]) -> Array:
    """For each trial, the probability of the smallest region of its covariance that holds the truth."""
    return chi2.cdf([_mahalanobis_squared(trial) for trial in trials], df=6)


def _mahalanobis_squared(trial: Trial) -> float:
    pose, covariance = trial.estimate.pose, trial.estimate.covariance
    if pose is None or covariance is None or np.linalg.eigvalsh(covariance)[0] <= 0:
        return np.inf
    offset = pose_error(pose, trial.truth)
    return float(offset @ np.linalg.solve(covariance, offset))


def _spread(errors: Array) -> Figures:
    statistics: dict[str, Callable[[Any], Any]] = {"median": np.median, "mean": np.mean, "worst": np.max}
    return {
        f"{name}_{unit}": _of(statistic, column)
        for name, statistic in statistics.items()
        for unit, column in zip(("m", "deg"), errors.T, strict=True)
    }


def _recall(trials: Sequence[Trial]) -> Figures:
    def at_ranks(ranking: Callable[[Trial], Sequence[int]]) -> Figures:
        hits = {k: [not trial.in_reach.isdisjoint(ranking(trial)[:k]) for trial in trials] for k in RECALL_RANKS}
        return {str(k): _of(np.mean, values) for k, values in hits.items()}

    return {
        "frames_in_reach": len(trials),
        "anchors": at_ranks(lambda trial: [anchor.keyframe for anchor in trial.estimate.anchors]),
        "nearest_token": at_ranks(lambda trial: trial.by_similarity),
    }


def _precision_recall(trials: Sequence[Trial]) -> Figures:
    precision, recall = precision_recall_curve(trials)
    correct = [trial.badness < 1 for trial in trials if trial.estimate.accepted]
    shown = np.linspace(0, len(recall) - 1, min(len(recall), _CURVE_POINTS)).astype(int)
    return {
        "precision": _of(np.mean, correct),
        "recall": sum(correct) / len(trials),
        "average_precision": float(precision @ np.diff(recall, prepend=0)),
        "curve": [{"recall": float(recall[i]), "precision": float(precision[i])} for i in shown],
    }


def _calibration(accepted: Sequence[Trial]) -> Figures:
    needed = region_needed(accepted)
    sigma = _of(np.median, [trial.position_sigma_m for trial in accepted])
    error = _of(np.median, [trial.error[0] for trial in accepted])
    return {
        "coverage": {str(region): _of(np.mean, needed < region / 100) for region in REGIONS},
        "median_sigma_m": sigma,
        "sigma_over_error": sigma / error if sigma is not None and error else None,
    }


def _of(statistic: Callable[[Any], Any], values: Any) -> float | None:
    result = float(statistic(values)) if len(values) else np.inf
    return result if np.isfinite(result) else None
