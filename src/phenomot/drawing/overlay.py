"""Drawing the tracks of one frame over its pixels."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from PIL import Image

from phenomot import traits
from phenomot.data import Detections, keypoints, masks
from phenomot.data.arrays import Bytes, Floats, Ints
from phenomot.data.row_groups import RowGroups
from phenomot.data.table import MASK
from phenomot.data.words import moment
from phenomot.drawing import tags
from phenomot.drawing.colours import TRACK_COLOURS, track_rgb
from phenomot.errors import InputError
from phenomot.media import Frames

GROUND = (30, 33, 38)
_REJECTED, _REGION = (170, 170, 170), (235, 235, 235)
SHIFT = 3  # OpenCV takes whole numbers, of which this many bits are the fraction
_TINT = 0.28
_CORNERS = np.array([[0, 1], [2, 1], [2, 3], [0, 3]])  # of a box: left, top, right, bottom


@dataclass(frozen=True)
class Viewport:
    """Where the frame lies in the picture: `picture = (frame - origin) * scale`.

    Attributes:
        aspect: A pixel's width over its height. The picture's own pixels are square.
    """

    size: tuple[int, int]
    zoom: float
    origin: tuple[float, float] = (0.0, 0.0)
    aspect: float = 1.0

    @classmethod
    def of(cls, extent: tuple[float, float, float, float], width: float, aspect: float = 1) -> Self:
        """Show left, top, width, height in a picture `width` wide, with the even sides of video."""
        zoom = width / (extent[2] * aspect)
        across, down = (max(2 * round(side / 2), 2) for side in (width, extent[3] * zoom))
        return cls((across, down), zoom, extent[:2], aspect)

    @property
    def scale(self) -> Floats:
        """(2,) the picture's pixels for each of the frame's, across and down."""
        return np.array([self.zoom * self.aspect, self.zoom])

    def place(self, points: ArrayLike) -> Floats:
        """Return where (..., 2) x, y of the frame lie in the picture."""
        return np.asarray(np.subtract(points, self.origin) * self.scale)

    def canvas(self, pixels: Bytes | None) -> Bytes:
        """Return a new picture of a frame, or of the plain ground."""
        across, down = self.scale.tolist()
        as_it_is = across == down == 1
        if pixels is not None and not as_it_is:
            how = cv2.INTER_AREA if self.zoom < 0.6 else cv2.INTER_LINEAR
            pixels = np.asarray(cv2.resize(pixels, None, None, across, down, how), np.uint8)
        if pixels is not None and pixels.shape[1::-1] == self.size:
            return pixels.copy() if as_it_is else pixels
        canvas = np.empty((*self.size[::-1], 3), np.uint8)
        cv2.rectangle(canvas, (0, 0), self.size, GROUND, cv2.FILLED)
        if pixels is not None:  # photos of one series may differ in size
            tags.paste(canvas, pixels, 0, 0)
        return canvas


class Overlay:
    """Draws any frame of a sequence. Tags keep their places from one call to the next."""

    def __init__(
        self,
        tracks: Detections,
        view: Viewport,
        *,
        trail: int = 0,
        labels: str = "id",
        rejected: bool = False,
    ) -> None:
        shown = tracks.filter(tracks.usable)
        shown = shown if rejected else shown.tracked()
        shown = shown.with_rows(shown.rows.sort("frame", "track", nulls_last=True))
        self._view, self._trail, self._labels, self._clock = view, trail, labels, tracks.clock
        self._geometry, self._rows = shown.geometry, shown.rows
        self._ids = shown.tracks
        self._filled = shown.rows.select(pl.col("status").eq_missing("filled"))["status"].to_numpy()
        self._steps = tracks.clock.index(shown.frames)
        self._by_frame = RowGroups(self._steps, len(tracks.clock))
        self._line = max(round(max(view.size) / 1100), 1)
        self._height = max(round(max(view.size) / 85), 15 if max(view.size) >= 480 else 12)
        self._boxes = self._in_picture(shown.boxes)
        self._parts = keypoints.places_in(shown)
        self._places: dict[int, int] = {}
        drawn = tracks.setup.regions
        self._regions = traits.parse_regions(drawn, "The regions").of(tracks) if drawn else []
        self._pots = _pots_of(tracks, self._regions)
        if trail:
            self._lay_trails()

    def draw(self, index: int, pixels: Bytes | None = None, rings: ArrayLike = ()) -> Bytes:
        """Return the (H, W, 3) RGB picture of the frame at a position in the clock.

        `rings` are (N, 2) places in the frame to point out.
        """
        canvas = self._view.canvas(pixels)
        self._draw_regions(canvas)
        rows = self._by_frame[index]
        known = rows[self._ids[rows] >= 0]
        outlined = self._draw_masks(canvas, rows) if self._geometry == "masks" else rows[:0]
        if self._trail:
            self._draw_trails(canvas, known, index)
        self._draw_boxes(canvas, np.setdiff1d(rows, outlined, assume_unique=True))
        self._draw_parts(canvas, rows)
        for centre in self._view.place(np.reshape(rings, (-1, 2))).round().astype(int).tolist():
            for colour, line in ((GROUND, self._line + 3), ((255, 255, 255), self._line + 1)):
                cv2.circle(canvas, centre, self._height, colour, line, cv2.LINE_AA)
        caption = tags.lettering(
            moment(self._clock, index), self._height + 2, (255, 255, 255), (16, 16, 16)
        )
        if self._labels != "none" and len(known):
            self._draw_tags(canvas, known, caption)
        tags.paste(canvas, caption, 0, 0)
        return canvas

    def _in_picture(self, boxes: Floats) -> Floats:
        """Return (N, 4) left, top, right, bottom in the picture. A point becomes a small box."""
        corners = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
        corners = self._view.place(corners.reshape(-1, 2, 2)).reshape(-1, 4)
        if self._geometry == "points":
            corners += np.array([-1, -1, 1, 1]) * (2 + 2 * self._line)
        return np.asarray(corners.clip(-20_000, 20_000), np.float64)

    def _lay_trails(self) -> None:
        order = np.argsort(self._ids, kind="stable")
        self._path = fixed((self._boxes[order, :2] + self._boxes[order, 2:]) / 2)
        self._rank = np.argsort(order)
        # One rising key for track and frame, so that a search finds where each trail begins.
        track = np.unique(self._ids[order], return_inverse=True)[1]
        self._keys = track * (2 * len(self._clock)) + self._steps[order]

    def _draw_regions(self, canvas: Bytes) -> None:
        for region in self._regions:
            outline = self._view.place(region.outline)
            cv2.polylines(canvas, [fixed(outline)], True, _REGION, 1, cv2.LINE_AA, SHIFT)
            if self._labels != "none":
                x, y = np.maximum(outline[outline.sum(axis=1).argmin()] + 1, 0).astype(int).tolist()
                name = tags.tag(region.name[:24], self._height - 2, _REGION, hollow=True)
                tags.paste(canvas, name, x, y if y > self._height else self._height + 3)

    def _draw_trails(self, canvas: Bytes, rows: Ints, index: int) -> None:
        heads = self._rank[rows]
        tails = np.searchsorted(self._keys, self._keys[heads] - min(self._trail, index))
        lines = [self._path[tail : head + 1] for tail, head in zip(tails, heads, strict=True)]
        self._stroke(canvas, lines, self._ids[rows], self._line, closed=False)

    def _draw_masks(self, canvas: Bytes, rows: Ints) -> Ints:
        """Tint and outline the rows that have a mask, and return them."""
        drawn, lines, owners = [], [], []
        tinted, view = canvas.copy(), self._view
        for row, mask in zip(rows.tolist(), self._rows[MASK].gather(rows), strict=True):
            if not (outlines := masks.contours(mask) if mask else []):
                continue
            parts = [fixed(view.place(part + 0.5)) for part in outlines]
            if (track := int(self._ids[row])) >= 0:
                cv2.fillPoly(tinted, parts, track_rgb(track), cv2.LINE_8, SHIFT)
            drawn.append(row)
            lines += parts
            owners += [track] * len(parts)
        cv2.addWeighted(tinted, _TINT, canvas, 1 - _TINT, 0, canvas)
        self._stroke(canvas, lines, np.array(owners, np.int64), self._line, closed=True)
        return np.array(drawn, np.int64)

    def _draw_boxes(self, canvas: Bytes, rows: Ints) -> None:
        for row, box in zip(
            rows.tolist(), self._boxes[rows].round().astype(int).tolist(), strict=True
        ):
            track = int(self._ids[row])
            colour, line = (track_rgb(track), self._line + 1) if track >= 0 else (_REJECTED, 1)
            if self._geometry == "points":
                centre = (box[0] + box[2]) // 2, (box[1] + box[3]) // 2
                fill = 1 if self._filled[row] or track < 0 else cv2.FILLED
                cv2.circle(canvas, centre, (box[2] - box[0]) // 2, colour, fill, cv2.LINE_AA)
            elif self._filled[row]:
                dashes = _dashes(self._boxes[row][_CORNERS], 4 * line)
                cv2.polylines(canvas, dashes, False, colour, line - 1, cv2.LINE_8, SHIFT)
            else:
                for inset in range(line):  # thin lines are much quicker than a thick one
                    corner, far = (box[0] + inset, box[1] + inset), (box[2] - inset, box[3] - inset)
                    cv2.rectangle(canvas, corner, far, colour)

    def _draw_parts(self, canvas: Bytes, rows: Ints) -> None:
        """Mark each keypoint that was seen with a dot in its track's colour."""
        if self._parts is None:
            return
        parts = self._parts[1][rows]
        places = self._view.place(np.dstack([parts.real, parts.imag]))
        for track, own in zip(self._ids[rows].tolist(), places, strict=True):
            colour = track_rgb(track) if track >= 0 else _REJECTED
            for centre in fixed(own[(np.abs(own) < 20_000).all(axis=1)]).tolist():
                for radius, fill in ((self._line + 2, GROUND), (self._line + 1, colour)):
                    cv2.circle(
                        canvas, centre, radius << SHIFT, fill, cv2.FILLED, cv2.LINE_AA, SHIFT
                    )

    def _draw_tags(self, canvas: Bytes, rows: Ints, caption: Bytes) -> None:
        corners = self._boxes[rows]
        rows = rows[np.all((corners[:, 2:] >= 0) & (corners[:, :2] <= self._view.size), axis=1)]
        ids, boxes = self._ids[rows].tolist(), self._boxes[rows]
        names = self._rows["class"].gather(rows) if self._labels == "class" else [None] * len(ids)
        pictures = [
            tags.tag(
                f"{self._pots.get(track, track)} {name or ''}"[:24],
                self._height,
                track_rgb(track),
                hollow,
            )
            for track, name, hollow in zip(ids, names, self._filled[rows].tolist(), strict=True)
        ]
        sizes = np.array([picture.shape[1::-1] for picture in pictures], np.float64).reshape(-1, 2)
        chosen = np.array([self._places.get(track, -1) for track in ids], np.int64)
        barred = np.array([0, 0, *caption.shape[1::-1]], np.float64)
        frame = np.array(self._view.size, np.float64)
        placed = tags.place(boxes, sizes, chosen, self._geometry == "masks", barred, frame)
        self._places = dict(zip(ids, chosen.tolist(), strict=True))
        # A tag that does not touch its box, or whose box is not drawn, gets a line to it.
        loose = (tags.PLACES[chosen, 2] > 0) | ((chosen > 0) & (self._geometry == "masks"))
        start, end = ((one[:, :2] + one[:, 2:]) / 2 for one in (placed, boxes))
        if self._geometry == "boxes":
            end = np.clip(start, boxes[:, :2], boxes[:, 2:])
        leads = fixed(np.stack([start, end], axis=1)[loose])
        self._stroke(canvas, list(leads), self._ids[rows][loose], 1, closed=False)
        for picture, (x, y) in zip(
            pictures, placed[:, :2].round().astype(int).tolist(), strict=True
        ):
            tags.paste(canvas, picture, x, y)

    @staticmethod
    def _stroke(canvas: Bytes, lines: list[Any], ids: Ints, width: int, closed: bool) -> None:
        """Draw lines in the colours of their tracks, with one call for each colour."""
        shades = np.where(ids < 0, -1, ids % len(TRACK_COLOURS))
        for shade in np.unique(shades).tolist():
            own = [lines[i] for i in np.flatnonzero(shades == shade)]
            colour = _REJECTED if shade < 0 else track_rgb(shade)
            cv2.polylines(canvas, own, closed, colour, width, cv2.LINE_AA, SHIFT)


def _pots_of(tracks: Detections, regions: Sequence[object]) -> dict[int, str]:
    """Return the name of each whole plant's pot. Regions that were drawn show their own."""
    if tracks.setup.subject != "plants" or regions or (names := tracks.own_column("plant")) is None:
        return {}
    named = pl.DataFrame([tracks.rows["track"], names.cast(pl.String)]).drop_nulls()
    return dict(named.unique("track", keep="first").iter_rows())


def wants_trails(tracks: Detections) -> bool:
    """Return whether paths mean something. Those of leaves and fruit are the pot's or camera's."""
    return tracks.setup.subject not in ("leaves", "plants", "fruit")


def view_of(
    tracks: Detections, frames: Frames | None, width: int | None, sides: tuple[int, int]
) -> Viewport:
    """Show the whole frame or, if its size is unknown, all that the tracks cover."""
    size = frames.size if frames else tracks.facts.size
    across, down = size or (640, 480)
    extent: tuple[float, float, float, float] = (0, 0, across, down)
    if not size and len(boxes := tracks.boxes[tracks.usable & (tracks.tracks >= 0)]):
        low, high = boxes[:, :2].min(axis=0), (boxes[:, :2] + boxes[:, 2:]).max(axis=0)
        longest = (high - low).max() or 100.0
        span = np.maximum(high - low, longest / 3) + longest / 8
        extent = (*((low + high - span) / 2).tolist(), *span.tolist())
    aspect = tracks.setup.pixel_aspect or (frames.pixel_aspect if frames else 1.0)
    longer = max(extent[2] * aspect, extent[3])
    fitting = extent[2] * aspect * min(max(longer, sides[0]), sides[1]) / longer
    return Viewport.of(extent, width or fitting, aspect)


def contact_sheet(pictures: Iterable[Bytes], count: int, size: tuple[int, int]) -> Image.Image:
    """Lay pictures out in rows, in a shape near that of a page lying on its side."""
    best = math.sqrt(1.4 * count * size[1] / size[0])
    hole = max(0.4, 4 / count)  # what an empty place costs, in columns
    columns = min(range(1, count + 1), key=lambda n: abs(n - best) + hole * (-count % n))
    gap, rows = 6, math.ceil(count / columns)
    across, down = size[0] + gap, size[1] + gap
    if columns * across * rows * down > 150e6:
        raise InputError(f"A sheet of {count} such tiles is too large. Lower --tiles or --width.")
    sheet = np.full((rows * down - gap, columns * across - gap, 3), 255, np.uint8)
    for i, picture in enumerate(pictures):
        tags.paste(sheet, picture, i % columns * across, i // columns * down)
    return Image.fromarray(sheet)


def fixed(points: Any) -> Any:
    """Return picture coordinates as OpenCV takes them, which counts from a pixel's centre."""
    return np.asarray((points - 0.5) * (1 << SHIFT), np.int32)


def _dashes(corners: Floats, length: float) -> list[Any]:
    """Return the (2, 2) ends of the dashes around a (4, 2) box, with a dash at every corner."""
    dashes: list[Any] = []
    for start, end in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        count = max(int(np.abs(end - start).max() / length), 2)
        along = np.arange(2 * count)[:, None] / (2 * count - 1)
        dashes += list(fixed(start + along * (end - start)).reshape(-1, 2, 2))
    return dashes
