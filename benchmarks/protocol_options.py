"""The flags that the paper's protocols share."""

import argparse

from dmt_loc_ros.core.settings import BuildSettings, RuntimeSettings


def add_network_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--preset", choices=["default", "paper"], default="default")
    parser.add_argument("--train-steps", type=int, default=4000, help="of a tokens-only map")
    parser.add_argument("--weights", default="")
    parser.add_argument("--device", default="auto")


def network_settings(
    arguments: argparse.Namespace, *, tokens_only: bool = True
) -> tuple[BuildSettings, RuntimeSettings]:
    steps = arguments.train_steps if tokens_only else 0
    settings = BuildSettings(tokens_only=tokens_only, preset=arguments.preset, train_steps=steps)
    return settings, RuntimeSettings(device=arguments.device, weights=arguments.weights)
