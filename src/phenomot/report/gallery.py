"""Which individuals get a strip of crops, within the size and time that a report may take."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl
from PIL import Image

from phenomot.data import Detections
from phenomot.data.table import DOUBTFUL
from phenomot.media import Frames
from phenomot.report.batches import Batch
from phenomot.report.overlay import Overlay
from phenomot.report.parts import Picture
from phenomot.report.rendering import view_of, wants_trails
from phenomot.report.strips import Cut, Strip, strips_of
from phenomot.report.words import counted, moment

Strips = Literal["auto", "all", "none"]

_MOST_STRIPS = 2400
_MOST_IN_ONE = 200
_MANY = 400  # tracks, from which crops are fewer and smaller
_MOST_PIXELS = 6e8  # that are decoded for one report


@dataclass(frozen=True)
class Album:
    """The strips of one sequence."""

    name: str
    detail: str
    strips: list[Strip]
    open: bool = False


@dataclass(frozen=True)
class Gallery:
    """All strips, and what to say about them."""

    notes: list[str]
    albums: list[Album]


@dataclass(frozen=True)
class Allowance:
    """What the strips of one report may cost."""

    choice: Strips
    sequences: int
    tracks: int

    def cut(self, subject: str) -> Cut:
        """Return how to cut: more coarsely when there are many."""
        many = self.tracks > _MANY
        return Cut(*((6, 60) if many else (8, 96)), aligned=subject == "leaves", thrifty=many)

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
    part = f"the longest {len(rows):,} of " * (len(rows) < total)
    return Album(name, part + counted(total, "track"), strips_of(tracks, frames, details, cut))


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
) -> Gallery:
    """Put the albums of each batch together. `pictured` tracks have pixels or masks."""
    shown = sum(len(album.strips) for own in albums for album in own)
    if not allowance.tracks or allowance.choice == "none":
        return Gallery(["Crops were left out." if allowance.tracks else "There are no tracks."], [])
    if not shown:
        return Gallery(["These tracks have neither pictures nor masks, so there are no crops."], [])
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
    return Gallery(notes, opened)


def snapshot(name: str, tracks: Detections, frames: Frames | None) -> Picture:
    """Draw the last of the frames that show the most objects."""
    seen = tracks.tracked().filter(pl.col("status") != "filled")
    counts = np.bincount(tracks.clock.index(seen.frames))
    index = len(counts) - 1 - int(counts[::-1].argmax())
    trail = 100 * wants_trails(tracks)
    view = view_of(tracks, frames, None, (480, 600 if tracks.track_count < 40 else 900))
    pixels = Overlay(tracks, view, trail=trail).draw(index, frames.read(index) if frames else None)
    Image.fromarray(pixels).save(file := io.BytesIO(), "jpeg", quality=85, subsampling=0)
    caption = f"From {name}, {moment(tracks.clock, index)}. Each track has its number"
    caption += f", and its path over up to {trail} frames." if trail else "."
    caption += " There are no pictures, so the ground is plain." * (frames is None)
    return Picture("tracks", "What was tracked", caption, {"jpg": file.getvalue()})
