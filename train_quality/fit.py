"""Maximum a posteriori fit of the noisy-OR, with midpoints pooled over kinds of scene."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from phenomot.data.arrays import Floats
from phenomot.quality.assessment import SIGNS
from phenomot.quality.model import NoisyOr
from phenomot.quality.signs import KINDS

# Priors, as a mean and a deviation: of a midpoint's logarithm, of one kind's departure from that,
# and of a slope's logarithm.
_MIDPOINT, _BY_KIND, _SLOPE = (np.log(0.4), 1.0), 0.5, (np.log(3), 0.3)
_UNSEEN, _UNDESERVED = 0.03, 0.01  # chances of a fault without a sign, and of signs without one
#: A run is to be checked well before the odds are even, and is poor from even odds.
_LIMITS = {"wrong": 0.3, "far off": 0.5}


@dataclass(frozen=True)
class Case:
    """One run: its signs, how it was damaged, and how it truly fared."""

    signs: Mapping[str, float]
    kind: str
    damage: str
    wrong: bool
    far_off: bool
    held_out: bool


def fit(cases: Sequence[Case]) -> dict[str, NoisyOr]:
    """Return both models, and print how they do on the scenes that were held out."""
    used = [one for one in cases if not one.held_out]
    models = {
        "wrong": _fitted(used, np.array([one.wrong for one in used]), _LIMITS["wrong"]),
        "far off": _fitted(used, np.array([one.far_off for one in used]), _LIMITS["far off"]),
    }
    print(f"Fitted to {len(used)} runs. Held out:")
    for kind in (*KINDS, None):
        own = [one for one in cases if one.held_out and kind in (one.kind, None)]
        doubted = np.array([models["wrong"].holds(one.signs, one.kind) for one in own], np.bool_)
        poor = doubted & np.array(
            [models["far off"].holds(one.signs, one.kind) for one in own], np.bool_
        )
        wrong = np.array([one.wrong for one in own], np.bool_)
        print(
            f"{kind or 'all':8}{doubted[wrong].sum()} of {wrong.sum()} wrong runs are doubted, and "
            f"{doubted[~wrong].sum()} of {(~wrong).sum()} right ones ({poor[~wrong].sum()} as poor)"
        )
    return models


def _fitted(cases: Sequence[Case], faulty: np.ndarray, limit: float) -> NoisyOr:
    sizes = np.log([[max(one.signs.get(name, 0), 1e-9) for name in SIGNS] for one in cases])
    kinds = np.eye(len(KINDS))[[KINDS.index(one.kind) for one in cases]]
    means = np.array([_SLOPE[0], _MIDPOINT[0], *[0] * len(KINDS)])[:, None]
    spreads = np.array([_SLOPE[1], _MIDPOINT[1], *[_BY_KIND] * len(KINDS)])[:, None]

    def loss(flat: Floats) -> tuple[float, Floats]:
        values = flat.reshape(-1, len(SIGNS))
        slopes = np.exp(values[0])
        odds = slopes * (sizes - values[1] - kinds @ values[2:])
        silent = (1 - _UNSEEN - _UNDESERVED) * np.exp(-np.logaddexp(0, odds).sum(axis=1))
        sound = silent + _UNDESERVED
        likelihood = np.where(faulty, 1 - sound, sound)
        by_odds = (np.where(faulty, -silent, silent) / likelihood)[:, None] * expit(odds)
        by_midpoint = -slopes * by_odds
        gradient = np.vstack(
            [(by_odds * odds).sum(axis=0), by_midpoint.sum(axis=0), kinds.T @ by_midpoint]
        )
        departures = (values - means) / spreads
        total = -np.log(likelihood).sum() + (departures**2).sum() / 2
        return float(total), (gradient + departures / spreads).ravel()

    start = np.repeat(means, len(SIGNS), axis=1).ravel()
    values = minimize(loss, start, jac=True, method="L-BFGS-B").x.reshape(-1, len(SIGNS))
    midpoints = np.exp(values[1] + values[2:]).round(3).T.tolist()
    return NoisyOr(
        {
            name: dict(zip(KINDS, row, strict=True))
            for name, row in zip(SIGNS, midpoints, strict=True)
        },
        dict(zip(SIGNS, np.exp(values[0]).round(2).tolist(), strict=True)),
        limit,
    )
