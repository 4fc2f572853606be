"""ROS parameters, derived from the settings models."""

import difflib
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from dmt_loc_ros.core.errors import SettingsError
from dmt_loc_ros.core.settings import Settings

S = TypeVar("S", bound=Settings)


def declare_settings(node: Node, models: Sequence[type[Settings]]) -> None:
    """One parameter per field. Types are left to the models, which take 1 for 1.0 where ROS would not."""
    for model in models:
        for name, field in model.model_fields.items():
            descriptor = ParameterDescriptor(description=field.description, dynamic_typing=True)
            node.declare_parameter(name, field.default, descriptor)


def read_settings(node: Node, model: type[S], changes: Mapping[str, Any] | None = None) -> S:
    """The node's parameters, with `changes` on top, as checked settings."""
    values = {}
    for name, field in model.model_fields.items():
        value = (changes or {}).get(name, node.get_parameter(name).value)
        values[name] = str(value) if field.annotation is str and type(value) is int else value  # A map named "2".
    return model(**values)


def refuse_misspelt(node: Node, models: Sequence[type[Settings]]) -> None:
    """ROS drops an undeclared parameter in silence. One unlike any of ours may be meant for another node."""
    known = ["use_sim_time", *(name for model in models for name in model.model_fields)]
    for name in node._parameter_overrides:  # rclpy has no public view of these.
        if node.has_parameter(name) or name.startswith("qos_overrides."):
            continue
        if close := difflib.get_close_matches(name, known, n=1, cutoff=0.7):
            raise SettingsError(f"unknown parameter '{name}': did you mean '{close[0]}'?")
        node.get_logger().warning(f"Ignoring the unknown parameter '{name}'.")
