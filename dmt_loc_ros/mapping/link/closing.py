"""Closes the loops of a drive that has only odometry, unless the route could as well close others in their place."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.mapping.draft import Draft, Drive
from dmt_loc_ros.mapping.link.recognition import recognitions
from dmt_loc_ros.mapping.link.revisits import AWAY_M, Revisit, Revisits
from dmt_loc_ros.mapping.link.route_graph import RouteGraph

LOOP_M = 12.0
"""The least travel round a loop. Nearer keyframes see the same things without any return."""
CLEAR_MAJORITY = 5
"""A twin is recognised as surely as its place, but twins are short. A return needs that many views for each rival."""


@dataclass
class _Return:
    """A stretch of the drive that was recognised without a break, with the graph before and after its loops."""

    before: RouteGraph
    after: RouteGraph
    loops: list[Revisit]

    def is_ambiguous(self, ruled_out: list[Revisit]) -> bool:
        rivals = sum(self.before.admits(one) and not self.after.admits(one) for one in ruled_out)
        return len(self.loops) < CLEAR_MAJORITY * rivals


def closed(draft: Draft, graph: RouteGraph, placed: list[Drive]) -> tuple[RouteGraph, list[Revisit]]:
    """With the last drive's loops, to itself and to the others. Without an ambiguous return, all are sought again."""
    travel_m = np.full(len(draft.poses), np.nan)
    travel_m[placed[-1].keyframes], barred = placed[-1].travel_m, np.zeros(len(draft.poses), dtype=bool)
    while True:
        draft.poses[:] = graph.poses
        returns, ruled_out = _returns(Revisits(draft, placed), graph, placed[-1], travel_m, barred)
        if not (ambiguous := next((one for one in returns if one.is_ambiguous(ruled_out)), None)):
            return returns[-1].after if returns else graph, [loop for one in returns for loop in one.loops]
        for loop in ambiguous.loops:
            barred |= np.abs(travel_m - travel_m[loop.keyframe]) < AWAY_M


def _returns(
    revisits: Revisits, graph: RouteGraph, drive: Drive, travel_m: Array, barred: Array
) -> tuple[list[_Return], list[Revisit]]:
    """Each loop is closed before the next is looked for. Second come the recognitions that could close none."""

    def prior(revisit: Revisit) -> float:
        return -np.inf if barred[revisit.keyframe] else graph.evidence_for(revisit)

    returns, ruled_out = list[_Return](), list[Revisit]()
    for loop in recognitions(revisits, drive, partial(revisits.earlier, away_m=LOOP_M), prior, ruled_out):
        if not returns or abs(travel_m[loop.keyframe] - travel_m[returns[-1].loops[-1].keyframe]) > AWAY_M:
            returns.append(_Return(graph, graph, []))
        returns[-1].loops.append(loop)
        returns[-1].after = graph = graph.with_loop(loop).relaxed()
        revisits.draft.poses[:] = graph.poses
        revisits.scene.forget()
    return returns, ruled_out
