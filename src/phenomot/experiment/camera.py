"""What the frames say of the camera: its motion over the ground, and the shape of its pixels."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from phenomot import media, vision
from phenomot.data import Detections, Hints
from phenomot.data.arrays import Floats
from phenomot.errors import InputError

_MOBILE = (None, "general", "animals")  # the subjects that have paths
_BUMPS = 5  # frames of motion up to which the camera is said to have been bumped


def with_motion(
    detections: Detections, subject: str | None, hints: Hints | None, folder: Path | None
) -> Detections:
    """Return a table with the camera's motion, if its objects have paths. `folder` has a cache."""
    if (subject or detections.setup.subject) not in _MOBILE:
        return detections
    guesses = hints.camera[:, 0] if hints and hints.camera is not None else None
    maps = vision.ground_motion(detections, guesses, folder and folder / "cache")
    if maps is None:
        return detections
    moved = (maps != np.eye(2, 3)).any(axis=(1, 2))
    moves = [
        [frame, *affine.ravel().round(7).tolist()] if np.isfinite(affine).all() else [frame]
        for frame, affine in zip(detections.clock.frames[moved].tolist(), maps[moved], strict=True)
    ]
    return detections.with_setup(camera_moves=moves)


def motion_of(table: Detections) -> Floats | None:
    """Return (T, 2, 3) maps into each frame, NaN where unknown; None if none was measured."""
    if (moves := table.setup.camera_moves) is None:
        return None
    maps = np.tile(np.eye(3), (len(table.clock) + 1, 1, 1))
    # The table may since have lost frames, whose moves then add up in the next one.
    places = table.clock.index(np.array([move[0] for move in moves], np.int64))
    for place, (_, *affine) in zip(places, moves, strict=True):
        maps[place] = np.reshape([*(affine or [np.nan] * 6), 0, 0, 1], (3, 3)) @ maps[place]
    return maps[:-1, :2]


def describe(table: Detections) -> list[str]:
    """Say in a line what the ground shows of the camera's motion, if that was measured."""
    if (moves := table.setup.camera_moves) is None:
        return []
    if not moves:
        return ["The camera is still."]
    unknown = sum(len(move) == 1 for move in moves)
    if len(moves) <= _BUMPS:
        line = f"The camera was bumped in frame {', '.join(str(move[0]) for move in moves)}."
    else:
        line = f"The camera moves in {len(moves) - unknown:,} of {len(table.clock):,} frames."
    line += " Paths are over the ground"
    return [f"{line}, but for {unknown:,} steps where it was lost." if unknown else f"{line}."]


def with_pixel_shape(table: Detections) -> Detections:
    """Return a table with the aspect and the size of a pixel, if its video or stack states them."""
    if not (table.facts.media and Path(table.facts.media).is_file()):
        return table
    with suppress(InputError), media.open_frames(table.facts.media) as frames:
        stated = frames.pixel_aspect != 1 or frames.mm_per_pixel
        if not stated or table.facts.size not in (None, frames.size):
            return table  # rows of another size were found in a resampled copy
        aspect = None if frames.pixel_aspect == 1 else frames.pixel_aspect
        scale = table.facts.mm_per_pixel or frames.mm_per_pixel
        return table.with_setup(pixel_aspect=aspect).with_facts(mm_per_pixel=scale)
    return table
