"""From a launch line to the node's parameters."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest
import rclpy
import yaml
from rclpy.node import Node
from support.isolation import on_loopback

from dmt_loc_ros.core.errors import SettingsError
from dmt_loc_ros.core.settings import RuntimeSettings
from dmt_loc_ros.ros.common.launch_arguments import LaunchArguments, own_namespace
from dmt_loc_ros.ros.map_builder.settings import MAP_BUILDER
from dmt_loc_ros.ros.relocalizer.settings import RELOCALIZER

ROOT = Path(__file__).parents[2]


def arguments_of(node):
    return LaunchArguments(ROOT / "config" / f"{node}.yaml", {"depth": ""} if node == "map_builder" else {})


def launch_line(node, **values):
    return arguments_of(node).resolve(values, passed=values)


@pytest.mark.parametrize(("node", "models"), [("relocalizer", RELOCALIZER), ("map_builder", MAP_BUILDER)])
def test_every_setting_is_an_argument_of_its_own_type(node, models):
    fields = {name: field for model in models for name, field in model.model_fields.items()}
    del fields["image"], fields["camera_info"]  # These are remappings, which the node splits.
    options = launch_line(node, **dict.fromkeys(fields, "1"))
    assert options.parameters.keys() == fields.keys() and not options.warnings and not options.remappings
    for name, field in fields.items():
        value, kind = options.parameters[name], type(field.default)
        assert isinstance(value, kind) and value == kind("1"), name
        assert name == "depth" or arguments_of(node).declared[name] == ("", field.description)


def test_arguments_at_their_defaults_leave_the_parameter_file_alone():
    arguments = arguments_of("map_builder")
    options = arguments.resolve({name: default for name, (default, _) in arguments.declared.items()}, passed=[])
    assert not options.parameters and not options.remappings and not options.warnings


@on_loopback
def test_ros_reads_each_value_as_it_was_meant(tmp_path):
    texts = {"map": "08", "base_frame_id": "y", "odom_frame_id": "1e3", "weights": "/a: b/ü #1", "device": "0"}
    others = {"publish_initial_pose": "False", "max_position_sigma_m": "1", "seed_sigma_m": "1e-5", "mask": "''"}
    overrides = launch_line("relocalizer", **texts, **others).parameters
    (tmp_path / "overrides.yaml").write_text(yaml.dump({"/relocalizer": {"ros__parameters": overrides}}))
    files = ROOT / "config" / "relocalizer.yaml", tmp_path / "overrides.yaml"
    rclpy.init(args=["--ros-args", *(word for path in files for word in ("--params-file", str(path)))])
    node = Node("relocalizer", automatically_declare_parameters_from_overrides=True)
    expected = texts | {"publish_initial_pose": False, "max_position_sigma_m": 1.0, "seed_sigma_m": 1e-5, "mask": ""}
    read = {name: node.get_parameter(name).value for name in expected}
    rclpy.shutdown()
    assert repr(read) == repr(expected), read


def test_a_value_of_the_wrong_type_is_left_for_the_node_to_refuse():
    with pytest.raises(SettingsError, match="threads = 'many'"):
        RuntimeSettings(**launch_line("relocalizer", threads="many").parameters)


def test_depth_is_a_topic_unless_it_is_a_boolean():
    topic, switch = launch_line("map_builder", depth="/camera/depth"), launch_line("map_builder", depth="false")
    assert (topic.remappings, topic.parameters) == ({"depth": "/camera/depth"}, {})
    assert (switch.remappings, switch.parameters) == ({}, {"depth": False})


def test_a_parents_common_words_are_not_taken_for_ours():
    parents = {"mode": "slam", "weights": "yolo.pt", "world": "maze", "use_sim_time": "True", "map": "site"}
    options = arguments_of("relocalizer").resolve({**parents, "anchors": "4", "image": "rgb"}, passed=["anchors"])
    assert options.parameters == {"use_sim_time": True, "map": "site", "anchors": 4}
    assert options.remappings == {"image": "rgb"}
    assert len(options.warnings) == 2 and "mode:=slam" in options.warnings[0]


@pytest.mark.parametrize(
    ("given", "pushed", "added"),
    [
        ("r1", "", "r1"),
        ("r1", "/r1", ""),
        ("/a/r1", "/a/r1", ""),
        ("r1", "/site", "r1"),
        ("1", "/r1", "1"),
        ("", "/a", ""),
    ],
)
def test_a_namespace_that_a_parent_has_pushed_is_not_doubled(given, pushed, added):
    assert own_namespace(given, pushed) == added


def test_a_misspelt_argument_gets_a_suggestion():
    (warning,) = launch_line("relocalizer", publish_inital_pose="false", **{"launch-prefix": "gdb"}).warnings
    assert "'publish_inital_pose': did you mean 'publish_initial_pose'?" in warning


def test_the_arguments_need_only_what_the_systems_python_has():
    code = "import sys, dmt_loc_ros.ros.common.launch_arguments; print(*{'pydantic', 'numpy'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


@pytest.mark.skipif(not importlib.util.find_spec("launch_ros"), reason="needs launch_ros, from a sourced ROS 2")
@on_loopback
def test_a_parent_launch_file_starts_the_node_with_what_it_passes(tmp_path):
    from launch.actions import IncludeLaunchDescription, SetLaunchConfiguration
    from launch.launch_description import LaunchDescription
    from launch.launch_service import LaunchService

    # A prefix like colcon's, with a node that writes down its parameter files.
    program = tmp_path / "lib/dmt_loc_ros/relocalizer"
    for path in program, tmp_path / "share/ament_index/resource_index/packages/dmt_loc_ros":
        path.parent.mkdir(parents=True)
        path.touch(0o755)
    program.write_text(f'#!/bin/sh\nfor word; do [ -f "$word" ] && cp "$word" {tmp_path}/last.yaml; done; true\n')
    (tmp_path / "share/dmt_loc_ros").symlink_to(ROOT)
    os.environ["AMENT_PREFIX_PATH"] = f"{tmp_path}:{os.environ['AMENT_PREFIX_PATH']}"
    os.environ["ROS_LOG_DIR"] = str(tmp_path)

    passed = {"map": "08", "anchors": "4", "publish_initial_pose": "false"}
    include = IncludeLaunchDescription(str(ROOT / "launch/relocalize.launch.py"), launch_arguments=passed.items())
    service = LaunchService()
    service.include_launch_description(LaunchDescription([SetLaunchConfiguration("mode", "slam"), include]))
    assert service.run() == 0
    written = (tmp_path / "last.yaml").read_text()
    expected = {"map": "08", "anchors": 4, "publish_initial_pose": False}
    assert yaml.safe_load(written) == {"/relocalizer": {"ros__parameters": expected}} and '"08"' in written, written
    left = service.context.launch_configurations
    assert left.keys() == {"mode", *passed}, f"our defaults reached the parent: {left}"
