"""What the two launch files share."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch.launch_context import LaunchContext
from launch.launch_description import LaunchDescription
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

PACKAGE = "dmt_loc_ros"
CAMERA_TOPICS = {
    "image": "Image or CompressedImage topic.",
    "camera_info": "CameraInfo topic. If nothing publishes it, the one beside the image is used.",
}


def describe_launch(
    node: str, topics: Mapping[str, str], parameters: Sequence[str], exit_time_s: int = 5
) -> LaunchDescription:
    """Each of `topics` and `parameters` becomes an argument. A parameter left empty keeps the file's value."""
    config = Path(get_package_share_directory(PACKAGE)) / "config"
    topics = {**CAMERA_TOPICS, **topics}
    parameters = ["use_sim_time", "autostart", *parameters]

    def start(context: LaunchContext) -> list[Node]:
        given = context.launch_configurations
        overrides = {name: _value(name) for name in ["map", *parameters] if given[name]}
        return [
            Node(
                package=PACKAGE,
                executable=node,
                name=node,
                namespace=given["namespace"],
                parameters=[given["params_file"], overrides],
                remappings=[(name, given[name]) for name in topics if given[name] != name],
                sigterm_timeout=str(exit_time_s),
                output="screen",
            ),
            Node(
                package="rviz2",
                executable="rviz2",
                namespace=given["namespace"],
                arguments=["-d", str(config / "dmt_loc.rviz")],
                parameters=[{name: overrides[name] for name in overrides.keys() & {"use_sim_time"}}],
                remappings=[("/tf", "tf"), ("/tf_static", "tf_static")],
                condition=IfCondition(LaunchConfiguration("rviz")),
            ),
        ]

    arguments = [
        ("map", "", "The map's folder. Required, here or in the parameter file."),
        ("namespace", "", "The robot's namespace."),
        ("params_file", str(config / f"{node}.yaml"), "The node's parameters."),
        ("rviz", "false", "Also start RViz."),
        *((name, name, description) for name, description in topics.items()),
        *((name, "", f"Overrides the parameter '{name}'.") for name in parameters),
    ]
    declared = [DeclareLaunchArgument(name, default_value=value, description=text) for name, value, text in arguments]
    return LaunchDescription([*declared, OpaqueFunction(function=start)])


def _value(name: str) -> ParameterValue:
    """Launch reads values as YAML, which a folder's name is not."""
    return ParameterValue(LaunchConfiguration(name), value_type=str if name == "map" else None)
