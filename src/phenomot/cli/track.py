"""`phenomot track`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from phenomot.cli.console import counted, note, say, steps
from phenomot.cli.options import ResultFolder, SettingsFile, flags, given
from phenomot.cli.report import renew_reports
from phenomot.errors import first_few
from phenomot.experiment.settings import GIVEN, RunningOptions, Settings

if TYPE_CHECKING:
    from phenomot.experiment.batch import Outcome, Summary

_MOST_LISTED = 30  # sequences, or warnings; beyond that the summary has to do
_DOUBTED = {"poor": "Poor, and not to be used as they are", "check": "To be checked before use"}


@flags
def track(
    context: typer.Context,
    out: ResultFolder,
    chosen: Settings,
    running: RunningOptions,
    inputs: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="INPUT",
            help="Detections, a video, a folder of photos, or a folder of any of these. "
            "A run.json repeats its run.",
            show_default=False,
        ),
    ] = None,
    settings: SettingsFile = None,
) -> None:
    """Give each leaf, fruit or animal one identity over time, and measure it.

    Each sequence gets a folder in OUT. Run it again to resume: unchanged sequences are skipped.
    """
    run_batch(inputs or [], out, settings, given(context, chosen, running))


def run_batch(
    inputs: list[Path], out: Path, settings: Path | None, options: dict[str, Any]
) -> None:
    """Run, say how it went, and end with status 1 if a sequence failed."""
    from phenomot.experiment.batch import run

    with steps() as show:
        summary = run(inputs, out, settings, progress=show, **options)
    _sum_up(summary, "measured" if options.get("method") == GIVEN else "tracked")
    renew_reports(out)
    if summary.failed:
        raise typer.Exit(1)


def tell(outcome: "Outcome") -> None:
    """Print what became of one sequence."""
    counts = outcome.counts
    rows = [f"{counts['observed']:,} rows observed"]
    rows += [
        f"{counts[kind]:,} {kind}" for kind in ("filled", "edited", "rejected") if counts[kind]
    ]
    tracks = "poor tracks" if _is_poor(outcome) else counted(counts["tracks"], "track")
    say(f"{outcome.name}: {tracks} in {counted(counts['frames'], 'frame')} ({', '.join(rows)})")
    for line in outcome.lines:
        say(f"  {line}")
    if verdict := outcome.verdict:
        say(f"  Quality: {verdict.quality}. {verdict.reasons} {verdict.advice}".rstrip())
    if outcome.check_picture:
        say(f"  Check it by eye: {outcome.check_picture}")


def _is_poor(outcome: "Outcome") -> bool:
    """Return whether its count would only mislead."""
    return outcome.verdict is not None and outcome.verdict.quality == "poor"


def _sum_up(summary: "Summary", done: str) -> None:
    outcomes = summary.outcomes
    fresh = [one for one in outcomes if one.state == "tracked"]
    for outcome in fresh if len(fresh) <= _MOST_LISTED else ():
        tell(outcome)
    warnings = list(dict.fromkeys(text for one in outcomes for text in one.warnings))
    for text in warnings[:_MOST_LISTED]:
        note(f"Warning: {text}")
    if more := len(warnings[_MOST_LISTED:]):
        note(f"Warning: and {more} more, each in its sequence's run.json.")
    for error in dict.fromkeys(one.error for one in summary.failed):  # a wrong model fails them all
        note(f"Error: {error}")
    qualities = {one.name: one.verdict.quality for one in outcomes if one.verdict}
    for quality, meaning in _DOUBTED.items():
        if names := [name for name, own in qualities.items() if own == quality]:
            say(f"{meaning}: {first_few(names, _MOST_LISTED)}. tables/sequences.csv says why.")
    if len(summary.failed) < len(outcomes):
        states = Counter(done if one.state == "tracked" else one.state for one in outcomes)
        tally = ", ".join(f"{count:,} {state}" for state, count in states.items())
        tracks = counted(
            sum(one.counts.get("tracks", 0) for one in outcomes if not _is_poor(one)), "track"
        )
        say(f"{counted(len(outcomes), 'sequence')}: {tally}. {tracks} in {summary.out}")
