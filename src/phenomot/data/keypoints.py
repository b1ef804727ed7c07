"""Body parts as a column of the table, and the mean shape (Procrustes) that stands in for gaps.

The column `KEYPOINTS` is a struct with one field for each part, so the parts' names travel with it
through filters, joins and Parquet. A field is x, y in pixels and a likelihood from 0 to 1, as the
source gave them: NaN for a part that it did not place, or a likelihood that it does not state.

Calculations take places: (N, K) x + iy, NaN where a part was not seen.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from phenomot.data.arrays import Bools, Floats, Floats32, Ints
from phenomot.data.table import Detections
from phenomot.errors import InputError

Places = NDArray[np.complex64]
KEYPOINTS = "_keypoints"
#: DeepLabCut places every part in every frame, seen or not; this is its own default cut-off.
LEAST_LIKELIHOOD = 0.6
NOWHERE = complex(np.nan, np.nan)
_FIXED = 0.05  # a landmark's range of places, over that of the part that moves most
_DETACHED = 1.5  # its largest distance from that part, over its smallest
_APART = 2.0  # body lengths between a part and the others, from which it is on something else
_SAMPLE = 5000  # rows from which the usual shape and the landmarks are told

# Parts are told by the words of their names, as in "tail_base", "forelegL4" or "LeftEar".
_LIMB = re.compile(r"tail|leg|paw|foot|toe|hand|knee|ankle|elbow|wrist|wing|antenna|whisker|fin\b")
_TAIL_BASE = re.compile(r"tail ?(base|root|start)|(base|root) (of )?tail")
_SCENERY = re.compile(r"corner|arena|wall|landmark")
_FRONT = re.compile(r"nose|snout|head|mouth|beak|neck|\beyes?\b|\bears?\b")
_REAR = re.compile(r"tail|abdomen|rump|\bhips?\b")
_BODY = re.compile(r"body|thorax|spine|shoulder")
_CENTRE = re.compile(r"^(body ?)?(cent(er|re|roid)|mid(dle)?)( ?(point|body))?$|^body$")


@dataclass(frozen=True, eq=False)
class Anatomy:
    """What each of K parts is, from its name and its movement. All are (K,).

    Attributes:
        own: It belongs to the animal, and not to the scene.
        trunk: It is no limb or tail.
        centre: It is named as the middle of the body.
    """

    own: Bools
    trunk: Bools
    front: Bools
    rear: Bools
    centre: Bools

    def centre_among(self, names: Sequence[str]) -> str | None:
        """Return the name of the part that is the middle of the body, if just one is."""
        return names[int(self.centre.argmax())] if self.centre.sum() == 1 else None


def to_column(names: Sequence[str], values: ArrayLike) -> pl.Series:
    """Return the column for K named parts and (N, K, 3) x, y, likelihood."""
    given = np.asarray(values, np.float32)
    if given.shape[1:] != (len(names), 3) or not 0 < len(set(names)) == len(names):
        raise InputError(
            f"Keypoints of shape {given.shape} do not fit the parts {', '.join(names)}. Give each "
            "part its own name, and x, y and likelihood for each row and part."
        )
    parts = {name: np.ascontiguousarray(given[:, k]) for k, name in enumerate(names)}
    return pl.DataFrame(parts, dict.fromkeys(names, pl.Array(pl.Float32, 3))).to_struct(KEYPOINTS)


def from_column(column: pl.Series) -> tuple[list[str], Floats32]:
    """Undo `to_column`. A row without keypoints, such as a filled one, is NaN."""
    parts = column.struct.unnest()
    return parts.columns, np.stack([part.to_numpy().reshape(-1, 3) for part in parts], axis=1)


def seen(values: Floats32, least_likelihood: float | None = None) -> Places:
    """Return the places of (N, K, 3) keypoints; NaN where one is absent or unlikely."""
    least = LEAST_LIKELIHOOD if least_likelihood is None else least_likelihood
    places = np.empty(values.shape[:2], np.complex64, order="F")
    places.real, places.imag = values[..., 0], values[..., 1]
    places[(values[..., 2] < least) | ~np.isfinite(places)] = NOWHERE
    return places


def places_in(table: Detections) -> tuple[list[str], Places] | None:
    """Return the names and places of a table's parts; None if it has no keypoints."""
    if KEYPOINTS not in table.rows.columns:
        return None
    names, values = from_column(table.rows[KEYPOINTS])
    return names, seen(values, table.setup.least_likelihood)


def anatomy(names: Sequence[str], places: Places) -> Anatomy:
    """Tell the parts apart."""
    words = [_words(name) for name in names]

    def named(pattern: re.Pattern[str]) -> Bools:
        return np.array([bool(pattern.search(one)) for one in words])

    bodily = (named(_LIMB) | named(_FRONT) | named(_REAR) | named(_BODY)) & ~named(_SCENERY)
    own = bodily | ~(landmarks(places) | _left_behind(places, bodily) | named(_SCENERY))
    trunk, rear = own & (~named(_LIMB) | named(_TAIL_BASE)), own & named(_REAR)
    if not (rear & trunk).any():  # A fish's or an insect's "tail" is where its body ends.
        trunk |= own & (np.array(words) == "tail")
    trunk = trunk if trunk.any() else own
    rear = rear & trunk if (rear & trunk).any() else rear
    return Anatomy(own, trunk, own & named(_FRONT), rear, own & named(_CENTRE))


def is_body_part(name: str) -> bool:
    """Return whether a name is that of a part of a body."""
    return any(pattern.search(_words(name)) for pattern in (_LIMB, _FRONT, _REAR, _BODY, _CENTRE))


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[^A-Za-z]+", " ", name).lower().strip()


def landmarks(places: Places) -> Bools:
    """Return which of the K parts belong to the scene, such as a corner.

    A landmark stays in place while the animal comes nearer and goes away. A still body whose head
    turns is none, since the head keeps its distance.
    """
    places, fixed = _sample(places), np.zeros(places.shape[1], np.bool_)
    # The wide range finds an animal that seldom moves, and the narrow one bears many strays.
    for trim in (0.01, 0.1):
        spans = _spans(places, trim)
        mover = places[:, np.nan_to_num(spans).argmax()]
        near, far = np.array([_range(np.abs(part - mover), trim) for part in places.T]).T
        fixed |= (spans < _FIXED * np.nan_to_num(spans).max()) & (far > _DETACHED * near)
    return fixed


def _left_behind(places: Places, body: Bools) -> Bools:
    """Return which parts keep still while the parts of `body` walk off, or lie far from them."""
    if body.sum() < 2 or body.all():
        return np.zeros(len(body), np.bool_)
    places = _sample(places)
    low, high = bounds(places[:, body])
    away = np.array([_range(np.abs(part - (low + high) / 2), 0.5)[0] for part in places.T])
    is_far, spans = away > _APART * _range(np.abs(high - low), 0.1)[1], _spans(places, 0.1)
    least_walk = np.fmin.reduce(spans[body])
    return np.asarray(spans < _FIXED * np.fmax(least_walk, np.where(is_far, away, 0)))


def _spans(places: Places, trim: float) -> Floats:
    sides = [[np.ptp(_range(axis, trim)) for axis in (part.real, part.imag)] for part in places.T]
    return np.asarray(np.linalg.norm(sides, axis=1))


def _range(values: NDArray[np.floating], trim: float) -> Floats:
    """Return the least and largest value, but for a share at each end; NaN if there is none."""
    known = values[np.isfinite(values)]
    return np.quantile(known, (trim, 1 - trim)) if len(known) else np.full(2, np.nan)


def usual(lengths: NDArray[np.number]) -> float:
    """Return the median of the lengths or counts that are above zero; 0 if none is."""
    some = lengths[lengths > 0]
    return float(np.median(some[:: 1 + len(some) // _SAMPLE])) if len(some) else 0.0


def _sample(places: Places) -> Places:
    return places[:: 1 + len(places) // _SAMPLE]


def bounds(places: Places) -> tuple[Places, Places]:
    """Return the (N,) top-left and bottom-right corners around each row's parts."""
    low, high = (
        pick.reduce(places.real, axis=1) + 1j * pick.reduce(places.imag, axis=1)
        for pick in (np.fmin, np.fmax)
    )
    return low, high


def without_strays(places: Places, body: Anatomy) -> Places:
    """Return places without the parts of the trunk that lie far from it, as on a hand.

    The trunk is where its centre is, if that has company, or else where most parts are.
    """
    if body.trunk.sum() < 3:  # Of two, either may be the stray.
        return places
    low, high = bounds(places[:, body.trunk])
    extent = np.abs(high - low)
    length = usual(extent)
    if not len(rows := np.flatnonzero(extent > _APART * length)):
        return places
    some, places = places[np.ix_(rows, body.trunk)], places.copy(order="F")
    company = np.column_stack([(np.abs(some - p[:, None]) <= length).sum(axis=1) for p in some.T])
    company = np.where(body.centre[body.trunk] & (company > 2), some.shape[1], company)
    anchor = some[np.arange(len(rows)), company.argmax(axis=1), None]
    strays = (np.abs(some - anchor) > _APART * length) & (company.max(axis=1, keepdims=True) > 1)
    places[np.ix_(rows, body.trunk)] = np.where(strays, NOWHERE, some)
    return places


def completed(places: Places, tracks: Ints | None = None) -> Places:
    """Return places in which each unseen part is where the mean shape puts it.

    One part alone does not show which way the body points. With (N,) `tracks` for rows in frame
    order, it points as it did when last seen; otherwise the other parts lie on that one.
    """
    count = np.isfinite(places).sum(axis=1)
    rows = np.flatnonzero((count > 0) & (count < places.shape[1]))
    if not len(rows):
        return places
    shape, some = _mean_shape(_sample(places[count >= min(count.max(), 2)])), places[rows]
    origin, middle, turn = _fit(shape, some)
    if tracks is not None and (lone := count[rows] == 1).any():
        sure = pl.when(pl.col("count") > 1).then(pl.int_range(pl.len()))
        nearest = (
            pl.DataFrame({"count": count, "track": tracks})
            .with_columns(row=sure)
            .select(pl.col("row").forward_fill().backward_fill().over("track").fill_null(-1))
            .to_series()
            .to_numpy()[rows[lone]]
        )
        turn[lone] = np.where(nearest[:, None] >= 0, _fit(shape, places[nearest])[2], 0)
    places = places.copy(order="F")
    places[rows] = np.where(np.isnan(some), middle + (shape - origin) * turn, some)
    return places


def _fit(shape: Places, places: Places) -> tuple[Places, Places, Places]:
    """Lay a (K,) shape on each row: (n, 1) the centres of their shared parts, and the turn."""
    shared = np.isfinite(places + shape)
    count = np.maximum(shared.sum(axis=1, keepdims=True), 1).astype(np.float32)
    own, theirs = np.where(shared, shape, 0), np.where(shared, places, 0)
    origin, middle = (parts.sum(axis=1, keepdims=True) / count for parts in (own, theirs))
    turn = np.sum(shared * (theirs - middle) * (own - origin).conj(), axis=1, keepdims=True)
    return origin, middle, np.sign(turn)


def _mean_shape(places: Places) -> Places:
    """Return the (K,) mean of some rows, each turned onto the others; NaN for a part in none."""
    known = np.isfinite(places)
    shape: Places = places[known.sum(axis=1).argmax()]
    for _ in range(3):
        origin, middle, turn = _fit(shape, places)
        usable = known & (turn != 0)
        if not usable.any():
            break
        total = np.where(usable, origin + (places - middle) * turn.conj(), 0).sum(axis=0)
        count = usable.sum(axis=0)
        shape = np.where(count, total / np.maximum(count, 1), NOWHERE).astype(np.complex64)
    return shape


def postures(table: Detections) -> Floats32 | None:
    """Return (N, D) the trunk about its centre: how a body lies, and how it bends.

    Angles are doubled, so that it makes no difference when a network takes the tail for the head.
    """
    if (parts := places_in(table)) is None or (body := anatomy(*parts)).trunk.sum() < 2:
        return None
    places = completed(without_strays(parts[1], body)[:, body.trunk])
    places = places[:, np.isfinite(places).any(axis=0)]
    if places.shape[1] < 2:
        return None
    return np.ascontiguousarray((places - places.mean(axis=1, keepdims=True)) ** 2).view(np.float32)
