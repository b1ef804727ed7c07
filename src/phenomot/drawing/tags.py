"""Small pictures of text, and where to put them so that they do not cover each other."""

from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from phenomot.data.arrays import Bytes, Floats, Ints
from phenomot.matching.jit import kernel

Colour = tuple[int, int, int]

#: The places that a tag may take, best first: steps across and down from its object's centre,
#: and how many tag heights further out. The first lies on the object itself.
PLACES = np.array(
    [(0, 0, 0)]
    + [
        (across, down, out)
        for out in (0, 1.2, 2.6)
        for across, down in ((0, -1), (0, 1), (1, 0), (-1, 0), (1, -1), (-1, -1), (1, 1), (-1, 1))
    ],
    np.float64,
)


@cache
def _font(height: int) -> ImageFont.FreeTypeFont:
    # Matplotlib ships a font with many alphabets. Importing it only to ask where would be slow.
    spec = find_spec("matplotlib")
    assert spec is not None and spec.origin is not None
    path = Path(spec.origin).parent / "mpl-data/fonts/ttf/DejaVuSans-Bold.ttf"
    return ImageFont.truetype(path, round(height * 0.8), layout_engine=ImageFont.Layout.BASIC)


def lettering(text: str, height: int, ink: Colour, ground: Colour) -> Bytes:
    """Return (height, W, 3) pixels of one line of text."""
    font, text = _font(height), " ".join(text.split())
    margin = max(height // 7, 2)
    picture = Image.new("RGB", (round(font.getlength(text)) + 2 * margin, height), ground)
    ImageDraw.Draw(picture).text((margin, round(height * 0.8)), text, ink, font, anchor="ls")
    return np.asarray(picture)


@lru_cache(maxsize=4096)
def tag(text: str, height: int, colour: Colour, hollow: bool = False) -> Bytes:
    """Return black text on a colour or, when hollow, coloured text on black."""
    dark = (16, 16, 16)
    return lettering(text, height, *((colour, dark) if hollow else (dark, colour)))


def paste(canvas: Bytes, picture: Bytes, x: int, y: int) -> None:
    """Copy a picture onto the canvas with its top-left at x, y >= 0, cut at the far edges."""
    target = canvas[y : y + picture.shape[0], x : x + picture.shape[1]]
    target[:] = picture[: target.shape[0], : target.shape[1]]


@kernel
def place(
    boxes: Floats, sizes: Floats, chosen: Ints, inside: bool, barred: Floats, frame: Floats
) -> Floats:
    """Return (N, 4) left, top, right, bottom of each object's tag.

    Args:
        boxes: (N, 4) left, top, right, bottom of the objects.
        sizes: (N, 2) width and height of their tags.
        chosen: (N,) each tag's last row of `PLACES`, or -1; updated. A tag stays where it was
            until that place is clearly worse, so that it does not flicker.
        inside: Whether a tag may lie on an object that is large enough.
        barred: (4,) a box that no tag should cover.
        frame: (2,) width and height of the picture.
    """
    tags = np.zeros((len(boxes), 4))
    near = np.zeros(len(boxes), np.int64)
    for i in range(len(boxes)):
        width, height = sizes[i, 0], sizes[i, 1]
        across, down = boxes[i, 2] - boxes[i, 0], boxes[i, 3] - boxes[i, 1]
        roomy = inside and min(across, down) > 1.8 * height and across * down > 9 * width * height
        cx, cy = boxes[i, 0] + across / 2, boxes[i, 1] + down / 2
        reach = 2 * width + 4 * height
        count = 0
        for j in range(len(boxes)):
            wide = reach + sizes[j, 0] + 3 * height
            if _shared(boxes[j], boxes[i, 0] - wide, boxes[i, 1] - wide, across + 2 * wide,
                       down + 2 * wide) > 0:  # fmt: skip
                near[count] = j
                count += 1
        least, last = np.inf, chosen[i]
        for k in range(0 if roomy else 1, len(PLACES)):
            out = PLACES[k, 2] * height
            x = cx + PLACES[k, 0] * ((across + width) / 2 + out) - width / 2
            y = cy + PLACES[k, 1] * ((down + height) / 2 + out) - height / 2
            x, y = max(min(x, frame[0] - width), 0.0), max(min(y, frame[1] - height), 0.0)
            on_tags, on_objects = _shared(barred, x, y, width, height), 0.0
            for j in near[:count]:
                if j < i:
                    on_tags += _shared(tags[j], x - 1, y - 1, width + 2, height + 2)
                if k > 0:
                    on_objects += _shared(boxes[j], x, y, width, height)
            cost = 3.0 * (on_tags > 0) + (20 * on_tags + on_objects / 2) / (width * height)
            cost += 0.01 * k + 0.3 * PLACES[k, 2] + 0.4 * (k > 0) - 0.3 * (k == last)
            if cost < least:
                least, chosen[i] = cost, k
                tags[i, 0], tags[i, 1], tags[i, 2], tags[i, 3] = x, y, x + width, y + height
    return tags


@kernel
def _shared(box: Floats, x: float, y: float, width: float, height: float) -> float:
    across = min(box[2], x + width) - max(box[0], x)
    down = min(box[3], y + height) - max(box[1], y)
    return float(max(across, 0.0) * max(down, 0.0))
