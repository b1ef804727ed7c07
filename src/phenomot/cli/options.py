"""Flags made from dataclasses, so that each setting is declared once."""

from collections.abc import Callable
from dataclasses import Field, dataclass, fields, is_dataclass
from functools import wraps
from inspect import Parameter, get_annotations, signature
from pathlib import Path
from typing import Annotated, Any, get_args, get_type_hints

import typer

ResultFolder = Annotated[
    Path, typer.Option("-o", "--out", metavar="OUT", help="The folder for the results.")
]
SettingsFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A TOML file of settings. Flags override it.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")]


@dataclass(frozen=True)
class Only:
    """In `Annotated[Settings, Only(...)]`: the only fields that get a flag."""

    names: tuple[str, ...]


def flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give `command` one flag per field of each parameter that is annotated with a dataclass.

    A field's metadata holds its `help`, and may hold its `flag`, its `metavar`, and the type in
    which it is `typed`.
    """
    own = signature(command, eval_str=True)
    groups = {name: group for name, p in own.parameters.items() if (group := _group(p.annotation))}
    listed = [
        p.replace(kind=Parameter.KEYWORD_ONLY)
        for p in own.parameters.values()
        if p.name not in groups
    ]
    for group, chosen in groups.values():
        types = get_type_hints(group)
        listed += [_flag(field, types[field.name], group) for field in chosen]

    @wraps(command)
    def expanded(**values: Any) -> None:
        for name, (group, chosen) in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in chosen})
        command(**values)

    expanded.__signature__ = own.replace(parameters=listed)  # type: ignore[attr-defined]
    expanded.__annotations__ = {p.name: p.annotation for p in listed}
    return expanded


def _group(annotation: Any) -> tuple[Any, list[Field[Any]]] | None:
    """Return the dataclass that a parameter is annotated with, and the fields that get flags."""
    if is_dataclass(annotation):
        return annotation, list(fields(annotation))
    match get_args(annotation):
        case (group, Only(names)):
            by_name = {field.name: field for field in fields(group)}
            return group, [by_name[name] for name in names]
    return None


def _flag(field: Field[Any], kind: Any, group: Any) -> Parameter:
    option = typer.Option(
        field.metadata.get("flag", "--" + field.name.replace("_", "-")),
        help=field.metadata["help"],
        metavar=field.metadata.get("metavar"),
        rich_help_panel=_panel(field, group),
    )
    return Parameter(
        field.name,
        Parameter.KEYWORD_ONLY,
        default=field.default,
        annotation=Annotated[field.metadata.get("typed", kind), option],
    )


def _panel(field: Field[Any], group: type) -> str:
    """Name a flag's part of the help after the class that declares it."""
    name = next(c.__name__ for c in group.__mro__ if field.name in get_annotations(c))
    return "Reading files" if name == "ReadOptions" else name.removesuffix("Options")


def given(context: typer.Context, *groups: Any) -> dict[str, Any]:
    """Return the fields of dataclasses that the user typed, even if at their default."""
    values = {field.name: getattr(group, field.name) for group in groups for field in fields(group)}
    sources = {name: context.get_parameter_source(name) for name in values}  # None without a flag
    return {name: values[name] for name, how in sources.items() if how and how.name != "DEFAULT"}
