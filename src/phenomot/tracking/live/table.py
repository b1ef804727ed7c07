"""Runs a preset over a whole table, and accounts for every row."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from phenomot.data import Detections, Hints
from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.data.row_groups import RowGroups
from phenomot.data.table import MASK
from phenomot.errors import PhenomotWarning
from phenomot.tracking.live.constraints import HintGates
from phenomot.tracking.live.loop import BORN, Hook, Loop
from phenomot.tracking.live.parts import Life, Method
from phenomot.tracking.live.population import enforce_population
from phenomot.tracking.live.state import Frame
from phenomot.tracking.live.tracker import resolve_method
from phenomot.tracking.live.user_cues import UserCues
from phenomot.tracking.population import HeadCount
from phenomot.tracking.result import Assignments
from phenomot.tracking.user_cues import UserCue, cue_data

if TYPE_CHECKING:
    from phenomot.tracking.live.presets.auto.method import EarlierRun

_SURE = 1e300  # the score of a row that is known to be real
_CONSTRAINING = ("group", "exits", "top_speed", "kept", "joined", "parted")


def track(
    detections: Detections,
    method: str | Method,
    parameters: Mapping[str, Any] | None = None,
    *,
    population: int | None = None,
    hints: Hints | None = None,
    cues: Sequence[UserCue] = (),
    calibration: "EarlierRun | None" = None,
    backfill: bool = True,
    hooks: Sequence[Hook] = (),
) -> Detections:
    """Return the rows of `detections`, unchanged and in their order, with their identities.

    Args:
        detections: The detections of one sequence. Identities in it are not looked at.
        method: The name of a preset, or the parts of a method of your own.
        parameters: Changes to the preset's defaults.
        population: The scene is closed: join tracks until at most this many are left.
        hints: What pixels, regions or a reviewer have to add.
        cues: Functions whose costs are added to the method's own.
        calibration: What `live-auto` starts from.
        backfill: Give a confirmed track its earlier rows too, which a live tracker cannot.
        hooks: Further parts that watch or steer the loop.
    """
    head_count = HeadCount.of(population, hints)
    name, parts = resolve_method(method, parameters, calibration)
    hints, usable = hints or Hints(), Assignments(detections, hints).open
    scores, rules = np.nan_to_num(detections.scores, nan=1.0), None
    hooks = [*hooks, *([UserCues(cues)] if cues else [])]
    if any(getattr(hints, kind) is not None for kind in _CONSTRAINING):
        hooks.append(rules := HintGates(detections, hints, usable))
        scores[rules.kept] = _SURE
    loop = Loop(name, parts, hooks, detections.facts.size, len(detections.clock))

    ids, serials = np.full(len(detections), -1), np.zeros(len(detections), np.int64)
    for rows, frame in _frames(detections, loop, usable, scores, hints, bool(cues)):
        if rules:
            rules.rows = rows
        ids[rows] = loop.step(frame)
        owner = loop.state.owner
        serials[rows] = loop.state.tracks["serial"][owner] * (owner >= 0)
    if backfill:
        id_of = np.full(loop.counters[BORN] + 1, -1)
        id_of[serials[ids > 0]] = ids[ids > 0]
        ids = id_of[serials]

    reasons = (
        np.full(len(detections), None) if hints.rejected is None else hints.rejected.astype(object)
    )
    left = np.flatnonzero(usable & (ids < 0))
    reasons[left] = _reasons(parts.life, scores[left], np.bincount(serials), serials[left])
    _hint_at_threshold(name, parts.life, scores[usable], ids[usable])
    assignments = Assignments(detections, Hints(rejected=reasons))
    assignments.ids[:] = ids
    if head_count:
        rules = rules or HintGates(detections, hints, usable)
        enforce_population(detections, assignments, head_count, rules, hints)
    return assignments.table(
        {
            "method": name,
            "parameters": {key: _plain(value) for key, value in (parameters or {}).items()},
            "without_appearance": parts.fallback if loop.lacked_appearance else None,
            "population": population,
        }
    )


def describe(summary: Mapping[str, Any]) -> list[str]:
    """Return plain lines about the `Detections.found` of a table that `track` returned."""
    changed = ", ".join(f"{key}={value}" for key, value in summary.get("parameters", {}).items())
    lines = [f"Tracked frame by frame with {summary['method']} ({changed or 'its defaults'})."]
    if cues := summary.get("without_appearance"):
        lines.append(f"There was no appearance to compare, so it ran on {cues}.")
    return lines


def _frames(
    detections: Detections, loop: Loop, usable: Bools, scores: Floats, hints: Hints, with_data: bool
) -> Iterator[tuple[Ints, Frame]]:
    """Yield each frame of the clock, with its table rows in an order that the file cannot sway."""
    boxes, steps = detections.boxes, detections.clock.index(detections.frames)
    order = np.lexsort((boxes[:, 2], boxes[:, 1], boxes[:, 0]))
    by_frame = RowGroups(steps[order], len(detections.clock), usable[order])
    ticks = np.diff(detections.clock.ticks(), prepend=-1.0)
    embeddings = detections.embeddings
    if embeddings is not None and np.isnan(embeddings[:, 0]).all():
        embeddings = None
    data = cue_data(detections) if with_data else {}
    if detections.geometry == "masks" and "masks" in loop.method.uses:
        data[MASK] = detections.rows[MASK].to_numpy()
    points, embedded = detections.geometry == "points", loop.method.bank is not None
    camera = None if hints.camera is None else np.ascontiguousarray(hints.camera, np.float64)
    for t in range(len(detections.clock)):
        rows = order[by_frame[t]]
        frame = Frame(
            loop.around(boxes[rows, :2]) if points else boxes[rows], scores[rows], ticks[t]
        )
        frame.embeddings = embeddings[rows] if embedded and embeddings is not None else None
        frame.camera = None if camera is None else camera[t]
        frame.data = {name: values[rows] for name, values in data.items()}
        yield rows, frame


def _reasons(life: Life, scores: Floats, hits: Ints, serials: Ints) -> list[str]:
    def reason(score: float, serial: int) -> str:
        if serial and life.min_hits == 1:
            return f"its track began before match_from {life.match_from}, and was not seen again"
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
        if life.max_overlap < 1:
            return f"its IoU with a better box exceeds {life.max_overlap:g}, or its size is absurd"
        return "its box is too large or too small to be in pixels"

    return list(map(reason, scores.tolist(), serials.tolist()))


def _hint_at_threshold(name: str, life: Life, scores: Floats, ids: Ints) -> None:
    limit = max(life.min_score, life.new_score)
    low = scores[(ids < 0) & (scores < limit)]
    if len(low) > len(scores) / 2:
        warnings.warn(
            f"{name} rejected {len(low)} of {len(scores)} rows, whose scores (median "
            f"{np.median(low):.2g}) are below the {limit:g} that starts a track. Lower its "
            "min_score, new_score or high_score, or use auto.",
            PhenomotWarning,
            stacklevel=3,
        )


def _plain(value: Any) -> Any:
    return value if value is None or isinstance(value, bool | int | float) else str(value)
