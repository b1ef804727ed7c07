"""Tracks drawn over their frames, as an MP4, a GIF or a contact sheet, one frame at a time."""

import os
import warnings
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace
from PIL import Image

from phenomot.data import Clock, Detections
from phenomot.data.arrays import Bytes, Floats, Ints
from phenomot.drawing.colours import TRACK_COLOURS, track_rgb
from phenomot.drawing.overlay import Overlay, contact_sheet, view_of, wants_trails
from phenomot.errors import InputError, PhenomotWarning
from phenomot.formats import atomic
from phenomot.media import Frames, frames_of
from phenomot.media.frames import evenly
from phenomot.report.options import Drawing

Place = str | os.PathLike[str]

_KINDS = {".mp4": "mp4", ".gif": "gif", ".png": "sheet", ".jpg": "sheet", ".jpeg": "sheet"}
#: The least and greatest length of a picture's longer side, unless a width is given.
_SIDES = {"mp4": (720, 1920), "gif": (480, 720), "sheet": (480, 720)}
_TRAIL = 30

_MP4_TICK = Fraction(1, 90_000)
_GIF_TICK = Fraction(1, 100)
#: Browsers slow down a GIF whose frames come much faster than this, in seconds.
_GIF_STEP = 0.04


def render(
    tracks: Detections,
    path: Place,
    *,
    media: Place | None = None,
    progress: Callable[[int, int], None] | None = None,
    **options: Any,
) -> Path:
    """Draw tracks into an .mp4, a .gif, or a contact sheet (.png or .jpg), and return its path.

    Args:
        tracks: One sequence, with identities.
        path: The file to write, whole or not at all.
        media: The video or folder of photos, in place of the one that the table names.
        progress: Told how many frames are done, and of how many.
        **options: The fields of `Drawing`.
    """
    target, drawing = Path(path), Drawing(**options)
    if (kind := _KINDS.get(target.suffix.lower())) is None:
        raise InputError(f"{path}: end the name in .mp4, .gif, or .png or .jpg for a sheet.")
    _spare_originals(target, media, tracks.facts.media)
    indices = _chosen(tracks, drawing)
    frames = None if drawing.plain else _frames_if_there(tracks, media)
    with frames or nullcontext(), atomic.replacing(target) as draft:
        view = view_of(tracks, frames, drawing.width, _SIDES[kind])
        if (trail := drawing.trail) is None:
            trail = _TRAIL if wants_trails(tracks) else 0
        overlay = Overlay(
            tracks, view, trail=trail, labels=drawing.labels, rejected=drawing.rejected
        )
        times = _play_times(tracks.clock, indices, drawing.rate)
        if kind == "gif":
            kept = np.unique((times[:-1] / _GIF_STEP + 1e-6) // 1, return_index=True)[1]
            indices, times = indices[kept], times[[*kept, -1]]
        elif kind == "sheet":
            indices = indices[evenly(len(indices), drawing.tiles)]
        with closing(_pictures(overlay, frames, indices, progress)) as pictures:
            if kind == "mp4":
                write_mp4(draft, pictures, times, view.size)
            elif kind == "gif":
                samples = list(_pictures(overlay, frames, indices[evenly(len(indices), 4)], None))
                write_gif(draft, pictures, times, samples)
            else:
                sheet = contact_sheet(pictures, len(indices), view.size)
                sheet.save(draft, quality=90, subsampling=0)
    return target


def _frames_if_there(tracks: Detections, media: Place | None) -> Frames | None:
    """Open the frames of a table. If they have been moved since, warn and do without."""
    if media is None and tracks.facts.media and not Path(tracks.facts.media).exists():
        warnings.warn(
            f"{tracks.facts.media}: is no longer there, so the tracks are drawn on a plain ground.",
            PhenomotWarning,
            stacklevel=2,
        )
        return None
    return frames_of(tracks, None if media is None else Path(media))


def _spare_originals(target: Path, *sources: Place | None) -> None:
    for source in (Path(one).resolve() for one in sources if one):
        among_photos = (
            source in target.resolve().parents and _KINDS[target.suffix.lower()] == "sheet"
        )
        if target.resolve() == source or (among_photos and target.exists()):
            raise InputError(f"{target}: would replace original frames. Choose another name.")
        if among_photos and target.resolve().parent == source:
            raise InputError(f"{target}: would be taken for one of the photos. Put it elsewhere.")


def _chosen(tracks: Detections, drawing: Drawing) -> Ints:
    keys, (first, last) = tracks.clock.frames, drawing.span
    name = tracks.facts.name or "The sequence"
    if not len(keys):
        raise InputError(f"{name}: has no frames, so there is nothing to draw.")
    if len(tracks) and not tracks.track_count and tracks.rows["status"].null_count() == len(tracks):
        raise InputError(f"{name}: has no identities. Run `phenomot track` on it first.")
    if not len(indices := np.flatnonzero((keys >= first) & (keys <= last))):
        raise InputError(
            f"{name}: --frames {drawing.frames} holds none of its frames, {keys[0]} to {keys[-1]}."
        )
    return indices


def _play_times(clock: Clock, indices: Ints, rate: float | None) -> Floats:
    """Return (N + 1,) the second at which each frame is shown, and at which the last one ends."""
    if len(indices) == 1:
        return np.array([0, 1 / (rate or 1)])
    filmed = clock.seconds is not None and np.median(np.diff(clock.seconds)) <= 0.5
    if clock.seconds is not None and filmed and rate is None:
        steps = np.diff(clock.seconds[indices])
    else:
        steps = np.diff(clock.ticks()[indices]) / (rate or min(max(len(indices) / 10, 4), 30))
    # Uneven steps stay uneven, but nobody wants to watch a night's pause in the recording.
    usual = float(np.median(steps))
    return np.cumsum([0, *np.minimum(steps, max(5.0, usual)), usual])


def _pictures(
    overlay: Overlay,
    frames: Frames | None,
    indices: Ints,
    progress: Callable[[int, int], None] | None,
) -> Generator[Bytes, None, None]:
    """Draw each frame while the next is read. A damaged frame gets the plain ground."""
    read: Callable[[int], Bytes | None] = frames.read if frames else lambda _: None
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(read, int(indices[0]))
        for done, index in enumerate(indices.tolist(), 1):
            ground = coming.result()
            if done < len(indices):
                coming = reader.submit(read, int(indices[done]))
            yield overlay.draw(index, ground)
            if progress:
                progress(done, len(indices))


def write_mp4(path: Path, pictures: Iterable[Bytes], times: Floats, size: tuple[int, int]) -> None:
    """Write H.264 that any player opens. `times` is (T + 1,): when each picture starts or ends."""
    with av.open(path, "w", "mp4", options={"movflags": "+faststart"}) as movie:
        rate = Fraction(1 / float(np.median(np.diff(times)))).limit_denominator(1001)
        stream = movie.add_stream("libx264", rate, {"preset": "ultrafast", "crf": "22"})
        codec = stream.codec_context
        codec.pix_fmt, codec.thread_type = "yuv420p", "FRAME"
        # OpenCV converts by BT.601. Players assume BT.709 for large pictures unless told.
        codec.colorspace, codec.color_range = Colorspace.ITU601, ColorRange.MPEG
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
        return av.VideoFrame.from_ndarray((np.asarray(indices), palette), "pal8")

    with av.open(path, "w", "gif") as movie:
        stream = movie.add_stream("gif")
        stream.codec_context.pix_fmt = "pal8"
        size = samples[0].shape[1], samples[0].shape[0]
        _encode(movie, stream, map(indexed, pictures), times, size, _GIF_TICK)


def _encode(
    movie: av.container.OutputContainer,
    stream: av.VideoStream,
    frames: Iterable[av.VideoFrame],
    times: Floats,
    size: tuple[int, int],
    tick: Fraction,
) -> None:
    codec = stream.codec_context
    codec.width, codec.height = size
    stream.time_base = codec.time_base = tick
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
