"""Rewrites docs/settings.md from the settings models. Run it after changing one."""

import json
from pathlib import Path

from dmt_loc_ros.core.settings import BuildSettings, QuerySettings, RuntimeSettings, SourceSettings

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"

_INTRODUCTION = """# Settings

A setting has one name everywhere. `keyframe_distance_m` is a field in Python, a parameter of a node, and the flag
`--keyframe-distance-m`. A switch such as `depth` has the flags `--depth` and `--no-depth`. Defaults are in
brackets. `config/` explains the nodes' further parameters. `tools/write_settings_page.py` writes this page.
"""


def page() -> str:
    lines = [_INTRODUCTION]
    for model in (BuildSettings, QuerySettings, SourceSettings, RuntimeSettings):
        lines += [f"## {model.__name__}", "", f"{model.__doc__}", ""]
        lines += [f"- `{name}` (`{json.dumps(f.default)}`): {f.description}" for name, f in model.model_fields.items()]
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
