"""The parts of the nodes that need no running ROS."""

import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from builtin_interfaces.msg import Time

from dmt_loc_ros.core.errors import ModelError
from dmt_loc_ros.core.estimate import Estimate
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.moment import Moment
from dmt_loc_ros.ros.common.clock_watch import ClockWatch
from dmt_loc_ros.ros.common.messages import seconds, time_message
from dmt_loc_ros.ros.demo import loopback
from dmt_loc_ros.ros.map_builder.settings import MAP_BUILDER
from dmt_loc_ros.ros.relocalizer.query_worker import Query, QueryWorker
from dmt_loc_ros.ros.relocalizer.settings import RELOCALIZER

ROOT = Path(__file__).parents[2]
NODES = [("relocalizer", RELOCALIZER), ("map_builder", MAP_BUILDER)]


@pytest.mark.parametrize(("node", "models"), NODES)
def test_parameter_files_are_in_step_with_the_settings(node, models):
    fields = [(name, field) for model in models for name, field in model.model_fields.items()]
    text = (ROOT / "config" / f"{node}.yaml").read_text()
    values = yaml.safe_load(text)[f"/**/{node}"]["ros__parameters"]
    assert list(values.items()) == [(name, field.default) for name, field in fields], "run write_parameter_files.py"
    assert all(f"# {field.description}\n    {name}:" in text for name, field in fields), "run write_parameter_files.py"


def ask(worker, done):
    done.clear()
    worker.submit(Query(Moment((Frame(1.0, lambda: np.zeros((4, 4, 3), np.uint8)),))))
    assert done.wait(30)
    return worker.collect()


def failing(device):
    def update(*query):
        raise RuntimeError("CUDA error: unspecified launch failure\nCompile with TORCH_USE_CUDA_DSA")

    return SimpleNamespace(device=device, use_grid=lambda grid: None, update=update)


def test_after_a_gpu_error_the_cpu_takes_over():
    done = threading.Event()
    on_cpu = failing("cpu")
    on_cpu.update, on_cpu.sighting = lambda *query: Estimate(1.0, None), None
    worker = QueryWorker(failing("cuda:0"), lambda: on_cpu, done.set)
    fault = ask(worker, done).fault
    assert "cuda:0" in fault and "unspecified launch failure" in fault and "running on the CPU" in fault
    assert ask(worker, done).estimate.accepted and worker.gpu_fault == fault


def test_a_failed_takeover_is_reported_too():
    def load():
        raise ModelError("the weights are gone")

    done = threading.Event()
    assert "the weights are gone" in ask(QueryWorker(failing("cuda:0"), load, done.set), done).fault


def test_a_jump_of_the_clock_counts_once():
    watch = ClockWatch(simulated=True)
    assert not watch.tick(0.0) and "/clock" in watch.stalled
    assert not watch.tick(100.0) and not watch.see_image(99.9) and not watch.stalled
    assert not watch.see_image(99.8), "images slightly out of order are no jump"
    assert watch.tick(20.0) and not watch.see_image(19.9) and not watch.mismatch


def test_odometry_that_straggles_in_after_a_jump_causes_another():
    watch = ClockWatch(simulated=True)
    watch.tick(100.0)
    assert watch.tick(20.0) and not watch.see_odometry(100.0)
    assert watch.see_odometry(20.0) and not watch.see_odometry(20.1)


def test_simulated_time_meeting_the_wall_clock_is_named():
    watch = ClockWatch(simulated=True)
    watch.tick(12.0)
    watch.see_image(1.7e9)
    assert "ahead of" in watch.mismatch and "use_sim_time to false" in watch.mismatch


def test_a_stamp_comes_back_from_a_float_no_later_than_it_was():
    for nanosec in np.random.default_rng(0).integers(0, 10**9, 200).tolist():
        back = time_message(seconds(Time(sec=1_700_000_000, nanosec=nanosec)))
        assert 0 <= nanosec - back.nanosec - (back.sec - 1_700_000_000) * 10**9 < 1000


def test_loopback_drops_the_ways_off_the_machine(monkeypatch):
    monkeypatch.setenv("ROS_STATIC_PEERS", "127.0.0.2")
    monkeypatch.setenv("ROS_DOMAIN_ID", "0")
    environment = loopback.loopback_environment()
    assert "ROS_STATIC_PEERS" not in environment and environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"
    assert environment["ROS_DOMAIN_ID"] != "0"
