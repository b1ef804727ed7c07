"""Flags made from dataclasses, so that each setting is declared once."""

from collections.abc import Callable
from dataclasses import Field, fields, is_dataclass
from functools import wraps
from inspect import Parameter, signature
from typing import Annotated, Any, get_type_hints

import typer


def flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give `command` one flag per field of each parameter that is annotated with a dataclass.

    A field's metadata holds its `help`, and may hold its `flag`, `metavar` and help `panel`.
    """
    own = signature(command, eval_str=True)
    groups: dict[str, Any] = {
        name: p.annotation for name, p in own.parameters.items() if is_dataclass(p.annotation)
    }
    listed = [
        p.replace(kind=Parameter.KEYWORD_ONLY)
        for p in own.parameters.values()
        if p.name not in groups
    ]
    for group in groups.values():
        types = get_type_hints(group)
        listed += [_flag(field, types[field.name], group) for field in fields(group)]

    @wraps(command)
    def expanded(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    expanded.__signature__ = own.replace(parameters=listed)  # type: ignore[attr-defined]
    expanded.__annotations__ = {p.name: p.annotation for p in listed}
    return expanded


def _flag(field: Field[Any], kind: Any, group: Any) -> Parameter:
    option = typer.Option(
        field.metadata.get("flag", "--" + field.name.replace("_", "-")),
        help=field.metadata["help"],
        metavar=field.metadata.get("metavar"),
        rich_help_panel=field.metadata.get("panel", group.__name__.removesuffix("Options")),
    )
    return Parameter(
        field.name,
        Parameter.KEYWORD_ONLY,
        default=field.default,
        annotation=Annotated[kind, option],
    )
