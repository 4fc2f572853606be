"""Leads: places that no frame has confirmed on its own, whose evidence adds up across odometry.

Only new landmarks add anything. One picture that resembles a mapped one would otherwise convince by being seen often.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import invert
from dmt_loc_ros.tracking.sighting import Sighting, sighting_at

MOST_LEADS = 3
PATIENCE_S = 5.0
"""A lead that no frame agrees with for this long is dropped."""
NEW_RAD, LEAST_NOVELTY = 0.15, 0.3
"""A landmark is new if none that was counted lies within that angle of it. A frame needs that share of new ones."""
LATER_WEIGHT = 0.5
"""Later frames share the first one's room and light, so they count for less than independent ones would."""
LARGEST_OBJECT_M = 3.0
_MOST_POINTS = 2000


@dataclass(frozen=True)
class Lead:
    floor: str
    map_from_odom: Pose
    stamp: float
    points: Array
    """The landmarks that have been counted."""
    first: float
    """The evidence of the first frame, in nats."""
    later: float = 0.0

    @property
    def against_objects(self) -> float:
        """Later frames speak against a moved object once they span more than one could."""
        low, high = np.quantile(self.points, [0.05, 0.95], axis=0)
        return self.later if np.linalg.norm(high - low) > LARGEST_OBJECT_M else 0.0


def advanced(
    leads: Sequence[Lead], sightings: Sequence[Sighting], stamp: float, odom_from_body: Pose
) -> tuple[dict[Sighting, Lead], list[Lead]]:
    """The lead of each sighting that agrees with the map, and the earlier leads that wait for another frame."""
    agreeing = [sighting for sighting in sightings if sighting.place.fit.agrees and len(sighting.place.support)]
    earlier: dict[Sighting, Lead] = {}
    waiting = []
    for lead in leads:
        if sighting := sighting_at(agreeing, lead.floor, lead.map_from_odom @ odom_from_body):
            earlier.setdefault(sighting, lead)
        elif stamp - lead.stamp < PATIENCE_S:
            waiting.append(lead)
    body_from_odom = invert(odom_from_body)
    return {one: _joined(earlier.get(one), one, stamp, one.pose @ body_from_odom) for one in agreeing}, waiting


def strongest(leads: Sequence[Lead]) -> list[Lead]:
    return sorted(leads, key=lambda lead: -lead.first - lead.later)[:MOST_LEADS]


def _joined(lead: Lead | None, sighting: Sighting, stamp: float, map_from_odom: Pose) -> Lead:
    fit, support = sighting.place.fit, sighting.place.support
    if lead is None:
        return Lead(sighting.floor.name, map_from_odom, stamp, support.points, max(fit.spread_evidence, 0.0))
    new = cKDTree(lead.points).query(support.points)[0] > NEW_RAD * support.ranges
    if new.mean() < LEAST_NOVELTY:
        return Lead(lead.floor, map_from_odom, stamp, lead.points, lead.first, lead.later)
    points = np.concatenate([lead.points, support.points[new]])[-_MOST_POINTS:]
    later = lead.later + LATER_WEIGHT * float(new.mean()) * fit.support
    return Lead(lead.floor, map_from_odom, stamp, points, lead.first, later)
