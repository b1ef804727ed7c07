"""JSON, XML and YAML files, opened within the limits and with errors of one line."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from phenomot.errors import InputError
from phenomot.formats import limits
from phenomot.formats.plain_text import read_text, utf8


def read_json(path: Path) -> Any:
    """Return the content of a JSON file. NaN is accepted, since Python writes it."""
    from pydantic_core import from_json

    try:
        return from_json(utf8(limits.read_bytes(path)), allow_inf_nan=True)
    except ValueError as error:
        if "recursion" in str(error):
            raise _too_deep(path) from error
        raise InputError(
            f"{path}: the JSON is damaged ({error}). Export the file again."
        ) from error


def read_xml(path: Path) -> Element:
    """Return the root of an XML file. Entities are refused, never expanded or fetched."""
    from defusedxml import DefusedXmlException, ElementTree

    try:
        root: Element = ElementTree.fromstring(read_text(path).lstrip())
    except DefusedXmlException as error:
        raise InputError(
            f"{path}: declares XML entities, which are never expanded. Remove its DOCTYPE."
        ) from error
    except ParseError as error:
        raise InputError(f"{path}: the XML is damaged ({error}). Export the file again.") from error
    level = [root]
    for _ in range(limits.NESTING):
        level = [child for element in level for child in element]
    if level:
        raise _too_deep(path)
    return root


def read_yaml(path: Path) -> Any:
    """Return the plain values of a YAML file."""
    import yaml

    try:
        return yaml.safe_load(read_text(path))
    except RecursionError as error:
        raise _too_deep(path) from error
    except yaml.YAMLError as error:
        cause = " ".join(str(error).split())[:160]
        raise InputError(f"{path}: the YAML is damaged ({cause}). Correct or remove it.") from error


def write_json(content: Any, path: Path) -> None:
    """Write JSON in ASCII, which other tools can read whatever encoding they assume."""
    from pydantic_core import to_json

    path.write_bytes(to_json(content, inf_nan_mode="null", ensure_ascii=True, fallback=str))


def _too_deep(path: Path) -> InputError:
    return InputError(
        f"{path}: nested past the limit of {limits.NESTING} levels, so it is no file of "
        "detections. Export it again."
    )
