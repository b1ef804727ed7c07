"""Ranking individuals by several traits at once, as a breeder's selection index does."""

from collections.abc import Mapping
from difflib import get_close_matches

import numpy as np
import polars as pl

from phenomot.data.arrays import Floats
from phenomot.errors import InputError
from phenomot.traits.groupby import nan_unless
from phenomot.traits.schema import column, describe, trait_keys

_DEFAULT = ("length", "mean_speed", "active_share")
_LEAST_FOLLOWED = 0.5  # of the longest time for which anyone was followed


def rank(objects: pl.DataFrame, by: str | Mapping[str, float] | None = None) -> pl.DataFrame:
    """Add `selection_index` and `selection_rank` to a table of objects.

    Args:
        objects: One sequence's table, or any rows of an experiment's.
        by: The weight of each trait, or text such as "length=2,mean_speed". A negative weight
            prefers low values. By default length, mean speed and active share count equally.
    """
    weights = ranking_weights(by) if by else {key: 1.0 for key in _DEFAULT if column(objects, key)}
    values = np.column_stack([_values(objects, key) for key in weights])
    ranked = np.asarray(np.isfinite(values).all(axis=1))
    if column(objects, "followed"):  # a short fragment's traits are mostly noise
        followed = np.nan_to_num(_values(objects, "followed"))
        ranked &= followed >= _LEAST_FOLLOWED * followed.max(initial=0)
    index = np.zeros(len(objects))
    if ranked.any():
        spread = values[ranked].std(axis=0)
        scores = (values - values[ranked].mean(axis=0)) / np.where(spread > 0, spread, np.inf)
        index = scores @ list(weights.values()) / sum(map(abs, weights.values()))
    score = pl.Series(
        "selection_index", nan_unless(index, ranked).astype(np.float32), nan_to_null=True
    )
    place = score.rank("min", descending=True).cast(pl.Int64)
    return objects.with_columns(score, selection_rank=place)


def ranking_weights(by: str | Mapping[str, float]) -> dict[str, float]:
    """Return the weight of each trait. This finds a misspelling before any work is done."""
    weights = _parsed(by)
    for key in weights:
        if key not in (known := trait_keys()) and describe(key).is_key:
            near = get_close_matches(key, known, 3, 0.5)
            raise InputError(
                f"Cannot rank by '{key}'. Give a trait such as {', '.join(near or _DEFAULT)}."
            )
    return weights


def _parsed(by: str | Mapping[str, float]) -> dict[str, float]:
    try:
        if isinstance(by, str):
            pairs = (part.partition("=") for part in by.split(",") if part.strip())
            by = {key.strip(): float(weight or 1) for key, _, weight in pairs}
        if 0 < sum(map(abs, by.values())) < np.inf:
            return dict(by)
    except ValueError:
        pass
    raise InputError(f"Cannot rank by '{by}'. Give traits with weights, as in length=2,mean_speed.")


def _values(objects: pl.DataFrame, key: str) -> Floats:
    numeric = [c.name for c in objects if c.dtype.is_numeric() and not describe(c.name).is_key]
    name = column(objects, key) or key
    if name not in numeric:
        choices = ", ".join(describe(one).trait for one in numeric)
        raise InputError(f"Cannot rank by '{key}'. Choose from: {choices}.")
    return objects[name].cast(pl.Float64).to_numpy()
