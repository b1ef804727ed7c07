"""Homographies on complex numbers: compose and invert them, and warp points between frames."""

from phenomot.matching.jit import Record, Records, inline
from phenomot.matching.numerics import norm2

#: z -> (rotation * z + shear * conj(z) + shift) / (1 + Re(conj(perspective) * z)).
Homography = tuple[complex, complex, complex, complex]
_MIN_DEPTH = 0.1  # least divisor, so that what has left the view for good stays finite


@inline
def _depth(perspective: complex, point: complex) -> float:
    return max(1 + perspective.real * point.real + perspective.imag * point.imag, _MIN_DEPTH)


@inline
def motion_into(frame: Record) -> Homography:
    """Return the camera motion into a frame from the one before."""
    return frame.rotation, frame.shear, frame.shift, frame.perspective


@inline
def motion_between(frames: Records, start: int, stop: int) -> Homography:
    """Return the camera motion from frame `start` to frame `stop`, forward or back in time.

    Steps are multiplied out afresh: one running product would lose all precision on a long flight.
    """
    if frames[start].motion_count == frames[stop].motion_count:
        return 1 + 0j, 0j, 0j, 0j
    warp = motion_into(frames[min(start, stop) + 1])
    for t in range(min(start, stop) + 2, max(start, stop) + 1):
        warp = compose(warp, motion_into(frames[t]))
    return _inverse(warp) if stop < start else warp


@inline
def compose(first: Homography, second: Homography) -> Homography:
    """Return the homography that applies `first`, and then `second`."""
    (rotation, shear, shift, perspective), (p, q, r, s) = first, second
    scale = 1 / _depth(s, shift)
    return (
        (p * rotation + q * shear.conjugate() + r * perspective.conjugate() * 0.5) * scale,
        (p * shear + q * rotation.conjugate() + r * perspective * 0.5) * scale,
        (p * shift + q * shift.conjugate() + r) * scale,
        (s * rotation.conjugate() + s.conjugate() * shear + perspective) * scale,
    )


@inline
def _inverse(warp: Homography) -> Homography:
    # Less its shift, a warp is a linear map behind a perspective, and each is easily undone.
    rotation, shear, shift, perspective = warp
    rotation = rotation - shift * perspective.conjugate() * 0.5
    shear = shear - shift * perspective * 0.5
    scale = 1 / max(norm2(rotation) - norm2(shear), 1e-9)
    rotation, shear = rotation.conjugate() * scale, -shear * scale
    affine = rotation, shear, -(rotation * shift + shear * shift.conjugate()), 0j
    return compose(affine, (1 + 0j, 0j, 0j, -perspective))


@inline
def warp_point(warp: Homography, point: complex) -> complex:
    """Return where a point goes."""
    affine = warp[0] * point + warp[1] * point.conjugate() + warp[2]
    return affine * (1 / _depth(warp[3], point)) if warp[3] else affine


@inline
def area_scale(warp: Homography, point: complex) -> float:
    """Return the factor by which areas grow around a point."""
    rotation, shear, _, perspective = warp
    half = warp_point(warp, point) * 0.5
    area = norm2(rotation - half * perspective.conjugate()) - norm2(shear - half * perspective)
    return area / _depth(perspective, point) ** 2


@inline
def rotation_sin2(warp: Homography) -> float:
    """Return the squared sine of the warp's angle: 0 keeps a box's aspect, and 1 reverses it."""
    return warp[0].imag ** 2 / (norm2(warp[0]) + 1e-12)


@inline
def edge_distance(point: complex, low: complex, high: complex) -> float:
    """Return how many pixels a point lies past the nearest edge of a view; below 0 inside."""
    return max(
        max(low.real - point.real, point.real - high.real),
        max(low.imag - point.imag, point.imag - high.imag),
    )
