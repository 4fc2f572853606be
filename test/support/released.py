"""Reading what a release wrote."""

import json

import cv2
import pytest
from typer.testing import CliRunner

from dmt_loc_ros import Camera, Localizer
from dmt_loc_ros.cli.app import app


def answer_of(path, image_file, camera):
    image = cv2.cvtColor(cv2.imread(str(image_file)), cv2.COLOR_BGR2RGB)
    return Localizer(path).localize(image, Camera(**camera))


def printed_info(path):
    return json.loads(CliRunner().invoke(app, ["info", str(path), "--json"]).stdout)


def within(old, new):
    """`new` without the keys that `old` lacks, and with the floats of `old` that differ only by rounding."""
    if isinstance(old, dict):
        return {key: within(value, new[key]) for key, value in old.items()}
    if isinstance(old, list):
        return [within(*pair) for pair in zip(old, new, strict=True)]
    return old if isinstance(old, float) and new == pytest.approx(old, abs=1e-6) else new
