"""Active learning: the frames most worth labelling, by uncertainty and farthest-point sampling."""

import cv2
import numpy as np
import polars as pl

from phenomot.data import Detections
from phenomot.data.arrays import Floats
from phenomot.media import Frames

# Looking at more frames than this would take long, and neighbours add little.
_MOST_COMPARED = 200


def suggest_frames(tracks: Detections, count: int = 10) -> pl.DataFrame:
    """Return the frames in which detector and tracks disagree most, spread over the sequence.

    The columns are `frame`, `uncertainty` and `why`, and the least certain frame is first.
    """
    frames, status, score = tracks.clock.frames, pl.col("status"), pl.col("score").fill_nan(None)
    first, last = pl.col("frame").min().over("track"), pl.col("frame").max().over("track")
    ends = ((pl.col("frame") == first) & (first > frames[:1].sum())) | (
        (pl.col("frame") == last) & (last < frames[-1:].sum())
    )
    signs = {
        "the detector missed an object": status == "filled",
        "a detection joined no track": status == "rejected",
        "a track starts or ends here": 0.5 * (ends & pl.col("track").is_not_null()),
        "the detector is unsure": 0.5 * (1 - score / score.max()),
    }
    values = tracks.rows.with_columns(**signs).select(pl.col(*signs).cast(float).fill_null(0))
    each = np.zeros((len(frames), len(signs)))
    np.add.at(each, tracks.clock.index(tracks.frames), values.to_numpy())
    uncertainty = each.sum(axis=1)
    place = np.linspace(0, count, len(frames))[:, None]
    chosen = _farthest_points(place, uncertainty + 0.01, count, reach=1.0)
    why = [
        [*signs][each[i].argmax()] if uncertainty[i] else "it is far from the others"
        for i in chosen
    ]
    columns = {
        "frame": frames[chosen],
        "uncertainty": uncertainty[chosen],
        "why": pl.Series(why, dtype=pl.String),
    }
    return pl.DataFrame(columns)


def varied_frames(frames: Frames, count: int = 10) -> pl.DataFrame:
    """Return the frames that look least alike, as `suggest_frames` does, with no detector."""
    small = {
        index: cv2.resize(pixels, (24, 24), interpolation=cv2.INTER_AREA).ravel() / 255
        for index, pixels in frames.stream(frames.spread(max(_MOST_COMPARED, count)))
    }
    positions, thumbnails = (
        np.array([*small], np.int64),
        np.reshape([*small.values()], (-1, 24 * 24 * 3)),
    )
    # Time counts too, or small animals before a still background would all look the same.
    thumbnails = np.column_stack(
        [thumbnails, positions / len(frames) * (np.sqrt(thumbnails.var(0).sum()) + 1e-3)]
    )
    chosen = _farthest_points(thumbnails, np.ones(len(thumbnails)), count, reach=np.inf)
    keys = pl.DataFrame({"frame": frames.clock.frames[positions[chosen]]})
    return keys.with_columns(uncertainty=0.0, why=pl.lit("it looks unlike the others"))


def _farthest_points(features: Floats, worth: Floats, count: int, reach: float) -> list[int]:
    """Choose one by one. A frame's worth falls to zero as it nears a chosen one, from `reach`."""
    chosen: list[int] = []
    nearest = np.full(len(worth), reach)
    for _ in range(min(count, len(worth))):
        chosen.append(int(np.argmax(worth * nearest)))
        nearest = np.minimum(nearest, np.linalg.norm(features - features[chosen[-1]], axis=1))
    return chosen
