"""An evaluation's figures, for people."""

from dmt_loc_ros.evaluation.metrics import RECALL_RANKS, Figures
from dmt_loc_ros.evaluation.tables import Table, length, offset, percent
from dmt_loc_ros.evaluation.trial import CORRECT_DEG, CORRECT_M, WRONG_DEG, WRONG_M

METHODS = {
    "all": "All frames",
    "accepted": "Accepted only",
    "best_guess": "Best guess",
    "nearest_token": "Nearest token",
}


def score_tables(figures: Figures) -> list[Table]:
    return [table(figures) for table in (_outcome, _errors, _within, _recall, _covariance)]


def _outcome(figures: Figures) -> Table:
    ranking, latency = figures["precision_recall"], figures["latency_ms"]
    quality = f"{percent(ranking['precision'])}, {percent(ranking['recall'])}"
    rows = [
        ("Frames", f"{figures['frames']} (poses of '{figures['frame']}')"),
        ("Accepted", f"{figures['accepted']} ({percent(figures['accepted'] / figures['frames'])})"),
        ("Wrong", f"{figures['wrong']} accepted and off by over {WRONG_M:g} m or {WRONG_DEG:g}°"),
        ("Rejected", ", ".join(f"{count} {reason}" for reason, count in figures["rejected"].items()) or "none"),
        ("Precision, recall", f"{quality} within {CORRECT_M:g} m and {CORRECT_DEG:g}°"),
    ]
    if latency["median"] is not None:
        rows.append(("Latency", f"median {latency['median']:.0f} ms, p99 {latency['p99']:.0f} ms, {figures['device']}"))
    return Table("Outcome", (), rows)


def _errors(figures: Figures) -> Table:
    rows = [
        (METHODS[method], *(offset(spread[f"{s}_m"], spread[f"{s}_deg"]) for s in ("median", "mean", "worst")))
        for method, spread in figures["errors"].items()
    ]
    note = "In 'All frames' a rejection is an infinite error, shown as '-'. 'Best guess' scores rejected poses too."
    return Table("Errors", ("", "Median", "Mean", "Worst"), rows, note)


def _within(figures: Figures) -> Table:
    rows = [(f"{row['m']:g} m, {row['deg']:g}°", *(percent(row[key]) for key in METHODS)) for row in figures["within"]]
    return Table("Accuracy", ("Within", *METHODS.values()), rows)


def _recall(figures: Figures) -> Table:
    recall = figures["recall"]
    rankings = {"anchors": "Anchors, by confidence", "nearest_token": METHODS["nearest_token"]}
    rows = [(label, *map(percent, recall[key].values())) for key, label in rankings.items()]
    note = (
        f"Over the {recall['frames_in_reach']} frames that have a keyframe within reach: "
        f"{figures['reach_m']:g} m and {figures['reach_deg']:g}°."
    )
    return Table("Place recall", ("", *(f"Recall@{k}" for k in RECALL_RANKS)), rows, note)


def _covariance(figures: Figures) -> Table:
    covariance = figures["covariance"]
    header = ("Region", *(f"{region}%" for region in covariance["coverage"]))
    ratio = covariance["sigma_over_error"]
    note = f"Median position sigma {length(covariance['median_sigma_m'])}: {ratio or 0:.1f} times the median error."
    rows = [("Holds the truth", *map(percent, covariance["coverage"].values()))]
    return Table("Covariance of accepted poses", header, rows, note if ratio else "")
