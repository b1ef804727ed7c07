"""Sliding-window tracking of a long recording, with tracks stitched across the overlaps.

Each frame is taken from the window in which it lies furthest from an end, so every link was
decided with frames on both sides of it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from phenomot.data import Clock, Detections, Hints
from phenomot.data.arrays import Floats, Ints
from phenomot.data.row_groups import RowGroups
from phenomot.data.table import CONFIDENCE, DOUBTFUL, FORCED
from phenomot.tracking.population import HeadCount

#: Rows in a window. The tracker's working memory grows with this, and not with the recording.
WINDOW_ROWS = 400_000
_FEWEST_FRAMES = 120  # in a window, however crowded they are
_OVERLAP = 0.12  # share of a window's frames that the next one sees again
_ROW = "_row"
_ALWAYS = ("track", "status", "reason")  # the columns that a tracker overwrites

Solver = Callable[[Detections, Hints | None], Detections]


@dataclass(frozen=True)
class Window:
    """Positions in the clock: frames `start:stop` are tracked, and `keep_from:keep_to` kept."""

    start: int
    stop: int
    keep_from: int
    keep_to: int


def plan(rows_before: Ints, size: int) -> list[Window]:
    """Cut T frames into windows of about `size` rows. `rows_before` is (T + 1,), cumulative."""
    frames = len(rows_before) - 1
    windows, start, cut = list[Window](), 0, 0
    while True:
        stop = int(np.searchsorted(rows_before, rows_before[start] + size))
        stop = max(stop, max(start, cut) + _FEWEST_FRAMES)
        overlap = max(int((stop - max(start, cut)) * _OVERLAP), _FEWEST_FRAMES // 3)
        if stop + overlap >= frames:  # no stub at the end, too short to calibrate on
            return [*windows, Window(start, frames, cut, frames)]
        windows.append(Window(start, stop, cut, stop - overlap // 2))
        start, cut = stop - overlap, stop - overlap // 2


def track_in_windows(
    detections: Detections,
    hints: Hints | None,
    solve: Solver,
    population: int | None = None,
    size: int = WINDOW_ROWS,
) -> Detections:
    """Return what `solve` would for the whole table, handing it only about `size` rows at once."""
    if len(detections) <= size:
        return solve(detections, hints)
    by_frame = RowGroups(detections.clock.index(detections.frames), len(detections.clock))
    windows = plan(by_frame.starts, size)
    stitcher = _Stitcher(np.full(len(detections), -1), HeadCount.of(population, hints))
    pieces, fills, summaries = [], [], []
    for window in windows:
        rows = by_frame.order[by_frame.starts[window.start] : by_frame.starts[window.stop]]
        part = replace(
            detections, rows=detections.rows[rows], clock=_clock_of(detections.clock, window)
        )
        tracks = solve(part, hints and _hints_of(hints, rows, window, len(detections)))
        tracks = stitcher.renumber(tracks, rows, window, hints)
        first, last = detections.clock.frames[[window.keep_from, window.keep_to - 1]]
        kept = pl.col("frame").is_between(first, last)
        decided = [
            c for c in tracks.rows.columns if c not in detections.rows.columns or c in _ALWAYS
        ]
        seen = tracks.rows.head(len(rows)).with_columns(pl.Series(_ROW, rows))
        pieces.append(seen.filter(kept).select(_ROW, *decided))
        fills.append(tracks.rows.slice(len(rows)).filter(kept))
        summaries.append(tracks.found)
    del by_frame
    decisions = pl.concat(pieces, how="diagonal")
    pieces.clear()
    if not decisions[_ROW].is_sorted():
        decisions = decisions.sort(_ROW)
    whole = _with_fills(detections.rows.with_columns(decisions.drop(_ROW)), fills)
    return replace(
        detections,
        rows=whole,
        found=dict(summaries[0]) | _counts(whole, detections.clock) | {"windows": len(windows)},
    )


def _counts(rows: pl.DataFrame, clock: Clock) -> dict[str, int]:
    """Return the findings that count over all windows. The others are the first window's."""
    frame, (early, late) = pl.col("frame"), clock.frames[[len(clock) // 10, -1 - len(clock) // 10]]
    sure = pl.col(CONFIDENCE) if CONFIDENCE in rows.columns else pl.lit(1.0)
    seen = rows.lazy().filter(pl.col("track").is_not_null(), pl.col("status") != "filled")
    tracks = seen.group_by("track").agg(
        tracks=1,
        arrivals=frame.min() > early,
        departures=frame.max() < late,
        links=pl.len() - 1,
        doubtful_links=(sure < DOUBTFUL).sum(),
    )
    return {"frames": len(clock)} | tracks.drop("track").sum().collect().row(0, named=True)


@dataclass
class _Stitcher:
    """Gives the tracks of each window the numbers that they had in the window before."""

    of_row: Ints  # (N,) the identity of each row so far, -1 for none
    head_count: HeadCount
    group_of: list[int] = field(default_factory=list)  # of each identity, from number 1 on
    last_seen: dict[int, Floats] = field(default_factory=dict)  # only in a closed scene

    def renumber(
        self, tracks: Detections, rows: Ints, window: Window, hints: Hints | None
    ) -> Detections:
        """Renumber the tracks of a window, whose first rows are `rows` of the whole table."""
        local, seen = tracks.tracks, len(rows)
        after = tracks.clock.index(tracks.frames) + window.start - window.keep_from  # the cut
        kept = np.flatnonzero(
            (local >= 0) & (after >= 0) & (after < window.keep_to - window.keep_from)
        )
        kept = kept[np.argsort(after[kept], kind="stable")]
        firsts = kept[np.sort(np.unique(local[kept], return_index=True)[1])]

        names = np.full(local.max(initial=0) + 2, -1)  # the last entry answers for -1
        claimed = set()
        for earlier, here in self._pairs(local[:seen], rows, after[:seen], hints):
            if names[here] < 0 and earlier not in claimed:
                names[here] = earlier
                claimed.add(earlier)
        centres, forced = tracks.centres, []
        groups = np.full(len(names), -1)
        if hints is not None and hints.group is not None:
            groups[local[:seen]] = hints.group[rows]
        for row in firsts[names[local[firsts]] < 0]:
            group = int(groups[local[row]])
            if free := self._full_quota(group) - set(names[local[firsts]].tolist()):
                away = {name: np.hypot(*(self.last_seen[name] - centres[row])) for name in free}
                names[local[row]] = min(sorted(away), key=away.__getitem__)
                forced.append(row)
            else:
                self.group_of.append(group)
                names[local[row]] = len(self.group_of)

        named = names[local]
        self.of_row[rows[after[:seen] >= 0]] = named[:seen][after[:seen] >= 0]
        if self.head_count:
            self.last_seen |= dict(zip(named[kept].tolist(), centres[kept], strict=True))
        table = tracks.rows.with_columns(track=pl.Series(named).replace(-1, None))
        if forced:
            table = table.with_columns(
                table[FORCED].clone().scatter(forced, True),
                table[CONFIDENCE].clone().scatter(forced, 0.0),
            )
        return tracks.with_rows(table)

    def _full_quota(self, group: int) -> set[int]:
        """Return the identities that fill a group's quota; none if it has room for another."""
        if self.head_count:
            for rivals, count in self.head_count.quotas(np.array([group, *self.group_of])):
                if rivals[0] and np.count_nonzero(rivals[1:]) >= count:
                    return set((np.flatnonzero(rivals[1:]) + 1).tolist())
        return set()

    def _pairs(self, local: Ints, rows: Ints, after: Ints, hints: Hints | None) -> list[list[int]]:
        """List (identity, local track) pairs, best first, by the rows that they share."""
        both = (self.of_row[rows] >= 0) & (local >= 0)
        shared = np.column_stack([self.of_row[rows[both]], local[both]])
        pairs, which = np.unique(shared, axis=0, return_inverse=True)
        # Rows near the cut count most: there both windows saw what came before and after.
        distance = np.abs(after[both] + 0.5)
        votes = np.bincount(which.ravel(), distance.max(initial=0) + 1 - distance)
        pairs = pairs[np.argsort(-votes, kind="stable")]
        if hints is not None and hints.joined is not None:
            # A reviewer may have joined two rows that no window holds together.
            earlier, later = _positions(rows, len(self.of_row))[hints.joined].T
            across = (earlier < 0) & (later >= 0)
            joined = np.column_stack([self.of_row[hints.joined[across, 0]], local[later[across]]])
            pairs = np.vstack([joined[(joined >= 0).all(axis=1)], pairs])
        listed: list[list[int]] = pairs.tolist()
        return listed


def _with_fills(seen: pl.DataFrame, fills: list[pl.DataFrame]) -> pl.DataFrame:
    """Append the filled rows, without those that lead to a link which the next window undid."""
    span = seen.group_by("track").agg(_first=pl.col("frame").min(), _last=pl.col("frame").max())
    inside = (
        pl.concat(fills, how="diagonal")
        .join(span, on="track", maintain_order="left")
        .filter(pl.col("frame").is_between("_first", "_last"))
    )
    return pl.concat([seen, inside.select(seen.columns)])


def _clock_of(clock: Clock, window: Window) -> Clock:
    span = slice(window.start, window.stop)
    seconds = None if clock.seconds is None else clock.seconds[span]
    return Clock(clock.frames[span], seconds, clock.start, clock.names and clock.names[span])


def _hints_of(hints: Hints, rows: Ints, window: Window, count: int) -> Hints:
    part = {}
    for name in ("shift", "group", "exits", "rejected", "kept"):
        if (values := getattr(hints, name)) is not None:
            part[name] = values[rows]
    for name in ("joined", "likely", "parted"):
        if (pairs := getattr(hints, name)) is not None:
            inside = _positions(rows, count)[pairs]
            part[name] = inside[(inside >= 0).all(axis=1)]
    if hints.camera is not None:
        part["camera"] = hints.camera[window.start : window.stop]
    return replace(hints, **part)


def _positions(rows: Ints, count: int) -> Ints:
    """Return the (count,) position of each row of the whole table in `rows`, or -1."""
    positions = np.full(count, -1)
    positions[rows] = np.arange(len(rows))
    return positions
