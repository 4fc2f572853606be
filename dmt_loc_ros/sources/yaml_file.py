"""Small YAML files that people write by hand."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from dmt_loc_ros.core.errors import SourceError, first_problem
from dmt_loc_ros.sources.limits import MAX_YAML_BYTES
from dmt_loc_ros.sources.tables import read_text

Model = TypeVar("Model", bound=BaseModel)


class _Loader(yaml.BaseLoader):
    """PyYAML keeps the last value of a repeated key, and says nothing."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        mapping = super().construct_mapping(node, deep)
        lines: dict[str, int] = {}
        for key, _ in node.value:
            line = key.start_mark.line + 1
            if key.value in lines:
                raise yaml.YAMLError(
                    f"{key.value!r:.80} is on line {lines[key.value]} and again on line {line}: rename or remove one"
                )
            lines[key.value] = line
        return mapping


def load_yaml(path: Path, what: str, most_bytes: int = MAX_YAML_BYTES, *, tabs: bool = True) -> dict[str, Any]:
    """Scalars stay text, since YAML 1.1 has no float '1e-05' and takes a dock named 'no' for false.

    OpenCV's first line is no YAML, and nor are the no-break spaces and the `tabs` that come with pasted text.
    """
    text = read_text(path, most_bytes).removeprefix("%YAML:1.0").replace("\xa0", " ")
    try:
        document = yaml.load(text.expandtabs(2) if tabs else text, _Loader)
    except (yaml.YAMLError, RecursionError) as error:
        problem = " ".join(str(error).split()).replace('in "<unicode string>",', "at")
        raise SourceError(f"{path} is not {what}: {problem}") from None
    if not isinstance(document, dict):
        raise SourceError(f"{path} is not {what}: it has no fields, such as 'name: value'")
    return document


def read_yaml(path: Path, model: type[Model], what: str) -> Model:
    """Tabs are refused: a wrong guess at their width could hide one entry inside another."""
    try:
        return model.model_validate(load_yaml(path, what, tabs=False))
    except ValidationError as error:
        raise SourceError(f"{path} is not {what}: {first_problem(error)}") from None
