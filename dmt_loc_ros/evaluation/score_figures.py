"""The plots of an evaluation."""

from collections.abc import Sequence

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.evaluation.metrics import errors_by_method, precision_recall_curve, region_needed
from dmt_loc_ros.evaluation.plan import BLUE, GREEN, GREY, ORANGE, RED, Plan, legend
from dmt_loc_ros.evaluation.score_tables import METHODS
from dmt_loc_ros.evaluation.trial import Trial

_CURVES = {"all": (GREEN, "-"), "best_guess": (BLUE, "--"), "nearest_token": (GREY, "-")}
_UNITS = ("Position error (m)", "Rotation error (°)")
_SMALLEST = (1e-4, 1e-3)


def trajectory(trials: Sequence[Trial], keyframe_poses: Array, plan: Plan) -> Figure:
    """A rejected frame is marked where it really was; an accepted one where it was placed, tied to the truth."""
    figure, plot = plan.canvas()
    truth = plan.positions(np.array([trial.truth for trial in trials]))
    shown = plan.positions(np.array([t.estimate.pose if t.estimate.accepted else t.truth for t in trials]))
    accepted, wrong = np.array([(trial.estimate.accepted, trial.wrong) for trial in trials]).T
    plot.plot(*plan.positions(keyframe_poses).T, "s", color="#c3c8cf", markersize=4, label="Keyframes")
    plot.plot(*truth.T, color="black", linewidth=0.8, label="Truth")
    plot.add_collection(LineCollection(list(np.stack([truth, shown], axis=1)), colors=RED, linewidths=0.7))
    plot.plot(*shown[accepted & ~wrong].T, "o", color=GREEN, markersize=4, label="Accepted")
    plot.plot(*shown[~accepted].T, "x", color=ORANGE, label="Rejected")
    plot.plot(*shown[wrong].T, "D", color=RED, label="Wrong")
    legend(plot)
    return figure


def error_curves(trials: Sequence[Trial]) -> Figure:
    figure = Figure(figsize=(10, 6.5), layout="constrained")
    plots, errors = figure.subplots(2, 2), errors_by_method(trials)
    seconds = np.array([trial.estimate.stamp - trials[0].estimate.stamp for trial in trials])
    accepted = np.isfinite(errors["all"][:, 0])
    for column, unit in enumerate(_UNITS):
        shares, history = plots[:, column]
        values = {method: np.maximum(errors[method][:, column], _SMALLEST[column]) for method in _CURVES}
        finite = np.concatenate([part[np.isfinite(part)] for part in values.values()])
        span = (finite.min() / 1.5, finite.max() * 1.5) if len(finite) else (0.01, 10)
        shares.set(xscale="log", xlim=span, ylim=(-2, 102), xlabel=unit, ylabel="Frames within (%)")
        history.set(yscale="log", ylim=span, xlabel="Time (s)", ylabel=unit)
        for method, (colour, style) in _CURVES.items():
            steps = np.array([span[0], *np.sort(values[method][np.isfinite(values[method])]), span[1]])
            within = 100 * np.searchsorted(np.sort(values[method]), steps, side="right") / len(trials)
            shares.step(steps, within, style, where="post", color=colour, label=METHODS[method])
        history.plot(seconds, values["nearest_token"], ".", color=GREY, markersize=3, label="Nearest token")
        history.plot(seconds[accepted], values["best_guess"][accepted], ".", color=GREEN, label="Accepted")
        history.plot(seconds[~accepted], values["best_guess"][~accepted], "x", color=ORANGE, label="Rejected")
    for plot in plots.flat:
        plot.grid(alpha=0.3)
    for plot in plots[:, 0]:
        legend(plot)
    return figure


def trust_curves(trials: Sequence[Trial]) -> Figure:
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    ranking, coverage = figure.subplots(1, 2)
    accepted = [trial for trial in trials if trial.estimate.accepted]
    precision, recall = precision_recall_curve(trials)
    ranking.plot(100 * recall, 100 * precision, color=BLUE, label="Best guesses, surest first")
    coverage.plot([0, 100], [0, 100], ":", color=GREY, label="Ideal")
    if accepted:
        gate = len(accepted) - 1
        ranking.plot(100 * recall[gate], 100 * precision[gate], "o", color=GREEN, label="All accepted")
        regions = np.arange(100)
        held = 100 * np.searchsorted(np.sort(region_needed(accepted)), regions / 100) / len(accepted)
        coverage.plot(regions, held, color=GREEN, label="Accepted poses")
    ranking.set(xlabel="Recall (%)", ylabel="Precision (%)")
    coverage.set(xlabel="Region of the covariance (%)", ylabel="Holds the truth (%)")
    for plot in (ranking, coverage):
        plot.set(xlim=(-2, 102), ylim=(-2, 102))
        plot.grid(alpha=0.3)
        legend(plot)
    return figure
