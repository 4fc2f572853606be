"""One query laid open: its places side by side, what speaks for and against each, and the decision."""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit, softmax

from dmt_loc_ros.belief.hypothesis import SURE
from dmt_loc_ros.core.arrays import Array, Image
from dmt_loc_ros.core.estimate import Estimate
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.moment import Moment
from dmt_loc_ros.core.transforms import position_sigma_m, separation
from dmt_loc_ros.evaluation.page import embed_image
from dmt_loc_ros.evaluation.pictures import Card, Tile, heat_tile, thumbnail
from dmt_loc_ros.evaluation.tables import Table, length, offset, percent
from dmt_loc_ros.features.landmarks import Landmarks
from dmt_loc_ros.localization.answer import Answer, Sighting
from dmt_loc_ros.localization.localizer import Localizer
from dmt_loc_ros.localization.places import Place

MOST_PLACES = 4
_WAYS = {
    "chance": "its matches are an accident",
    "object": "they show an object that has moved",
    "picture": "they show a picture of that place",
    "repeat": "they show something that the site has twice",
}
_FOR, _AGAINST, _MATCH = (0, 200, 110), (235, 50, 30), (255, 230, 0)
_FULL_NATS = np.array([1.1, 6.0])
"""A cell's evidence against and for a place, at which its colour is strongest."""


@dataclass(frozen=True)
class Explanation:
    frame: Frame
    localizer: Localizer
    answer: Answer
    drawn: bool = False
    """The frame's image is only a drawing of its features."""

    @classmethod
    def of(cls, localizer: Localizer, frame: Frame) -> "Explanation":
        """Of a corrected frame, on its own. Raises ImageError."""
        frame.read_image()
        return cls(frame, localizer, localizer.answer_in_stages(localizer.views_of(Moment((frame,))), frame.stamp))

    @property
    def estimate(self) -> Estimate:
        return self.localizer.within_sigma(self.answer.estimate, np.eye(4))

    @property
    def shown(self) -> list[Sighting]:
        """The places that the belief stands on, and then the strongest of the others."""
        by_evidence = sorted(filter(None, self.answer.alone.seen.values()), key=lambda one: -one.place.fit.evidence)
        return list(dict.fromkeys([*self.answer.alone.standing, *by_evidence]))[:MOST_PLACES]

    @property
    def keyframes(self) -> list[int]:
        """For each place that is shown, the one that supports it most. Without places, those that were retrieved."""
        supports = (one.place.support.anchors for one in self.shown)
        best = [int(np.bincount(anchors).argmax()) if len(anchors) else -1 for anchors in supports]
        return best or [anchor.keyframe for anchor in self.estimate.anchors[:MOST_PLACES]]

    def why(self) -> list[str]:
        estimate, answer = self.estimate, self.answer
        verdict = f"Rejected as {estimate.reason.value}: {estimate.explanation}." if estimate.reason else "Accepted."
        if not answer.places:
            return [verdict, *["No retrieved keyframe gave a pose."] * (answer.reporting is not None)]
        sentences = [verdict, f"The best place has a probability of {estimate.probability or 0:.3f}; {SURE} is needed."]
        doubts = {way: expit(-odds) for way, odds in self.shown[0].model.log_odds_against(self.shown[0].terms).items()}
        sentences += [
            f"The chance that {_WAYS[way]} is {percent(doubt)}." for way, doubt in doubts.items() if doubt > 0.002
        ]
        if estimate.covariance is not None:
            sigma, most = length(position_sigma_m(estimate.covariance)), length(self.localizer.max_sigma_m)
            sentences.append(f"Its position has a sigma of {sigma}; at most {most} is allowed.")
        if estimate.calibration:
            sentences.append("The camera's calibration did not fit the view, and was corrected first.")
        return sentences

    def table(self) -> Table:
        rows, truth = [], self.frame.map_from_camera
        shares = dict(zip(self.answer.alone.seen.values(), self._posterior, strict=True))
        for number, sighting in enumerate(self.shown, 1):
            place = sighting.place
            cells, matches = place.fit.cells, f"{place.support.distinct()}"
            where = ", ".join(f"{value:.2f}" for value in place.pose[:3, 3])
            counts = f"{np.sum(cells > 0)} for, {np.sum(cells < 0)} against, {np.sum(cells == 0)} untested"
            error = "-" if truth is None else offset(*map(float, separation(place.pose, truth)))
            share = percent(shares[sighting])
            rows.append((str(number), where, share, f"{place.fit.evidence:.0f} nats", matches, counts, error))
        header = "Place", "Camera at x, y, z", "Posterior", "Evidence", "Matches", "Cells", "From the recorded pose"
        return Table("Places", header if rows else (), rows or [("none", "")])

    def cards(self, pictures: Mapping[int, Image]) -> list[Card]:
        """`pictures` holds those of the `keyframes` whose image is at hand."""
        image = thumbnail(self.frame.read_image())
        query = [Tile("Query", embed_image(image)), *([] if self.drawn else [heat_tile(self.localizer, self.frame)])]
        if not self.shown:
            anchors = self.estimate.anchors[:MOST_PLACES]
            seen = [
                self._keyframe_tile(one.keyframe, pictures, f"η {one.confidence:.2f}", np.empty((0, 3)))
                for one in anchors
            ]
            return [Card("", query), Card("Retrieved keyframes", seen)]
        fits, keyframes = [], []
        for number, (sighting, keyframe) in enumerate(zip(self.shown, self.keyframes, strict=True), 1):
            fits.append(Tile(f"Place {number}", embed_image(self._fit_picture(image, sighting.place))))
            support = sighting.place.support
            matched = support.points[support.anchors == keyframe]
            keyframes.append(self._keyframe_tile(keyframe, pictures, f"for place {number}", matched))
        return [Card("", query), Card("The view at each place", fits), Card("Their keyframes", keyframes)]

    @property
    def _posterior(self) -> list[float]:
        return softmax([*(one.recognition for one in self.answer.alone.seen), 0.0])[:-1].tolist()

    def _fit_picture(self, image: Image, place: Place) -> Image:
        assert self.answer.reporting is not None
        features = self.answer.reporting.solver.views[0].features
        cells = cv2.resize(place.fit.cells[0], image.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)[:, :, None]
        strength = 0.5 * np.minimum(np.abs(cells) / _FULL_NATS[1 * (cells > 0)], 1)
        tinted = (image * (1 - strength) + np.where(cells > 0, _FOR, _AGAINST) * strength).astype(np.uint8)
        return _dotted(tinted, features.places[np.unique(place.support.features)], _MATCH)

    def _keyframe_tile(self, keyframe: int, pictures: Mapping[int, Image], role: str, matched: Array) -> Tile:
        """A map has no images. Without the keyframe's own, its landmarks are drawn on black."""
        if keyframe < 0:
            return Tile(f"No keyframe {role}: it is a look-alike's copy", None)
        picture = pictures.get(keyframe, 0 * thumbnail(self.frame.read_image()))
        if (reporting := self.answer.reporting) is not None:
            places = Landmarks.from_arrays(self.localizer.map.arrays(keyframe), reporting.solver.scene.kind).places
            points = reporting.solver.scene.landmarks(keyframe).points
            used = (points[:, None] == matched).all(axis=2).any(axis=1)
            picture = _dotted(_dotted(picture, places[~used], (130, 130, 130)), places[used], _MATCH)
        return Tile(f"Keyframe {keyframe} of run {self.localizer.map.runs[keyframe]}, {role}", embed_image(picture))


def _dotted(image: Image, places: Array, colour: tuple[int, int, int]) -> Image:
    image = image.copy()
    for x, y in (places * image.shape[1::-1]).astype(int).tolist():
        cv2.circle(image, (x, y), 1, colour, cv2.FILLED, cv2.LINE_AA)
    return image
