"""The one way to make a map. A command gives a draft its new runs and its edits, and these steps follow."""

from dmt_loc_ros.mapping.calibrate.drift import follow_corrections
from dmt_loc_ros.mapping.commit import commit
from dmt_loc_ros.mapping.draft import Draft
from dmt_loc_ros.mapping.edit.layers import keep_what_is_new
from dmt_loc_ros.mapping.link.linking import link_drives
from dmt_loc_ros.mapping.link.shared_points import share_points
from dmt_loc_ros.mapping.reconstruct.beams import store_beams
from dmt_loc_ros.mapping.reconstruct.reconstruction import reconstruct_runs
from dmt_loc_ros.mapping.reconstruct.tokens import describe_keyframes, train
from dmt_loc_ros.mapping.validate.validation import validate
from dmt_loc_ros.maps.contents import MapInfo


def finish(draft: Draft, change: str) -> MapInfo:
    """Commits the next generation. `change` says what made it, for the map's history."""
    follow_corrections(draft)
    reconstruct_runs(draft, draft.runs)
    describe_keyframes(draft)
    link_drives(draft)
    keep_what_is_new(draft)
    share_points(draft)
    store_beams(draft)
    train(draft)
    validate(draft)
    return commit(draft, change)
