"""`phenomot report`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from phenomot.cli.console import counting, note, say
from phenomot.errors import PhenomotError, explain


def report(
    out: Annotated[
        Path,
        typer.Argument(metavar="OUT", help="The OUT of phenomot track, or one sequence in it."),
    ],
    path: Annotated[
        Path | None,
        typer.Option("-o", "--out", metavar="FILE", help="By default OUT/report.html."),
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN",
            help="Group by this column of the sample sheet; repeat it to cross several. By "
            "default genotype, treatment and the like.",
        ),
    ] = None,
    reference: Annotated[
        str | None,
        typer.Option(
            metavar="GROUP", help="Compare with this group. By default a wild type or control."
        ),
    ] = None,
    unit: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="What is one replicate: plant, arena, sequence, or a column such as tray.",
        ),
    ] = None,
    title: Annotated[
        str | None, typer.Option(metavar="TEXT", help="By default made from the folder's name.")
    ] = None,
    strips: Annotated[
        Literal["auto", "all", "none"],
        typer.Option(help="Whose crops to show. auto keeps the file small enough to send."),
    ] = "auto",
    include_poor: Annotated[
        bool,
        typer.Option("--include-poor", help="Count sequences whose quality is poor as well."),
    ] = False,
) -> None:
    """Write one HTML file with the answer, how far to trust it, crops and methods.

    It opens offline. Its figures are also saved as SVG and PNG.
    """
    from phenomot.report import write_report

    with counting("Writing the report") as progress:
        written = write_report(
            out,
            path,
            by=by or (),
            unit=unit,
            reference=reference,
            title=title,
            strips=strips,
            include_poor=include_poor,
            progress=progress,
        )
    say(str(written))


def renew_reports(out: Path) -> None:
    """Write again the reports that the results have outrun. The results stand, whatever happens."""
    from phenomot.report.files import PAGE
    from phenomot.report.renewing import behind, renew

    for folder in behind(out):
        try:
            with counting("Renewing the report") as progress:
                written = renew(folder, progress)
            note(f"Renewed {written}")
        except (PhenomotError, OSError) as error:
            note(
                f"Warning: {folder / PAGE} is older than the results, and was left as it is. "
                f"{explain(error, folder)} `phenomot report` replaces it."
            )
