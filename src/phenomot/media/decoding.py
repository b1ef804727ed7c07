"""What a video's decoder gives, as values or as a picture, and which device does the decoding."""

import time
from functools import cache, partial
from itertools import islice, product
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.codec.hwaccel import HWAccel, hwdevices_available
from numpy.typing import NDArray

from phenomot.data.arrays import Bytes, Floats
from phenomot.media.frames import to_rgb
from phenomot.media.pictures import Picture, Planes

_PLANAR = {f"yuv{full}{sampling}p" for full in ("", "j") for sampling in (420, 422, 444)}
_FULL_RANGE = 2  # FFmpeg's AVCOL_RANGE_JPEG
_DEVICES = ("cuda", "videotoolbox", "d3d11va", "vaapi")
_TRIAL = 30  # frames on which a device is compared with the processor
#: Only standards that define every bit of the decoded picture.
_EXACT = ("h264", "hevc", "vp9")


def values_of(frame: av.VideoFrame) -> NDArray[Any]:
    """Return a frame upright, as (H, W, 3) RGB, or as (H, W) if it is deep grey."""
    plain = frame
    if frame.format.name == "nv12":  # from a device; FFmpeg would round its colours another way
        plain = frame.reformat(format="yuv420p")
    deep_grey = frame.format.name.startswith("gray1")
    values = plain.reformat(format="gray16le" if deep_grey else "rgb24").to_ndarray()
    return np.rot90(
        _deinterlaced(values) if frame.interlaced_frame else values, quarter_turns(frame)
    )


def planar_picture(frame: av.VideoFrame) -> Picture | None:
    """Return a frame on its own planes, without a copy; None unless it is plain 8-bit Y'CbCr."""
    name = frame.format.name
    if frame.interlaced_frame or (name not in _PLANAR and name != "nv12"):
        return None
    if frame.planes[0].line_size < 0:  # stored from the bottom up
        return None
    full = name.startswith("yuvj") or frame.color_range == _FULL_RANGE
    luma, blue, red = _planes(frame)
    planes = Planes(luma, blue, red, _matrix(int(frame.colorspace), full), quarter_turns(frame))
    size = (frame.height, frame.width) if planes.turns % 2 else (frame.width, frame.height)
    return Picture(size, lambda: to_rgb(values_of(frame)), planes)


def accelerator(path: Path, codec: str) -> HWAccel | None:
    """Return a device that decodes a video's first frames sooner than the processor, and alike."""
    if codec not in _EXACT:
        return None
    usual = cache(partial(_trial, path, None))
    for name in _DEVICES:
        device = HWAccel(name, allow_software_fallback=False)
        if name in hwdevices_available() and (own := _trial(path, device)) and (soft := usual()):
            same = len(own[1]) == len(soft[1]) and all(map(np.array_equal, own[1], soft[1]))
            if same and own[0] < soft[0]:
                return device
    return None


def _trial(path: Path, device: HWAccel | None) -> tuple[float, list[Bytes]] | None:
    """Return the seconds that the first frames take, and their planes; None if they fail."""
    try:
        with av.open(path, options={"protocol_whitelist": "file"}, hwaccel=device) as container:
            container.streams.video[0].codec_context.thread_type = "AUTO"
            frames = container.decode(video=0)
            next(frames)  # setting a device up takes time only once
            start = time.perf_counter()
            some = list(islice(frames, _TRIAL))
            seconds = time.perf_counter() - start
    except (av.FFmpegError, RuntimeError, StopIteration):
        return None
    if not some or not all(map(planar_picture, some)):
        return None
    return seconds, [plane for frame in some for plane in _planes(frame)]


def _planes(frame: av.VideoFrame) -> list[Bytes]:
    """Return views of a frame's luma, blue and red. NV12 keeps the last two interleaved."""
    planes: list[Any] = list(frame.planes)
    rows = [np.frombuffer(one, np.uint8).reshape(-1, one.line_size) for one in planes]
    if len(rows) == 2:
        rows[1:] = rows[1][:, 0::2], rows[1][:, 1::2]
    sizes = *planes, planes[-1]
    return [one[: size.height, : size.width] for one, size in zip(rows, sizes, strict=False)]


@cache
def _matrix(colourspace: int, full: bool) -> Floats:
    """Return the (3, 4) map from Y'CbCr to RGB, fitted to how FFmpeg converts some colours."""
    colours = np.array(list(product(range(90, 170, 10), *[range(100, 156, 7)] * 2)), np.uint8)
    probe = av.VideoFrame.from_ndarray(colours.T.reshape(3, 16, 32).copy(), "yuv444p")
    probe.colorspace, probe.color_range = colourspace, _FULL_RANGE if full else 1
    given = np.column_stack([colours, np.ones(len(colours))])
    return np.asarray(np.linalg.lstsq(given, values_of(probe).reshape(-1, 3))[0].T)


def quarter_turns(frame: av.VideoFrame) -> int:
    """Return the quarter turns anticlockwise that make a frame upright."""
    return round(frame.rotation / 90)


def _deinterlaced(values: NDArray[Any]) -> NDArray[Any]:
    """Take out the combs of moving things, by a vertical median of every second line."""
    above, below, mended = values[:-2:2], values[2::2], values.copy()
    mended[1:-1:2] = values[1:-1:2].clip(np.minimum(above, below), np.maximum(above, below))
    return mended
