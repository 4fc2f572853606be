"""Real Nav2 transforms and poses, on simulated time, with generated images added."""

import numpy as np
from support import recordings as r

from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.sources.bags.bag import Bag
from dmt_loc_ros.sources.messages import stamp_of
from dmt_loc_ros.sources.opening import open_source


def test_amcl_pose_with_odom_gives_the_route_that_tf_gives(shared_data, tmp_path):
    bag, make = Bag(shared_data / "bags" / "nav2_turtlebot.mcap"), r.Messages()
    entries = [r.Entry(topic, time - r.START, message) for topic, time, message in bag.messages(bag.topics)]
    for entry in [entry for entry in entries if entry.topic == "/odom"][100:-100:25]:
        image = make.image(
            stamp_of(entry.message) - r.START + 0.01, r.picture(0), frame="oakd_rgb_camera_optical_frame"
        )
        entries.append(r.Entry(r.IMAGE, entry.received + 0.04, image))
    sources = [
        open_source(r.write_mcap(tmp_path / f"{index}.mcap", kept, chunk_size=2**20))
        for index, kept in enumerate([entries, r.without(entries, "/tf")])
    ]
    from_tf, from_topics = ({frame.stamp: frame for frame in source.frames()} for source in sources)
    common = from_tf.keys() & from_topics.keys()
    gaps = [separation(from_tf[stamp].map_from_camera, from_topics[stamp].map_from_camera) for stamp in common]
    # The recording has dropouts of about 2 s, in which images get no pose.
    assert len(common) >= 0.9 * sources[0].count and not any(source.clock_warnings for source in sources)
    # AMCL dates its transform a second ahead, so TF shows each correction a second after the topic does.
    assert (np.median(gaps, axis=0) < [0.05, 1.5]).all() and (np.max(gaps, axis=0) < [0.3, 6.0]).all()
    frame = from_tf[min(common)]
    assert (frame.names.map, frame.names.base) == ("map", "base_link") and frame.position_sigma_m > 0
    np.testing.assert_allclose(frame.base_from_camera[:3, 2], [1, 0, 0], atol=1e-6)
