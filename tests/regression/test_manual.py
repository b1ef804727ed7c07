"""Every Python name, keyword, command and flag in a released manual still exists."""

import dataclasses
import inspect
import pkgutil
import tomllib
from pathlib import Path

import pytest
import typer

import phenomot
from phenomot.cli.app import app

MANUAL = tomllib.loads((Path(__file__).parent / "manual-0.1.0.toml").read_text(encoding="utf-8"))


def fields_of(owner):
    if dataclasses.is_dataclass(owner):
        return {field.name for field in dataclasses.fields(owner)}
    return set(getattr(owner, "model_fields", ()))


@pytest.mark.parametrize(("name", "keywords"), MANUAL["python"].items(), ids=list(MANUAL["python"]))
def test_python_name(name, keywords):
    home, _, last = f"phenomot.{name}".rpartition(".")
    if last in fields_of(pkgutil.resolve_name(home)):
        return  # a field without a default is no attribute of its class
    named = pkgutil.resolve_name(f"phenomot.{name}")
    if keywords:
        assert set(keywords) <= set(inspect.signature(named).parameters)


@pytest.mark.parametrize("name", MANUAL["commands"])
def test_command(name):
    options = typer.main.get_command(app).commands[name].params
    flags = {flag for option in options for flag in [*option.opts, *option.secondary_opts]}
    assert set(MANUAL["commands"][name]) <= flags


def test_settings():
    assert set(MANUAL["settings"]["fields"]) <= fields_of(phenomot.Settings)
