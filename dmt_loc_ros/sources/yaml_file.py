"""Small YAML files that people write by hand."""

from pathlib import Path
from typing import TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from dmt_loc_ros.core.errors import SourceError, first_problem
from dmt_loc_ros.sources.limits import MAX_YAML_BYTES
from dmt_loc_ros.sources.tables import read_text

Model = TypeVar("Model", bound=BaseModel)


def yaml_text(path: Path) -> str:
    """Without the first line that OpenCV writes, which is no YAML."""
    return read_text(path, MAX_YAML_BYTES).removeprefix("%YAML:1.0")


def read_yaml(path: Path, model: type[Model], what: str) -> Model:
    """Scalars reach the model as text, since YAML 1.1 has no float '1e-05' and takes a dock named 'no' for false."""
    try:
        return model.model_validate(yaml.load(yaml_text(path), yaml.BaseLoader))
    except ValidationError as error:
        raise SourceError(f"{path} is not {what}: {first_problem(error)}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise SourceError(f"{path} is not {what}: {' '.join(str(error).split())}") from None
