import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from support.networks import CPU

from dmt_loc_ros.core.errors import SettingsError, SourceError
from dmt_loc_ros.core.files import require_replaceable
from dmt_loc_ros.core.progress import no_progress
from dmt_loc_ros.core.settings import BuildSettings, SourceSettings
from dmt_loc_ros.mapping.pretraining import train_heads
from dmt_loc_ros.networks.weights import read_weights
from dmt_loc_ros.ros.demo.loopback import loopback_command, loopback_environment
from dmt_loc_ros.training.files import encode_tensors
from dmt_loc_ros.training.heads_file import FORMAT, HEADS
from dmt_loc_ros.training.loop import Loop

SPARSE = {"keyframe_distance_m": 0.35, "keyframe_angle_deg": 40}


def interrupt_at(stage, step):
    def progress(*now):
        if now[:2] == (stage, step):
            raise KeyboardInterrupt

    return progress


def test_an_interrupted_loop_ends_where_an_unbroken_one_does(tmp_path, monkeypatch):
    monkeypatch.setattr("dmt_loc_ros.training.loop.CHECKPOINT_SECONDS", 0)

    def run(folder, progress):
        weight, calls = torch.zeros(3, requires_grad=True), []

        def loss(rng):
            calls.append(1)
            return (weight - torch.rand(3) - rng.random()).square().sum()

        (tmp_path / folder).mkdir(exist_ok=True)
        Loop(tmp_path / folder, 0, progress).optimise("stage", [([weight], 0.1)], loss, 20)
        return weight.detach(), len(calls)

    with pytest.raises(KeyboardInterrupt):
        run("broken", interrupt_at("stage", 12))
    (resumed, steps), (unbroken, _) = run("broken", no_progress), run("whole", no_progress)
    assert steps == 8 and torch.equal(resumed, unbroken) and resumed.min() > 0.5


def test_two_scenes_train_and_resume(rendered, tmp_path):
    output, stages = tmp_path / "heads.safetensors", set()
    settings = BuildSettings(train_steps=8, **SPARSE)
    arguments = [[rendered.map_bag], [rendered.query_bag]], output, settings, SourceSettings(), CPU
    with pytest.raises(KeyboardInterrupt):
        train_heads(*arguments, interrupt_at("Training CMP and SSG", 2))
    assert not output.exists()
    train_heads(*arguments, lambda stage, *_: stages.add(stage))
    assert "Training CMP and SSG" in stages and not stages & {"Learning ranges", "Training MxIT"}
    assert list(tmp_path.iterdir()) == [output]


def test_it_runs_under_torchrun(rendered, tmp_path):
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", "--no-python"]
    flags = ["--train-steps=8", "--device=cpu", *(f"--{k.replace('_', '-')}={v}" for k, v in SPARSE.items())]
    command = [
        sys.executable,
        *torchrun,
        str(Path(sys.executable).with_name("dmt-loc")),
        "train",
        str(rendered.map_bag),
        "-o",
        str(tmp_path / "heads"),
        *flags,
    ]
    environment = loopback_environment() | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(loopback_command(command), env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0 and done.stderr.count("Wrote") == 1, done.stderr
    assert all(np.isfinite(array).all() for array in read_weights(tmp_path / "heads").values())


def test_heads_may_replace_heads_also_where_the_name_is_not_utf8(tmp_path):
    path = tmp_path / os.fsdecode(b"t\xeates")
    path.write_bytes(encode_tensors({}, {"format": FORMAT}))
    require_replaceable(path, HEADS)


def test_bad_requests_are_refused_and_leave_nothing_behind(rendered, tmp_path):
    precious = tmp_path / "notes.txt"
    precious.write_text("keep")
    few = BuildSettings(keyframe_distance_m=5, keyframe_angle_deg=170)
    with pytest.raises(SettingsError, match="not a heads file"):
        train_heads([[rendered.map_bag]], precious, few, SourceSettings(), CPU)
    with pytest.raises(SourceError, match="training needs 8"):
        train_heads([[rendered.map_bag]], tmp_path / "heads", few, SourceSettings(), CPU)
    assert list(tmp_path.iterdir()) == [precious] and precious.read_text() == "keep"
