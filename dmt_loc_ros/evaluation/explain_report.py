"""The page of `dmt-loc explain`, and the same for each failure in that of `evaluate --report`."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from dmt_loc_ros.core.errors import ImageError, SourceError
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.evaluation.explanation import Explanation
from dmt_loc_ros.evaluation.page import render_page
from dmt_loc_ros.evaluation.pictures import Card, keyframe_pictures
from dmt_loc_ros.evaluation.tables import Table
from dmt_loc_ros.localization.kept_features import read_features
from dmt_loc_ros.localization.localizer import Localizer
from dmt_loc_ros.sources.source import Source

_NEAR_S = 1.0


@dataclass(frozen=True)
class Section:
    why: list[str]
    table: Table | None = None
    cards: Sequence[Card] = ()


def explain_report(
    localizer: Localizer, source: Source, posed: Callable[[], Source], at: float | None, map_sources: Sequence[Source]
) -> str:
    """`posed` opens the same recording with its poses, and so without the images that have none."""
    stamp = _nearest_stamp(source, at)
    with suppress(SourceError):  # It has no poses. Any other fault has been raised above.
        if any(frame.stamp == stamp for frame in posed().frames()):
            source = posed()
    return render_page(
        "explain.html",
        title=f"{source.name} at {stamp:.3f} s, against {localizer.map.path}",
        warnings=source.warnings,
        section=explain(localizer, source, [stamp], map_sources)[stamp],
    )


def features_report(localizer: Localizer, path: Path) -> str:
    """Of a failure that a relocalizer has kept."""
    stamp, views = read_features(path, localizer.map)
    frame = Frame(stamp, views[0].view.image.copy, views[0].view.camera)
    explanation = Explanation(frame, localizer, localizer.answer(views, stamp), drawn=True)
    return render_page(
        "explain.html",
        title=f"{path.name}, against {localizer.map.path}",
        warnings=[
            "No image was kept. The query is drawn as its features, and is judged without the laser or the grid."
        ],
        section=Section(explanation.why(), explanation.table(), explanation.cards({})),
    )


def explain(
    localizer: Localizer, source: Source, stamps: Collection[float], map_sources: Sequence[Source]
) -> dict[float, Section]:
    """Reads the recordings again, so that no image has to be kept during an evaluation."""
    explanations, sections = {}, {}
    for frame in (frame for frame in source.frames() if frame.stamp in stamps):
        try:
            corrected = localizer.corrected(localizer.calibrated(replace(frame, read_image=cache(frame.read_image))))
            explanations[frame.stamp] = Explanation.of(localizer, corrected)
        except ImageError as error:
            sections[frame.stamp] = Section([f"The image cannot be read: {error}"])
    keyframes = {keyframe for one in explanations.values() for keyframe in one.keyframes}
    pictures = keyframe_pictures(localizer.map, keyframes, map_sources)
    return sections | {at: Section(one.why(), one.table(), one.cards(pictures)) for at, one in explanations.items()}


def _nearest_stamp(source: Source, at: float | None) -> float:
    stamps = [frame.stamp for frame in source.frames()]
    span = f"{source.name} has {len(stamps)} images, from {min(stamps):.3f} to {max(stamps):.3f} s"
    if at is None and len(stamps) > 1:
        raise SourceError(f"{span}: choose one with --at STAMP")
    nearest = stamps[0] if at is None else min(stamps, key=lambda stamp: abs(stamp - at))
    if at is not None and not abs(nearest - at) <= _NEAR_S:
        raise SourceError(f"{span}, and none within {_NEAR_S:g} s of {at:.3f}")
    return nearest
