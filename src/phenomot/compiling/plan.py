"""Which kernels each kind of run calls, and with which types: a profile, as for guided builds.

`python -m benchmarks._record_plan` writes plan.json from real runs. It is only a forecast. An entry
that the code has outgrown is passed over, and what it lacks is compiled when it is called.
"""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numba
import numpy as np
from numba import types

from phenomot.compiling.dispatchers import Kernel, Signature

FILE = Path(__file__).with_name("plan.json")
#: A kernel as `module:name`, then each of its argument types as `_described` gives it.
Call = list[Any]


def calls_for(words: Sequence[str]) -> list[Call]:
    """Return the calls common to the recorded runs that are most like one, in the order of use.

    Args:
        words: What kind of run it is, such as its subject. The first, its method, must match.
    """
    plan = json.loads(FILE.read_bytes())
    runs = [run for run in plan["runs"] if run["words"][0] == words[0]]
    shared = [len({*run["words"]} & {*words}) for run in runs]
    alike = [run["calls"] for run, count in zip(runs, shared, strict=True) if count == max(shared)]
    common = [i for i in alike[0] if all(i in calls for calls in alike)] if alike else []
    return [plan["calls"][i] for i in common]


def resolved(calls: Iterable[Call]) -> Iterator[tuple[Kernel, Signature]]:
    """Yield the kernel and the types of each call that the code still has."""
    for name, *described in calls:
        with suppress(ImportError, AttributeError, ValueError):
            kernel, signature = resolve_name(name), tuple(map(_type, described))
            if isinstance(kernel, Kernel) and kernel.py_func.__code__.co_argcount == len(signature):
                yield kernel, signature


def calls_made() -> list[Call]:
    """Return the calls that this process has made from Python, as far as they can be described."""
    calls = []
    for kernel, signature in dict.fromkeys(Kernel.used):  # two threads may note the same call
        with suppress(ValueError):
            calls.append([_name(kernel.py_func), *map(_described, signature)])
    return calls


def _name(thing: Any) -> str:
    return f"{thing.__module__}:{thing.__qualname__}"


def _described(kind: Any) -> Any:
    """Return a type as JSON. Records go by their constant's name, so that fields may change."""
    match kind:
        case types.Array():
            return ["array", _described(kind.dtype), kind.ndim, kind.layout, kind.mutable]
        case types.Record():
            return ["record", _constant_of(kind)]
        case types.BaseNamedTuple():
            return ["named", _name(kind.instance_class), *map(_described, kind)]
        case types.BaseTuple():
            return ["tuple", *map(_described, kind)]
        case types.Omitted():
            return ["omitted", kind.value]
        case types.Number() | types.Boolean() | types.NoneType():
            return "boolean" if kind == types.boolean else str(kind)
    raise ValueError(f"{kind} has no description")


def _type(described: Any) -> Any:
    match described:
        case ["array", element, dimensions, layout, mutable]:
            kind = _type(element)
            return types.Array(kind, dimensions, layout, readonly=not mutable)
        case ["record", constant]:
            return numba.from_dtype(resolve_name(constant))
        case ["named", name, *members]:
            named = resolve_name(name)
            if len(named._fields) != len(members):
                raise ValueError(f"{name} has other fields now")
            return types.BaseTuple.from_types([*map(_type, members)], named)
        case ["tuple", *members]:
            return types.BaseTuple.from_types([*map(_type, members)])
        case ["omitted", value]:
            return types.Omitted(value)
    return getattr(types, described)


def _constant_of(record: Any) -> str:
    for module in sorted(name for name in sys.modules if name.startswith("phenomot.")):
        for name, value in vars(sys.modules[module]).items():
            if isinstance(value, np.dtype) and value.names and numba.from_dtype(value) == record:
                return f"{module}:{name}"
    raise ValueError(f"{record} is no module's constant")
