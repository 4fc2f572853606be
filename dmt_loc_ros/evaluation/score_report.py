"""What the report shows of a drive: its failures, and the figures for researchers."""

import shlex
from collections.abc import Sequence

from dmt_loc_ros.evaluation.evaluation import Evaluation
from dmt_loc_ros.evaluation.explain_report import explain
from dmt_loc_ros.evaluation.failures import distinct_failures
from dmt_loc_ros.evaluation.page import embed_figure
from dmt_loc_ros.evaluation.plan import Plan
from dmt_loc_ros.evaluation.score_figures import error_curves, trajectory, trust_curves
from dmt_loc_ros.evaluation.score_tables import score_tables
from dmt_loc_ros.evaluation.tables import spot
from dmt_loc_ros.localization.localizer import Localizer
from dmt_loc_ros.sources.source import Source

_LISTED, _EXPLAINED = 100, 8


def drive_sections(
    result: Evaluation, localizer: Localizer, source: Source, plan: Plan, map_sources: Sequence[Source] = ()
) -> dict[str, object]:
    trials, figures, failures = result.trials, result.figures, distinct_failures(result.trials)
    stamps = [failure.worst.estimate.stamp for failure in failures[:_EXPLAINED]]
    return {
        "name": figures["source"],
        "tables": score_tables(figures),
        "trajectory": embed_figure(trajectory(trials, localizer.map.poses, plan)),
        "errors": embed_figure(error_curves(trials)),
        "trust": embed_figure(trust_curves(trials)),
        "failures": [(one, spot(plan.positions(one.worst.truth)[0])) for one in failures[:_LISTED]],
        "sections": explain(localizer, source, stamps, map_sources) if stamps else {},
        "command": shlex.join(["dmt-loc", "explain", figures["map"], figures["source"], "-o", "query.html", "--at"]),
    }
