"""The last step: a draft becomes the map."""

from dataclasses import replace

import numpy as np

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.transforms import invert, pose_from
from dmt_loc_ros.mapping.draft import Draft, NewRun
from dmt_loc_ros.maps.contents import MASK_TABLE, LookAlike, MapInfo, Run
from dmt_loc_ros.maps.corrections import Masks, mask_table
from dmt_loc_ros.maps.edits import Edits
from dmt_loc_ros.maps.grid_table import GRID_TABLE, grid_table
from dmt_loc_ros.maps.pose_vectors import pose_vector


def commit(draft: Draft, change: str) -> MapInfo:
    writer, old, records = draft.workshop.writer, draft.old, list(draft.info.runs)
    numbers, masks = old.runs[draft.kept[: len(old)]].tolist() if old else [], Masks()
    if old:
        writer.edit(Edits(draft.kept[: len(old)], draft.retired, draft.similarity, draft.erased))
    for run in (run for run in draft.runs if draft.kept_of([run])):
        number = _number_of(draft, run, records)
        masks |= {(number, camera): mask for camera, mask in run.masks.items()}
        for one in draft.kept_of([run]):
            made = replace(draft.new[one], pose=draft.poses[one], token=draft.tokens(one), arrays=draft.arrays(one))
            writer.add(replace(made, run=number, id=None))
            numbers.append(number)

    indices = {one: index for index, one in enumerate(np.flatnonzero(draft.kept).tolist())}
    runs = tuple(
        record.renumbered(indices).model_copy(update={"keyframes": count} | ({} if count else {"findings": ()}))
        for record, count in zip(records, np.bincount(numbers, minlength=len(records)).tolist(), strict=True)
    )
    pairs = (_followed(pair, then, draft).renumbered(indices) for pair, then in draft.look_alikes)
    draft.describe(runs=runs, look_alikes=tuple(filter(None, pairs)))
    tables = draft.tables | ({MASK_TABLE: (old.table(MASK_TABLE) if old else {}) | mask_table(masks)} if masks else {})
    moved = old.grid if old and draft.similarity.moves else None
    if grid := draft.grid or (moved and draft.similarity.of_grid(moved)):
        tables[GRID_TABLE] = grid_table(grid)
    writer.commit(draft.info, None if old else draft.workshop.network.heads(), tables, change)
    return draft.info


def _number_of(draft: Draft, run: NewRun, records: list[Run]) -> int:
    """Adds its record. All that one camera ever learns goes into one run, so that the description does not grow."""
    for number, record in enumerate(records):
        if run.record.learned and record.learned and record.cameras[0].is_like(run.record.cameras[0]):
            return number
    with_depth = any(map(draft.has_depth, run.keyframes.tolist())) if run.recorded else run.record.used_depth
    findings = () if run.record.learned else (*run.record.findings, *run.notes)
    bend = draft.bend if run.recorded and run.record.on_odometry else run.record.bend
    records.append(run.record.model_copy(update={"findings": findings, "used_depth": with_depth, "bend": bend}))
    return len(records) - 1


def _followed(pair: LookAlike, then: Pose, draft: Draft) -> LookAlike:
    """It moves with the keyframe that shows its other place."""
    if np.array_equal(now := draft.poses[pair.other], then) and not draft.similarity.moves:
        return pair
    pose = draft.similarity.of(now @ invert(then) @ pose_from(pair.pose[:3], pair.pose[3:]))
    return pair.model_copy(update={"pose": tuple(pose_vector(pose).tolist())})
