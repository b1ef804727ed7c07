"""Where individuals went: their paths, and an occupancy map, over the real frame."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import PowerNorm
from matplotlib.ticker import PercentFormatter

from phenomot.data import Detections
from phenomot.data.arrays import Bytes, Floats
from phenomot.drawing.colours import track_colour
from phenomot.drawing.overlay import GROUND, Viewport, view_of
from phenomot.experiment import Result, camera
from phenomot.experiment.measuring import regions_of, scale_of
from phenomot.media import Frames
from phenomot.report import charts
from phenomot.report.batches import by_trait
from phenomot.report.parts import PagePicture
from phenomot.traits import Scale
from phenomot.traits.ground import to_first_frame
from phenomot.traits.scale import with_square_pixels

_SIDE = 800  # of the ground's picture, in pixels
_BLUR = 0.012  # of the longer side
_MOST_POINTS = 200_000  # in the paths
_MOST_NUMBERED = 30  # tracks
_MOSAIC = 15  # frames
_HEAT = "inferno"


def maps_of(result: Result, tracks: Detections, frames: Frames | None) -> list[PagePicture]:
    """Draw the paths and the occupancy of one sequence, unless its places come from depth."""
    if (rows := _places(result, tracks)) is None or not len(rows):
        return []
    motion = camera.motion_of(tracks) if "ground_x" in rows else None
    view, ground = _ground(tracks, frames, rows, motion)
    (left, top), (width, height) = view.origin, view.size / view.scale
    extent = left, left + width, top + height, top
    aspect = 1 / view.aspect
    regions = drawn.of(tracks) if (drawn := regions_of(tracks)) else []

    def picture(name: str, title: str, caption: str, draw: Callable[[Axes], None]) -> PagePicture:
        def on_the_ground(axes: Axes) -> None:
            axes.imshow(ground, extent=extent)
            draw(axes)
            for region in regions:
                axes.fill(*region.outline.T, fill=False, ec="white", lw=0.6)
            axes.set(xlim=extent[:2], ylim=extent[2:], aspect=aspect, anchor="W")
            axes.set_axis_off()

        inches = float(np.clip(charts.WIDTH * aspect * height / width, 1.5, 3.8))
        return charts.chart(name, title, caption, on_the_ground, inches, ("jpg",))

    def occupancy(axes: Axes) -> None:
        share, norm = _occupancy(rows, view), PowerNorm(0.5, 0, 1)
        heat = colormaps[_HEAT](norm(share))
        heat[..., 3] = 0.85 * np.clip(4 * np.sqrt(share), 0, 1)
        axes.imshow(heat, extent=extent)
        bar = axes.figure.colorbar(ScalarMappable(norm, _HEAT), ax=axes, shrink=0.8, pad=0.02)
        bar.set_ticks([0, 0.1, 0.25, 0.5, 1])
        bar.ax.yaxis.set_major_formatter(PercentFormatter(1))

    if frames is None:
        under = "There are no pictures, so the ground is plain."
    elif motion is None:
        under = "The picture is the first frame."
    else:
        under = "The camera moved, so the ground is pieced together from several frames."
    paths = picture(
        "paths",
        f"Paths in {result.name}",
        f"Each line follows the centre of one body, from its dot. {under}",
        lambda axes: _draw_paths(axes, rows),
    )
    caption = "Time spent in each place by all individuals, as a share of that in the busiest."
    heat = picture("occupancy", f"Occupancy in {result.name}", caption, occupancy)
    return [replace(paths, starts_row=True), heat]


def _places(result: Result, tracks: Detections) -> pl.DataFrame | None:
    """Return the observations with `x` and `y`: over the ground, in the first frame's pixels."""
    stored = pl.scan_csv(result.folder / "observations.csv", infer_schema=False, glob=False)
    stored = stored.select(pl.col("^(track|time_[a-z]+|c[xy]_..|ground_._..|speed_.*)$"))
    table = stored.cast(pl.Float64).collect()
    rows = by_trait(table)
    places = rows.select(
        ("ground_x", "ground_y") if "ground_x" in rows else ("cx", "cy")
    ).to_numpy()
    if "cx_mm" in table:
        if not (scale := scale_of(tracks)) or tracks.setup.camera is not None:
            return None
        to_mm = with_square_pixels(tracks, scale) or scale
        places = Scale(np.linalg.inv(to_mm.matrix).astype(np.float64), 1).apply(places)
    # A row without a speed starts a track, or follows a long gap.
    joined = pl.col("speed").is_not_null()
    step = pl.when(joined).then(pl.col("time").diff()).otherwise(0)
    rows = rows.with_columns(
        x=places[:, 0], y=places[:, 1], stretch=(~joined).cum_sum(), dwell=step
    )
    return rows.filter(np.isfinite(places).all(axis=1))


def _ground(
    tracks: Detections, frames: Frames | None, rows: pl.DataFrame, motion: Floats | None
) -> tuple[Viewport, Bytes]:
    """Return the view and its picture: the first frame, or a mosaic under a moving camera."""
    view = view_of(tracks, frames, None, (_SIDE, _SIDE))
    if motion is None or frames is None:
        first = next(frames.stream(), (0, None))[1] if frames else None
        return view, view.canvas(first)
    maps, picked = to_first_frame(motion), frames.spread(_MOSAIC)
    width, height = frames.size
    corners = maps[picked] @ np.array([[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]])
    points = np.vstack([*corners.transpose(0, 2, 1), rows.select("x", "y").to_numpy()])
    low, span = points.min(axis=0), np.ptp(points, axis=0)
    view = Viewport.of((low[0], low[1], span[0], span[1]), _SIDE * span[0] / span.max())
    # The median of the frames that show a place leaves out what walks over it.
    layers = []
    for index, pixels in frames.stream(picked):
        to_view = (maps[index] - np.pad(low[:, None], [(0, 0), (2, 0)])) * view.zoom
        layer = cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)
        layers.append(cv2.warpAffine(layer, to_view, view.size, flags=cv2.INTER_NEAREST))
    stack = np.array(layers or [np.zeros((*view.size[::-1], 4), np.uint8)])
    shown = stack[..., 3:] > 0
    ranked, count = np.sort(np.where(shown, stack[..., :3], 255), axis=0), shown.sum(axis=0)
    median = np.take_along_axis(ranked, np.maximum(count - 1, 0)[None] // 2, axis=0)[0]
    return view, np.where(count > 0, median, GROUND).astype(np.uint8)


def _draw_paths(axes: Axes, rows: pl.DataFrame) -> None:
    some = rows.gather_every(1 + len(rows) // _MOST_POINTS)
    starts = np.flatnonzero(np.diff(some["stretch"].to_numpy(), prepend=-1))
    lines = np.split(some.select("x", "y").to_numpy(), starts[1:])
    colours = [track_colour(int(track)) for track in some["track"][starts]]
    firsts = rows.group_by("track", maintain_order=True).first().select("track", "x", "y")
    few = len(firsts) <= _MOST_NUMBERED
    axes.add_collection(LineCollection(lines, colors=colours, linewidths=0.9 if few else 0.4))
    dots = [track_colour(int(track)) for track in firsts["track"]]
    axes.scatter(firsts["x"], firsts["y"], 90 if few else 3, dots, linewidths=0, zorder=3)
    for track, x, y in firsts.iter_rows() if few else ():
        axes.text(x, y, f"{track:.0f}", size=6, ha="center", va="center_baseline", clip_on=True)


def _occupancy(rows: pl.DataFrame, view: Viewport) -> Floats:
    """Return (H, W) the time spent around each pixel of the view, over the most."""
    x, y = view.place(rows.select("x", "y").to_numpy()).T
    width, height = view.size
    bounds, dwell = [(0, height), (0, width)], rows["dwell"].fill_null(0).to_numpy()
    time = np.histogram2d(y, x, (height, width), bounds, weights=dwell)[0]
    blurred = cv2.GaussianBlur(time, (0, 0), _BLUR * max(view.size))
    return np.asarray(blurred / (blurred.max() or 1), np.float64)
