"""Frames from a video, with the times that the file gives them.

The packets are listed once, without decoding. A frame is then known by its time stamp, so a seek
gives the very frame that reading from the start does, and a lost frame shifts no other.
"""

import warnings
from array import array
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, Self

import av
import numpy as np
from av.codec.hwaccel import HWAccel
from av.container import InputContainer
from numpy.typing import NDArray

from phenomot.cores import cores
from phenomot.data.arrays import Floats, Ints
from phenomot.data.clock import Clock
from phenomot.errors import InputError, PhenomotWarning
from phenomot.media.decoding import accelerator, planar_picture, quarter_turns, values_of
from phenomot.media.frames import Frames, UnreadableError, evenly, stamp_of
from phenomot.media.pictures import Picture

# Each decoding thread holds frames of its own, which adds up at 4K.
_MOST_THREADS = 4
_NO_TIMESTAMPS = 0x80  # FFmpeg's AVFMT_NOTIMESTAMPS
_WORTH_A_DEVICE = 2000  # frames from which trying a hardware decoder pays
_PROBE = 32  # packets that show whether fields are stored apart


@dataclass(frozen=True)
class _Index:
    """Where the frames of a video are.

    Attributes:
        seconds: (T,) time of each frame; None if the file has no rate.
        stamps: (T,) rising time stamps; None if frames can only be counted from the start.
        keys: Positions of the frames at which decoding can start.
        cut: Whether the file ends before its header says it does.
        pixel_aspect: A pixel's width over its height, in the upright frame.
    """

    count: int
    seconds: Floats | None
    stamps: Ints | None
    keys: Ints
    cut: bool
    pixel_aspect: float
    codec: str


class Video(Frames):
    """The frames of a video file, numbered from 1 and turned upright as its player would."""

    def __init__(self, path: Path) -> None:
        self._stamp = stamp_of(path)
        self._index = index = _index_of(path, self._stamp)
        super().__init__(path, Clock(np.arange(1, index.count + 1), index.seconds))
        self.pixel_aspect = index.pixel_aspect
        self._container: InputContainer | None = None
        self._decoded: Iterator[tuple[int, av.VideoFrame]] = iter(())
        self._held: tuple[int, av.VideoFrame | None] = (-1, None)
        self._wanted = -1
        self._threads: int | None = None
        if index.cut:
            warnings.warn(
                f"{path}: the video is cut off. Its first {index.count} frames are used.",
                PhenomotWarning,
                stacklevel=2,
            )

    def values(self, index: int) -> NDArray[Any]:
        return values_of(self._frame(index))

    def picture(self, index: int) -> Picture:
        return planar_picture(self._frame(index)) or super().picture(index)

    @property
    def entry_points(self) -> Ints:
        return self._index.keys

    def twin(self) -> Self:
        other = super().twin()
        other._container, other._decoded, other._held = None, iter(()), (-1, None)
        other._threads = 1  # twins decode side by side, which wastes less than threads in one
        return other

    def _frame(self, index: int) -> av.VideoFrame:
        key = int(np.searchsorted(self._index.keys, index, "right")) - 1
        ahead = key >= 0 and self._index.keys[key] > self._held[0] + 1
        back, self._wanted = index < self._wanted, index
        if self._container is None or back or ahead:
            self._start(key, index)
        while self._held[0] < index:
            self._advance()
        position, frame = self._held
        if position != index or frame is None or frame.is_corrupt:
            raise UnreadableError(f"{self.path}, frame {index + 1}: it cannot be decoded.")
        return frame

    def stamp(self, index: int) -> str:
        return f"{self._stamp}:{index}"

    def landmarks(self, count: int) -> Ints:
        keys = np.unique(self._index.keys)
        return keys[evenly(len(keys), count)] if 2 * len(keys) >= count else self.spread(count)

    def close(self) -> None:
        self._decoded, self._held = iter(()), (-1, None)
        if self._container:
            self._container.close()
            self._container = None

    def _advance(self) -> None:
        self._held = next(self._decoded, (len(self), None))

    def _start(self, key: int, index: int) -> None:
        """Start decoding at or before a frame. Some formats seek late, so the place is checked."""
        stamps = self._index.stamps
        for earlier in (key, key - 1, key - 3):
            if stamps is None or earlier <= 0:
                break
            container = self._container or self._open()
            try:
                container.seek(int(stamps[self._index.keys[earlier]]), stream=_stream(container))
            except av.FFmpegError:
                break
            self._decoded = self._decode(container, from_key=True)
            self._advance()
            if self._held[0] <= index:
                return
        self.close()
        self._decoded = self._decode(self._open(), from_key=False)

    def _open(self) -> InputContainer:
        long = len(self) >= _WORTH_A_DEVICE
        device = _device_for(self.path, self._stamp, self._index.codec) if long else None
        self._container = _opened(self.path, device)
        codec = _stream(self._container).codec_context
        codec.thread_type = "AUTO"
        codec.thread_count = self._threads or min(cores(), _MOST_THREADS)
        return self._container

    def _decode(
        self, container: InputContainer, from_key: bool
    ) -> Iterator[tuple[int, av.VideoFrame]]:
        stamps, count = self._index.stamps, 0
        for packet in _packets(container):
            if from_key and not packet.is_keyframe:
                continue
            from_key = False
            if stamps is not None and packet.pts is not None:
                # On the way to a frame, only those that others are predicted from matter.
                passed = packet.pts < stamps[self._wanted]
                _stream(container).codec_context.skip_frame = "NONREF" if passed else "DEFAULT"
            try:
                frames = _stream(container).decode(packet)
            except av.FFmpegError:
                count += 1
                continue
            for frame in frames:
                if stamps is None:
                    yield count, frame
                    count += 1
                elif frame.pts is not None:
                    position = int(np.searchsorted(stamps, frame.pts))
                    if position < len(stamps) and stamps[position] == frame.pts:
                        yield position, frame


@lru_cache(maxsize=4)
def _device_for(path: Path, _stamp: str, codec: str) -> HWAccel | None:
    return accelerator(path, codec)


def _opened(path: Path, device: HWAccel | None = None) -> InputContainer:
    try:
        # A Path cannot be mistaken for an address, and a playlist may name only files.
        container = av.open(path, options={"protocol_whitelist": "file"}, hwaccel=device)
    except av.FFmpegError as error:
        raise InputError(
            f"{path}: this video cannot be opened ({error.strerror}). If the recording was cut "
            "off, its index may be missing: copy it again, or repair it first."
        ) from error
    if not container.streams.video:
        container.close()
        raise InputError(f"{path}: this file holds no video.")
    return container


def _stream(container: InputContainer) -> av.VideoStream:
    return container.streams.video[0]


def _packets(container: InputContainer) -> Iterator["av.Packet[Any]"]:
    """Yield packets up to the end, or to damage, and then the empty one that drains a decoder."""
    try:
        yield from container.demux(_stream(container))
    except av.FFmpegError:
        yield av.Packet()


@lru_cache(maxsize=4)
def _index_of(path: Path, _stamp: str) -> _Index:
    stamps, keys, durations = array("q"), array("q"), set()
    count = listed = 0
    broken = False
    with _opened(path) as container:
        stream = _stream(container)
        for packet in _packets(container):
            listed += bool(packet.size)
            if packet.size and not packet.is_discard:
                count, broken = count + 1, packet.is_corrupt
                durations.add(packet.duration)
                if packet.pts is not None:
                    stamps.append(packet.pts)
                    if packet.is_keyframe:
                        keys.append(packet.pts)
        if not count:
            raise InputError(f"{path}: this video holds no frames.")
        tick, rate = float(stream.time_base or 0), _stated_rate(container)
        first = _decoded(path, _PROBE)
        halves = any(2 * one in durations for one in durations if one)
        if first.interlaced and (halves or len(first.stamps) < min(count, _PROBE) - 2):
            # A packet may be one field, and only the decoder knows which two make a frame.
            whole = _decoded(path).stamps
            rate = float(stream.codec_context.framerate or rate * len(whole) / count)
            count, stamps = len(whole), array("q", [one for one in whole if one is not None])
        codec = stream.codec_context.name
        aspect = float(stream.sample_aspect_ratio or 1)
        aspect = 1 / aspect if first.turned else aspect
        rising = np.unique(np.asarray(stamps, np.int64))
        # AVI stamps packets in the order of decoding, which with B-frames is not that of showing.
        reordered = container.format.name == "avi" and stream.codec_context.has_b_frames
        if len(rising) < count or reordered or not tick:
            seconds = np.arange(count) / rate if rate else None
            cut = broken or listed < stream.frames - 2
            return _Index(count, seconds, None, np.zeros(1, np.int64), cut, aspect, codec)
        seconds = (rising - rising[0]) * tick
        starts = np.searchsorted(rising, np.intersect1d(keys, rising))
        if _is_bare(container) and not rate:  # FFmpeg has made up these stamps
            return _Index(count, None, rising, starts, broken, aspect, codec)
        cut = broken or _ends_early(container, listed, seconds)
        return _Index(count, seconds, rising, starts, cut, aspect, codec)


def _is_bare(container: InputContainer) -> bool:
    """Return whether a file is only coded frames, with no container that could say their times."""
    kind = container.format
    timeless = kind.flags & _NO_TIMESTAMPS
    return bool(timeless) or kind.name.endswith("_pipe") or kind.name == "image2"


def _stated_rate(container: InputContainer) -> float:
    """Return frames per second; 0 if the file does not say, where FFmpeg would assume 25."""
    stream = _stream(container)
    rate = stream.codec_context.framerate if _is_bare(container) else stream.guessed_rate
    return float(rate or 0)


class _Decoded(NamedTuple):
    """The time stamps of some frames, and whether they are interlaced, or turned by a quarter."""

    stamps: list[int | None]
    interlaced: bool
    turned: bool


def _decoded(path: Path, packets: int | None = None) -> _Decoded:
    """Decode a video's first packets, or all. A progressive frame says all there is to know."""
    stamps, interlaced, turned = [], False, False
    with _opened(path) as container:
        stream = _stream(container)
        some = islice((packet for packet in _packets(container) if packet.size), packets)
        for packet in chain(some, [None]):
            with suppress(av.FFmpegError):
                for frame in stream.decode(packet):
                    stamps.append(frame.pts)
                    interlaced |= frame.interlaced_frame
                    turned = quarter_turns(frame) % 2 == 1
            if packets and stamps and not interlaced:
                break
    return _Decoded(stamps, interlaced, turned)


def _ends_early(container: InputContainer, listed: int, seconds: Floats) -> bool:
    """Return whether the header promises more than the packets that were found."""
    stream = _stream(container)
    if stream.frames and listed >= stream.frames:
        return False
    if stream.frames and container.format.name == "avi":  # its count includes dropped frames
        return bool(seconds[-1] < (stream.frames - 3) * float(stream.time_base or 0))
    if stream.duration and stream.time_base:
        promised = float(stream.duration * stream.time_base)
    else:
        # Without a length of its own, the picture may honestly end before the sound does.
        promised = (container.duration or 0) / av.time_base - bool(container.streams.audio)
    return bool(promised > seconds[-1] + 3 * np.diff(seconds).max(initial=0.0) + 0.1)
