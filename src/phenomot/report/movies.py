"""Writing pictures as they come, each at its own time, to MP4 or GIF."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace
from PIL import Image

from phenomot.data.arrays import Bytes, Floats
from phenomot.report.colours import TRACK_COLOURS, track_rgb

_MP4_TICK = Fraction(1, 90_000)
_GIF_TICK = Fraction(1, 100)
#: Browsers slow down a GIF whose frames come much faster than this, in seconds.
GIF_STEP = 0.04


def write_mp4(path: Path, pictures: Iterable[Bytes], times: Floats, size: tuple[int, int]) -> None:
    """Write H.264 that any player opens. `times` is (T + 1,): when each picture starts or ends."""
    with av.open(path.absolute(), "w", "mp4", options={"movflags": "+faststart"}) as movie:
        rate = Fraction(1 / float(np.median(np.diff(times)))).limit_denominator(1001)
        stream = movie.add_stream("libx264", rate, {"preset": "ultrafast", "crf": "22"})
        stream.pix_fmt, stream.thread_type = "yuv420p", "FRAME"
        # OpenCV converts by BT.601. Players assume BT.709 for large pictures unless told.
        stream.colorspace, stream.color_range = Colorspace.ITU601, ColorRange.MPEG
        planes = (cv2.cvtColor(picture, cv2.COLOR_RGB2YUV_I420) for picture in pictures)
        frames = (
            av.VideoFrame.from_numpy_buffer(np.asarray(p, np.uint8), "yuv420p") for p in planes
        )
        _encode(movie, stream, frames, times, size, _MP4_TICK)


def write_gif(
    path: Path, pictures: Iterable[Bytes], times: Floats, samples: Sequence[Bytes]
) -> None:
    """Write a looping GIF. One palette, from `samples`, keeps colours from flickering."""
    own = [level for track in range(len(TRACK_COLOURS)) for level in track_rgb(track)]
    scene = Image.fromarray(np.vstack(samples)[::2, ::2]).quantize(256 - len(TRACK_COLOURS))
    levels = (own + (scene.getpalette() or []) + [0] * 768)[:768]
    scene.putpalette(levels)
    palette = np.insert(np.array(levels, np.uint8).reshape(256, 3), 0, 255, axis=1)  # ARGB

    def indexed(picture: Bytes) -> av.VideoFrame:
        indices = Image.fromarray(picture).quantize(palette=scene, dither=Image.Dither.NONE)
        return av.VideoFrame.from_ndarray((np.asarray(indices), palette), "pal8")  # type: ignore[arg-type]

    with av.open(path.absolute(), "w", "gif") as movie:
        stream = movie.add_stream("gif")
        stream.pix_fmt, size = "pal8", (samples[0].shape[1], samples[0].shape[0])
        _encode(movie, stream, map(indexed, pictures), times, size, _GIF_TICK)


def _encode(
    movie: av.container.OutputContainer,
    stream: av.VideoStream,
    frames: Iterable[av.VideoFrame],
    times: Floats,
    size: tuple[int, int],
    tick: Fraction,
) -> None:
    stream.width, stream.height = size
    stream.time_base = stream.codec_context.time_base = tick
    count = np.arange(len(times))
    stamps = np.round(times / float(tick)).astype(np.int64)
    stamps = np.maximum.accumulate(stamps - count) + count  # no two on the same tick

    def mux(frame: av.VideoFrame | None) -> None:
        for packet in stream.encode(frame):
            at = int(np.searchsorted(stamps, packet.pts or 0))
            packet.duration = int(stamps[at + 1] - stamps[at])
            movie.mux(packet)

    for frame, stamp in zip(frames, stamps.tolist(), strict=False):
        frame.pts, frame.time_base = stamp, tick
        mux(frame)
    mux(None)
