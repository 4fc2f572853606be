"""The demo's poses against the truth."""

from itertools import dropwhile

import numpy as np
from rich.table import Table

from dmt_loc_ros.demo.drives import Drive
from dmt_loc_ros.demo.recording import START_S
from dmt_loc_ros.demo.transcript import Heard, Transcript

WRONG_M, WRONG_DEG = 1.0, 30.0


def timeline(transcript: Transcript, drive: Drive) -> Table:
    def pose_row(name: str, heard: Heard) -> tuple[float, list[str]]:
        x, y = drive.map_from_base[heard.tick(drive), :2, 3]
        metres, degrees = heard.error(drive)
        cells = [f"{heard.x:.2f}, {heard.y:.2f}", f"{x:.2f}, {y:.2f}", f"{100 * metres:.1f} cm", f"{degrees:.2f}°"]
        return heard.seconds, [name, *cells]

    rows = [pose_row("fix", fix) for fix in transcript.fixes]
    rows += [pose_row("SEED on initialpose", seed) for seed in transcript.seeds]
    rows += [(stamp - START_S, [f"state: {state}"]) for stamp, state in transcript.states if stamp >= START_S]
    rows += [(seconds, ["KIDNAP"]) for seconds in drive.kidnaps_s]
    table = Table(
        "Time", "Event", "Pose (x, y)", "Truth (x, y)", "Error", "Heading", title="A rendered drive", box=None
    )
    for seconds, cells in sorted(rows, key=lambda row: row[0]):
        table.add_row(f"{seconds:.1f} s", *cells, style=None if cells[0] == "fix" else "bold")
    return table


def verdict(transcript: Transcript, drive: Drive) -> tuple[bool, str]:
    """Whether the start and every kidnap were followed by a seed, with no seed wrong, and a summary."""
    starts = [0.0, *drive.kidnaps_s]
    delays = [
        min((seed.seconds - start for seed in transcript.seeds if start <= seed.seconds < end), default=None)
        for start, end in zip(starts, [*starts[1:], np.inf], strict=True)
    ]
    wrong = sum(_is_wrong(seed, drive) for seed in transcript.seeds)
    lines = [
        f"Not seeded after {event}." if delay is None else f"Seeded {delay:.1f} s after {event}."
        for event, delay in zip(["the start"] + ["the kidnap"] * len(drive.kidnaps_s), delays, strict=True)
    ]
    lines.append(f"Wrong seeds: {wrong}.")
    if transcript.fixes:
        metres, degrees = np.median([fix.error(drive) for fix in transcript.fixes], axis=0)
        lines.append(f"Median error of {len(transcript.fixes)} fixes: {100 * metres:.1f} cm, {degrees:.2f}°.")
    return None not in delays and not wrong, " ".join(lines)


def verdict_in_place_of_amcl(transcript: Transcript, drive: Drive) -> tuple[bool, str]:
    """Whether TF came to have the right pose after the start and every kidnap, and then kept it, and a summary."""
    starts, lines, errors = [0.0, *drive.kidnaps_s], ["In place of AMCL:"], []
    for start, end in zip(starts, [*starts[1:], np.inf], strict=True):
        event, poses = (
            "the kidnap" if start else "the start",
            [p for p in transcript.steered if start <= p.seconds < end],
        )
        found = list(dropwhile(lambda pose: _is_wrong(pose, drive), poses)) if start else poses
        if stale := poses[: len(poses) - len(found)]:
            lines.append(f"The transform stopped {stale[-1].seconds - start:.1f} s after {event}.")
        if not found:
            return False, " ".join([*lines, f"No pose after {event}."])
        lines.append(f"Localized {found[0].seconds - start:.1f} s after {event}.")
        errors += [pose.error(drive) for pose in found]
    metres = np.array(errors)[:, 0]
    lines.append(
        f"Error by TF: {100 * np.sqrt(np.mean(metres**2)):.1f} cm RMS, and {100 * metres.max():.1f} cm at most."
    )
    return not np.greater(errors, (WRONG_M, WRONG_DEG)).any(), " ".join(lines)


def _is_wrong(heard: Heard, drive: Drive) -> bool:
    return bool(np.greater(heard.error(drive), (WRONG_M, WRONG_DEG)).any())
