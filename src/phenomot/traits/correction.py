"""Correcting counts for the fruit that the camera cannot see, from a few rows counted by hand."""

import numpy as np
import polars as pl

from phenomot.traits.naming import Units, finished

_LEVEL = 0.9


def correct_counts(sequences: pl.DataFrame) -> pl.DataFrame:
    """Add corrected counts to a table with `count` and, in some rows, `hand_count`.

    Hidden fruit is taken to be a steady share of each row's, with a variance that grows in step
    with the count. The factor is then the ratio of the sums (Cochran's ratio estimator).
    """
    from scipy.special import stdtrit

    count, hand = (sequences[name].cast(pl.Float64).to_numpy() for name in ("count", "hand_count"))
    both = (count >= 0) & (hand >= 0)
    seen, true = count[both], hand[both]
    factor = true.sum() / seen.sum() if seen.sum() > 0 else np.nan
    reach = np.full(len(count), np.nan)
    if len(seen) > 1 and seen.sum() > 0:
        variance = ((true - factor * seen) ** 2 / np.maximum(seen, 1)).sum() / (len(seen) - 1)
        spread = np.sqrt(variance * (np.maximum(count, 1) + count**2 / seen.sum()))
        reach = stdtrit(len(seen) - 1, (1 + _LEVEL) / 2) * spread
    draft = {
        "correction_factor": np.full(len(count), factor),
        "corrected_count": factor * count,
        "corrected_count_low": np.maximum(factor * count - reach, 0),
        "corrected_count_high": factor * count + reach,
    }
    return sequences.with_columns(finished(draft, Units("px", "frames", masks=False)))
