"""Paired tests over sequences: is a method really better than the baseline?"""

import numpy as np
import polars as pl

from phenomot.data.arrays import Floats

TESTED = (
    "HOTA",
    "IDF1",
    "IDSW",
    "emergence_mae",
    "lifespan_mae",
    "count_rmse",
    "area_correlation",
    "fragmentation",
    "purity",
)
_RESAMPLES = 10_000
_FIGURES = ("mean_difference", "median_difference", "low", "high", "p")


def paired_test(differences: Floats) -> dict[str, float]:
    """Return the mean, the median with its 95% bootstrap interval, and Wilcoxon's two-sided p."""
    from scipy.stats import wilcoxon

    drawn = np.random.default_rng(0).choice(differences, (_RESAMPLES, len(differences)))
    low, high = np.percentile(np.median(drawn, axis=1), [2.5, 97.5])
    # Ties with the baseline carry no sign. Leaving them out here spares SciPy a slow permutation.
    signed = differences[np.abs(differences) > 1e-9]
    p = wilcoxon(signed).pvalue if len(signed) > 1 else 1.0
    figures = (differences.mean(), np.median(differences), low, high, p)
    return dict(zip(_FIGURES, map(float, figures), strict=True))


def paired_tests(scores: pl.DataFrame, baseline: str) -> pl.DataFrame:
    """Test each method against the baseline, on each sequence's scores averaged over seeds.

    `p_bonferroni` is multiplied by the number of tests under the same condition.
    """
    keys = ["condition", "sequence"]
    means = scores.group_by(*keys, "method", maintain_order=True).agg(pl.col(TESTED).mean())
    is_baseline = pl.col("method") == baseline
    pairs = means.filter(~is_baseline).join(means.filter(is_baseline), keys, maintain_order="left")
    rows = []
    for (condition, method), group in pairs.group_by("condition", "method", maintain_order=True):
        for score in TESTED:
            differences = (group[score] - group[f"{score}_right"]).drop_nulls().to_numpy()
            if len(differences) > 1:
                figures = paired_test(differences).values()
                rows.append((condition, method, baseline, score, len(differences), *figures))
    names = dict.fromkeys(("condition", "method", "baseline", "score"), pl.String)
    schema = {**names, "sequences": pl.Int64, **dict.fromkeys(_FIGURES, pl.Float64)}
    corrected = (pl.col("p") * pl.len().over("condition")).clip(upper_bound=1)
    return pl.DataFrame(rows, schema, orient="row").with_columns(p_bonferroni=corrected)
