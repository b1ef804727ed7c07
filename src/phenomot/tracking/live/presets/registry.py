"""The presets by name, and the checking of their parameters.

A preset is a function that returns a `Method`. Its keyword arguments, with the fields of `Life`,
are its parameters.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, fields, replace
from functools import cache
from inspect import signature
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from phenomot.errors import InputError
from phenomot.tracking.live.parts import Life, Method
from phenomot.tracking.live.presets import joint, leaf, pepper, sort_family

LIVE_AUTO = "live-auto"


def _live_auto() -> Method:
    from phenomot.tracking.live.presets.auto.method import live_auto

    return live_auto()


_PRESETS: dict[str, Callable[..., Method]] = {
    LIVE_AUTO: _live_auto,
    "bioaware": leaf.bioaware,
    "bioaware-adaptive": leaf.bioaware_adaptive,
    "leaftracknet": leaf.leaftracknet,
    "dynamic-radius": pepper.dynamic_radius,
    "dre-delta": pepper.dre_delta,
    "dre-sigma": pepper.dre_sigma,
    "wormsort": sort_family.wormsort,
    "fairmot": joint.fairmot,
    "ctvis": joint.ctvis,
    "centroid": leaf.centroid,
    "leaf-iou": leaf.leaf_iou,
    "iou": pepper.iou,
    "sort": sort_family.sort,
    "deepsort": sort_family.deepsort,
    "strongsort": sort_family.strongsort,
    "bytetrack": sort_family.bytetrack,
    "botsort": sort_family.botsort,
    "ocsort": sort_family.ocsort,
}
METHODS = tuple(_PRESETS)
_LIFE = tuple(each.name for each in fields(Life))


def build(name: str, parameters: Mapping[str, Any] | None = None) -> Method:
    """Return the parts of a preset. Values may be text, as they are on the command line."""
    preset = _preset(name)
    values = {k.replace("-", "_"): v for k, v in (parameters or {}).items()}
    values = {key: _checked(name, key, value) for key, value in values.items()}
    method = preset(**{key: value for key, value in values.items() if key not in _LIFE})
    life = replace(method.life, **{key: value for key, value in values.items() if key in _LIFE})
    return replace(method, life=life)


def check(name: str, parameters: Mapping[str, Any] | None = None) -> None:
    """Refuse an unknown method, an unknown parameter or a value out of range."""
    build(name, parameters)


def needs(name: str, parameters: Mapping[str, Any] | None = None) -> set[str]:
    """Return what a preset would take from pixels: "appearance", "camera", both or neither."""
    return set(build(name, parameters).uses & {"appearance", "camera"})


def defaults(name: str) -> dict[str, Any]:
    """Return every parameter of a preset, with its default."""
    own = {key: each.default for key, each in signature(_preset(name)).parameters.items()}
    return own | asdict(build(name).life)


def parse(assignments: Iterable[str]) -> dict[str, str]:
    """Return the names and values of texts such as "max_age=10"."""
    values = {}
    for text in assignments:
        name, equals, value = text.partition("=")
        if not equals or not name.strip():
            raise InputError(f"'{text}' is not a parameter. Write NAME=VALUE, as in max_age=10.")
        values[name.strip()] = value.strip()
    return values


def _preset(name: str) -> Callable[..., Method]:
    if name not in _PRESETS:
        raise InputError(f"Unknown method {name!r}. Choose from: auto, {', '.join(METHODS)}.")
    return _PRESETS[name]


@cache
def _types(name: str) -> dict[str, Any]:
    hints = get_type_hints(_preset(name), include_extras=True)
    del hints["return"]
    return hints | get_type_hints(Life, include_extras=True)


@cache
def _adapter(name: str, key: str) -> TypeAdapter[Any]:
    return TypeAdapter(_types(name)[key])


def _checked(name: str, key: str, value: Any) -> Any:
    if key not in _types(name):
        choices = ", ".join(_types(name))
        raise InputError(f"{name} has no parameter {key!r}. Choose from: {choices}.")
    blank = isinstance(value, str) and value.lower() == "none"
    try:
        return _adapter(name, key).validate_python(None if blank else value)
    except ValidationError as error:
        raise InputError(f"{name}: {key} is {value!r}. {error.errors()[0]['msg']}.") from None
