"""Ways in which a run goes wrong, done on purpose to good tracks. `share` says how badly."""

from collections.abc import Callable

import numpy as np
import polars as pl

import phenomot
from phenomot.data import Detections, masks
from phenomot.data.boxes import intersections
from phenomot.data.table import MASK

Random = np.random.Generator
Damage = Callable[[Detections, float, Random], Detections]
_BOX = ("x", "y", "width", "height")


def drop(tracks: Detections, share: float, rng: Random) -> Detections:
    """The detector misses objects now and then."""
    return _tracked_again(tracks.filter(rng.random(len(tracks)) >= share))


def clutter(tracks: Detections, share: float, rng: Random) -> Detections:
    """The detector reports things that are not there, each in one frame."""
    models = tracks.rows[rng.integers(len(tracks), size=round(3 * share * len(tracks)))]
    false = _moved(models, _anywhere(tracks, models, rng))
    if tracks.setup.subject == "plants":  # which are known by their places, and never rejected
        false = false.unique("track", keep="first").head(round(share * tracks.track_count))
        return _with(tracks, _renumbered(false, tracks))
    return _tracked_again(_with(tracks, false))


def duplicate(tracks: Detections, share: float, rng: Random) -> Detections:
    """Some objects have a second track."""
    rows = tracks.rows.filter(_some(tracks, share, rng))
    shift = rows.select(_BOX[2:]).to_numpy() * rng.uniform(-0.25, 0.25, 2)
    return _with(
        tracks, _renumbered(_moved(rows, rows.select(_BOX[:2]).to_numpy() + shift), tracks)
    )


def split(tracks: Detections, share: float, rng: Random) -> Detections:
    """Some objects are taken for two."""
    chosen, cut = _some(tracks, share, rng), rng.uniform(0.5, 0.75)
    rows = tracks.rows.filter(chosen)
    front, back = _part(rows, 0, cut), _part(rows, cut, 1)
    return _with(tracks.filter(~chosen), front, _renumbered(back, tracks))


def merge(tracks: Detections, share: float, rng: Random) -> Detections:
    """Some objects have no track of their own, and are part of any that they touch."""
    chosen = _some(tracks, share, rng)
    gone, rest = tracks.filter(chosen), tracks.filter(~chosen)
    boxes, frames = rest.boxes, rest.frames
    outlines = rest.rows[MASK].to_list() if MASK in rest.rows else None
    for i, (frame, box) in enumerate(zip(gone.frames, gone.boxes, strict=True)):
        hosts = np.flatnonzero(frames == frame)
        if len(hosts) and (shared := intersections(box, boxes[hosts])).max() > 0:
            host = hosts[shared.argmax()]
            low = np.minimum(box[:2], boxes[host, :2])
            high = np.maximum(box[:2] + box[2:], boxes[host, :2] + boxes[host, 2:])
            boxes[host] = *low, *(high - low)
            if outlines and outlines[host] and (mask := gone.rows[MASK][i]):
                both = masks.coco.merge([masks.to_coco(mask), masks.to_coco(outlines[host])])
                outlines[host] = masks.from_coco(both)
    return rest.with_rows(_placed(rest.rows, boxes, outlines))


def fragment(tracks: Detections, share: float, rng: Random) -> Detections:
    """Some tracks break, and go on under a new number."""
    track, frame = pl.col("track"), pl.col("frame")
    moment = (frame.rank("ordinal") / pl.len()).over("track") + track * 0.618 % 0.5
    later = pl.Series(_some(tracks, share, rng)) & (moment > rng.uniform(0.55, 0.95))
    return _with(tracks.filter(~later), _renumbered(tracks.rows.filter(later), tracks))


def lose(tracks: Detections, share: float, rng: Random) -> Detections:
    """Some objects are never found, as one animal of two."""
    return tracks.filter(~_some(tracks, share, rng))


def lose_small(tracks: Detections, share: float, rng: Random) -> Detections:
    """The smallest objects are never found."""
    sizes = tracks.rows.group_by("track").agg(area=(pl.col("width") * pl.col("height")).max())
    small = sizes.sort("area", "track")["track"].head(_how_many(tracks, share))
    return tracks.filter(~np.isin(tracks.tracks, small))


def decoys(tracks: Detections, share: float, rng: Random) -> Detections:
    """Parts of the scene are followed as well, as after a wrong click."""
    return _with(tracks, _decoys(tracks, _some(tracks, share, rng), rng))


def wrong_subject(tracks: Detections, share: float, rng: Random) -> Detections:
    """Only parts of the scene are followed."""
    return tracks.with_rows(_decoys(tracks, _some(tracks, share, rng), rng))


#: Those that boxes alone can show, and those that need the pictures.
IN_TRACKS: tuple[Damage, ...] = (drop, clutter, duplicate, split, fragment)
IN_PIXELS: tuple[Damage, ...] = (merge, lose, lose_small, decoys, wrong_subject)


def any_share(rng: Random) -> float:
    """Return how badly to damage a run: from hardly to nearly all of it."""
    return float(np.exp(rng.uniform(np.log(0.03), np.log(0.85))))


def _how_many(tracks: Detections, share: float) -> int:
    return max(round(share * tracks.track_count), 1)


def _some(tracks: Detections, share: float, rng: Random) -> np.ndarray:
    chosen = rng.permutation(np.unique(tracks.tracks))[: _how_many(tracks, share)]
    return np.isin(tracks.tracks, chosen)


def _with(tracks: Detections, *more: pl.DataFrame) -> Detections:
    return tracks.with_rows(pl.concat([tracks.rows, *more]).sort("frame", maintain_order=True))


def _renumbered(rows: pl.DataFrame, tracks: Detections) -> pl.DataFrame:
    return rows.with_columns(pl.col("track") + tracks.tracks.max())


def _tracked_again(tracks: Detections) -> Detections:
    if tracks.setup.subject == "plants" or not len(tracks):
        return tracks
    seen = tracks.filter(pl.col("status").ne_missing("filled"))
    rows = seen.rows.select("frame", *_BOX, "score", "class", pl.col(f"^{MASK}$"))
    again = phenomot.track(Detections.from_rows(rows, seen.clock, seen.facts), pixels=False)
    return again.with_facts(setup=tracks.setup).with_findings(
        {"pixels": tracks.found.get("pixels", {})}
    )


def _anywhere(tracks: Detections, rows: pl.DataFrame, rng: Random) -> np.ndarray:
    """Return (N, 2) corners at which some rows' boxes lie within the view."""
    view = tracks.facts.size or (tracks.boxes[:, :2] + tracks.boxes[:, 2:]).max(axis=0)
    return np.asarray(rng.random((len(rows), 2)) * (view - rows.select(_BOX[2:]).to_numpy()))


def _decoys(tracks: Detections, chosen: np.ndarray, rng: Random) -> pl.DataFrame:
    """Return copies of some tracks on other places: fixed ones, or beside fruit that passes."""
    rows = tracks.rows.filter(chosen)
    own = np.unique(rows["track"], return_inverse=True)[1]
    firsts = rows[np.unique(own, return_index=True)[1]]
    corners = _anywhere(tracks, firsts, rng)[own]
    if tracks.setup.subject == "fruit":
        corners += rows.select(_BOX[:2]).to_numpy() - firsts.select(_BOX[:2]).to_numpy()[own]
    elif tracks.setup.subject not in ("leaves", "plants"):
        rows = firsts[own].with_columns(rows["frame"], rows["time"])
    return _renumbered(_moved(rows, corners), tracks)


def _moved(rows: pl.DataFrame, corners: np.ndarray) -> pl.DataFrame:
    boxes = np.hstack([corners, rows.select(_BOX[2:]).to_numpy()])
    return _placed(rows, boxes, [None] * len(rows) if MASK in rows else None)


def _part(rows: pl.DataFrame, start: float, stop: float) -> pl.DataFrame:
    """Return a stretch of each row's box and mask, along its longer side."""
    boxes = rows.select(_BOX).to_numpy().copy()
    each, axis = np.arange(len(rows)), boxes[:, 2:].argmax(axis=1)
    boxes[each, axis] += start * boxes[each, axis + 2]
    boxes[each, axis + 2] *= stop - start
    outlines = rows[MASK].to_list() if MASK in rows else None
    for i, mask in enumerate(outlines or ()):
        if mask and outlines:
            rle = masks.to_coco(mask)
            window = masks.coco.frPyObjects(boxes[i : i + 1], *rle["size"])[0]
            outlines[i] = masks.from_coco(masks.coco.merge([rle, window], intersect=True))
    return _placed(rows, boxes, outlines)


def _placed(
    rows: pl.DataFrame, boxes: np.ndarray, outlines: list[str | None] | None
) -> pl.DataFrame:
    rows = rows.with_columns(**dict(zip(_BOX, boxes.T, strict=True)))
    return rows if outlines is None else rows.with_columns(pl.Series(MASK, outlines, pl.String))
