"""The link model on NumPy arrays: fit it to the links of finished tracks, and cost any others."""

import numpy as np

from phenomot.data.arrays import Floats
from phenomot.matching.jit import Record, Records, fast_kernel, inline
from phenomot.matching.numerics import norm2
from phenomot.tracking.link_model.regression import distance, inherit, refit
from phenomot.tracking.link_model.student_t import density
from phenomot.tracking.link_model.terms import (
    ALL_TERMS,
    GAP_BINS,
    POSITION,
    SHAPE,
    TERMS,
    LinkMotion,
    LinkShape,
    gap_bin,
    position_terms,
    prior_weights,
    shape_terms,
)

#: A box, and what its track shows on the side away from a link. Units are those of terms.py.
TRACK_END = np.dtype(
    [
        ("tick", "f8"),
        ("centre", "c16"),  # less any motion that all objects share
        ("shape", "c16"),  # log size + i log(width / height); points need some size, all the same
        ("count", "i8"),  # boxes on that side, this one included
        ("velocity", "c16"),  # over the nearest few, forward in time; 0 for a lone box
        ("mean_shape", "c16"),  # over all of them
    ]
)


class LinkModel:
    """How the objects of one sequence move and change shape.

    Args:
        tails: (n,) TRACK_END records before some links that are taken to be right.
        heads: (n,) those after them. A few thousand links are enough, and none gives the priors.
    """

    def __init__(self, tails: Records, heads: Records) -> None:
        sizes = np.exp(tails["shape"].real)
        steps = np.abs(heads["centre"] - tails["centre"]) / sizes
        usual = (np.median(sizes), np.median(steps) ** 2 + 1e-4) if len(tails) else (1.0, 0.08)
        self._usual = float(usual[0]), float(usual[1])
        self._weights = prior_weights()
        samples = np.zeros((len(tails), SHAPE + 1), TERMS)
        by_gap = np.argsort(heads["tick"] - tails["tick"], kind="stable")
        _fit(tails[by_gap], heads[by_gap], self._usual, samples, self._weights)

    def cost(self, tails: Records, heads: Records) -> Floats:
        """Return (E,) minus the log density of each head, given its tail, in nats.

        Positions count in the sequence's usual size, so the unit of length plays no part.
        """
        return _costs(tails, heads, self._usual, self._weights, np.zeros(SHAPE + 1, TERMS))


@fast_kernel
def _fit(
    tails: Records, heads: Records, usual: tuple[float, float], samples: Records, weights: Records
) -> None:
    """The links come in the order of their gaps."""
    start = stop = 0
    for index in range(GAP_BINS):
        while stop < len(tails):
            if _write_terms(tails[stop], heads[stop], usual, samples[stop]) > index:
                break
            stop += 1
        for regression in (POSITION, SHAPE):
            if index:
                inherit(weights[index, regression], weights[index - 1, regression], regression)
            refit(samples[start:stop, regression], weights[index, regression], ALL_TERMS)
        start = stop


@fast_kernel
def _costs(
    tails: Records, heads: Records, usual: tuple[float, float], weights: Records, terms: Records
) -> Floats:
    costs = np.empty(len(tails))
    for n in range(len(tails)):
        index, likelihood = _write_terms(tails[n], heads[n], usual, terms), usual[0] ** 2
        for regression in (POSITION, SHAPE):
            squared, variance = distance(terms[regression], weights[index, regression], ALL_TERMS)
            likelihood *= density(squared, variance)
        costs[n] = -np.log(likelihood + 1e-300)
    return costs


@inline
def _write_terms(tail: Record, head: Record, usual: tuple[float, float], terms: Records) -> int:
    """Write a link's POSITION and SHAPE terms, and return its gap bin. What is unknown is 0."""
    ticks, area = max(head.tick - tail.tick, 0.25), np.exp(tail.shape.real + head.shape.real)
    before, after = min(tail.count - 1, 3), min(head.count - 1, 3)
    move = (before * tail.velocity + after * head.velocity) * (ticks / max(before + after, 1))
    elongation = np.tanh((tail.shape.imag + head.shape.imag) / 2)
    motion = LinkMotion(
        ticks=ticks, area=area, usual_size=usual[0], usual_step=usual[1], steps_before=before,
        steps_after=after, move_1=move, move_3=move, move_10=move, acceleration=0.0, flow=0j,
        flow_weight=0.0, camera=0j, camera_error=0.0, odometry=0j, outward=0j,
        elongation=elongation, occlusion=0.0,
    )  # fmt: skip
    shape = LinkShape(
        ticks=ticks, aspect=tail.shape.imag, to_usual=0j, to_recent=0j,
        to_mean=(tail.mean_shape - tail.shape) - (head.mean_shape - head.shape), trend=0j, noise=0j,
        youth=1 / tail.count + 1 / head.count, bearing=0.0, rotation=0.0, zoom=1.0,
        speed=(norm2(tail.velocity) + norm2(head.velocity)) / area, elongation=elongation,
        occlusion=0.0, score_penalty=0.0, at_edge=False,
    )  # fmt: skip
    position_terms(motion, terms[POSITION])
    shape_terms(shape, terms[SHAPE])
    terms[POSITION].target, terms[SHAPE].target = head.centre - tail.centre, head.shape - tail.shape
    return gap_bin(ticks)
