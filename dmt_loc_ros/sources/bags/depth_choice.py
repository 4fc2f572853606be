"""Finds the depth topic that is aligned to a bag's images."""

from dataclasses import dataclass
from typing import Any

from dmt_loc_ros.core.errors import ImageError, SourceError
from dmt_loc_ros.sources.calibration import info_field
from dmt_loc_ros.sources.depth_pairing import ALIGN, same_viewpoint
from dmt_loc_ros.sources.images import image_size
from dmt_loc_ros.sources.messages import frame_of
from dmt_loc_ros.sources.pictures import same_shape
from dmt_loc_ros.sources.source import warn_once
from dmt_loc_ros.sources.topic_choice import TopicChoice
from dmt_loc_ros.sources.transform_buffer import TransformBuffer
from dmt_loc_ros.sources.video import is_video


@dataclass(frozen=True)
class ColourView:
    frame: str
    image: Any
    info: Any


def choose_depth(
    choice: TopicChoice, given: str, view: ColourView, tree: TransformBuffer, warnings: list[str]
) -> str | None:
    """Depth is optional, so only a topic that the user named is worth a refusal."""
    problems = {topic: _misalignment(choice, topic, view, tree) for topic in choice.depth_candidates(given)}
    aligned = [topic for topic, problem in problems.items() if problem is None]
    if len(aligned) == 1:
        return aligned[0]
    if aligned:
        warn_once(warnings, f"depth is not used: choose with --depth-topic from {', '.join(aligned)}")
    elif problems:
        why = "; ".join(f"{topic} {problem}" for topic, problem in problems.items())
        if given:
            raise SourceError(f"{why}: {ALIGN}")
        warn_once(warnings, f"depth is not used: {why}; {ALIGN}")
    return None


def _misalignment(choice: TopicChoice, topic: str, view: ColourView, tree: TransformBuffer) -> str | None:
    if (message := choice.first(topic)) is None:
        return "cannot be read"
    if not same_viewpoint(tree, message, (view.frame, frame_of(view.image) or view.frame)):
        return f"is seen from {frame_of(message)}, not from {view.frame}"
    try:
        if not is_video(view.image) and not same_shape(image_size(message), image_size(view.image)):
            return "has another shape than the image"
    except ImageError:
        return None  # Each frame is checked again.
    return None if _same_view(choice.info_beside(topic), view.info) else "has another field of view than the image"


def _same_view(info: Any, other: Any) -> bool:
    """Whether two CameraInfos may describe one view, raw or rectified. One that says nothing does not disagree."""
    if info is None or other is None or not info.width or not other.width:
        return True
    focal, others = ([info_field(each, name)[0] / each.width for name in "kp"] for each in (info, other))
    return not any(focal) or not any(others) or any(b and abs(a / b - 1) < 0.02 for a in focal for b in others)
