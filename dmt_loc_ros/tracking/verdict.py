"""One decision over the places of every floor, with what earlier frames and the laser add to their scores."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from dmt_loc_ros.core.estimate import Estimate, Hypothesis, Reason
from dmt_loc_ros.core.fix import in_words
from dmt_loc_ros.laser.matching import MISFIT
from dmt_loc_ros.localization.decision import Candidate, Decision, decide
from dmt_loc_ros.tracking.leads import Lead
from dmt_loc_ros.tracking.scan_evidence import AGAINST_OBJECTS, NOT_ALSO_ALIKE, Match, ScanEvidence, against_the_best
from dmt_loc_ros.tracking.sighting import Sighting

EXPECTED = 6.0
"""What a place gains, in nats, if a prior or the scan named it: the search did not have to try many poses to find it.
No score passes `MOST_EVIDENCE`, so it never chooses between two places that both fit well."""
SCAN_COVARIANCE = np.diag(np.repeat([0.08, np.radians(2.0)], 3) ** 2)


def verdict(
    sightings: Sequence[Sighting],
    unexamined: int,
    leads: Mapping[Sighting, Lead],
    expected: Sequence[Sighting | None],
    scan: ScanEvidence | None,
    tracked: Sighting | None,
) -> Estimate:
    """For the robot's body. `tracked` is at the confirmed pose, for which the grids are not searched again."""
    candidates = [_candidate(sighting, leads.get(sighting), sighting in expected) for sighting in sightings]
    if scan is None:
        return _report(decide(candidates, [0.0] * unexamined), sightings)
    matches = [scan.at(one.floor, one.pose) if one.place.fit.agrees else None for one in sightings]

    def decided(*elsewhere: Match, look_alike: Match | None = None) -> Decision:
        best = max([0.0, *(match.evidence for match in (*matches, *elsewhere, look_alike) if match)])
        unseen = [against_the_best(look_alike, best) - NOT_ALSO_ALIKE] if look_alike else []
        weighed = [
            replace(
                candidate,
                laser=against_the_best(match, best),
                otherwise_against_objects=candidate.otherwise_against_objects
                + AGAINST_OBJECTS * bool(elsewhere and match and scan.pins_down(match)),
            )
            for candidate, match in zip(candidates, matches, strict=True)
        ]
        return decide(weighed, [0.0] * unexamined + unseen)

    decision = decided()
    if not decision.standing or (decision.reason is None and sightings[decision.standing[0]] is tracked):
        return _report(decision, sightings)
    decision = decided(*scan.anywhere[:1])
    estimate = _report(decision, sightings)
    if not decision.standing:
        return estimate
    best, match = sightings[decision.standing[0]], matches[decision.standing[0]]
    if match and match.evidence < MISFIT:
        return _contradicted(estimate, best)
    if not estimate.accepted:
        return estimate

    twin = scan.unmapped_look_alike(best.floor, best.pose)
    if (decision := decided(*scan.anywhere[:1], look_alike=twin)).reason is None:
        alone = scan.singles_out(best.floor, best.pose) is not None
        return replace(_report(decision, sightings), among_look_alikes=estimate.among_look_alikes and not alone)
    assert twin is not None
    where = in_words(twin.pose, twin.floor.name)
    return replace(
        estimate,
        reason=Reason.AMBIGUOUS,
        probability=decision.probability,
        rivals=(Hypothesis(twin.pose, SCAN_COVARIANCE, twin.floor.name),),
        detail=f"the scan also fits at {where}, which was never mapped and may look the same; drive on, or map it",
    )


def misfit_in_words(where: str) -> str:
    return f"the laser's scan does not fit the occupancy grid at {where}"


def _candidate(sighting: Sighting, lead: Lead | None, expected: bool) -> Candidate:
    candidate, fit = sighting.answer.candidates[sighting.index], sighting.place.fit
    gathered = max(fit.spread_evidence, lead.first + lead.later if lead else -np.inf)
    earlier = gathered - fit.spread_evidence + EXPECTED * (expected and fit.agrees)
    against_objects = lead.against_objects if lead else 0.0
    return replace(candidate, earlier=earlier, otherwise_against_objects=against_objects, floor=sighting.floor.name)


def _report(decision: Decision, sightings: Sequence[Sighting]) -> Estimate:
    standing = [sightings[index] for index in decision.standing]
    best = standing[0] if standing else max(sightings, key=lambda sighting: sighting.place.fit.evidence)
    estimate = best.answer.judged(decision, best.index if standing else None).moved("", best.camera_from_body)
    rivals = tuple(rival.hypothesis for rival in standing[1:])
    told_apart = estimate.accepted and any(best.looks_like(other) for other in sightings)
    return replace(estimate, floor=best.floor.name, rivals=rivals, told_apart=told_apart)


def _contradicted(estimate: Estimate, best: Sighting) -> Estimate:
    detail = f"{misfit_in_words(in_words(best.pose, best.floor.name))}, where the camera puts the robot"
    return replace(estimate, reason=Reason.UNCONFIRMED, rivals=(), detail=detail)
