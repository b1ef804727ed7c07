"""Camera motion between two frames: phase correlation, Lucas-Kanade flow and RANSAC."""

from dataclasses import dataclass

import cv2
import numpy as np

from phenomot.data.arrays import Bools, Bytes, Floats, Floats32
from phenomot.media.pictures import Picture
from phenomot.vision.resize import grey_within

_SIDE = 400
_FEWEST = 10  # points that must agree
_FEWEST_EDGES = 50  # pixels
_STILL = 0.3  # pixels of a sketch


@dataclass(frozen=True)
class Sketch:
    """A small grey copy of a frame, and how many of the frame's pixels one of its own spans."""

    grey: Bytes
    zoom: float

    @classmethod
    def of(cls, frame: Bytes | Picture) -> "Sketch":
        """Sketch a frame, which may be (H, W, 3) RGB."""
        picture = frame if isinstance(frame, Picture) else Picture.of(frame)
        grey = grey_within(picture, _SIDE)
        return cls(grey, picture.size[0] / grey.shape[1])

    @property
    def blank(self) -> bool:
        """Whether it shows nothing at all, as when the light is out."""
        darkest, brightest = cv2.minMaxLoc(self.grey)[:2]
        return brightest - darkest < 8


def register(before: Bytes, after: Bytes) -> Floats | None:
    """Return the (2, 3) affine map that takes one RGB frame to the next; None if none is found."""
    guess = guess_motion(Sketch.of(before), Sketch.of(after), np.zeros((0, 4)))[0]
    return guess if np.isfinite(guess).all() else None


def guess_motion(before: Sketch, after: Sketch, boxes: Floats) -> Floats:
    """Return (2, 2, 3) affine maps to the later frame: of the scene, and of its (N, 4) boxes.

    The second is for objects that are nearer than the scene behind them, and so move more. It is
    given only if the camera moves. NaN stands for no answer.
    """
    guesses = np.full((2, 2, 3), np.nan)
    if before.grey.shape != after.grey.shape or min(after.grey.shape) < 16:
        return guesses
    if before.blank or after.blank:
        return guesses
    edges, kept, changed = _stillness(before.grey, after.grey, boxes / after.zoom)
    if kept > 0.7 * max(edges, _FEWEST_EDGES):
        guesses[0] = np.eye(2, 3)
        return guesses
    if len(boxes) and edges < _FEWEST_EDGES and not changed:  # a bare floor has nothing to follow
        return guesses
    ends, starts = _flow(after.grey, before.grey)
    starts, ends = (starts + 0.5) * after.zoom, (ends + 0.5) * after.zoom
    low, high = boxes[:, None, :2], boxes[:, None, :2] + boxes[:, None, 2:]
    inside: Bools = np.asarray(((ends >= low) & (ends <= high)).all(2).any(0))
    # Points that huddle together are one thing on a plain floor, and say nothing of the camera.
    wide = 0.1 * min(after.grey.shape) * after.zoom
    guesses[0] = _fit(starts[~inside], ends[~inside], after.zoom, wide)
    if not travel(guesses[0], after) < _STILL * after.zoom:
        guesses[1] = _fit(starts[inside], ends[inside], after.zoom, 0)
    return guesses


def travel(affine: Floats, sketch: Sketch) -> float:
    """Return the farthest that a (2, 3) map moves a corner of the frame, in its pixels."""
    height, width = np.multiply(sketch.grey.shape, sketch.zoom)
    corners = np.array([[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]])
    return float(np.hypot(*((affine - np.eye(2, 3)) @ corners)).max())


def _stillness(before: Bytes, after: Bytes, boxes: Floats) -> tuple[int, int, int]:
    """Count the pixels away from (N, 4) boxes that are edges, edges as before, and changed.

    Most edges being where they were spares a fixed camera the search.
    """
    edges = cv2.absdiff(after[1:, 1:], after[:-1, :-1])
    change = cv2.absdiff(after[1:, 1:], before[1:, 1:])
    for x, y, width, height in boxes.tolist():
        margin = 2 + 0.3 * max(width, height)  # for where it was, and for its tail or shadow
        rows = slice(max(int(y - margin), 0), max(int(y + height + margin), 0))
        columns = slice(max(int(x - margin), 0), max(int(x + width + margin), 0))
        edges[rows, columns] = change[rows, columns] = 0
    strong = edges > 12
    kept = strong & (change <= cv2.convertScaleAbs(edges, alpha=0.2, beta=-0.55))
    return (
        int(np.count_nonzero(strong)),
        int(np.count_nonzero(kept)),
        int(np.count_nonzero(change > 12)),
    )


def _flow(first: Bytes, second: Bytes) -> tuple[Floats32, Floats32]:
    """Return (P, 2) corners of one picture, and where each is in the other."""
    corners = cv2.goodFeaturesToTrack(first, 200, 0.01, 8)
    if corners is None:
        return np.zeros((0, 2), np.float32), np.zeros((0, 2), np.float32)
    # Flow follows only small steps, so it starts from the shift of the whole picture.
    halves = [cv2.pyrDown(grey).astype(np.float32) for grey in (first, second)]
    window = cv2.createHanningWindow(halves[0].shape[::-1], cv2.CV_32F)
    shift, strength = cv2.phaseCorrelate(halves[0], halves[1], window)
    start = corners + np.array(shift if strength > 0.1 else (0, 0), np.float32) * 2
    moved, followed, _ = cv2.calcOpticalFlowPyrLK(
        first, second, corners, start, winSize=(13, 13), flags=cv2.OPTFLOW_USE_INITIAL_FLOW
    )
    kept = followed.ravel() > 0
    return corners.reshape(-1, 2)[kept].astype(np.float32), moved.reshape(-1, 2)[kept].astype(
        np.float32
    )


def _fit(starts: Floats32, ends: Floats32, zoom: float, spread: float) -> Floats:
    """Return the map that enough points agree on, if they are spread this widely; else NaN."""
    if len(starts) >= _FEWEST:
        affine, agree = cv2.estimateAffinePartial2D(starts, ends, ransacReprojThreshold=1.5 * zoom)
        agreed = starts[agree.ravel() > 0] if affine is not None else starts[:0]
        if len(agreed) >= max(_FEWEST, 0.25 * len(starts)) and agreed.std(0).max() >= spread:
            return np.asarray(affine, np.float64)
    return np.full((2, 3), np.nan)
