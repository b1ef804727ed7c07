"""The camera's motion over the ground: keyframe odometry by Lucas-Kanade flow and RANSAC.

Objects are masked out, so a camera that follows them is not taken for a still one. Each frame is
registered with a keyframe rather than with the frame before, so a slow drift is seen, and errors
do not add up.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from hashlib import sha256
from pathlib import Path

import cv2
import numpy as np

from phenomot import media
from phenomot.data import Detections
from phenomot.data.arrays import Bools, Bytes, Floats, Floats32, Ints
from phenomot.media.frames import UnreadableError
from phenomot.vision.cache import Cache, key_of
from phenomot.vision.known import Known
from phenomot.vision.resize import grey_within

_VERSION = 4  # raise it when the same frames and boxes would give another motion
_SIDE = 640  # of the copy that is registered; lengths below are in its pixels
_PATCH = 15
_FEWEST = 8  # points that must agree
_ALIKE = 0.7  # correlation of a point's two patches, which sensor noise does not reach
_AGREE = 1.0  # how far a point may lie from where a map puts it
_STILL = 0.35  # a camera that seems to have moved less has not
_TREMOR = 1.5  # nor has one that never gets further than this from where it began
_WIDE = 0.1  # of the shorter side: points that huddle closer are one thing on a plain floor
_SIMPLER = 0.9  # share of the points that a shift must explain, to be taken over a turn and zoom
_WORN = 0.5  # share of a keyframe's points under which the next one is taken
_EDGE = 40  # of a Sobel filter: five levels a pixel
_SAMPLES = 24
_BRIDGED = 4  # steps over which a move is spread if the frames between are blurred


def ground_motion(
    detections: Detections, guesses: Floats | None = None, folder: Path | None = None
) -> Floats | None:
    """Return (T, 2, 3) affine maps of the ground from each frame's predecessor; NaN if unknown.

    None if the ground has no texture that could show motion.

    Args:
        detections: With `facts.media`. Their boxes hide the ground.
        guesses: (T, 2, 3) rough maps between neighbouring frames, which point to brief bumps.
    """
    if len(detections.clock) < 2 or (frames := media.frames_of(detections)) is None:
        return None
    stamps = [frames.stamp(index) for index in range(len(frames))]
    with frames, Cache(folder) as store:
        boxes = sha256(np.ascontiguousarray(detections.boxes).data).digest()
        key = key_of("ground", _VERSION, frames.signature, stamps, boxes)
        if (content := store.get(key)) is None:
            motion = _motion(frames, Known(detections), guesses, store)
            store.put(key, content := b"" if motion is None else motion.tobytes())
    return np.frombuffer(content).reshape(-1, 2, 3) if content else None


def keys_to_keep(frames: media.Frames) -> dict[int, str]:
    """Return the frames of a video whose `thumbnail` will be wanted, with its key in the cache.

    Keeping them during a pass spares the decoding that it takes to reach them again.
    """
    wanted = _samples(frames, None).tolist() if len(frames.entry_points) else []
    return {index: key_of("thumbnail", frames.signature, frames.stamp(index)) for index in wanted}


def thumbnail(picture: media.Picture) -> bytes:
    """Return the copy of a frame that is registered, as a PNG."""
    return cv2.imencode(".png", grey_within(picture, _SIDE))[1].tobytes()


def _motion(
    frames: media.Frames, known: Known, guesses: Floats | None, store: Cache
) -> Floats | None:
    kept = keys_to_keep(frames)

    def view(index: int) -> _View | None:
        if index in kept and (content := store.get(kept[index])):
            grey = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_GRAYSCALE)
        else:
            try:
                grey = grey_within(frames.picture(index), _SIDE)
            except UnreadableError:
                return None
        return _View.of(np.asarray(grey, np.float32), frames.size[0], known.at(index).boxes)

    # A few frames spare a still camera, or a plain floor, a second pass over all of them.
    samples = _samples(frames, guesses)
    views = [view(index) for index in samples.tolist()]
    starts = samples[samples < len(frames) - 1][:: 1 + len(samples) // 6].tolist()
    near = cache(lambda: np.array([_steps(map(view, (i, i + 1)))[1] for i in starts]))
    if _stays(views, near) or (_steps(views) == np.eye(2, 3)).all():
        return np.tile(np.eye(2, 3), (len(frames), 1, 1))
    if np.isnan(near()).any(axis=(1, 2)).all():
        return None
    steps = _steps(map(view, range(len(frames))))
    unknown = np.isnan(steps).any(axis=(1, 2))
    if unknown.any() and (steps[~unknown] == np.eye(2, 3)).all():
        return None  # nothing shows motion, and frames that cannot be judged are no sign of it
    return steps


def _stays(views: Sequence["_View | None"], near: Callable[[], Floats]) -> bool:
    """Return whether views lie where the first does, within the error of registering poor ground.

    Chained from keyframe to keyframe, such errors would add up to a drift that never was.

    Args:
        near: Gives the (N, 2, 3) maps between some neighbouring frames.
    """
    first, *others = views
    if first is None:
        return False
    fits = [other and _register(first, other, np.eye(3)) for other in others]
    middle = np.array([*np.divide(first.grey.shape[::-1], 2), 1])
    moves = [np.abs(fit[0] @ middle - middle).max() for fit in fits if fit]
    if max(moves, default=0) > _TREMOR:
        return False
    # On good ground, a view that cannot be placed lies elsewhere. On poor ground it says nothing.
    poor = np.median([fit[1] for fit in fits if fit] or 0) < _WORN
    if any(fits[-2:]) and (poor or len(moves) >= 0.7 * len(fits)):
        return True
    # Walls then tell; unless neighbouring frames show that they are a border which moves along.
    if not all(first.has_edges_of(other) for other in others if other):
        return False
    middle[:2] *= first.zoom
    return not (np.abs(near() @ middle - middle[:2]) > 2 * _STILL * first.zoom).any()


def _samples(frames: media.Frames, guesses: Floats | None) -> Ints:
    """Return frames from start to end, and those in which the picture seemed to jump most."""
    samples = [0, *frames.landmarks(_SAMPLES), len(frames) - 1]
    if guesses is not None:
        jumps = np.nan_to_num(np.abs(guesses[:, :, 2]).sum(axis=1))
        samples += [i for i in np.argsort(-jumps)[: _SAMPLES // 3] if jumps[i] > 1]
    return np.unique(samples)


@dataclass(frozen=True)
class _View:
    """A small copy of a frame: its `levels`, and their local contrast as `grey`.

    `ground` says where that shows, and `zoom` by how much the frame was shrunk.
    """

    levels: Floats32
    grey: Bytes
    ground: Bytes
    zoom: float

    @classmethod
    def of(cls, grey: Floats32, frame_width: int, boxes: Floats) -> "_View":
        zoom = frame_width / grey.shape[1]
        ground = np.full(grey.shape, 255, np.uint8)
        for x, y, width, height in (boxes / zoom).tolist():
            margin = _PATCH / 2 + 0.15 * max(width, height)  # for legs and shadows
            low, high = (x - margin, y - margin), (x + width + margin, y + height + margin)
            corners = np.clip([low, high], -1, _SIDE + 1).astype(int).tolist()
            cv2.rectangle(ground, corners[0], corners[1], 0, cv2.FILLED)
        # Local contrast makes a dim floor as good as a bright speck, under any lamp.
        levels = np.asarray(cv2.GaussianBlur(grey, (0, 0), 0.8), np.float32)
        detail = levels - cv2.blur(grey, (_PATCH, _PATCH))
        contrast = cv2.blur(np.abs(detail), (_PATCH, _PATCH)) + 1
        local = np.clip(128 + 32 * detail / contrast, 0, 255).astype(np.uint8)
        return cls(levels, local, ground, zoom)

    def has_edges_of(self, other: "_View") -> bool:
        """Return whether it has plain edges both across and down, which another view has too."""
        if self.levels.shape != other.levels.shape:
            return False
        shown = (self.ground > 0) & (other.ground > 0)
        for order in (0, 1), (1, 0):
            own, theirs = (cv2.Sobel(one.levels, cv2.CV_32F, *order) for one in (self, other))
            edges = shown & (np.abs(own) > _EDGE)
            kept = np.abs(own[edges] - theirs[edges]) < 0.4 * np.abs(own[edges])
            if kept.sum() < 0.8 * max(len(kept), 100):
                return False
        return True

    @cached_property
    def corners(self) -> Floats32:
        """(P, 2) points of the ground that can be followed."""
        found = cv2.goodFeaturesToTrack(self.grey, 150, 0.05, 10, mask=self.ground, blockSize=7)
        return np.zeros((0, 2), np.float32) if found is None else found[:, 0].astype(np.float32)

    def patches(self, points: Floats32) -> Floats32:
        """Return the (P, n) pixels around points, with zero mean and unit length."""
        across, down = np.mgrid[-5:6, -5:6].reshape(2, -1).astype(np.float32)
        at = points[:, :1] + across, points[:, 1:] + down
        values = cv2.remap(self.grey, *at, cv2.INTER_LINEAR).astype(np.float32)
        values -= values.mean(axis=1, keepdims=True)
        return np.asarray(values / (np.linalg.norm(values, axis=1, keepdims=True) + 1e-6))

    def shows(self, points: Floats32) -> Bools:
        """Return which (P, 2) points lie on its ground."""
        x, y = np.nan_to_num(points).round().astype(np.int64).T
        inside = (x >= 0) & (y >= 0) & (x < self.grey.shape[1]) & (y < self.grey.shape[0])
        return np.asarray(inside & (self.ground[y * inside, x * inside] > 0))


def _steps(views: Iterable[_View | None]) -> Floats:
    """Return the (T, 2, 3) map into each view from the one before, in the frames' pixels."""
    steps: list[Floats] = []
    key: _View | None = None
    before: _View | None = None
    pose = np.eye(3)  # from the keyframe to the last view that was placed
    placed = 0
    for index, view in enumerate(views):
        steps.append(np.full((2, 3), np.nan) if index else np.eye(2, 3))
        if view is None:
            continue
        key = key or view
        fit = _register(key, view, pose) if key is not view else None
        previous, before = before, view
        if not fit and previous and previous is not key:
            fit = _register(previous, view, fresh := np.eye(3))
            if fit:
                key, pose, placed = previous, fresh, index - 1
        if not fit:
            continue
        now, share = fit
        count = index - placed
        if now is pose:  # so it was still in any frames that could not be judged, too
            steps[placed + 1 :] = [np.eye(2, 3)] * count
        elif count <= _BRIDGED:
            poses = np.linspace(pose, now, count + 1)
            moves = poses[1:] @ np.linalg.inv(poses[:-1])
            steps[placed + 1 :] = [_in_frame(move, view.zoom) for move in moves]
        pose, placed = now, index
        if share < _WORN:
            key, pose = view, np.eye(3)
    return np.array(steps)


def _in_frame(step: Floats, zoom: float) -> Floats:
    """Return a (3, 3) map between views as a (2, 3) one between their frames."""
    to_frame = np.array([[zoom, 0, zoom / 2], [0, zoom, zoom / 2], [0, 0, 1]])
    return np.asarray((to_frame @ step @ np.linalg.inv(to_frame))[:2])


def _register(key: _View, view: _View, pose: Floats) -> tuple[Floats, float] | None:
    """Return the (3, 3) map from a keyframe to a view, and the share of its points that agree.

    The map is `pose` itself if that still holds.
    """
    if key.grey.shape != view.grey.shape or len(key.corners) < _FEWEST:
        return None
    guesses: tuple[Callable[[], Floats], ...] = lambda: pose, lambda: _shift(key, view)
    best = None
    for guess in guesses:
        fit = _fit(*_follow(key, view, guess()), pose, _WIDE * min(view.grey.shape))
        if fit and (best is None or fit[1] > best[1] * len(key.corners)):
            best = fit[0], fit[1] / len(key.corners)
        if best and best[1] >= _WORN:
            break
    return best


def _shift(key: _View, view: _View) -> Floats:
    """Return the shift of the whole ground, by phase correlation. Flow follows only small ones."""
    first, second = ((one.grey - np.float32(128)) * (one.ground > 0) for one in (key, view))
    (x, y), _ = cv2.phaseCorrelate(first, second)
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]])


def _follow(key: _View, view: _View, guess: Floats) -> tuple[Floats32, Floats32]:
    """Return the (P, 2) corners of a keyframe that are found again in a view, and where."""
    starts, flags = key.corners, cv2.OPTFLOW_USE_INITIAL_FLOW
    near = np.asarray(starts @ guess[:2, :2].T + guess[:2, 2], np.float32)
    moved, followed, _ = cv2.calcOpticalFlowPyrLK(
        key.grey, view.grey, starts, near, winSize=(_PATCH, _PATCH), maxLevel=1, flags=flags
    )
    ends = np.asarray(moved, np.float32)
    alike = (key.patches(starts) * view.patches(ends)).sum(axis=1) > _ALIKE
    kept = (followed.ravel() > 0) & alike & view.shows(ends)
    return starts[kept], ends[kept]


def _fit(starts: Floats32, ends: Floats32, pose: Floats, wide: float) -> tuple[Floats, int] | None:
    """Return the simplest map that most points agree on, and their number."""
    if len(starts) < _FEWEST:
        return None
    affine, inliers = cv2.estimateAffinePartial2D(starts, ends, ransacReprojThreshold=_AGREE)
    agree = inliers.ravel() > 0
    if affine is None or agree.sum() < max(_FEWEST, len(starts) / 2):
        return None
    starts, ends = starts[agree], ends[agree]
    if starts.std(axis=0).max() < wide:
        return None
    misses = ends - (starts @ pose[:2, :2].T + pose[:2, 2])
    shift = np.median(misses, axis=0)
    if np.mean(np.hypot(*(misses - shift).T) < _AGREE) < _SIMPLER:
        return np.vstack([affine, [0, 0, 1]]), len(starts)
    if np.hypot(*shift) < _STILL:
        return pose, len(starts)
    return pose + np.pad(shift[:, None], [(0, 1), (2, 0)]), len(starts)
