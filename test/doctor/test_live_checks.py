"""Faults of a live system that are hard to stage on real topics."""

import numpy as np
import pytest
from support import recordings as r

from dmt_loc_ros.doctor.live import Capture, Heard, check_delivery, check_graph, check_wall_clock
from dmt_loc_ros.sources.bags.layout import Layout
from dmt_loc_ros.sources.bags.storage import Received

LAYOUT = Layout(r.IMAGE, r.INFO)


def capture(arrived=150, lag_s=0.03):
    heard = {
        r.IMAGE: Heard("sensor_msgs/msg/Image", reliable=False, latched=False, count=arrived),
        r.INFO: Heard("sensor_msgs/msg/CameraInfo", reliable=False, latched=False, count=150),
    }
    image = r.Messages().image(0.0, np.zeros((480, 640, 3), np.uint8))
    return Capture(5.0, heard, [Received(r.IMAGE, r.START + lag_s, image)])


def test_lost_images():
    assert check_delivery(capture(), LAYOUT).status == "ok"
    assert "only 70 of 150 images arrived: publish reliably" in check_delivery(capture(70), LAYOUT).message
    assert any("nothing came in 5 s" in check.message for check in check_graph(capture(0)))


@pytest.mark.parametrize(("lag_s", "status"), [(0.03, "ok"), (-2.0, "warning"), (3600.0, "error")])
def test_stamps_against_this_computers_clock(lag_s, status):
    assert check_wall_clock(capture(lag_s=lag_s), LAYOUT).status == status
