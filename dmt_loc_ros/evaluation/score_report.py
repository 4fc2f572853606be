"""The page of `dmt-loc evaluate --report`."""

from collections.abc import Sequence

from dmt_loc_ros.evaluation.evaluation import Evaluation
from dmt_loc_ros.evaluation.gallery import worst_queries
from dmt_loc_ros.evaluation.page import embed_figure, render_page
from dmt_loc_ros.evaluation.plan import Plan
from dmt_loc_ros.evaluation.score_figures import error_curves, trajectory, trust_curves
from dmt_loc_ros.evaluation.score_tables import score_tables
from dmt_loc_ros.localization.localizer import Localizer
from dmt_loc_ros.sources.source import Source


def score_report(result: Evaluation, localizer: Localizer, source: Source, map_sources: Sequence[Source] = ()) -> str:
    trials, figures = result.trials, result.figures
    return render_page(
        "score.html",
        title=f"{figures['source']} against {figures['map']}",
        warnings=figures["warnings"],
        tables=score_tables(figures),
        trajectory=embed_figure(trajectory(trials, localizer.map.poses, Plan.of(localizer.map))),
        errors=embed_figure(error_curves(trials)),
        trust=embed_figure(trust_curves(trials)),
        cards=worst_queries(trials, localizer, source, map_sources),
    )
