"""The robot's poses in a bag that need not hold any images."""

import math
from contextlib import suppress

from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.sources.bags.bag import Bag
from dmt_loc_ros.sources.frame_roles import find_map
from dmt_loc_ros.sources.messages import child_of, frame_of, pose_of, stamp_of
from dmt_loc_ros.sources.topic_choice import TopicChoice
from dmt_loc_ros.sources.track import MissingInput, Track
from dmt_loc_ros.sources.transform_buffer import TransformBuffer, frame_name


def read_bag_trajectory(bag: Bag, body: str, settings: SourceSettings) -> tuple[str, Track]:
    """The name of the map's frame, and the body's poses in it: from TF, or else from a pose topic."""
    choice = TopicChoice(bag.name, {topic.name: topic.type for topic in bag.topics.values() if topic.count}, bag.first)
    tree, stamps = TransformBuffer(keep_s=math.inf), dict[str, list[float]]()
    for received in bag.messages(choice.tf(settings.tf_topic, settings.image_topic)):
        for link in received.message.transforms:
            if (pose := pose_of(link)) is not None:
                tree.add(frame_of(link), child_of(link), stamp_of(link), pose, received.topic.endswith("_static"))
                stamps.setdefault(child_of(link), []).append(stamp_of(link))
    ancestry, track = tree.ancestry(body), Track()
    name = frame_name(settings.global_frame_id) or find_map(ancestry) or ""
    if name in ancestry[1:] and not settings.pose_topic:
        for stamp in next((stamps[frame] for frame in ancestry if tree.moves(frame)), []):
            with suppress(MissingInput):
                track.add(stamp, tree.lookup(name, body, stamp))
    elif topic := choice.pose(settings.pose_topic, settings.image_topic, [body]):
        for received in bag.messages([topic]):
            name = frame_of(received.message) or "map"
            track.add(stamp_of(received.message), pose_of(received.message))
    if not track.stamps:
        raise SourceError(
            f"{bag.name} has no poses of {body} in the map: record /tf and /tf_static, or the localizer's pose topic"
        )
    return name, track
