"""What happens to one sequence, the same for the command and for `phenomot.track`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from phenomot.data import Detections, Hints
from phenomot.errors import InputError
from phenomot.experiment.settings import Settings
from phenomot.experiment.windows import track_in_windows
from phenomot.tracking import auto


@dataclass(frozen=True)
class Prepared:
    """A sequence that is ready for the tracker."""

    found: Detections
    hints: Hints | None
    settings: Settings

    @property
    def wants_pooling(self) -> bool:
        """Whether it is too short to calibrate well on its own."""
        return self.settings.method == "auto" and auto.is_short(self.found)


def prepare(found: Detections, settings: Settings, hints: Hints | None = None) -> Prepared:
    """Give a sequence the time and scale of its settings."""
    return Prepared(with_units(found, settings), hints, settings)


def with_units(found: Detections, settings: Settings) -> Detections:
    """Return a table on the clock, and at the scale, that the settings state."""
    if interval := settings.seconds_per_frame:
        found = found.with_clock(found.clock.with_interval(interval))
    if start := settings.start_date:
        seconds = found.clock.seconds
        if seconds is None:
            raise InputError(
                f"{found.facts.source or found.facts.name}: --start needs the time between "
                "frames. Give --interval or --fps too."
            )
        found = found.with_clock(replace(found.clock, seconds=seconds - seconds[:1], start=start))
    if settings.mm_per_pixel:
        found = found.with_facts(mm_per_pixel=settings.mm_per_pixel)
    return found


def pool(sequences: Sequence[Prepared]) -> list[auto.Calibration | None]:
    """Return the shared calibration of each sequence; None if it is to make its own."""
    if len(sequences) < 2:
        return [None] * len(sequences)
    return auto.pool([one.found for one in sequences], [one.hints for one in sequences])


def solve(prepared: Prepared, calibration: auto.Calibration | None = None) -> Detections:
    """Return the tracks of a sequence."""
    settings = prepared.settings
    population = settings.population

    earlier: list[auto.Calibration] = []

    def window(found: Detections, hints: Hints | None) -> Detections:
        # What one window learned serves the next, unless the scene has changed.
        known = calibration or next((one for one in earlier if one.suits(found)), None)
        tracks = auto.track(found, population=population, calibration=known, hints=hints)
        if not known and len(found) < len(prepared.found) and "calibration" in tracks.found:
            earlier.append(auto.Calibration.from_json(tracks.found["calibration"]))
        return tracks

    return track_in_windows(prepared.found, prepared.hints, window, population)


def describe(tracks: Detections) -> list[str]:
    """Say in a few plain lines what the tracker found."""
    return auto.describe(tracks.found)
