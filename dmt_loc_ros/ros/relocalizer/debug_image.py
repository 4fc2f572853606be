"""The query image with its verdict drawn on it."""

import cv2

from dmt_loc_ros.core.arrays import Image
from dmt_loc_ros.core.estimate import Estimate

WIDTH = 640
_GREEN, _RED, _BLACK = (40, 220, 60), (255, 90, 70), (0, 0, 0)


def draw_verdict(image: Image, estimate: Estimate) -> Image:
    scale = WIDTH / image.shape[1]
    canvas = cv2.resize(image, (WIDTH, max(1, round(image.shape[0] * scale))), interpolation=cv2.INTER_AREA)
    colour = _GREEN if estimate.accepted else _RED
    for x, y in estimate.inlier_pixels * scale:
        cv2.circle(canvas, (round(x), round(y)), 3, colour, 1, cv2.LINE_AA)
    verdict = f"accepted: {estimate.basis.value}" if estimate.reason is None else f"rejected: {estimate.reason.value}"
    caption = f"{verdict}   {len(estimate.inlier_pixels)} inliers   {estimate.latency_ms:.0f} ms"
    cv2.rectangle(canvas, (0, 0), (WIDTH, 24), _BLACK, cv2.FILLED)
    cv2.putText(canvas, caption, (6, 17), cv2.FONT_HERSHEY_SIMPLEX, 0.5, colour, 1, cv2.LINE_AA)
    return canvas
