"""Splits a tray of several pots into plants, from where the leaves gather over time."""

import numpy as np
import polars as pl

from phenomot.data.arrays import Bools, Floats, Ints, Points
from phenomot.media.frames import evenly
from phenomot.vision.detectors.clumps import clumps_of
from phenomot.vision.known import Known

_FRAMES = 60  # that are looked at to find the plants
_STEADY = 0.7  # the share of frames, from its first on, in which a plant must be seen


def plants_of(known: Known, canopy: pl.DataFrame | None = None) -> tuple[Ints, Bools] | None:
    """Return (N,) each leaf's plant, from 1 in reading order, and whether that is beyond doubt.

    Returns None unless there are several plants. 0 marks unusable rows.

    Args:
        canopy: The plants as `plant_areas` found them. Otherwise they are where leaves gather.
    """
    table = known.table
    if canopy is None:
        frames = [known.at(index).boxes for index in evenly(len(table.clock), _FRAMES)]
        sites = _sites([_clumps(boxes) for boxes in frames if len(boxes)])
        numbers = np.arange(1, len(sites) + 1)
        sites = _in_reading_order(sites) if len(sites) > 1 else sites
    else:
        places = canopy.group_by("plant").agg(pl.col("x", "y").median()).sort("plant")
        numbers, sites = places["plant"].to_numpy(), places.select("x", "y").to_numpy() @ (1, 1j)
    if len(sites) < 2:
        return None
    plants, sure = np.zeros(len(table), np.int64), np.zeros(len(table), np.bool_)
    for index in range(len(table.clock)):
        rows, boxes = known.rows(index), known.at(index).boxes
        offsets = np.abs(
            (boxes[:, :2] + boxes[:, 2:] / 2)[:, None] - sites.view(float).reshape(-1, 2)
        )
        # A long leaf's middle can be nearer to the next pot, but its stalk stays at home.
        gaps = np.maximum(offsets - boxes[:, None, 2:] / 2, 0)
        distances = np.linalg.norm(gaps, axis=2) + 0.3 * np.linalg.norm(offsets, axis=2)
        nearest, second = np.sort(distances, axis=1)[:, :2].T
        plants[rows], sure[rows] = numbers[distances.argmin(1)], nearest < 0.6 * second
    return plants, sure


def _clumps(boxes: Floats) -> list[tuple[complex, float, int]]:
    """Return the middle, radius and number of leaves of each clump in a frame."""
    groups = clumps_of(boxes)
    clumps = []
    for group in range(groups.max() + 1):
        own = boxes[groups == group]
        low, high = own[:, :2].min(0), (own[:, :2] + own[:, 2:]).max(0)
        # The small leaves are the young ones, at the heart.
        middle = np.average(own[:, :2] + own[:, 2:] / 2, 0, 1 / own[:, 2:].sum(1))
        clumps.append((complex(*middle), float(np.hypot(*(high - low))) / 2, len(own)))
    return clumps


def _sites(frames: list[list[tuple[complex, float, int]]]) -> Points:
    """Return the places at which a clump of leaves is seen from some frame on to the end."""
    middles: list[list[complex]] = []
    seen: list[set[int]] = []
    for t, clumps in enumerate(frames):
        places = np.array([own[-1] for own in middles], np.complex128)
        for middle, radius, leaves in clumps:
            covered = np.flatnonzero(np.abs(places - middle) < 1.2 * radius)
            for site in covered:
                seen[site].add(t)
            if len(covered) == 1:
                middles[covered[0]].append(middle)
            elif not len(covered) and leaves > 1:
                middles.append([middle])
                seen.append({t})
    least = min(3, len(frames))
    kept = [
        (np.median(np.real(own)) + 1j * np.median(np.imag(own)), len(own))
        for own, times in zip(middles, seen, strict=True)
        # A piece of one plant is soon joined to the rest, and so seldom stands alone.
        if len(times) >= _STEADY * (len(frames) - min(times)) and len(own) >= least
    ]
    sites = np.array([site for site, _ in kept], np.complex128)
    return _apart(sites, float(np.median([r for clumps in frames for _, r, _ in clumps] or [0])))


def _apart(sites: Points, radius: float) -> Points:
    """Keep the first of any sites that are too close together to be separate plants."""
    close = np.abs(sites[:, None] - sites) < radius
    return sites[~np.tril(close, -1).any(1)]


def _in_reading_order(sites: Points) -> Points:
    gaps = np.abs(sites[:, None] - sites) + np.diag(np.full(len(sites), np.inf))
    sites = sites[np.argsort(sites.imag)]
    lines = np.cumsum(np.diff(sites.imag, prepend=0) > np.median(gaps.min(1)) / 2)
    return sites[np.lexsort((sites.real, lines))]
