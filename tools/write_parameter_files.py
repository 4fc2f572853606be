"""Rewrites config/*.yaml from the settings models. Run it after changing a node's settings."""

import json
from collections.abc import Sequence
from pathlib import Path

from dmt_loc_ros.core.settings import Settings
from dmt_loc_ros.ros.map_builder.settings import MAP_BUILDER
from dmt_loc_ros.ros.relocalizer.settings import RELOCALIZER


def parameter_file(node: str, models: Sequence[type[Settings]]) -> str:
    lines = [
        f"# Every parameter of the {node} node, at its default. Copy this file and pass it as params_file.",
        f"/**/{node}:",
        "  ros__parameters:",
    ]
    for model in models:
        lines += ["", f"    # ---- {model.__doc__}"]
        for name, field in model.model_fields.items():
            lines += [f"    # {field.description}", f"    {name}: {json.dumps(field.default)}"]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    for node, models in {"relocalizer": RELOCALIZER, "map_builder": MAP_BUILDER}.items():
        (Path(__file__).parents[1] / "config" / f"{node}.yaml").write_text(parameter_file(node, models))
