"""The picture by which a run is checked at a glance: a few frames with the objects drawn."""

from contextlib import suppress
from pathlib import Path

from phenomot import media
from phenomot.data import Detections
from phenomot.errors import InputError
from phenomot.experiment import thread_warnings
from phenomot.experiment.measuring import PIXELS

FILE = "check.jpg"
_FRAMES = 4
_SIDES = (640, 900)  # the least and greatest length of a frame's longer side


def write(tracks: Detections, folder: Path) -> None:
    """Write the picture, if the run looked at frames and they can still be read."""
    if PIXELS not in tracks.found:
        return
    from phenomot.drawing.overlay import Overlay, contact_sheet, view_of  # slow to import

    # The run has told of damaged frames already.
    with suppress(InputError), thread_warnings.collected():
        if (frames := media.frames_of(tracks)) is None:
            return
        with frames:
            view = view_of(tracks, frames, None, _SIDES)
            overlay = Overlay(tracks, view, rejected=True)
            tiles = [overlay.draw(*frame) for frame in frames.stream(frames.spread(_FRAMES))]
        if tiles:
            contact_sheet(tiles, len(tiles), view.size).save(folder / FILE, quality=85)
