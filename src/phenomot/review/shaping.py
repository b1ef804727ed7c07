"""The edits that need a frame's picture: boxes that are cut to it, and masks that are mended."""

from typing import Annotated

import numpy as np
from pydantic import Field

from phenomot.corrections import actions
from phenomot.corrections.actions import Box, frame_name, known
from phenomot.corrections.draft import Draft
from phenomot.corrections.editable_tracks import EditableTracks
from phenomot.data import masks
from phenomot.errors import InputError
from phenomot.review.jpeg_frames import JpegFrames
from phenomot.vision.labelling import mask_editing
from phenomot.vision.labelling.mask_editing import Point, Size

ACTIONS = ("draw", "move", "outline", "toggle_part", "brush")


class Shaping:
    """Actions on the frames of one sequence. A mask's box is always the tight one around it."""

    def __init__(self, pictures: JpegFrames) -> None:
        self._pictures = pictures

    def draw(
        self,
        draft: Draft,
        step: int,
        box: Box,
        track: int | None = None,
        name: str | None = None,
        outlined: bool = False,
    ) -> str:
        """Add a box, and if it is to be `outlined`, the mask of what stands out in it."""
        tracks = known(draft.tracks, step=step)
        box, mask = self._clipped(step, box), None
        if outlined and self._pictures.exist and min(box[2:]) > 0:
            box = _box_of(mask := self._outline(tracks, step, box))
        return actions.draw(draft, step, box, track, name, mask)

    def move(self, draft: Draft, row: int, box: Box) -> str:
        """Move or resize a box, and its mask with it."""
        tracks = known(draft.tracks, rows=[row])
        clipped, mask = self._clipped(tracks.step.item(row), box), tracks.mask_of(row)
        if mask is None or not masks.areas([mask])[0] or min(box[2:]) <= 0:
            return actions.move(draft, row, clipped)
        mask = mask_editing.stretched(mask, tracks.boxes[row].tolist(), box)
        return actions.move(draft, row, _box_of(mask), mask)

    def outline(self, draft: Draft, row: int, box: Box, mask: str | None = None) -> str:
        """Give an object a mask that was found for its `box`, or else one from GrabCut."""
        tracks = known(draft.tracks, rows=[row])
        if not np.allclose(tracks.boxes[row], box, rtol=0, atol=0.01):
            raise InputError("This box has changed meanwhile.")
        step = tracks.step.item(row)
        mask = actions.checked_mask(mask) or self._outline(tracks, step, box)
        if size := _mask_size(tracks, step):
            mask = mask_editing.on_frame(mask, size)
        return self._mend(draft, row, mask, "Outlined an object")

    def toggle_part(self, draft: Draft, row: int, point: Point) -> str:
        """Add the part under a point to a mask, or take it out if it is in."""
        tracks, mask = draft.tracks, _mask_to_mend(draft.tracks, row)
        step = tracks.step.item(row)
        others = [one for one in _masks_at(tracks, step) if one != mask]
        mended = mask_editing.toggled(self._pictures.pixels(step), mask, point, others)
        if mended is None:
            raise InputError("That looks like the ground, so nothing was added. Use the brush.")
        was_in = mask_editing.covers(mask, point)
        says = "Took a part out of an outline" if was_in else "Added a part to an outline"
        return self._mend(draft, row, mended, says)

    def brush(
        self,
        draft: Draft,
        row: int,
        stroke: Annotated[list[Point], Field(min_length=1)],
        radius: Annotated[float, Field(gt=0, lt=10_000)],
        adds: bool,
    ) -> str:
        """Paint on a mask along a stroke, or erase from it. `radius` is in pixels."""
        mask = mask_editing.brushed(_mask_to_mend(draft.tracks, row), stroke, radius, adds)
        return self._mend(
            draft, row, mask, "Painted an outline" if adds else "Erased from an outline"
        )

    def _mend(self, draft: Draft, row: int, mask: str, says: str) -> str:
        tracks = draft.tracks
        actions.move(draft, row, _box_of(mask), mask)
        return f"{says} in {frame_name(tracks, tracks.step[row])}"

    def _outline(self, tracks: EditableTracks, step: int, box: Box) -> str:
        if tracks.base.geometry == "points":
            raise InputError("These objects are points, which have no outline.")
        pixels = self._pictures.pixels(step)
        size = _mask_size(tracks, step) or (pixels.shape[1], pixels.shape[0])
        return mask_editing.outline_box(pixels, box, size)

    def _clipped(self, step: int, box: Box) -> Box:
        """Return the part of a box that lies in its frame."""
        if (size := self._pictures.size_at(step)) is None:
            return box
        corners = np.reshape(box, (2, 2)).cumsum(axis=0)
        if (corners[0] >= size).any() or (corners[1] < 0).any():
            raise InputError("This lies outside the picture. Draw it around an object.")
        (left, top), (right, bottom) = corners.clip(0, size).tolist()
        return left, top, right - left, bottom - top


def _masks_at(tracks: EditableTracks, step: int) -> list[str]:
    rows = tracks.rows_at(step)
    return [mask for row in rows[tracks.track[rows] >= 0].tolist() if (mask := tracks.mask_of(row))]


def _mask_size(tracks: EditableTracks, step: int) -> Size | None:
    """Return a frame's size as its masks have it, which may be a few pixels off its photo's."""
    return next(map(mask_editing.size_of, _masks_at(tracks, step)), None)


def _mask_to_mend(tracks: EditableTracks, row: int) -> str:
    if (mask := known(tracks, rows=[row]).mask_of(row)) is None:
        raise InputError("This box has no outline yet. Give it one first.")
    return mask


def _box_of(mask: str) -> Box:
    if not masks.areas([mask])[0]:
        raise InputError("That would leave nothing of the object. Use the brush, or delete it.")
    left, top, width, height = masks.boxes([mask])[0].tolist()
    return left, top, width, height
