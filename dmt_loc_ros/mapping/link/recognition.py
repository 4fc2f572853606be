"""A drive is recognised among earlier keyframes as a robot would be: by the belief, view after view."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from dmt_loc_ros.belief.filter import Belief
from dmt_loc_ros.belief.hypothesis import CLEAR, SURE_NATS, Observation
from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.transforms import position_sigma_m
from dmt_loc_ros.localization.answer import observed, unexamined_odds
from dmt_loc_ros.mapping.draft import Drive
from dmt_loc_ros.mapping.link.revisits import Revisit, Revisits

KEYFRAMES_PER_VIEW, FEWEST_VIEWS = 4, 20
"""Every fourth keyframe is looked at, or more of a short run, and every one at its end or while in doubt."""
PRECISE_M = 0.25
"""A view of distant things alone has a larger sigma, and corrects nothing."""
WORST_REPEATS = 1.0
"""How much a site repeats itself cannot be measured until its loops are closed."""

Prior = Callable[[Revisit], float]
"""What a pose gains or loses, in nats, by where it lies."""


def recognitions(
    revisits: Revisits,
    drive: Drive,
    usable: Callable[[int], Array],
    prior: Prior | None = None,
    ruled_out: list[Revisit] | None = None,
) -> Iterator[Revisit]:
    """Those that both the belief and their own view are sure of: along a repeating wall, faint likenesses add up.

    With a `prior`, the drive is in the map's frame, and each may move it. A view that is sure only of places which
    the prior forbids adds them to `ruled_out`.
    """
    draft, name = revisits.draft, "Closing loops" if prior else f"Finding {drive.name} in the map"
    for run in drive.runs:
        route = np.intersect1d(run.keyframes, drive.keyframes)
        stride, belief, due = np.clip(len(route) // FEWEST_VIEWS, 1, KEYFRAMES_PER_VIEW), Belief(), 0
        for place, (keyframe, odometry) in enumerate(zip(route.tolist(), draft.poses[route], strict=True)):
            draft.workshop.progress(name, place + 1, len(route))
            if place < min(due, len(route) - stride):
                continue
            belief, mask = belief.predicted(draft.stamps[keyframe], odometry), usable(keyframe)
            followed = [*([draft.poses[keyframe]] if prior else []), *(one.fix.pose for one in belief.hypotheses)]
            answers = {"": revisits.answer(keyframe, revisits.ranked(keyframe, mask), mask, followed, WORST_REPEATS)}
            seen, forbidden = dict[Observation, Revisit | None](), []
            for one, sighting in observed(answers, np.eye(4), odometry).items():
                if sighting and len(sighting.place.support):
                    revisit = revisits.at(keyframe, sighting)
                    gain = prior(revisit) if prior else 0.0
                    telling = (
                        one.recognition + max(gain, 0.0) > SURE_NATS
                        and position_sigma_m(revisit.covariance) < PRECISE_M
                    )
                    if np.isfinite(gain):
                        seen[replace(one, prior=one.prior + gain)] = revisit if telling else None
                    elif telling:
                        forbidden.append(revisit)
            if ruled_out is not None and not any(one.support for one in seen):
                ruled_out += forbidden
            belief = belief.weighed(list(seen))
            sure = belief.read(unexamined_odds(answers)).accepted
            if found := seen[sure.observation] if sure and sure.observation else None:
                yield found
                belief = Belief() if prior else belief
            due = place + (1 if not found and any(one.recognised for one in belief.hypotheses) else stride)


def contradicts(revisits: Revisits, keyframe: int, usable: Array) -> bool:
    """Whether the `usable` keyframes show something else than this one does, at its present pose."""
    answer = revisits.answer(keyframe, [], usable, [revisits.draft.poses[keyframe]], WORST_REPEATS)
    return any(one.misfit > CLEAR for one in answer.alone.seen)
