"""Keeps a map up to date: adds what is new in the confirmed stretches of a recording, and retires what is gone."""

from dataclasses import dataclass
from pathlib import Path

from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.progress import Progress, no_progress
from dmt_loc_ros.core.settings import QuerySettings, RuntimeSettings, SourceSettings
from dmt_loc_ros.localization.localizer import Localizer
from dmt_loc_ros.mapping.draft import Draft
from dmt_loc_ros.mapping.edit.outcome import Outcome
from dmt_loc_ros.mapping.ingest.confirmed import ConfirmedStretches
from dmt_loc_ros.mapping.ingest.recordings import open_recording
from dmt_loc_ros.mapping.pipeline import finish
from dmt_loc_ros.mapping.workshop import Workshop
from dmt_loc_ros.maps.manifest import read_manifest
from dmt_loc_ros.maps.misses import GONE, MISSES_TABLE, Misses
from dmt_loc_ros.maps.writer import MapWriter
from dmt_loc_ros.networks.device import limit_threads


@dataclass(frozen=True)
class Update:
    fingerprint: str
    """Of the map as the update left it."""
    views: int
    confirmed: int
    outcome: Outcome


def update_map(
    path: Path,
    source: Path,
    settings: QuerySettings | None = None,
    source_settings: SourceSettings | None = None,
    runtime: RuntimeSettings | None = None,
    progress: Progress = no_progress,
    fingerprint: str | None = None,
) -> Update:
    """The map is not written if nothing is confirmed. Given a `fingerprint`, only the map that has it is updated."""
    recording = open_recording(source, source_settings, poses=False, odometry=True)
    with MapWriter(path, append=True) as writer:
        old, draft = writer.edited, Draft(workshop := Workshop(writer, None, runtime, progress))
        if fingerprint not in (None, old.manifest.fingerprint):
            raise MapError(f"{path} has changed since the relocalizer loaded it: set the parameter 'map' again.")
        if draft.kind is None:
            raise MapError(f"{path} is a tokens-only map, whose poses are too coarse to learn from: use --append.")
        old.require_metric()
        localizer = Localizer(path, settings, runtime, _stored=old)
        workshop.network = localizer.network
        stretches = ConfirmedStretches(localizer, recording, workshop.cache, progress)
        for run in stretches.runs():
            draft.add_drive([run])
        if draft.runs:
            limit_threads(workshop.runtime)
            misses = stretches.visit.added_to(Misses.from_table(old.table(MISSES_TABLE)))
            draft.retired = misses.points[misses.counts >= GONE]
            draft.tables[MISSES_TABLE] = misses.where(misses.counts < GONE).table
            finish(draft, f"update from {recording.name}")
        outcome = Outcome.of(draft, recording.warnings)
        return Update(read_manifest(writer.path).fingerprint, stretches.views, stretches.confirmed, outcome)
