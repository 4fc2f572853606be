"""What the robots' logs tell: each start in words, and the places where they had trouble."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np

from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.estimate import Reason
from dmt_loc_ros.core.transforms import invert, planar_pose
from dmt_loc_ros.evaluation.failures import REMEDIES
from dmt_loc_ros.evaluation.tables import Table, spot
from dmt_loc_ros.maps.manifest import MANIFEST
from dmt_loc_ros.tracking.event_log import Event, Planar, planar, read_events
from dmt_loc_ros.tracking.service_record import record_folder

TROUBLED = "lost", "kidnapped", "unconfirmed", "fault"
"""The states that someone should look into."""
_PASSING, _BRIEF = ("waiting", "searching"), timedelta(seconds=3)
MOST_STARTS, MOST_LINES, MOST_PLACES, PLACE_M = 5, 12, 15, 2.0


@dataclass(frozen=True)
class Trouble:
    robot: str
    event: Event
    floor: str
    pose: Planar | None
    how_known: str = ""

    @property
    def where(self) -> str:
        if self.pose is None:
            return "Its place is not known."
        floor = f" on {self.floor}" * bool(self.floor)
        return f"It was at {spot(self.pose)}{floor}, facing {np.degrees(self.pose[2]):.0f}°{self.how_known}."


@dataclass(frozen=True)
class Start:
    """From one start of the node to the next."""

    robot: str
    folder: Path
    events: list[Event]

    @property
    def headline(self) -> str:
        first, found = self.events[0], next((one for one in self.events if one.localized), None)
        when = f"{'Started' if first.kind == 'start' else 'Running'} on {first.time:%Y-%m-%d at %H:%M:%S %z}"
        if found:
            spells = (one.event for one in self.troubles if one.event.kind == "state")
            later = Counter(one.name for one in spells if one.time > found.time)
            counts = ", ".join(f"{name} ({count})" for name, count in later.items())
            return f"{when}, and localized after {_span(found.time - first.time)}." + f" Later: {counts}." * bool(later)
        last = [one for one in self.events if one.kind == "state" and one.name not in ("unconfigured", "inactive")]
        why = f" Last, it was {last[-1].name}: {last[-1].text.rstrip('.')}." if last else ""
        return f"{when}, and DID NOT LOCALIZE in the {_span(self.events[-1].time - first.time)} on record.{why}"

    @cached_property
    def troubles(self) -> list[Trouble]:
        """One for each spell without a pose, and each reason in it."""
        found, seen = [], set[str]()
        for index, event in enumerate(self.events):
            if event.localized:
                seen.clear()
            elif (event.kind == "failure" or event.name in TROUBLED) and event.name not in seen:
                seen.add(event.name)
                found.append(self._placed(index))
        return found

    def lines(self, whole: bool) -> list[tuple[str, str]]:
        """Each with its time. Unless `whole`, the middle of a long story is left out."""
        lines = [(f"{event.time:%H:%M:%S}", text) for event, text in self._told(whole)]
        if whole or len(lines) <= 2 * MOST_LINES:
            return lines
        left_out = f"({len(lines) - 2 * MOST_LINES} more lines, which --all shows)"
        return [*lines[:MOST_LINES], ("", left_out), *lines[-MOST_LINES:]]

    def _told(self, whole: bool) -> Iterator[tuple[Event, str]]:
        """Unless `whole`, each reason is told once in a spell, and what is routine or soon over not at all."""
        troubles, state, reasons = {id(one.event): one for one in self.troubles}, "", set[str]()
        states = pairwise(one for one in self.events if one.kind == "state")
        brief = {id(one) for one, after in states if one.name in _PASSING and after.time - one.time < _BRIEF}
        for event in self.events:
            if event.kind == "map":
                yield event, f"Loaded the map {event.map_id} from {event.text}."
            elif event.kind == "refusal":
                yield event, f"Refused another map or grid, and kept the map {event.map_id}: {event.text}"
            elif event.kind == "seed":
                yield event, f"Seeded AMCL at {spot(event.pose or (np.nan, np.nan))}."
            elif event.kind == "stop":
                yield event, "Stopped."
            elif event.kind == "failure" and (whole or id(event) in troubles):
                reasons.add(event.text)
                yield event, self._failure(troubles.get(id(event)) or Trouble(self.robot, event, "", None))
            elif event.kind == "state" and (whole or (id(event) not in brief and _is_news(event, state, reasons))):
                state, where = event.name, troubles[id(event)].where if id(event) in troubles else ""
                yield event, f"{event.name.capitalize()}: {event.text.rstrip('.')}. {where}".strip()

    def _failure(self, trouble: Trouble) -> str:
        event, text = (
            trouble.event,
            f"A view was rejected as {trouble.event.name}: {trouble.event.text}. {trouble.where}",
        )
        if event.guess:
            text += f" Its best guess was {spot(event.guess)}."
        with suppress(ValueError):  # A reason of a later release.
            text += f" {REMEDIES[Reason(event.name)]}"
        if event.features and (file := self.folder / Path(event.features).name).exists():
            beside = self.folder.with_suffix("")
            command = [
                "dmt-loc",
                "explain",
                str(beside) if (beside / MANIFEST).exists() else "MAP",
                str(file),
                "-o",
                "why.html",
            ]
            text += f" To look closer: {shlex.join(command)}"
        return text

    def _placed(self, index: int) -> Trouble:
        """By the robot's own pose, or else back from where it next found itself, or else on from where it last was."""
        event = self.events[index]
        if event.pose:
            return Trouble(self.robot, event, event.floor, event.pose)
        for others, how in (
            (self.events[index:], "where it was found later"),
            (self.events[index::-1], "its last pose"),
        ):
            known = next((one for one in others if one.pose and one.odom and one.localized), None)
            if known and known.pose and known.odom and event.odom:
                pose = planar_pose(*known.pose) @ invert(planar_pose(*known.odom)) @ planar_pose(*event.odom)
                return Trouble(self.robot, event, known.floor, planar(pose), f", going by odometry and {how}")
        if before := next((one for one in self.events if one.kind == "map" and one.pose), None):
            return Trouble(self.robot, event, before.floor, before.pose, ", if it was not moved while it was off")
        return Trouble(self.robot, event, "", None)


def read_starts(records: Sequence[Path]) -> dict[str, list[Start]]:
    """By robot. A record is named by its folder or by its map. Robots of one name are told apart by their folders."""
    events: dict[tuple[str, Path], list[list[Event]]] = defaultdict(lambda: [[]])
    for given in records:
        folder = record_folder(given) if record_folder(given).is_dir() else given
        if not (own := list(read_events(folder))):
            raise SourceError(
                f"{given} holds no log. Give the folder MAP.record that a relocalizer has written beside its map. "
                "Release 0.2 kept none, and `dmt-loc info MAP --report` shows what it noted"
            )
        for event in own * all(folder != known for _, known in events):
            starts = events[event.robot, folder]
            starts += [[]] * (event.kind == "start" and bool(starts[-1]))
            starts[-1].append(event)
    names = Counter(robot for robot, _ in events)
    named = {key: key[0] if names[key[0]] == 1 else f"{key[0]} ({key[1]})" for key in events}
    return {named[key]: [Start(named[key], key[1], own) for own in starts] for key, starts in events.items()}


def fleet_table(robots: dict[str, list[Start]]) -> Table:
    rows = []
    for robot, starts in robots.items():
        events, found = starts[-1].events, sum(any(one.localized for one in start.events) for start in starts)
        state = next((one.name for one in reversed(events) if one.kind == "state"), "")
        now = f"{'stopped' if any(one.kind == 'stop' for one in events) else state}, {events[-1].time:%Y-%m-%d %H:%M}"
        rows.append((robot, events[-1].map_id or "none", f"{found} of {len(starts)}", now))
    return Table("Robots", ("Robot", "Map", "Starts that localized", "Last on record"), rows)


def troubles_of(robots: dict[str, list[Start]]) -> list[Trouble]:
    return [one for starts in robots.values() for start in starts for one in start.troubles]


def places_table(troubles: Sequence[Trouble]) -> Table:
    places: dict[tuple[str, ...], list[Trouble]] = defaultdict(list)
    for one in troubles:
        places[(one.floor, str(np.floor(np.divide(one.pose[:2], PLACE_M)))) if one.pose else ()].append(one)
    rows = []
    for own in sorted(places.values(), key=len, reverse=True)[:MOST_PLACES]:
        poses, reasons = [one.pose for one in own if one.pose], Counter(one.event.name for one in own).most_common()
        where = f"{spot(np.mean(poses, axis=0))} {own[0].floor}".strip() if poses else "not known"
        why = ", ".join(f"{count} {reason}" for reason, count in reasons)
        rows.append((where, why, ", ".join(dict.fromkeys(one.robot for one in own))))
    return Table("Where they had trouble", ("Near", "What", "Robots") if rows else (), rows or [("nowhere", "")])


def _is_news(event: Event, state: str, reasons: set[str]) -> bool:
    routine = event.name in ("loading", "inactive", "unconfigured", "unverified", "seeded")
    return not routine and (event.name != state or not (event.localized or event.text in reasons))


def _span(duration: timedelta) -> str:
    seconds = max(duration.total_seconds(), 0.0)
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
