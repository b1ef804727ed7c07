"""Runs a preset over a whole table, and accounts for every row."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from phenomot.data import Detections, Hints
from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.data.table import MASK
from phenomot.errors import InputError, PhenomotWarning
from phenomot.tracking.live.bookkeeping import BORN
from phenomot.tracking.live.constraints import Constraints
from phenomot.tracking.live.head_count import meet_head_count
from phenomot.tracking.live.loop import Adviser, Loop
from phenomot.tracking.live.own_cues import OwnCue, OwnCues
from phenomot.tracking.live.parts import Life, Method
from phenomot.tracking.live.state import Frame
from phenomot.tracking.live.tracker import prepared
from phenomot.tracking.result import Verdicts

if TYPE_CHECKING:
    from phenomot.tracking.live.learning import Earlier

_SURE = 1e300  # the score of a row that is known to be real
_CONSTRAINING = ("group", "exits", "top_speed", "kept", "joined", "parted")


def track(
    found: Detections,
    method: str | Method,
    parameters: Mapping[str, Any] | None = None,
    *,
    population: int | None = None,
    hints: Hints | None = None,
    cues: Sequence[OwnCue] = (),
    calibration: "Earlier | None" = None,
    backfill: bool = True,
    advisers: Sequence[Adviser] = (),
) -> Detections:
    """Return the rows of `found`, unchanged and in their order, with their identities.

    Args:
        found: The detections of one sequence. Identities in it are not looked at.
        method: The name of a preset, or the parts of a method of your own.
        parameters: Changes to the preset's defaults.
        population: The scene is closed: join tracks until at most this many are left.
        hints: What pixels, regions or a reviewer have to add.
        cues: Functions whose costs are added to the method's own.
        calibration: What `live-auto` starts from.
        backfill: Give a confirmed track its earlier rows too, which a live tracker cannot.
        advisers: Further parts that watch or steer the loop.
    """
    if population is not None and population < 1:
        raise InputError(f"The population must be at least 1, not {population}.")
    name, parts = prepared(method, parameters, calibration)
    hints, usable = hints or Hints(), Verdicts(found, hints).open
    scores, rules = np.nan_to_num(found.scores, nan=1.0), None
    advisers = [*advisers, *([OwnCues(cues)] if cues else [])]
    if any(getattr(hints, kind) is not None for kind in _CONSTRAINING):
        advisers.append(rules := Constraints(found, hints, usable))
        scores[rules.kept] = _SURE
    loop = Loop(name, parts, advisers, found.facts.size, len(found.clock))

    ids, serials = np.full(len(found), -1), np.zeros(len(found), np.int64)
    for rows, frame in _frames(found, loop, usable, scores, hints, bool(cues)):
        if rules:
            rules.rows = rows
        ids[rows] = loop.step(frame)
        owner = loop.state.owner
        serials[rows] = loop.state.tracks["serial"][owner] * (owner >= 0)
    if backfill:
        id_of = np.full(loop.counters[BORN] + 1, -1)
        id_of[serials[ids > 0]] = ids[ids > 0]
        ids = id_of[serials]

    reasons = np.full(len(found), None) if hints.rejected is None else hints.rejected.astype(object)
    left = np.flatnonzero(usable & (ids < 0))
    reasons[left] = _reasons(parts.life, scores[left], np.bincount(serials), serials[left])
    _hint_at_threshold(name, parts.life, scores[usable], ids[usable])
    verdicts = Verdicts(found, Hints(rejected=reasons))
    verdicts.ids[:] = ids
    if population is not None:
        rules = rules or Constraints(found, hints, usable)
        meet_head_count(found, verdicts, population, rules, hints.parted)
    return verdicts.table(
        {
            "method": name,
            "parameters": {key: _plain(value) for key, value in (parameters or {}).items()},
            "without_appearance": parts.blind if loop.went_blind else None,
            "population": population,
        }
    )


def describe(found: Mapping[str, Any]) -> list[str]:
    """Return plain lines about the `found` of a table that `track` returned."""
    changed = ", ".join(f"{key}={value}" for key, value in found.get("parameters", {}).items())
    lines = [f"Tracked frame by frame with {found['method']} ({changed or 'its defaults'})."]
    if cues := found.get("without_appearance"):
        lines.append(f"There was no appearance to compare, so it ran on {cues}.")
    return lines


def _frames(
    found: Detections, loop: Loop, usable: Bools, scores: Floats, hints: Hints, with_data: bool
) -> Iterator[tuple[Ints, Frame]]:
    """Yield each frame of the clock, with its table rows in an order that the file cannot sway."""
    boxes, steps = found.boxes, found.clock.index(found.frames)
    order = np.lexsort((boxes[:, 2], boxes[:, 1], boxes[:, 0], steps))
    order = order[usable[order]]
    starts = np.searchsorted(steps[order], np.arange(len(found.clock) + 1))
    ticks = np.diff(found.clock.ticks(), prepend=-1.0)
    embeddings = found.embeddings
    if embeddings is not None and np.isnan(embeddings[:, 0]).all():
        embeddings = None
    data: dict[str, NDArray[Any]] = {}
    if with_data:
        data = {name: found.rows[name].to_numpy() for name in ("class", *found.own_columns)}
        data |= {} if embeddings is None else {"embedding": embeddings}
    if found.geometry == "masks" and (with_data or "masks" in loop.method.uses):
        data[MASK] = found.rows[MASK].to_numpy()
    points, looks = found.geometry == "points", loop.method.looks is not None
    camera = None if hints.camera is None else np.ascontiguousarray(hints.camera, np.float64)
    for t in range(len(found.clock)):
        rows = order[starts[t] : starts[t + 1]]
        frame = Frame(
            loop.around(boxes[rows, :2]) if points else boxes[rows], scores[rows], ticks[t]
        )
        frame.embeddings = embeddings[rows] if looks and embeddings is not None else None
        frame.camera = None if camera is None else camera[t]
        frame.data = {name: values[rows] for name, values in data.items()}
        yield rows, frame


def _reasons(life: Life, scores: Floats, hits: Ints, serials: Ints) -> list[str]:
    def reason(score: float, serial: int) -> str:
        if serial and hits[serial] < life.min_hits:
            return f"its track was seen in {hits[serial]} frame(s); min_hits is {life.min_hits}"
        if serial:
            return f"its track was not confirmed yet; min_hits is {life.min_hits}"
        if score < life.min_score:
            return f"its score {score:g} is below min_score {life.min_score:g}"
        if score < life.new_score:
            return (
                f"it fits no track, and its score {score:g} is below new_score {life.new_score:g}"
            )
        return "its box is too large or too small to be in pixels"

    return list(map(reason, scores.tolist(), serials.tolist()))


def _hint_at_threshold(name: str, life: Life, scores: Floats, ids: Ints) -> None:
    limit = max(life.min_score, life.new_score)
    weak = scores[(ids < 0) & (scores < limit)]
    if len(weak) > len(scores) / 2:
        warnings.warn(
            f"{name} rejected {len(weak)} of {len(scores)} rows, whose scores (median "
            f"{np.median(weak):.2g}) are below the {limit:g} that starts a track. Lower its "
            "min_score, new_score or high_score, or use auto.",
            PhenomotWarning,
            stacklevel=3,
        )


def _plain(value: Any) -> Any:
    return value if value is None or isinstance(value, bool | int | float) else str(value)
