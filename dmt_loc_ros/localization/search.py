"""The search for places. It only proposes them: the belief weighs whatever it finds, and whatever it had to leave."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.fix import same_place
from dmt_loc_ros.geometry import pnp
from dmt_loc_ros.geometry.pnp import ROUGH_SIGMAS, Matches
from dmt_loc_ros.localization.covisibility import VIEWPOINT_M, clusters
from dmt_loc_ros.localization.landmark_index import LandmarkIndex
from dmt_loc_ros.localization.look_alikes import LookAlikes
from dmt_loc_ros.localization.places import Place, PlaceSolver
from dmt_loc_ros.localization.voting import Ballot

CANDIDATES = 200
"""Keyframes to retrieve for each view. The k best may all show one place, which may be the wrong one of two."""
ANCHORS_PER_SOLVE, ANCHORS_OF_A_RIVAL = 3, 2
UNSCREENED_SOLVES = 3
"""At night, screening sees too little."""
SCREENED_SOLVES = 4
SCREENED_VIEWS = 16
"""Apart from those that show a place already found."""
VOTED_VIEWS, VOTED_POSES = 8, 5
MIN_VOTES, MIN_VOTES_OF_A_PART = 6, 5
UNEXAMINED_VOTES = 20
SOLVED_M, SOLVED_DEG = 0.12, 3.0
"""A conclusive place this close to a given pose stands for it. Further off, it may rest on moved furniture, or be a
poor solution."""


@dataclass(frozen=True)
class Found:
    places: list[Place]
    unexamined: int
    """Promising viewpoints that the search had to leave."""


def find_places(
    solver: PlaceSolver,
    ranked: Sequence[int],
    look_alikes: LookAlikes,
    followed: Sequence[Pose] = (),
    priors: Sequence[Pose] = (),
    index: LandmarkIndex | None = None,
) -> Found:
    """Every place that may explain the query.

    `ranked` holds the retrieved keyframes, the most confident first. The poses in `followed` are always examined, and
    those in `priors` unless the search finds a conclusive place. With an `index`, the landmarks vote unless a place
    explains the whole view.
    """
    places: list[Place] = []
    unexamined = (first := _Round(solver, ranked, places)).down_the_ranking()
    for pose in [*followed, *([] if _conclusive(places) else priors)]:
        solved = any(same_place(place.pose, pose, SOLVED_M, SOLVED_DEG) for place in _conclusive(places))
        if not solved and (there := solver.near(pose)):
            if there.agrees:  # A few matches in one corner fit many poses, and this one has more behind it.
                places[:] = [place for place in places if place.holds(pose) or not place.may_be_at(there.pose)]
            _add(places, there)
    whole = [place for place in _conclusive(places) if place.fit.reaches_the_rim]
    ballot = Ballot(solver, index) if index and ranked and all(place.floor_evidence < 0 for place in whole) else None
    if ballot and solver.mount is not None:
        for pose in ballot.poses(solver.mount, VOTED_POSES):
            known = any(same_place(place.pose, pose, SOLVED_M, SOLVED_DEG) for place in places)
            if not known and (voted := solver.examine(pose)):
                _add(places, voted)
    elif ballot and not _conclusive(places):
        untried = [keyframe for keyframe in ballot.keyframes(solver.features_in(None)) if keyframe not in first.tried]
        unexamined += _Round(solver, untried, places).by_votes(VOTED_VIEWS, MIN_VOTES)
    if found := _conclusive(places):
        if not any(place.fit.reaches_the_rim for place in found):
            # The rest of the view may be the real place, behind a moved object or beside a look-alike.
            rest = np.all([place.fit.cells <= 0 for place in found], axis=0)
            again = interleaved([ballot.keyframes(solver.features_in(rest)) if ballot else [], ranked])
            unexamined += _Round(solver, again, places, rest).by_votes(SCREENED_VIEWS, MIN_VOTES_OF_A_PART)
        for place in look_alikes.rivals(max(places, key=_evidence), solver):
            _add(places, place)
    return Found(places, unexamined)


class _Round:
    """One pass down a ranking, which adds to `places`. With `cells`, only the features in those propose poses."""

    def __init__(
        self, solver: PlaceSolver, ranked: Sequence[int], places: list[Place], cells: Array | None = None
    ) -> None:
        self._solver, self._ranked, self._places = solver, ranked, places
        self._features = solver.features_in(cells)
        self._screens = [view.screen(self._features) for view in solver.views]
        self._viewpoints = (group[0] for group in clusters(solver.scene.poses, ranked))
        self._most_explained = 0
        self.tried: set[int] = set()

    def down_the_ranking(self) -> int:
        """The most confident viewpoints until one is conclusive, and then any other that has enough votes."""
        for keyframe in islice(self._viewpoints, UNSCREENED_SOLVES):
            self._solve(keyframe)
            if _conclusive(self._places):
                self._unexplained(self._votes([keyframe])[0])
                return self._solve_best(self._screened(SCREENED_VIEWS), MIN_VOTES)
        return self._solve_best(self._screened(2 * SCREENED_VIEWS), MIN_VOTES)

    def by_votes(self, viewpoints: int, least_votes: int) -> int:
        """Of that many viewpoints, those with the most votes."""
        return self._solve_best(self._screened(viewpoints), least_votes)

    def _solve_best(self, waiting: dict[int, Matches], least_votes: int) -> int:
        """Returns how many it left, though they resemble the query half as much as a place found does."""
        for _ in range(min(SCREENED_SOLVES, len(waiting))):
            keyframe = max(waiting, key=lambda keyframe: len(waiting[keyframe]))
            if len(waiting[keyframe]) < least_votes:
                break
            if self._solve(keyframe):
                waiting = {other: self._unexplained(votes) for other, votes in waiting.items()}
            del waiting[keyframe]
        return sum(len(votes) >= max(UNEXAMINED_VOTES, self._most_explained / 2) for votes in waiting.values())

    def _screened(self, wanted: int) -> dict[int, Matches]:
        """The next viewpoints with their votes: the sure matches that no place explains."""
        screened = {}
        while keyframes := list(islice(self._viewpoints, wanted)):
            for keyframe, votes in zip(keyframes, self._votes(keyframes), strict=True):
                screened[keyframe] = self._unexplained(votes) if len(votes) >= MIN_VOTES else votes
                wanted -= len(votes) - len(screened[keyframe]) < MIN_VOTES
        return screened

    def _votes(self, keyframes: Sequence[int]) -> list[Matches]:
        self.tried.update(keyframes)
        return [Matches.join(list(own)) for own in zip(*(screen(keyframes) for screen in self._screens), strict=True)]

    def _unexplained(self, votes: Matches) -> Matches:
        left = votes
        for place in _conclusive(self._places):
            left = left.where(pnp.misfit(place.pose, left) > 4 * ROUGH_SIGMAS)
        self._most_explained = max(self._most_explained, len(votes) - len(left))
        return left

    def _solve(self, keyframe: int) -> Place | None:
        scene = self._solver.scene
        ranked = [keyframe, *(other for other in self._ranked if other != keyframe)]
        anchors = next(clusters(scene.poses, ranked, max(VIEWPOINT_M, 1.5 * scene.spacing_m)))
        known = _conclusive(self._places)
        anchors = anchors[: ANCHORS_OF_A_RIVAL if known else ANCHORS_PER_SOLVE]
        if place := self._solver.solve(anchors, self._features, known):
            _add(self._places, place)
        return place


def interleaved(rankings: Sequence[Sequence[int]]) -> list[int]:
    """The first of each ranking, then the second of each, and so on."""
    ranks = zip_longest(*rankings)
    return list(dict.fromkeys(keyframe for rank in ranks for keyframe in rank if keyframe is not None))


def _add(places: list[Place], new: Place) -> None:
    """Of several solutions of one place, the best stays."""
    same = [place for place in places if place.holds(new.pose)]
    places[:] = [*(place for place in places if not place.holds(new.pose)), max([*same, new], key=_evidence)]


def _conclusive(places: Sequence[Place]) -> list[Place]:
    return [place for place in places if place.fit.conclusive]


def _evidence(place: Place) -> float:
    return place.evidence
