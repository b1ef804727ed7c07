"""The colour of each leaf, and when it turns yellow."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from phenomot.data import masks
from phenomot.data.arrays import Bytes, Floats, Ints
from phenomot.data.row_groups import RowGroups
from phenomot.data.table import MASK
from phenomot.errors import InputError
from phenomot.traits.builder import TableBuilder
from phenomot.traits.groupby import nan_unless
from phenomot.traits.trajectories import Trajectories

#: (H, W, 3) RGB frames: by position in the clock, or all of them in order.
Frames = Callable[[int], Bytes] | Iterable[Bytes]
_YELLOW_HUES = (35, 70)  # degrees
_LEAST_SATURATION, _LEAST_BRIGHTNESS = 0.25, 0.3
_MOST_PIXELS = 4000  # of one leaf: more add nothing to a mean


def add_colour(
    rows: Trajectories, out: TableBuilder, frames: Frames, greenness: bool = False
) -> None:
    """Add colour to each sighting, with its `greenness` if wanted, and yellowing to each track."""
    colours = np.full((len(rows), 4), np.nan)
    outlines = [None] * len(rows) if (given := rows.column(MASK)) is None else given.to_list()
    by_frame = RowGroups(rows.index, len(rows.times), rows.observed)
    occupied = np.flatnonzero(np.diff(by_frame.starts))
    for frame, picture in zip(occupied.tolist(), _wanted(frames, occupied), strict=True):
        for row in by_frame[frame]:
            if len(pixels := _pixels(picture, outlines[row], rows.boxes[row])):
                colours[row] = *pixels.mean(axis=0), _yellow(pixels)

    red, green, blue, yellow = colours.T
    hue = nan_unless(_hsv(np.nan_to_num(colours[:, :3]))[:, 0], yellow >= 0)
    out.observations |= {"red": red, "green": green, "blue": blue, "hue": hue}
    out.observations["yellow_share"] = yellow
    if greenness:
        out.observations["greenness"] = green / (red + green + blue)
    leaves = rows.by_track
    last_green = leaves.max(nan_unless(rows.time, yellow < 0.5))[leaves.labels]
    out.objects |= {
        "hue": leaves.quantile(hue),
        "yellow_share": yellow[rows.last],
        "yellowing": leaves.min(nan_unless(rows.time, (yellow >= 0.5) & (rows.time > last_green))),
    }


def _wanted(frames: Frames, wanted: Ints) -> Iterator[Bytes]:
    if callable(frames):
        yield from map(frames, wanted.tolist())
        return
    numbered = enumerate(frames)
    for index in wanted.tolist():
        picture = next((one for at, one in numbered if at == index), None)
        if picture is None:
            raise InputError(
                f"The frames end before number {index + 1}, in which there are leaves. Give the "
                "photos that the detections were made from."
            )
        yield picture


def _pixels(picture: Bytes, mask: str | None, box: Floats) -> Bytes:
    """Return (P, 3) pixels of a mask, or of the middle half of a box."""
    if mask is None:
        left, top = np.maximum(box[:2] + box[2:] / 4, 0).astype(int)
        right, bottom = np.maximum(box[:2] + box[2:] * 3 / 4 + 1, 0).astype(int)
        pixels = picture[top:bottom, left:right].reshape(-1, 3)
    else:
        inside, (left, top) = masks.decode_crop(mask)
        crop = picture[top : top + inside.shape[0], left : left + inside.shape[1]]
        pixels = crop[inside[: crop.shape[0], : crop.shape[1]]]
    return pixels[:: 1 + len(pixels) // _MOST_PIXELS]


def _yellow(pixels: Bytes) -> float:
    hue, saturation, brightness = _hsv(pixels).T
    vivid = (saturation > _LEAST_SATURATION) & (brightness > _LEAST_BRIGHTNESS)
    return float(np.mean(vivid & (hue >= _YELLOW_HUES[0]) & (hue <= _YELLOW_HUES[1])))


def _hsv(colours: Bytes | Floats) -> Floats:
    """Return (P, 3) hue in degrees, and saturation and brightness from 0 to 1."""
    import cv2

    if not len(colours):
        return np.zeros((0, 3))
    return np.asarray(cv2.cvtColor(colours[None].astype(np.float32) / 255, cv2.COLOR_RGB2HSV)[0])
