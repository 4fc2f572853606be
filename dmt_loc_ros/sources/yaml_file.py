"""Small YAML files that people write by hand."""

from pathlib import Path
from typing import TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from dmt_loc_ros.core.errors import SourceError, first_problem
from dmt_loc_ros.sources.tables import read_text

_MOST_BYTES = 2**16

Model = TypeVar("Model", bound=BaseModel)


def read_yaml(path: Path, model: type[Model], what: str) -> Model:
    """Scalars reach the model as text, since YAML 1.1 has no float '1e-05' and takes a dock named 'no' for false."""
    try:
        return model.model_validate(yaml.load(read_text(path, _MOST_BYTES), yaml.BaseLoader))
    except ValidationError as error:
        raise SourceError(f"{path} is not {what}: {first_problem(error)}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise SourceError(f"{path} is not {what}: {' '.join(str(error).split())}") from None
