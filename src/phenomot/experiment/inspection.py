"""Going back to a few frames once the tracks are known: for the verdict, and for the eye."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np

from phenomot import media, quality, vision
from phenomot.data import Detections
from phenomot.errors import InputError
from phenomot.experiment import thread_warnings
from phenomot.experiment.measuring import PIXELS

CHECK_PICTURE = "check.jpg"
_SIDES = (640, 900)  # the least and greatest length of a frame's longer side in it
_RINGED = 0.5  # the weight from which a spot is marked


def with_second_look(tracks: Detections, crop: tuple[int, int, int, int] | None) -> Detections:
    """Return tracks with what other methods see in their frames, if the run looked at any."""
    with _frames(tracks) as frames:
        if frames is None:
            return tracks
        notes, look = dict(tracks.found[PIXELS]), vision.second_look(tracks, frames, crop)
    if mirrored := notes.pop("mirrored", None):
        look["mirrored"] = mirrored
    return tracks.with_findings({PIXELS: notes, quality.SECOND_LOOK: look})


def write_check_picture(tracks: Detections, folder: Path) -> None:
    """Write a few frames with the objects drawn, and a ring around what may have been missed."""
    with _frames(tracks) as frames:
        if frames is None:
            return
        from phenomot.drawing.overlay import Overlay, contact_sheet, view_of  # slow to import

        looked_at = (tracks.found.get(quality.SECOND_LOOK) or {}).get("frames", [])
        places = np.flatnonzero(np.isin(tracks.clock.frames, looked_at)).tolist()
        spots = np.vstack([np.zeros((0, 4)), *quality.unexplained(tracks).values()])
        view = view_of(tracks, frames, None, _SIDES)
        places = places or vision.sampled(frames)
        shown = tracks.filter(np.isin(tracks.frames, tracks.clock.frames[places]))  # quick to sort
        overlay, tiles = Overlay(shown, view, rejected=True), []
        for index, pixels in frames.stream(places):
            own = (spots[:, 0] == tracks.clock.frames[index]) & (spots[:, 3] >= _RINGED)
            tiles.append(overlay.draw(index, pixels, rings=spots[own, 1:3]))
    if tiles:
        contact_sheet(tiles, len(tiles), view.size).save(folder / CHECK_PICTURE, quality=85)


@contextmanager
def _frames(tracks: Detections) -> Iterator["media.Frames | None"]:
    """Yield the frames that a run looked at; None if it did not, or they cannot be read now."""
    with ExitStack() as stack:
        frames = None
        if PIXELS in tracks.found:
            stack.enter_context(thread_warnings.collected())  # the run has told of damaged frames
            with suppress(InputError):
                if (opened := media.frames_of(tracks)) and stack.enter_context(opened).size:
                    frames = opened
        yield frames
