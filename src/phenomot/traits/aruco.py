"""Finding a printed ArUco marker, and the plane that it lies in."""

import cv2
import numpy as np

from phenomot.data.arrays import Bytes, Floats

# The smaller dictionaries of each grid are the start of these.
_DICTIONARIES = (
    cv2.aruco.DICT_4X4_1000,
    cv2.aruco.DICT_5X5_1000,
    cv2.aruco.DICT_6X6_1000,
    cv2.aruco.DICT_7X7_1000,
    cv2.aruco.DICT_ARUCO_ORIGINAL,
    cv2.aruco.DICT_APRILTAG_36h11,
)
_SQUARE = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])
# Corners this near to a square, in pixels, show no tilt. Their error would grow across the frame.
_SQUARE_ENOUGH = 0.25
SHORTEST_SIDE = 24  # pixels
_FLATTEST = 0.35  # area over the square of the longest side: a tilt of about 70 degrees


def find_marker(image: Bytes) -> Floats | None:
    """Return the (4, 2) corners of the largest marker, clockwise, in pixels; None if none."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image
    settings = cv2.aruco.DetectorParameters()
    # By default, the edge of a closely cut label hides the marker that is printed on it.
    settings.minMarkerDistanceRate = 0.03
    found = [
        corners[0]
        for name in _DICTIONARIES
        for corners in cv2.aruco.ArucoDetector(
            cv2.aruco.getPredefinedDictionary(name), settings
        ).detectMarkers(grey)[0]
        if _plausible(corners[0])
    ]
    if not found:
        return None
    corners: Floats = np.asarray(max(found, key=cv2.contourArea), np.float64)
    for _ in range(2):
        corners = _sharpened(np.asarray(grey, np.float32), corners)
    return corners + 0.5  # OpenCV counts from a pixel's middle


def rectifying(corners: Floats, side_mm: float) -> Floats | None:
    """Return the homography that makes a marker square; None if the camera faces it squarely.

    The millimetre axes keep the image's directions at the marker, however the marker is turned.
    """
    middle = corners.mean(axis=0)
    seen, square = (corners - middle) @ [1, 1j], _SQUARE @ [1, 1j]
    turn = np.vdot(square, seen) / np.vdot(square, square)
    if np.abs(seen - turn * square).max() < _SQUARE_ENOUGH:
        return None
    flat = (square * turn + middle @ [1, 1j]) * side_mm / abs(turn)
    target = np.column_stack([flat.real, flat.imag])
    matrix = cv2.getPerspectiveTransform(corners.astype(np.float32), target.astype(np.float32))
    return np.asarray(matrix / (matrix[2] @ [*middle, 1]), np.float64)


def _plausible(corners: cv2.typing.MatLike) -> bool:
    """Specks of soil and slivers of shadow can read as a code, but are small or not square."""
    sides = np.linalg.norm(corners - np.roll(corners, 1, axis=0), axis=1)
    squat = cv2.contourArea(corners) > _FLATTEST * sides.max() ** 2
    return bool(squat and sides.min() >= SHORTEST_SIDE)


def _sharpened(grey: cv2.typing.MatLike, corners: Floats) -> Floats:
    """Fit a line along each whole side, which is far steadier than the pixels at a corner."""
    lines = []
    for start, end in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        length = np.linalg.norm(end - start)
        outward = np.array([end[1] - start[1], start[0] - end[0]]) / length
        along = start + np.linspace(0.1, 0.9, 60)[:, None] * (end - start)
        # The black border is at least a ninth of the side wide.
        across = np.linspace(-1, 1, 41) * np.clip(length / 14, 2, 6)
        probes = (along[:, None] + across[:, None] * outward).astype(np.float32)
        light = cv2.remap(grey, probes[..., 0], probes[..., 1], cv2.INTER_LINEAR)
        rise = np.maximum(np.diff(light, axis=1), 0) ** 2 + 1e-9
        offset = rise @ ((across[1:] + across[:-1]) / 2) / rise.sum(axis=1)
        edge = (along + offset[:, None] * outward).astype(np.float32)
        dx, dy, x, y = cv2.fitLine(edge, cv2.DIST_HUBER, 0, 0.001, 0.001).ravel().tolist()
        lines.append([dy, -dx, dx * y - dy * x])
    meeting = np.cross(np.roll(lines, 1, axis=0), lines)
    return np.asarray(meeting[:, :2] / meeting[:, 2:], np.float64)
