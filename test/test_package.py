import ast
import importlib.util
import runpy
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import dmt_loc_ros

LAYERS = (
    "cli",
    "ros",
    "demo",
    "evaluation doctor",
    "mapping",
    "handoff tracking training",
    "localization",
    "belief",
    "maps sources",
    "networks features geometry laser",
    "core",
)
ROS = {"ament_index_python", "cv_bridge", "launch", "launch_ros", "rclpy", "tf2_ros"}
ROS_SUFFIXES = ("_msgs", "_srvs", "_interfaces")


def imports(path, package):
    """The full name of everything that a module imports, also inside functions."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_packages_import_only_from_lower_layers_and_only_ros_imports_ros():
    root, faults = Path(dmt_loc_ros.__file__).parent, []
    depth = {package: index for index, layer in enumerate(LAYERS) for package in layer.split()}
    for path in sorted(root.glob("*/**/*.py")):
        folders = path.relative_to(root).parent.parts
        for name in imports(path, ".".join([root.name, *folders])):
            top, other, *_ = *name.split("."), ""
            if top == root.name:
                allowed = other == folders[0] or depth.get(other, -1) > depth[folders[0]]
            else:
                allowed = folders[0] == "ros" or not (top in ROS or top.endswith(ROS_SUFFIXES))
            if not allowed:
                faults.append(f"{path.relative_to(root)} imports {name}")
    assert not faults, "\n".join(faults)


def test_every_public_name_resolves():
    assert [getattr(dmt_loc_ros, name).__name__ for name in dmt_loc_ros.__all__] == dmt_loc_ros.__all__


def test_the_command_line_starts_without_torch_or_ros():
    code = "import sys, dmt_loc_ros.cli.app; print(*sorted({'torch', 'rclpy'} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_the_version_is_that_of_the_ros_package():
    version = ElementTree.parse(Path(__file__).parents[1] / "package.xml").findtext("version")
    output = subprocess.check_output([sys.executable, "-m", "dmt_loc_ros", "--version"], text=True)
    assert output == f"dmt-loc {version}\n"


def test_the_dds_profile_leaves_the_network_to_ros():
    """Humble adds a loopback transport for ROS_LOCALHOST_ONLY, and keeps any other that a profile has."""
    profile = ElementTree.parse(Path(__file__).parents[1] / "config" / "fastdds_large_images.xml")
    assert [kind.text for kind in profile.iterfind(".//{*}transport_descriptor/{*}type")] == ["SHM"]
    assert profile.find(".//{*}useBuiltinTransports") is None, "without them, no other computer would be heard"


def test_a_misspelt_setting_gets_a_suggestion():
    with pytest.raises(dmt_loc_ros.SettingsError, match="did you mean 'tokens_only'"):
        dmt_loc_ros.BuildSettings(token_only=True)


def test_the_settings_page_is_current():
    tool = runpy.run_path(str(Path(__file__).parents[1] / "tools" / "write_settings_page.py"))
    assert tool["PAGE"].read_text(encoding="utf-8") == tool["page"]()
