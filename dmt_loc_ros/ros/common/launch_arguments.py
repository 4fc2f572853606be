"""Turns a launch file's arguments into a node's parameters and remappings.

`ros2 launch` runs in the system's Python, which has YAML but none of our other libraries. So the parameters are read
from config/NODE.yaml, which is written from the settings models.
"""

import difflib
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import yaml

Value = bool | int | float | str

_CAMERA_TOPICS = {
    "image": "Image or CompressedImage topic; for a rig, several as A,B.",
    "camera_info": "CameraInfo topic. If nothing publishes it, the one beside the image is used.",
}
_READ_BY_LAUNCH = {"launch-prefix", "launch-prefix-filter", "emulate_tty", "sigterm_timeout", "sigkill_timeout"}
_INHERITED_WORDS = {"map", "autostart", "device", "append"}
"""Any other name of one word, such as `mode` or `weights`, is likely to mean something else in a parent launch file."""
_BOOLEANS = dict.fromkeys(["true", "yes", "on", "1"], True) | dict.fromkeys(["false", "no", "off", "0"], False)


class Text(str):
    """A string that YAML writes in quotes. Without them, ROS takes `08` and `1e3` for numbers, and `y` for true."""


yaml.add_representer(Text, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", str(text), style='"'))


@dataclass
class NodeOptions:
    parameters: dict[str, Value] = field(default_factory=dict)
    remappings: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


class LaunchArguments:
    """One argument for each of a node's parameters and for each of `topics`, which maps a name to its description."""

    def __init__(self, parameter_file: Path, topics: Mapping[str, str]) -> None:
        text = parameter_file.read_text(encoding="utf-8")
        (section,) = yaml.safe_load(text).values()
        meanings = {name: comment for comment, name in re.findall(r"# (.*)\n +(\w+):", text)}
        meanings["use_sim_time"] = "Take the time from /clock."
        self._defaults: dict[str, Value] = {"use_sim_time": False, **section["ros__parameters"]}
        self._topics = {**_CAMERA_TOPICS, **topics}

        self.declared = {
            "namespace": ("", "The robot's namespace."),
            "params_file": (str(parameter_file), "The node's parameters. An argument that is not empty overrides it."),
            "rviz": ("false", "Also start RViz."),
            **{name: (name, meaning) for name, meaning in self._topics.items()},
            **{name: ("", meanings[name]) for name in self._defaults if name not in self._topics},
        }
        """Each argument's default and description."""

    def resolve(self, values: Mapping[str, str], passed: Collection[str]) -> NodeOptions:
        """`passed` names what was given to this launch file. The rest of `values` comes from those that include it."""
        options = NodeOptions(warnings=[self._unknown(name) for name in passed if not self._is_known(name)])
        for name, (default, _) in self.declared.items():
            if (text := values.get(name, default)) in ("", default):
                continue
            value = _typed(text, self._defaults.get(name, ""))
            if name in self._topics and isinstance(value, str):  # `depth` is a topic and a boolean parameter.
                options.remappings[name] = text
            elif name not in self._defaults:
                continue
            elif name in passed or "_" in name or name in _INHERITED_WORDS:
                options.parameters[name] = value
            else:
                options.warnings.append(
                    f"Ignoring a parent's {name}:={text}. If it is meant for this node, pass it on."
                )
        return options

    def _is_known(self, name: str) -> bool:
        return name in self.declared or name in _READ_BY_LAUNCH

    def _unknown(self, name: str) -> str:
        close = difflib.get_close_matches(name, self.declared, n=1)
        advice = f"did you mean '{close[0]}'?" if close else "--show-args lists the known ones."
        return f"Ignoring the unknown argument '{name}': {advice}"


def own_namespace(given: str, pushed: str) -> str:
    """What is left to add to the namespace that a parent has pushed. Nav2's bring-up both pushes and passes it."""
    return "" if f"/{pushed.strip('/')}".endswith(f"/{given.strip('/')}") else given


def _typed(text: str, default: Value) -> Value:
    """`text` in the type of `default`. What does not fit stays text, for the node to refuse with its reason."""
    with suppress(KeyError, ValueError):
        if isinstance(default, bool):
            return _BOOLEANS[text.lower()]
        if isinstance(default, int | float):
            return type(default)(text)
    return Text(re.sub(r"""^(['"])(.*)\1$""", r"\2", text))  # Launch takes no empty value, but it takes ''.
