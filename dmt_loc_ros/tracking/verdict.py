"""One decision over the places of every floor, with what earlier frames and the laser add to their scores."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from dmt_loc_ros.core.estimate import Estimate, Hypothesis, Reason
from dmt_loc_ros.core.fix import in_words
from dmt_loc_ros.laser.matching import MISFIT
from dmt_loc_ros.localization.decision import Candidate, Decision, decide
from dmt_loc_ros.tracking.leads import Lead
from dmt_loc_ros.tracking.scan_evidence import NOT_ALSO_ALIKE, ScanEvidence, against_the_best
from dmt_loc_ros.tracking.sighting import Sighting

EXPECTED = 6.0
"""What a place gains where the robot was expected, in nats: the search did not have to try many poses to find it.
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
    fits = [scan.at(one.floor, one.pose).evidence if one.place.fit.agrees else 0.0 for one in sightings]

    def decided(*others: float, look_alike: float | None = None) -> Decision:
        best = max(0.0, *fits, *others)
        terms = [against_the_best(fit, best) for fit in fits]
        unseen = [] if look_alike is None else [against_the_best(look_alike, best) - NOT_ALSO_ALIKE]
        weighed = [replace(candidate, laser=term) for candidate, term in zip(candidates, terms, strict=True)]
        return decide(weighed, [0.0] * unexamined + unseen)

    decision = decided()
    estimate = _report(decision, sightings)
    if not decision.standing:
        return estimate
    best, fit = sightings[decision.standing[0]], fits[decision.standing[0]]
    if fit < MISFIT:
        return _contradicted(estimate, best)
    if not estimate.accepted or best is tracked:
        return estimate

    twin = scan.unmapped_look_alike(best.floor, best.pose)
    anywhere = [match.evidence for match in (*scan.anywhere[:1], twin) if match]
    if (decision := decided(*anywhere, look_alike=twin.evidence if twin else None)).reason is None:
        alone = scan.singles_out(best.floor, best.pose) is not None
        return replace(_report(decision, sightings), among_look_alikes=estimate.among_look_alikes and not alone)
    if twin is None or decision.reason is not Reason.AMBIGUOUS:
        return _contradicted(replace(estimate, probability=decision.probability), best)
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
    return replace(candidate, earlier=earlier, earlier_against_objects=lead.against_objects if lead else 0.0)


def _report(decision: Decision, sightings: Sequence[Sighting]) -> Estimate:
    standing = [sightings[index] for index in decision.standing]
    best = standing[0] if standing else max(sightings, key=lambda sighting: sighting.place.fit.evidence)
    estimate = best.answer.judged(decision, best.index if standing else None).moved("", best.camera_from_body)
    return replace(estimate, floor=best.floor.name, rivals=tuple(rival.hypothesis for rival in standing[1:]))


def _contradicted(estimate: Estimate, best: Sighting) -> Estimate:
    detail = f"{misfit_in_words(in_words(best.pose, best.floor.name))}, where the camera puts the robot"
    return replace(estimate, reason=Reason.UNCONFIRMED, rivals=(), detail=detail)
