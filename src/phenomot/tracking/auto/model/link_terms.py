"""The link model's regressors, for a link between two tracklet ends."""

from phenomot.matching.jit import Record, Records, inline
from phenomot.matching.numerics import norm2
from phenomot.tracking.auto.motion.homography import (
    Homography,
    area_scale,
    motion_between,
    rotation_sin2,
    warp_point,
)
from phenomot.tracking.auto.motion.neighbour_motion import neighbour_move
from phenomot.tracking.link_model.terms import (
    POSITION,
    SHAPE,
    VELOCITY,
    LinkMotion,
    LinkShape,
    position_terms,
    shape_terms,
    shrink,
    variance_along,
)

_AT_EDGE = -0.6  # sizes past the edge of the view, from which a box may be cut off
# The terms of VELOCITY, which only a tracker that sees both sides of a link can have.
_FLOW, _OUTWARD, _MOMENTUM, _LAST_STEP, _LONG_RUN, _FAST_MOMENTUM = range(6)
_VARIANCES = 10
(
    _ANY_WAY, _ALONG_BODY, _ALONG_X, _ALONG_Y, _ALONG_HEADING, _BY_SPEED, _BY_ACCELERATION,
    _SHORT_HEAD, _ANY_SIZE, _SHORT_TAIL,
) = range(_VARIANCES)  # fmt: skip


@inline
def link_terms(
    rows: Records, frames: Records, tail: Record, head: Record, usual_step: float, terms: Records
) -> float:
    """Write the POSITION, SHAPE and VELOCITY terms of a link, and return the ticks that it spans.

    `usual_step` is the scene's usual squared step, in square sizes.
    """
    a, b = rows[tail.row], rows[head.row]
    frame = frames[b.frame]
    ticks = max(frame.tick - frames[a.frame].tick, 0.25)
    warp = motion_between(frames, a.frame, b.frame)
    flow = (
        (tail.flow * warp[0] + head.flow) * (ticks / 2),
        (tail.flow_weight + head.flow_weight) / 2,
    )
    if b.frame > a.frame + 1 and frame.motion_count != frames[a.frame].motion_count and flow[1]:
        flow = neighbour_move(rows, frames, a, b, warp)
    _position(a, b, tail, head, frame, warp, ticks, usual_step, flow, terms[POSITION])
    _shape(a, b, tail, head, frame, warp, ticks, terms[SHAPE])
    terms[VELOCITY].floor = 0.0
    if tail.count > 1 and head.count > 1:
        _velocity(a, b, tail, head, frame, warp, usual_step, terms[VELOCITY])
    return float(ticks)


@inline
def _position(
    a: Record,
    b: Record,
    tail: Record,
    head: Record,
    frame: Record,
    warp: Homography,
    ticks: float,
    usual_step: float,
    neighbours: tuple[complex, float],
    terms: Record,
) -> None:
    """The object's own move. `neighbours` is theirs, and how well it is known."""
    camera = warp_point(warp, a.centre) - a.centre
    before, after = min(tail.count - 1, 3), min(head.count - 1, 3)
    known = before + after
    from_tail, from_head = warp[0] * (ticks * before / max(known, 1)), ticks * after / max(known, 1)
    (flow, flow_weight), odometry, gap = neighbours, 0j, b.frame - a.frame
    if a.has_odometry:  # a measured move replaces all that would predict it
        step = (a.odometry + b.odometry) * 0.5 if b.has_odometry and gap > 1 else a.odometry
        odometry, flow, from_tail, from_head = step * gap - camera, 0j, 0j, 0.0
    camera_error = 0.1 if a.has_odometry else 1.0
    motion = LinkMotion(
        ticks=ticks,
        area=a.size * b.size,
        usual_size=frame.median_size,
        usual_step=usual_step,
        steps_before=before,
        steps_after=after,
        move_1=from_tail * tail.velocity_1 + from_head * head.velocity_1,
        move_3=from_tail * tail.velocity_3 + from_head * head.velocity_3,
        move_10=from_tail * tail.velocity_10 + from_head * head.velocity_10,
        acceleration=tail.acceleration + head.acceleration,
        flow=flow,
        flow_weight=flow_weight,
        camera=camera,
        camera_error=camera_error,
        odometry=odometry,
        outward=(a.outward * warp[0] + b.outward) * 0.5,
        elongation=(a.elongation + b.elongation) / 2,
        occlusion=max(a.occlusion, b.occlusion),
    )
    position_terms(motion, terms)
    terms.target = b.centre - a.centre - camera


@inline
def _shape(
    a: Record,
    b: Record,
    tail: Record,
    head: Record,
    frame: Record,
    warp: Homography,
    ticks: float,
    terms: Record,
) -> None:
    """The change in log size (real part) and aspect (imaginary part)."""
    shape = LinkShape(
        ticks=ticks,
        aspect=a.shape.imag,
        to_usual=frame.mean_shape - a.shape,
        to_recent=tail.recent_shape - head.recent_shape,
        to_mean=tail.mean_shape - head.mean_shape,
        trend=(tail.shape_trend + head.shape_trend) * (ticks / 2),
        noise=(tail.shape_noise + head.shape_noise)
        * (1 / max((tail.count > 1) + (head.count > 1), 1)),
        youth=1 / tail.count + 1 / head.count,
        bearing=(b.outward * b.outward - a.outward * a.outward).real,
        rotation=rotation_sin2(warp),
        zoom=area_scale(warp, a.centre),
        speed=(norm2(tail.velocity_3) + norm2(head.velocity_3)) / (a.size * b.size),
        elongation=(a.elongation + b.elongation) / 2,
        occlusion=max(a.occlusion, b.occlusion),
        score_penalty=a.score_penalty + b.score_penalty,
        at_edge=max(tail.edge_distance, head.edge_distance) > _AT_EDGE,
    )
    shape_terms(shape, terms)
    terms.target = b.shape - a.shape


@inline
def _velocity(
    a: Record,
    b: Record,
    tail: Record,
    head: Record,
    frame: Record,
    warp: Homography,
    usual_step: float,
    terms: Record,
) -> None:
    """The velocity with which the later tracklet sets off."""
    area, velocity_3 = a.size * b.size, warp[0] * tail.velocity_3
    terms.target = head.velocity_3
    terms.mean[_FLOW] = head.flow
    terms.mean[_OUTWARD] = b.outward * b.size
    terms.mean[_MOMENTUM] = velocity_3
    terms.mean[_LAST_STEP] = warp[0] * tail.velocity_1 - velocity_3
    terms.mean[_LONG_RUN] = warp[0] * tail.velocity_10 - velocity_3
    terms.mean[_FAST_MOMENTUM] = shrink(velocity_3, usual_step * area)
    terms.floor = 1e-5 * area
    terms.iso[_ANY_WAY] = area
    terms.iso[_ALONG_BODY], terms.aniso[_ALONG_BODY] = area, area * b.elongation
    variance_along(terms, _ALONG_X, 1 + 0j, area)
    variance_along(terms, _ALONG_Y, 1j, area)
    variance_along(terms, _ALONG_HEADING, velocity_3, 1.0)
    terms.iso[_BY_SPEED] = norm2(velocity_3)
    terms.iso[_BY_ACCELERATION] = tail.acceleration
    terms.iso[_SHORT_HEAD] = area * (1.0 if head.count == 2 else 0.3 if head.count == 3 else 0.0)
    terms.iso[_ANY_SIZE] = frame.median_size**2
    terms.iso[_SHORT_TAIL] = area * (1.0 if tail.count == 2 else 0.3 if tail.count == 3 else 0.0)
