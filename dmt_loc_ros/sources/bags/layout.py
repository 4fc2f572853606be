"""What a bag holds: which topics and frames play which part. Settled before any frame is read."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.sources.bags.depth_choice import ColourView, choose_depth
from dmt_loc_ros.sources.bags.storage import Recording
from dmt_loc_ros.sources.camera_frame import unknown_frame_advice
from dmt_loc_ros.sources.frame_roles import find_base, find_map, find_odom, is_base, is_odom
from dmt_loc_ros.sources.messages import child_of, frame_of, pose_of
from dmt_loc_ros.sources.source import warn_once
from dmt_loc_ros.sources.topic_choice import TopicChoice
from dmt_loc_ros.sources.transform_buffer import TransformBuffer, frame_name

DRIFT = (
    "poses are in the odometry frame, which drifts and starts anew at each boot, so a map of them gets an origin of "
    "its own. For a map in an existing grid, record while AMCL or SLAM publishes the map frame"
)


@dataclass
class Layout:
    image: str
    camera_info: str | None = None
    depth: str | None = None
    tf: str | None = None
    tf_static: str | None = None
    odometry: str | None = None
    pose: str | None = None
    """Gives the poses if `settings.pose_topic` names it, and otherwise only their uncertainty."""
    scan: str | None = None
    settings: SourceSettings = field(default_factory=SourceSettings)
    """The user's, with the frames filled in."""
    ancestry: list[str] = field(default_factory=list)
    """The camera's frame and those above it in TF."""
    first_info: Any = None
    statics: list[Any] = field(default_factory=list)
    """Each static transform's first value, wherever in the bag it comes."""

    @property
    def topics(self) -> list[str]:
        topics = self.image, self.camera_info, self.depth, self.tf, self.tf_static, self.odometry, self.pose
        return list(dict.fromkeys(filter(None, [*topics, self.scan])))


class MissingMount(SourceError):
    """There is a robot, but TF does not attach the camera to it."""

    def __init__(self, camera: str, message: str) -> None:
        super().__init__(message)
        self.camera = camera


def survey(bag: Recording, settings: SourceSettings, *, poses: bool, depth: bool) -> Layout:
    return _Survey(bag, settings, poses).run(depth)


class _Survey:
    def __init__(self, bag: Recording, settings: SourceSettings, poses: bool) -> None:
        self._bag, self._settings, self._poses = bag, settings, poses
        topic_types = {topic.name: topic.type for topic in bag.topics.values() if topic.count}
        self._choice = TopicChoice(bag.name, topic_types, bag.first)
        self._layout = Layout(self._choice.image(settings.image_topic))
        self._tree = TransformBuffer(keep_s=0.0)

    def run(self, depth: bool) -> Layout:
        layout, choice, settings = self._layout, self._choice, self._settings
        layout.camera_info = choice.camera_info(settings.camera_info_topic, layout.image)
        layout.first_info = choice.first(layout.camera_info) if layout.camera_info else None
        camera = frame_of(choice.first(layout.image)) or frame_of(layout.first_info or choice.first(layout.image))
        self._read_tree(frame_name(settings.camera_frame_id) or camera or "camera")
        if settings.odom_topic or (settings.odom_frame_id or find_odom(layout.ancestry)) not in layout.ancestry:
            layout.odometry = choice.odometry(settings.odom_topic, layout.image)
        frames = self._map_source() if self._poses else {}
        layout.settings = settings.model_copy(update=frames | {"base_frame_id": self._base()})
        if depth:
            layout.scan = choice.scan(layout.image)
            view = ColourView(layout.ancestry[0], choice.first(layout.image), layout.first_info)
            layout.depth = choose_depth(choice, settings.depth_topic, view, self._tree, self._bag.warnings)
        for child, (first, second) in self._tree.second_parents.items():
            if child in layout.ancestry:
                warn_once(self._bag.warnings, f"TF gives {child} two parents, {first} and {second}: publish only one")
        return layout

    def _read_tree(self, camera: str) -> None:
        layout = self._layout
        for topic in self._choice.tf(self._settings.tf_topic, layout.image):
            if topic.endswith("_static"):
                layout.tf_static = topic
            else:
                layout.tf = topic
        self._read_statics()
        self._read_moving_links(camera)
        layout.ancestry = self._tree.ancestry(camera)

    def _read_statics(self) -> None:
        layout = self._layout
        statics: dict[str, Any] = {}
        for received in self._bag.messages([layout.tf_static] if layout.tf_static else []):
            for transform in received.message.transforms:
                if child_of(transform) not in statics and (pose := pose_of(transform)) is not None:
                    statics[child_of(transform)] = transform
                    self._tree.add(frame_of(transform), child_of(transform), 0.0, pose, static=True)
        layout.statics = list(statics.values())

    def _read_moving_links(self, camera: str) -> None:
        """Only who hangs from whom. The map may appear late, so this reads until it does."""
        layout = self._layout
        seen: set[tuple[str, str]] = set()
        for received in self._bag.messages([layout.tf] if layout.tf else []):
            if links := {(frame_of(each), child_of(each)) for each in received.message.transforms} - seen:
                seen |= links
                for parent, child in sorted(links):
                    self._tree.add(parent, child, 0.0, np.eye(4))
                if self._reaches_far_enough(self._tree.ancestry(camera)):
                    return

    def _reaches_far_enough(self, ancestry: list[str]) -> bool:
        settings = self._settings
        if settings.base_frame_id and self._tree.ancestry(settings.base_frame_id)[-1] != ancestry[-1]:
            return False
        if self._poses and not settings.pose_topic:
            return (frame_name(settings.global_frame_id) or find_map(ancestry)) in ancestry
        return (frame_name(settings.odom_frame_id) or find_odom(ancestry)) in ancestry

    def _map_source(self) -> dict[str, str]:
        """The settings that say where poses come from: TF's map, a pose topic or, at worst, odometry."""
        layout, settings = self._layout, self._settings
        wanted = frame_name(settings.global_frame_id)
        in_tf = self._map_in_tf(wanted or find_map(layout.ancestry))
        odom = self._odom_frame()
        if settings.pose_topic or not (in_tf or (wanted and wanted == odom)):
            robot = [name for name in layout.ancestry if self._tree.ancestry(name)[1:] or is_base(name)]
            layout.pose = self._choice.pose(settings.pose_topic, layout.image, robot)
            if layout.pose:
                self._comment_on_pose_topic(layout.pose)
                return {"pose_topic": layout.pose}
        root = layout.ancestry[-1]
        if self._tree.frames and root not in self._tree.frames and not (odom and self._base() == root):
            raise self._missing_mount(self._base())
        name = in_tf or (None if wanted else self._map_in_tf(root)) or odom
        if name is None or wanted not in ("", name):
            raise SourceError(
                f"{self._bag.name} has no transform from {wanted or 'map'} to {layout.ancestry[0]} "
                f"({self._tree_summary()}) and no pose topic: record /tf and /tf_static while AMCL or SLAM runs, "
                "or set --global-frame-id or --pose-topic"
            )
        if name == odom:
            warn_once(self._bag.warnings, DRIFT)
        else:
            layout.pose = self._choice.amcl(layout.image)
            if not in_tf:
                text = f"TF has no map frame, so its root {name} is taken for it: confirm with --global-frame-id"
                warn_once(self._bag.warnings, text)
        return {"global_frame_id": name}

    def _comment_on_pose_topic(self, topic: str) -> None:
        if not self._settings.pose_topic and topic != self._choice.amcl(self._layout.image):
            text = f"TF has no map frame, so {topic} is taken for the robot's pose: confirm with --pose-topic"
            warn_once(self._bag.warnings, text)
        if (message := self._choice.first(topic)) is None:
            return
        if is_odom(frame_of(message)):
            warn_once(self._bag.warnings, DRIFT)
        ancestry = self._layout.ancestry
        base = find_base(self._tree, ancestry[0])
        settled = self._settings.base_frame_id or child_of(message) or topic == self._choice.amcl(self._layout.image)
        if base and base not in ancestry and not settled:
            link = next(name for name in self._tree.ancestry(base) if name in ancestry)
            text = f"{topic} is taken for the pose of {base}: if it is that of {link}, set --base-frame-id to that"
            warn_once(self._bag.warnings, text)

    def _map_in_tf(self, name: str | None) -> str | None:
        """The frame, if the robot moves in it."""
        ancestry = self._layout.ancestry
        if name is None or is_base(name) or self._tree.ancestry(name)[-1] != ancestry[-1]:
            return None
        return name if self._tree.latest_stamp(name, ancestry[0]) is not None else None

    def _odom_frame(self) -> str | None:
        layout = self._layout
        name = frame_name(self._settings.odom_frame_id) or find_odom(layout.ancestry)
        if name in layout.ancestry:
            return name
        message = self._choice.first(layout.odometry) if layout.odometry else None
        return None if message is None else frame_of(message)

    def _base(self) -> str:
        """Empty for a camera on its own. A robot whose camera is not attached to it is a mistake."""
        layout, camera = self._layout, self._layout.ancestry[0]
        messages = [self._choice.first(topic) for topic in (layout.odometry, layout.pose) if topic]
        named = [child_of(message) for message in messages if message is not None]
        named += sorted(name for name in self._tree.frames if is_base(name))
        base = frame_name(self._settings.base_frame_id) or find_base(self._tree, camera, self._odom_frame())
        base = base or next(filter(None, named), "")
        needs_one = layout.pose is not None and not any(map(is_odom, layout.ancestry))
        if (base or needs_one) and self._tree.ancestry(base or "base_link")[-1] != layout.ancestry[-1]:
            raise self._missing_mount(base)
        return base

    def _missing_mount(self, base: str) -> MissingMount:
        camera, known = self._layout.ancestry[0], self._tree.frames
        lacking = f"{self._bag.name} has no transform from {base or 'base_link'} to {camera}"
        if known and camera not in known:
            return MissingMount(camera, f"{lacking}: {unknown_frame_advice(camera, known, flags=True)}")
        return MissingMount(
            camera,
            f"{lacking} ({self._tree_summary()}): publish and record its mount on /tf_static, "
            f"or set --base-frame-id (to {camera} if poses are the camera's own)",
        )

    def _tree_summary(self) -> str:
        ancestry = self._layout.ancestry
        if len(ancestry) > 1:
            return f"TF ends at {ancestry[-1]}"
        return f"TF gives {ancestry[0]} no parent" if self._tree.frames else "there is no TF"
