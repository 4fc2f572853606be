"""What the tokens say of one view: the paper's retrieval and pointer."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.estimate import Anchor, Estimate
from dmt_loc_ros.core.transforms import invert
from dmt_loc_ros.geometry.pnp import Matches
from dmt_loc_ros.localization.scene import Keyframes
from dmt_loc_ros.localization.token_pose import token_pose
from dmt_loc_ros.networks.pointing import Pointing


@dataclass(frozen=True)
class Proposal:
    keyframes: Keyframes
    candidates: Array
    """The most similar first. The pointer has weighed the first few."""
    similarities: Array
    pointing: Pointing
    anchors: tuple[Anchor, ...]
    """Those few, the most confident first."""

    @classmethod
    def of(cls, keyframes: Keyframes, ids: Array, similarities: Array, pointing: Pointing) -> "Proposal":
        k = len(pointing.confidences)
        shares, similarities = pointing.reference_shares(keyframes.poses[ids[:k]]), similarities[:k]
        order = np.argsort(-shares, kind="stable")
        anchors = tuple(Anchor(int(ids[i]), float(keyframes.stamps[ids[i]]), float(shares[i])) for i in order)
        return cls(keyframes, ids, similarities, pointing, anchors)

    @property
    def ranked(self) -> list[int]:
        return [anchor.keyframe for anchor in self.anchors] + self.candidates[len(self.anchors) :].tolist()

    def estimate(self, stamp: float, body_from_camera: Pose, mode: str) -> Estimate:
        """The paper's, of the body."""
        poses = self.keyframes.poses[self.candidates[: len(self.anchors)]]
        one = token_pose(poses, self.pointing, self.similarities, self.keyframes.info.calibration, mode)
        estimate = Estimate(stamp, one.reason, "camera", one.pose, one.covariance, self.anchors, tuple(one.rivals))
        return estimate.moved("camera", invert(body_from_camera))


def anchors_by_support(support: Matches, stamps: Array) -> tuple[Anchor, ...]:
    """With no pointer to ask, a keyframe's confidence is its share of the matches."""
    counts = Counter(support.anchors.tolist())
    return tuple(Anchor(one, float(stamps[one]), count / counts.total()) for one, count in counts.most_common())


def merged_anchors(proposals: Sequence[Proposal]) -> tuple[Anchor, ...]:
    """Those of all views, with confidences that still sum to one."""
    merged: dict[int, Anchor] = {}
    for anchor in (anchor for proposal in proposals for anchor in proposal.anchors):
        before = merged[anchor.keyframe].confidence if anchor.keyframe in merged else 0.0
        merged[anchor.keyframe] = replace(anchor, confidence=before + anchor.confidence / len(proposals))
    return tuple(sorted(merged.values(), key=lambda anchor: -anchor.confidence))
