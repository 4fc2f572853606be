"""Command-line flags, derived from the settings models."""

import functools
import inspect
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from dmt_loc_ros.core.settings import Settings

MapPath = Annotated[Path, typer.Argument(metavar="MAP", help="The map's folder.")]
MapSources = Annotated[
    list[Path] | None, typer.Option(help="A recording that built the map, to picture keyframes. May be repeated.")
]
GridFile = Annotated[
    Path | None, typer.Option(help="A map_server YAML, or a bag with a grid. By default, the map's own.")
]
GridTopic = Annotated[str, typer.Option(help="The bag's OccupancyGrid topic, if it has several.")]
SequenceFlag = Annotated[bool, typer.Option("--sequence", help="Let each frame use earlier ones, through odometry.")]


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Turn each parameter that is annotated with a settings model into one flag per field."""
    signature = inspect.signature(command, eval_str=True)
    models = {
        name: parameter.annotation
        for name, parameter in signature.parameters.items()
        if get_origin(parameter.annotation) is None
        and inspect.isclass(parameter.annotation)
        and issubclass(parameter.annotation, Settings)
    }
    own = [p.replace(kind=p.KEYWORD_ONLY) for name, p in signature.parameters.items() if name not in models]
    parameters = own + [flag for model in models.values() for flag in _flags(model)]

    @functools.wraps(command)
    def run(**values: Any) -> None:
        for name, model in models.items():
            fields = {field: values.pop(field) for field in model.model_fields}
            values[name] = model(**fields)
        command(**values)

    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _flags(model: type[Settings]) -> Iterator[inspect.Parameter]:
    panel = model.__name__.removesuffix("Settings")
    for name, field in model.model_fields.items():
        choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
        option = typer.Option(help=field.description, metavar="|".join(choices) or None, rich_help_panel=panel)
        annotation = Annotated[str if choices else field.annotation, option]  # type: ignore[valid-type]
        yield inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=annotation)
