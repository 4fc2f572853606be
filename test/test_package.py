import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import dmt_loc_ros


def test_every_public_name_resolves():
    assert [getattr(dmt_loc_ros, name).__name__ for name in dmt_loc_ros.__all__] == dmt_loc_ros.__all__


def test_the_command_line_starts_without_torch_or_ros():
    code = "import sys, dmt_loc_ros.cli.app; print(*sorted({'torch', 'rclpy'} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_a_misspelt_setting_gets_a_suggestion():
    with pytest.raises(dmt_loc_ros.SettingsError, match="did you mean 'tokens_only'"):
        dmt_loc_ros.BuildSettings(token_only=True)


def test_the_settings_page_is_current():
    tool = runpy.run_path(str(Path(__file__).parents[1] / "tools" / "write_settings_page.py"))
    assert tool["PAGE"].read_text(encoding="utf-8") == tool["page"]()
