"""The names of plants: the row and column of their pots, or else numbers in reading order."""

from collections import Counter

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from phenomot.data.arrays import Floats
from phenomot.vision.lattice import fit_lattice


def names_of(sites: Floats, pitch: float) -> tuple[list[str], list[str]]:
    """Return the name of each of (N, 2) sites, and those of the empty pots among them.

    A plant that has no pot to itself is named after the nearest, as B3.2 is.
    """
    if (lattice := fit_lattice(sites)) is None:
        return _numbered(sites, pitch), []
    gaps = cdist(sites, lattice.centres) / lattice.pitch
    plants, pots = linear_sum_assignment(np.minimum(gaps, 0.75) ** 2)
    own = {plant: pot for plant, pot in zip(plants, pots, strict=True) if gaps[plant, pot] < 0.75}
    if len(own) < 0.85 * len(sites):
        return _numbered(sites, pitch), []
    names, extras = [], Counter[str]()
    for plant, nearest in enumerate(gaps.argmin(1)):
        name = lattice.names[own.get(plant, nearest)]
        if plant not in own:
            extras[name] += 1
            name += f".{extras[name] + 1}"
        names.append(name)
    return names, [name for name in lattice.names if name not in names]


def _numbered(sites: Floats, pitch: float) -> list[str]:
    lines, top = np.empty(len(sites)), -np.inf
    for site in np.argsort(sites[:, 1], kind="stable"):
        top = lines[site] = sites[site, 1] if sites[site, 1] > top + pitch / 2 else top
    return [str(rank + 1) for rank in np.argsort(np.lexsort((sites[:, 0], lines)))]
