"""The picture by which a run is checked at a glance: a few frames with the objects drawn."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from phenomot import media
from phenomot.data import Detections
from phenomot.errors import InputError
from phenomot.experiment import thread_warnings
from phenomot.experiment.measuring import PIXELS

FILE = "check.jpg"
_FRAMES = 4
_MANY = 100_000  # rows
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
            # A video's key frames are quick to reach, and a long table is slow to sort.
            shown = (frames.landmarks if len(frames.entry_points) else frames.spread)(_FRAMES)
            some = tracks.filter(np.isin(tracks.frames, frames.clock.frames[shown]))
            overlay = Overlay(some if len(tracks) > _MANY else tracks, view, rejected=True)
            tiles = [overlay.draw(*frame) for frame in frames.stream(shown)]
        if tiles:
            contact_sheet(tiles, len(tiles), view.size).save(folder / FILE, quality=85)
