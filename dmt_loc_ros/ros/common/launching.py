"""What the launch files share. It runs in the system's Python, outside the venv."""

import inspect
from collections.abc import Collection, Mapping
from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch.actions import DeclareLaunchArgument, GroupAction, IncludeLaunchDescription, OpaqueFunction
from launch.conditions import IfCondition
from launch.launch_context import LaunchContext
from launch.launch_description import LaunchDescription
from launch.logging import get_logger
from launch.substitutions import LaunchConfiguration
from launch.utilities import normalize_to_list_of_substitutions, perform_substitutions
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from dmt_loc_ros.ros.common.launch_arguments import LaunchArguments, Text, Value, own_namespace

PACKAGE = "dmt_loc_ros"


def describe_launch(
    node: str, topics: Mapping[str, str], exit_time_s: int = 5, *, in_place_of_amcl: bool = False
) -> LaunchDescription:
    """Each of `topics`, and each parameter of the node, becomes an argument."""
    config = Path(get_package_share_directory(PACKAGE)) / "config"
    arguments = LaunchArguments(config / f"{node}.yaml", topics)
    if in_place_of_amcl:
        del arguments.declared["tf_broadcast"]
        arguments.declared["grid"] = "", "map_server's YAML file. Empty: the first of `grids`, or else no map_server."

    def start(context: LaunchContext) -> list[Node]:
        given = context.launch_configurations
        options = arguments.resolve(given, _passed_names(context))
        for warning in options.warnings:
            get_logger(node).warning(warning)
        overrides = {name: _Verbatim(value) for name, value in options.parameters.items()}
        namespace = own_namespace(given["namespace"], given.get("ros_namespace", ""))
        clock = {name: overrides[name] for name in overrides.keys() & {"use_sim_time"}}
        grid = in_place_of_amcl and (given["grid"] or given["grids"].split(",")[0].strip())
        if in_place_of_amcl:
            overrides["tf_broadcast"] = _Verbatim(True)
        return [
            # First, since where RViz is not installed, launch exits and leaves a node that is starting to run on.
            Node(
                package="rviz2",
                executable="rviz2",
                namespace=namespace,
                arguments=["-d", str(config / "dmt_loc.rviz")],
                parameters=[clock],
                remappings=[("/tf", "tf"), ("/tf_static", "tf_static")],
                condition=IfCondition(LaunchConfiguration("rviz")),
            ),
            *(_map_server(grid, namespace, clock) if grid else []),
            Node(
                package=PACKAGE,
                executable=node,
                name=node,
                namespace=namespace,
                parameters=[given["params_file"], overrides],
                remappings=list(options.remappings.items()),
                sigterm_timeout=str(exit_time_s),
                output="screen",
            ),
        ]

    declared = [
        DeclareLaunchArgument(name, default_value=default, description=meaning)
        for name, (default, meaning) in arguments.declared.items()
    ]
    # Without the group, our defaults would replace those of every file that a parent includes after this one.
    return LaunchDescription([GroupAction([*declared, OpaqueFunction(function=start)])])


def _map_server(grid: str, namespace: str, clock: Mapping[str, ParameterValue]) -> list[Node]:
    """With the manager that RViz's Nav2 panel looks for."""
    file = {"yaml_filename": _Verbatim(Text(Path(grid).expanduser()))}
    managed = {"autostart": True, "node_names": ["map_server"]}
    return [
        Node(
            package=package,
            executable=program,
            name=name,
            namespace=namespace,
            parameters=[{**own, **clock}],
            output="screen",
        )
        for package, program, name, own in (
            ("nav2_map_server", "map_server", "map_server", file),
            ("nav2_lifecycle_manager", "lifecycle_manager", "lifecycle_manager_localization", managed),
        )
    ]


class _Verbatim(ParameterValue):
    """A value that already has its type, which launch must not guess again."""

    def __init__(self, value: Value) -> None:
        super().__init__(value)
        self._verbatim = value

    def evaluate(self, context: LaunchContext) -> Value:
        return self._verbatim


def _passed_names(context: LaunchContext) -> Collection[str]:
    """The arguments of the include that is starting this file. `ros2 launch` makes one of its command line.

    The context mixes them with every parent's, and does not say which include is running. The call stack does.
    """
    for caller in inspect.stack(context=0):
        for action in caller.frame.f_locals.values():
            if isinstance(action, IncludeLaunchDescription):
                names = (normalize_to_list_of_substitutions(name) for name, _ in action.launch_arguments)
                return [perform_substitutions(context, name) for name in names]
    return []
