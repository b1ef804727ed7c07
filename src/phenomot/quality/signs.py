"""Signs of error that a run shows without any true tracks. Each is a share, and 0 means none."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from phenomot.data import Detections
from phenomot.data.arrays import Bools, Floats
from phenomot.data.boxes import intersections, ious
from phenomot.data.table import CONFIDENCE, REALNESS
from phenomot.quality.spots import SECOND_LOOK, doubted, on_rows, unexplained

#: The kinds of scene. Animals, and objects of no stated kind, stay in view or come and go.
KINDS = ("closed", "open", "fruit", "leaves", "plants")
_BOX = ("x", "y", "width", "height")
_TRAFFIC = 4  # track ends at the frame's edge, from which objects are taken to come and go
_BRIEF = 2  # sightings
_LONG_ENOUGH = 6  # frames, for a track to be brief beside the sequence
_SMALL, _LARGE = 0.35, 1.7  # of the usual box's area
_BUD = 0.4  # of the usual leaf's box
_TRAVELLED = 1.5  # of its own size, from which a track has moved
_SHRUNK = 0.7  # of the area that a plant had reached
_TRAY, _CLOSE = 6, 0.55  # plants that show a spacing, and the share of it that is too close
_ALWAYS = 0.8  # share of its frames in which a piece touches the rest of its body
_COMPARED_FRAMES, _MOST_COMPARED = 24, 400  # and boxes in each, in which pieces are sought
_ROWS_AT_ONCE = 250_000  # grouping takes several times the memory of its rows


class Evidence:
    """What one run's tracks, and the second look at its frames, say about it."""

    def __init__(self, tracks: Detections) -> None:
        self.tracks = tracks
        self.subject = tracks.setup.subject or "general"
        self._frames = len(tracks.clock)
        step = pl.Series("step", tracks.clock.index(tracks.frames))
        working = [name for name in (CONFIDENCE, REALNESS) if name in tracks.rows]
        filled = pl.col("status").eq_missing("filled").alias("filled")
        rows = tracks.rows.select("track", filled, *_BOX, *working, step)
        kept = np.flatnonzero(tracks.usable & (tracks.tracks >= 0))
        kept = kept[np.argsort(step.to_numpy()[kept], kind="stable")]
        self._rows = rows[kept].with_columns(pl.col(*_BOX[2:]).fill_null(0))

    @cached_property
    def _lives(self) -> pl.DataFrame:
        """A row for each track: its `first` and `last` step, their boxes, and its usual `area`."""
        parts = 1 + len(self._rows) // _ROWS_AT_ONCE
        return pl.concat(
            _lives_of(self._rows.filter(pl.col("track") % parts == part, ~pl.col("filled")))
            for part in range(parts)
        ).sort("track")

    @cached_property
    def _loose_ends(self) -> tuple[int, int, int]:
        """How many tracks start in mid view, end there, and start or end at the view's edge."""
        lives, rows = self._lives, self._rows
        low, high = np.zeros(2), self.tracks.facts.size
        if high is None or self.subject == "fruit":  # which fills whatever part was looked at
            low = rows.select(pl.min("x", "y")).to_numpy()[0]
            far = (pl.col("x") + pl.col("width")).max(), (pl.col("y") + pl.col("height")).max()
            high = rows.select(*far).row(0)
        moves = lives["move"].fill_null(lives["move"].median() or 0).fill_nan(0).to_numpy()
        inside, at_edge = [], 0
        for end, loose in (
            ("first", lives["first"] > 0),
            ("last", lives["last"] < self._frames - 1),
        ):
            boxes = lives.select(f"{end}_{side}" for side in _BOX).to_numpy()
            room = np.minimum(boxes[:, :2] - low, high - boxes[:, :2] - boxes[:, 2:]).min(axis=1)
            mid_view = room > 0.5 * np.sqrt(lives["area"].to_numpy()) + 1.5 * moves
            inside.append(int((loose.to_numpy() & mid_view).sum()))
            at_edge += int((loose.to_numpy() & ~mid_view).sum())
        return inside[0], inside[1], at_edge

    @cached_property
    def kind(self) -> str:
        """One of `KINDS`."""
        if self.subject in KINDS:
            return self.subject
        starts, ends, at_edge = self._loose_ends
        return "open" if at_edge >= max(_TRAFFIC, (starts + ends) / 2) else "closed"

    def signs(self) -> dict[str, float]:
        """Return the size of each sign that applies. There must be at least one sighting."""
        return self.track_signs() | self.pixel_signs()

    def track_signs(self) -> dict[str, float]:
        """Return the size of each sign that the tracks give by themselves."""
        signs = self._of_detections() | self._of_lives()
        if self.tracks.geometry != "points":
            signs["doubled"] = self._clinging(_coincide).mean()
            signs |= self._of_plants() if self.kind in ("leaves", "plants") else self._of_bodies()
        return {name: float(np.nan_to_num(size)) for name, size in signs.items()}

    def _of_detections(self) -> dict[str, float]:
        rows, filled = self._rows, int(self._rows["filled"].sum())
        signs = {"missed": filled / len(rows)}
        if REALNESS in rows:
            in_doubt = self.tracks.rows.select(doubted(self.tracks)).to_series().to_numpy()
            rejected = int(np.sum(in_doubt & self.tracks.usable))
            signs["rejected"] = rejected / (rejected + len(rows) - filled)
            signs["unreal"] = float(np.mean(1 - self._lives["real"].fill_null(1).to_numpy()))
        if CONFIDENCE in rows and rows[CONFIDENCE].count():
            signs["guessed"] = float(np.mean(1 - rows[CONFIDENCE].drop_nulls().to_numpy()))
        return signs

    def _of_lives(self) -> dict[str, float]:
        lives, signs = self._lives, {}
        if self._frames >= _LONG_ENOUGH:
            within = (lives["first"] > 0) & (lives["last"] < self._frames - 1)
            signs["brief"] = int((within & (lives["sightings"] <= _BRIEF)).sum()) / len(lives)
        if self.kind == "plants":
            gone = lives.filter(pl.col("last") < self._frames - 1)
            return signs | {"vanished": len(gone) / len(lives)}
        if self.kind != "closed":
            starts, ends, _ = self._loose_ends
            if self.kind == "leaves":  # which do emerge in mid view, but small
                first = pl.col("first_width") * pl.col("first_height")
                starts = len(lives.filter(pl.col("first") > 0, first > _BUD * pl.median("area")))
            return signs | {"broken": min(starts, ends) / len(lives)}
        present = np.bincount(self._rows["step"].to_numpy(), minlength=self._frames)
        if self.subject != "animals":  # they may be leaves, whose number grows
            return signs | {"surplus": 1 - present.max() / len(lives)}
        at_once = max(np.quantile(present, 0.75, method="higher"), 1)
        return signs | {
            "surplus": max(1 - at_once / len(lives), 0),
            "drift": min(np.abs(present - at_once).mean() / at_once, 1),
        }

    def _of_bodies(self) -> dict[str, float]:
        areas, weights = (self._lives[key].to_numpy() for key in ("area", "sightings"))
        usual = np.quantile(areas, 0.5, weights=weights * np.sqrt(areas), method="inverted_cdf")
        clinging = self._clinging(_touch)
        travelled = self._lives["reach"].to_numpy() > _TRAVELLED * np.sqrt(areas)
        return {
            "small": np.mean(areas < _SMALL * usual),
            "large": np.mean(areas > _LARGE * np.median(areas)),
            "attached": np.mean(clinging & travelled),
            "huddled": np.mean(clinging & ~travelled),
        }

    def _clinging(self, is_near: Callable[[Floats, Floats], Bools]) -> Bools:
        """Return which tracks are nearly always near one other, by a test of boxes."""
        steps = np.linspace(0, self._frames - 1, _COMPARED_FRAMES).round().astype(np.int64)
        rows = self._rows.filter(pl.col("step").is_in(steps.tolist()))
        rows = rows.sort("track").group_by("step").head(_MOST_COMPARED)
        touching = [np.zeros((0, 2), np.int64)]
        for frame in rows.partition_by("step"):
            boxes, ids = frame.select(_BOX).to_numpy(), frame["track"].to_numpy()
            touches = is_near(boxes[:, None], boxes[None]) & (ids[:, None] != ids)
            touching.append(ids[np.argwhere(touches)])
        pairs = pl.DataFrame(np.vstack(touching), ["track", "host"], orient="row")
        counts = pairs.group_by("track", "host").agg(together=pl.len())
        counts = counts.join(rows.group_by("track").len(), "track")
        always = counts.filter(
            pl.col("together") >= (_ALWAYS * pl.col("len")).clip(min(3, self._frames))
        )
        # Two halves cling to each other, and are one too many.
        extra = always.select(pl.max_horizontal("track", "host")).to_numpy()
        return np.isin(self._lives["track"].to_numpy(), extra)

    def _of_plants(self) -> dict[str, float]:
        signs, lives = {"shrinking": self._shrinking()}, self._lives.head(_MOST_COMPARED)
        if self.kind == "plants" and len(lives) >= _TRAY:
            boxes = lives.select(f"last_{side}" for side in _BOX).to_numpy()
            centres = (boxes[:, :2] + boxes[:, 2:] / 2) @ np.array([1, 1j])
            nearest = np.sort(np.abs(centres[:, None] - centres), axis=1)[:, 1]
            # Each pair that is too close has one too many.
            signs["crowded"] = np.mean(nearest < _CLOSE * np.quantile(nearest, 0.8)) / 2
        return signs

    def _shrinking(self) -> float:
        """Return the share of sightings in which a plant is far smaller than it has been."""
        plant = "track" if self.kind == "plants" else pl.lit(0).alias("track")
        area = (pl.col("width") * pl.col("height")).sum()
        sizes = self._rows.group_by(plant, "step").agg(area=area).sort("step")
        reached = pl.col("area").cum_max().over("track")
        return float(sizes.select((pl.col("area") < _SHRUNK * reached).mean()).item())

    def pixel_signs(self) -> dict[str, float]:
        """Return the size of each sign that the second look at the frames gives."""
        if not (look := self.tracks.found.get(SECOND_LOOK)):
            return {}
        signs = {}
        if again := look.get("mirrored"):
            objects, found = self._objects_in(again["frames"]), len(again["spots"])
            both = min(int(on_rows(self.tracks, again["spots"]).sum()), objects)
            signs["mirrored"] = (objects + found - 2 * both) / max(objects + found, 1)
        objects = self._objects_in(look.get("frames", []))
        for name, spots in unexplained(self.tracks).items():
            lacking = float(spots[:, 3].sum())
            signs[name] = lacking / max(objects + lacking, 1)
        for name, spots in look.get("false", {}).items():
            weights = np.reshape(spots, (-1, 4))[on_rows(self.tracks, spots), 3]
            signs[name] = min(float(weights.sum()) / max(objects, 1), 1)
        return signs

    def _objects_in(self, frames: Sequence[int]) -> int:
        return int(np.sum(np.isin(self.tracks.frames, frames) & (self.tracks.tracks >= 0)))


def _lives_of(seen: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each track, given its sightings in the order of time."""
    area, box = pl.col("width") * pl.col("height"), pl.col(*_BOX)
    move = (pl.col("x").diff() ** 2 + pl.col("y").diff() ** 2).sqrt() / pl.col("step").diff()
    return seen.group_by("track").agg(
        box.first().name.prefix("first_"),
        box.last().name.prefix("last_"),
        first=pl.first("step"),
        last=pl.last("step"),
        sightings=pl.len(),
        area=area.median(),
        move=move.mean(),
        reach=pl.max_horizontal(pl.max("x") - pl.min("x"), pl.max("y") - pl.min("y")),
        real=pl.col(REALNESS).mean() if REALNESS in seen else pl.lit(None, pl.Float64),
    )


def _touch(boxes: Floats, others: Floats) -> Bools:
    """Return which (..., 4) boxes, a little widened, lie partly on some others."""
    corner, size = boxes[..., :2], boxes[..., 2:]
    widened = np.concatenate([corner - 0.1 * size, 1.2 * size], axis=-1)
    return np.asarray(intersections(widened, others) > 0.05 * size.prod(axis=-1))


def _coincide(boxes: Floats, others: Floats) -> Bools:
    return ious(boxes, others) > 0.45
