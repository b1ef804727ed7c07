"""The `phenomot` command: its subcommands, and how errors and warnings reach the user."""

import atexit
import gc
import io
import os
import sys
import warnings
from typing import Annotated, Any

import typer

from phenomot import __version__
from phenomot.cli import (
    compare,
    convert,
    demo,
    detect,
    evaluate,
    label,
    measure,
    render,
    report,
    review,
    track,
    train,
)
from phenomot.cli.console import note, say
from phenomot.errors import PhenomotWarning, explain

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Start with: phenomot demo",
)

app.command("demo")(demo.demo)
app.command("track")(track.track)
app.command("measure")(measure.measure)
app.command("detect")(detect.detect)
app.command("train")(train.train)
app.command("label")(label.label)
app.command("eval")(evaluate.evaluate)
app.command("compare")(compare.compare)
app.command("convert")(convert.convert)
app.command("report")(report.report)
app.command("render")(render.render)
app.command("review")(review.review)


def _print_version(asked: bool) -> None:
    if asked:
        say(f"phenomot {__version__}")
        raise typer.Exit


@app.callback()
def phenomot(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Follow each leaf, fruit or animal through photos or video, and measure it."""


def main() -> None:
    """Run the command. A fault is one line on standard error, and exit status 1."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the console cannot show
    # Loading NumPy, Numba and Polars makes a million objects that are never garbage. Sweeping
    # them, while loading and again on the way out, takes a quarter of a short run.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    usual = warnings.formatwarning

    def plainly(message: Any, category: type[Warning], *where: Any, **more: Any) -> str:
        ours = issubclass(category, PhenomotWarning)
        return f"Warning: {message}\n" if ours else usual(message, category, *where, **more)

    warnings.formatwarning = plainly
    try:
        app(prog_name="phenomot")
    except Exception as error:
        if os.environ.get("PHENOMOT_DEBUG"):
            raise
        note(f"Error: {explain(error, 'phenomot')}")
        sys.exit(1)
    finally:
        warnings.formatwarning = usual
