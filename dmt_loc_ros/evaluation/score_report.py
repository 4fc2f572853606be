"""The page of `dmt-loc evaluate --report`."""

import shlex
from collections.abc import Sequence

from dmt_loc_ros.evaluation.evaluation import Evaluation
from dmt_loc_ros.evaluation.explain_report import explain
from dmt_loc_ros.evaluation.failures import distinct_failures
from dmt_loc_ros.evaluation.page import embed_figure, render_page
from dmt_loc_ros.evaluation.plan import Plan
from dmt_loc_ros.evaluation.score_figures import error_curves, trajectory, trust_curves
from dmt_loc_ros.evaluation.score_tables import score_tables
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.localization.localizer import Localizer
from dmt_loc_ros.sources.source import Source

_LISTED, _EXPLAINED = 100, 8


def score_report(
    result: Evaluation,
    localizer: Localizer,
    source: Source,
    map_sources: Sequence[Source] = (),
    grid: OccupancyGrid | None = None,
) -> str:
    trials, figures, failures = result.trials, result.figures, distinct_failures(result.trials)
    stamps = [failure.worst.estimate.stamp for failure in failures[:_EXPLAINED]]
    return render_page(
        "score.html",
        title=f"{figures['source']} against {figures['map']}",
        warnings=figures["warnings"],
        tables=score_tables(figures),
        trajectory=embed_figure(trajectory(trials, localizer.map.poses, Plan.of(localizer.map, grid))),
        errors=embed_figure(error_curves(trials)),
        trust=embed_figure(trust_curves(trials)),
        failures=failures[:_LISTED],
        sections=explain(localizer, source, stamps, map_sources) if stamps else {},
        command=shlex.join(["dmt-loc", "explain", figures["map"], figures["source"], "-o", "query.html", "--at"]),
    )
