"""Sliding-window tracking of a long recording, with tracks stitched across the overlaps.

Each frame is taken from the window in which it lies furthest from an end, so every link was
decided with frames on both sides of it. In a closed scene, a window is also given the last boxes of
each individual that is out of sight, so that the tracker's own head count says who has come back.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from phenomot.data import Detections, Hints
from phenomot.data.arrays import Ints
from phenomot.data.row_groups import RowGroups
from phenomot.data.table import CONFIDENCE, FORCED, REALNESS, SEQUEL
from phenomot.memory import release_freed
from phenomot.tracking.population import HeadCount
from phenomot.tracking.result import counts_of

#: Rows in a window. The tracker's working memory grows with this, and not with the recording.
WINDOW_ROWS = 250_000
_FEWEST_FRAMES = 120  # in a window, however crowded they are
_OVERLAP = 0.12  # share of a window's frames that the next one sees again
_REMEMBERED = 40  # last rows of each individual of a closed scene
_ROW = "_row"
#: The columns that a tracker overwrites.
_ALWAYS = ("track", "status", "reason", CONFIDENCE, FORCED, REALNESS, SEQUEL)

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
    if len(detections) <= 2 * size:  # so short a table leaves room, and overlaps cost time
        return solve(detections, hints)
    steps = detections.clock.index(detections.frames)
    by_frame = RowGroups(steps, len(detections.clock))
    windows = plan(by_frame.starts, size)
    stitcher = _Stitcher(np.full(len(detections), -1), HeadCount.of(population, hints))
    pieces, fills, summaries = [], [], []
    for window in windows:
        rows = by_frame.order[by_frame.starts[window.start] : by_frame.starts[window.stop]]
        absent = stitcher.absent(steps, window)
        rows = np.concatenate([*absent, rows])
        shown = np.union1d(steps[rows], np.arange(window.start, window.stop))
        part = replace(detections, rows=detections.rows[rows], clock=detections.clock.take(shown))
        part_hints = hints and _hints_of(hints, rows, shown, len(detections))
        tracks = solve(part, _with_known_tracks(part_hints, absent, len(rows)))
        tracks = stitcher.renumber(tracks, rows, shown, window, hints)
        first, last = detections.clock.frames[[window.keep_from, window.keep_to - 1]]
        kept = pl.col("frame").is_between(first, last)
        decided = [
            c for c in tracks.rows.columns if c not in detections.rows.columns or c in _ALWAYS
        ]
        seen = tracks.rows.head(len(rows)).with_columns(pl.Series(_ROW, rows))
        pieces.append(seen.filter(kept).select(_ROW, *decided))
        fills.append(tracks.rows.slice(len(rows)).filter(kept))
        summaries.append(tracks.found)
    del by_frame, steps, stitcher, tracks, part, seen
    release_freed()
    decisions = pl.concat(pieces, how="diagonal")
    pieces.clear()
    if not decisions[_ROW].is_sorted():
        decisions = decisions.sort(_ROW)
    whole = _with_fills(detections.rows.with_columns(decisions.drop(_ROW)), fills)
    return replace(
        detections,
        rows=whole,
        found=dict(summaries[0]) | counts_of(whole, detections.clock) | {"windows": len(windows)},
    )


@dataclass
class _Stitcher:
    """Gives the tracks of each window the numbers that they had in the window before."""

    of_row: Ints  # (N,) the identity of each row so far, -1 for none
    head_count: HeadCount
    group_of: list[int] = field(default_factory=list)  # of each identity, from number 1 on
    last_rows: dict[int, Ints] = field(default_factory=dict)  # only in a closed scene

    def absent(self, steps: Ints, window: Window) -> list[Ints]:
        """Return the last rows before a window, of each individual that has few or none in it."""
        quotas = self.head_count.quotas(np.array(self.group_of, np.int64))
        counted = (
            self.last_rows[k + 1] for rivals, _ in quotas for k in np.flatnonzero(rivals).tolist()
        )
        before = (rows[steps[rows] < window.start] for rows in counted)
        return [rows for rows in before if len(rows)]

    def renumber(
        self, tracks: Detections, rows: Ints, shown: Ints, window: Window, hints: Hints | None
    ) -> Detections:
        """Renumber a window's tracks. It has `rows` of the whole table, and the frames `shown`."""
        local, seen = tracks.tracks, len(rows)
        after = shown[tracks.clock.index(tracks.frames)] - window.keep_from  # the cut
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
        forced = []
        groups = np.full(len(names), -1)
        if hints is not None and hints.group is not None:
            groups[local[:seen]] = hints.group[rows]
        for row in firsts[names[local[firsts]] < 0]:
            group = int(groups[local[row]])
            if free := self._full_quota(group) - set(names[local[firsts]].tolist()):
                names[local[row]] = min(free)  # the two windows disagree on their overlap
                forced.append(row)
            else:
                self.group_of.append(group)
                names[local[row]] = len(self.group_of)

        named = names[local]
        self.of_row[rows[after[:seen] >= 0]] = named[:seen][after[:seen] >= 0]
        if self.head_count:
            self._remember(rows[kept[kept < seen]], named[kept[kept < seen]], names[local[firsts]])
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

    def _remember(self, rows: Ints, identities: Ints, present: Ints) -> None:
        """Keep the last of some rows, which are in order of time, for each identity `present`."""
        by_identity = RowGroups(identities, len(self.group_of) + 1)
        for name in present.tolist():
            own = np.append(self.last_rows.get(name, rows[:0]), rows[by_identity[name]])
            self.last_rows[name] = own[-_REMEMBERED:]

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


def _with_known_tracks(hints: Hints | None, known: list[Ints], count: int) -> Hints | None:
    """Add that a window's first rows are the `known` tracks, one after another."""
    if not known:
        return hints
    hints, stops = hints or Hints(), np.cumsum([len(rows) for rows in known])
    later = np.setdiff1d(np.arange(1, stops[-1]), stops)
    joined = np.column_stack([later - 1, later])
    kept = np.arange(count) < stops[-1]
    return replace(
        hints,
        joined=joined if hints.joined is None else np.vstack([hints.joined, joined]),
        kept=kept if hints.kept is None else kept | hints.kept,
    )


def _hints_of(hints: Hints, rows: Ints, shown: Ints, count: int) -> Hints:
    part = {}
    for name in ("shift", "group", "exits", "rejected", "kept"):
        if (values := getattr(hints, name)) is not None:
            part[name] = values[rows]
    for name in ("joined", "likely", "parted"):
        if (pairs := getattr(hints, name)) is not None:
            inside = _positions(rows, count)[pairs]
            part[name] = inside[(inside >= 0).all(axis=1)]
    if hints.camera is not None:
        part["camera"] = hints.camera[shown]
    return replace(hints, **part)


def _positions(rows: Ints, count: int) -> Ints:
    """Return the (count,) position of each row of the whole table in `rows`, or -1."""
    positions = np.full(count, -1)
    positions[rows] = np.arange(len(rows))
    return positions
