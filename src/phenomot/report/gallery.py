"""A strip of crops for each individual, in which a change of identity shows at a glance.

How many get one depends on the size and time that a report may take.
"""

import io
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import cv2
import numpy as np
import polars as pl
from PIL import Image

from phenomot.data import Clock, Detections, masks
from phenomot.data.arrays import Bytes, Floats, Ints
from phenomot.data.table import DOUBTFUL, MASK
from phenomot.data.words import counted, moment, number, span_unit
from phenomot.drawing.colours import track_colour, track_rgb
from phenomot.drawing.overlay import (
    GROUND,
    SHIFT,
    Overlay,
    fixed,
    view_of,
    wants_trails,
)
from phenomot.media import Frames
from phenomot.report.batches import Batch
from phenomot.report.parts import PagePicture

_GAP = 2
_MARGIN = 1.25

StripChoice = Literal["auto", "all", "none"]

_MOST_STRIPS = 2400
_MOST_IN_ONE = 200
_MANY = 400  # tracks, from which crops are fewer and smaller
_MOST_PIXELS = 6e8  # that are decoded for one report


@dataclass(frozen=True)
class Strip:
    """The crops of one track as one WebP picture, and the time of each."""

    track: int
    colour: str
    detail: str
    image: bytes
    times: list[str]


@dataclass(frozen=True)
class Cut:
    """How strips are cut.

    Attributes:
        crops: In each strip.
        side: Of each crop, in pixels.
        aligned: Whether all strips share their dates, as those of one plant's leaves should.
        thrifty: Whether a date on which a leaf was missed is left blank, to read fewer frames.
    """

    crops: int
    side: int
    aligned: bool
    thrifty: bool

    def frames(self, length: int) -> int:
        """Return about how many frames of a sequence are read."""
        return min(length, self.crops * (1 if self.thrifty else 3) if self.aligned else 100)


def _strips_of(
    tracks: Detections, frames: Frames | None, details: dict[int, str], cut: Cut
) -> list[Strip]:
    """Cut a strip for each track in `details`. Without frames, the masks are drawn alone."""
    real = pl.col("track").is_in(list(details)) & pl.col("status").ne_missing("filled")
    seen = tracks.filter(real)
    seen = seen.with_rows(seen.rows.sort("track", "frame"))
    steps, boxes, ids = tracks.clock.index(seen.frames), seen.boxes, seen.tracks
    outlines = seen.rows[MASK] if seen.geometry == "masks" else None
    wanted: dict[int, list[tuple[int, int, int, float]]] = defaultdict(list)
    pictures, times, names = {}, {}, _time_names(tracks.clock)
    shape = np.array([tracks.setup.pixel_aspect or 1, 1])  # of a pixel
    for track in details:
        rows = np.arange(*np.searchsorted(ids, [track, track + 1]))
        if not len(rows):
            continue
        picks = _picks(steps[rows], len(tracks.clock), cut)
        chosen = rows[picks[picks >= 0]]
        # One zoom for the whole strip, so that growth shows.
        longest = (boxes[chosen, 2:] * shape).max()
        reach = _MARGIN * longest or max(frames.size if frames else (0,)) / 12
        pictures[track] = np.full((cut.side, cut.crops * (cut.side + _GAP), 3), 255, np.uint8)
        times[track] = [""] * cut.crops
        for column, row in zip(np.flatnonzero(picks >= 0).tolist(), chosen.tolist(), strict=True):
            wanted[steps[row]].append((track, column, row, max(reach, 12)))
            times[track][column] = names(steps[row])
    for step in sorted(wanted):
        pixels = frames.read(int(step)) if frames else None
        for track, column, row, reach in wanted[step]:
            left = column * (cut.side + _GAP) + _GAP // 2
            mask = None if outlines is None else outlines[row]
            crop = _crop(pixels, boxes[row], mask, reach / shape, cut.side, track)
            pictures[track][:, left : left + cut.side] = crop
    return [
        Strip(track, track_colour(track), details[track], _webp(picture), times[track])
        for track, picture in pictures.items()
    ]


def _picks(steps: Ints, length: int, cut: Cut) -> Ints:
    """Return, for each crop, the position of its sighting in `steps`; -1 to leave it blank."""
    first, last = (0, length - 1) if cut.aligned else (steps[0], steps[-1])
    count = min(cut.crops, last - first + 1)
    targets = np.linspace(first, last, count)
    # Tracks share frames where they can, since decoding one costs far more than cropping it.
    coarse = 1 if cut.aligned else min(length // cut.frames(length), (last - first) // count) or 1
    targets = np.round(targets / coarse) * coarse
    nearest = np.searchsorted((steps[1:] + steps[:-1]) / 2, targets)
    column = np.searchsorted((targets[1:] + targets[:-1]) / 2, steps[nearest])
    if cut.aligned:
        exact = steps[nearest] == targets
        shown = exact if cut.thrifty and exact.sum() > 1 else column == np.arange(count)
        nearest = np.where(shown, nearest, -1)
    else:
        nearest = np.unique(nearest)
    return np.pad(nearest, (0, cut.crops - len(nearest)), constant_values=-1)


def _time_names(clock: Clock) -> Callable[[int], str]:
    if (seconds := clock.seconds) is None:
        return lambda step: str(clock.frames[step])
    unit, length = span_unit(seconds[-1] - seconds[0])
    elapsed = (seconds - seconds[0]) / length
    places = 0 if elapsed[-1] >= 100 or np.allclose(elapsed, elapsed.round(), atol=0.05) else 1
    return lambda step: f"{number(elapsed[step], places)} {unit.removesuffix('ays')}"


def _crop(
    pixels: Bytes | None, box: Floats, mask: str | None, reach: Floats, side: int, track: int
) -> Bytes:
    """Return the (2,) `reach` pixels around a box as a square, with the object outlined."""
    span = reach.round().astype(int)
    x, y = (round(box[axis] + (box[axis + 2] - span[axis]) / 2) for axis in (0, 1))
    crop = np.empty((side, side, 3), np.uint8)
    cv2.rectangle(crop, (0, 0), (side, side), GROUND, cv2.FILLED)
    zoom, colour = side / span, track_rgb(track)
    if pixels is not None:
        inside = pixels[max(y, 0) : max(y + span[1], 0), max(x, 0) : max(x + span[0], 0)]
        left, top = round(max(-x, 0) * zoom[0]), round(max(-y, 0) * zoom[1])
        across, down = (inside.shape[1::-1] * zoom).round().astype(int)
        target = crop[top:, left:][:down, :across]
        if target.size:
            how = cv2.INTER_AREA if zoom[1] < 0.6 else cv2.INTER_LINEAR
            target[:] = cv2.resize(inside, target.shape[1::-1], interpolation=how)
    if mask:
        parts = [fixed((part + 0.5 - (x, y)) * zoom) for part in masks.contours(mask)]
        if pixels is None:
            cv2.fillPoly(crop, parts, colour, cv2.LINE_AA, SHIFT)
        cv2.polylines(crop, parts, True, colour, 1, cv2.LINE_AA, SHIFT)
    elif box[2]:
        inner = (box - (x, y, 0, 0)) * np.tile(zoom, 2)
        left, top, width, height = inner.round().astype(int).tolist()
        cv2.rectangle(crop, (left, top), (left + width, top + height), colour)
    else:
        cv2.circle(crop, (side // 2, side // 2), 3, colour, 1, cv2.LINE_AA)
    return crop


def _webp(picture: Bytes) -> bytes:
    Image.fromarray(picture).save(file := io.BytesIO(), "webp", quality=72, method=1)
    return file.getvalue()


@dataclass(frozen=True)
class Album:
    """The strips of one sequence."""

    name: str
    detail: str
    strips: list[Strip]
    open: bool = False


@dataclass(frozen=True)
class CropGallery:
    """All strips, and what to say about them."""

    notes: list[str]
    albums: list[Album]


@dataclass(frozen=True)
class Allowance:
    """What the strips of one report may cost."""

    choice: StripChoice
    sequences: int
    tracks: int

    def cut(self, subject: str) -> Cut:
        """Return how to cut: more coarsely when there are many."""
        many = self.tracks > _MANY
        return Cut(
            *((6, 60) if many else (8, 96)), aligned=subject in ("leaves", "plants"), thrifty=many
        )

    @property
    def each(self) -> int | None:
        """The most strips of one sequence."""
        if self.choice == "all":
            return None
        share = _MOST_STRIPS // self.sequences if self.tracks > _MOST_STRIPS else _MOST_IN_ONE
        return min(max(share, 1), _MOST_IN_ONE)

    def covers(self, place: int, pixels: float) -> bool:
        """Return whether a sequence gets strips: if its frames are costly, every n-th does."""
        stride = int(np.ceil(max(pixels / _MOST_PIXELS, 1 / _MOST_STRIPS) * self.sequences))
        return self.choice == "all" or (self.choice == "auto" and place % stride == 0)


def album_of(
    batch: Batch, name: str, tracks: Detections, frames: Frames | None, allowance: Allowance
) -> Album | None:
    """Cut the strips of one sequence; None if there is nothing to show, or no room."""
    if not tracks.track_count or (frames is None and tracks.geometry != "masks"):
        return None
    cut = allowance.cut(batch.subject)
    pixels = cut.frames(len(frames)) * frames.size[0] * frames.size[1] if frames else 0
    if not allowance.covers(batch.names.index(name), pixels):
        return None
    rows = batch.tables["objects"].filter(pl.col("sequence") == name)
    total = len(rows)
    rows = rows.sort("sightings", "track", descending=[True, False])[: allowance.each]
    order = ["plant", "rank"] if "rank" in rows else ["track"]
    several = "plant" in rows and rows["plant"].n_unique() > 1
    details = {
        row["track"]: _detail(row, several) for row in rows.sort(order).iter_rows(named=True)
    }
    part = f"the longest {len(rows):,} of " if len(rows) < total else ""
    return Album(name, part + counted(total, "track"), _strips_of(tracks, frames, details, cut))


def _detail(row: dict[str, Any], several: bool) -> str:
    what = f"leaf {row['rank']}" if "rank" in row else row.get("class")
    what = f"class {what}" if what and what.isdigit() else what
    doubtful = (weakest := row.get("weakest_link")) is not None and weakest < DOUBTFUL
    parts = [
        f"plant {row['plant']}" if several else None,
        what,
        counted(row["sightings"], "sighting"),
        "has a link in doubt" if doubtful else None,
    ]
    return " \N{MIDDLE DOT} ".join(filter(None, parts))


def gallery_of(
    albums: Sequence[Sequence[Album]], allowance: Allowance, pictured: int, timed: bool
) -> CropGallery:
    """Put the albums of each batch together. `pictured` tracks have pixels or masks."""
    shown = sum(len(album.strips) for own in albums for album in own)
    if not allowance.tracks or allowance.choice == "none":
        return CropGallery(
            ["Crops were left out." if allowance.tracks else "There are no tracks."], []
        )
    if not shown:
        return CropGallery(
            ["These tracks have neither pictures nor masks, so there are no crops."], []
        )
    notes = [
        "Each strip follows one track at one zoom, with "
        f"{'the time since the first frame' if timed else 'the frame number'} below. If the "
        "object changes along a strip, two individuals have been mixed up."
    ]
    if pictured < allowance.tracks:
        notes.append(f"{counted(allowance.tracks - pictured, 'track')} had no pictures to crop.")
    if shown < pictured:
        notes.append(
            f"To keep this file small, it shows {shown:,} of {counted(pictured, 'track')}. "
            "Make the report with --strips all to see every one."
        )
    opened = [replace(album, open=i == 0) for own in albums for i, album in enumerate(own)]
    return CropGallery(notes, opened)


def snapshot(name: str, tracks: Detections, frames: Frames | None) -> PagePicture:
    """Draw the last of the frames that show the most objects."""
    seen = tracks.tracked().filter(pl.col("status") != "filled")
    counts = np.bincount(tracks.clock.index(seen.frames))
    index = len(counts) - 1 - int(counts[::-1].argmax())
    trail = 100 if wants_trails(tracks) else 0
    view = view_of(tracks, frames, None, (480, 600 if tracks.track_count < 40 else 900))
    pixels = Overlay(tracks, view, trail=trail).draw(index, frames.read(index) if frames else None)
    Image.fromarray(pixels).save(file := io.BytesIO(), "jpeg", quality=85, subsampling=0)
    caption = f"From {name}, {moment(tracks.clock, index)}. Each track has its number"
    caption += f", and its path over up to {trail} frames." if trail else "."
    if frames is None:
        caption += " There are no pictures, so the ground is plain."
    return PagePicture(
        "tracks", "What was tracked", caption, lambda: {"jpg": file.getvalue()}, photo=True
    )
