"""The last step: a draft becomes the map."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.transforms import invert, pose_from
from dmt_loc_ros.mapping.draft import Draft, NewRun
from dmt_loc_ros.maps.contents import MASK_TABLE, LookAlike, MapInfo, Run
from dmt_loc_ros.maps.corrections import Masks, mask_table
from dmt_loc_ros.maps.edits import Edits
from dmt_loc_ros.maps.pose_vectors import pose_vector


def commit(draft: Draft, change: str) -> MapInfo:
    writer, old, records = draft.workshop.writer, draft.old, list(draft.info.runs)
    numbers, masks = old.runs[draft.kept[: len(old)]].tolist() if old else [], Masks()
    if old:
        writer.edit(Edits(draft.kept[: len(old)], draft.retired, draft.similarity))
    for run in (run for run in draft.runs if draft.kept_of([run])):
        number = _number_of(draft, run, records)
        masks |= {(number, camera): mask for camera, mask in run.masks.items()}
        for one in draft.kept_of([run]):
            made = replace(draft.new[one], pose=draft.poses[one], token=draft.tokens(one), arrays=draft.arrays(one))
            writer.add(replace(made, run=number, id=None))
            numbers.append(number)

    indices, counts = np.cumsum(draft.kept) - 1, np.bincount(numbers, minlength=len(records)).tolist()
    runs = tuple(_renumbered(record, count, draft.kept, indices) for record, count in zip(records, counts, strict=True))
    info = draft.info.model_copy(update={"runs": runs, "look_alikes": tuple(_look_alikes(draft, indices))})
    tables = draft.tables | ({MASK_TABLE: (old.table(MASK_TABLE) if old else {}) | mask_table(masks)} if masks else {})
    writer.commit(info, None if old else draft.workshop.network.heads(), tables, change)
    return info


def _number_of(draft: Draft, run: NewRun, records: list[Run]) -> int:
    """Adds its record. All that one camera ever learns goes into one run, so that the description does not grow."""
    for number, record in enumerate(records):
        if run.record.learned and record.learned and record.cameras[0].is_like(run.record.cameras[0]):
            return number
    with_depth = any(map(draft.has_depth, run.keyframes.tolist())) if run.recorded else run.record.used_depth
    findings = () if run.record.learned else (*run.record.findings, *run.notes)
    records.append(run.record.model_copy(update={"findings": findings, "used_depth": with_depth}))
    return len(records) - 1


def _renumbered(record: Run, count: int, kept: Array, indices: Array) -> Run:
    """With the findings that still concern a keyframe, or the whole run."""
    findings = (
        one.model_copy(update={"keyframes": tuple(int(indices[own]) for own in one.keyframes if kept[own])})
        for one in record.findings
        if count and (kept[list(one.keyframes)].any() or not one.keyframes)
    )
    return record.model_copy(update={"keyframes": count, "findings": tuple(findings)})


def _look_alikes(draft: Draft, indices: Array) -> Iterator[LookAlike]:
    """Each follows the keyframe that shows its other place."""
    for pair, then in draft.look_alikes:
        if draft.kept[pair.keyframe] and draft.kept[pair.other]:
            update: dict[str, object] = {"keyframe": int(indices[pair.keyframe]), "other": int(indices[pair.other])}
            if draft.similarity.moves or not np.array_equal(draft.poses[pair.other], then):
                now, fit = draft.poses[pair.other], pose_from(pair.pose[:3], pair.pose[3:])
                update["pose"] = tuple(pose_vector(draft.similarity.of(now @ invert(then) @ fit)).tolist())
            yield pair.model_copy(update=update)
