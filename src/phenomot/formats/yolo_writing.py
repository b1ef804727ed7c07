"""YOLO text out: labels/<frame>.txt, and a data.yaml with the class names and frame size."""

from pathlib import Path

import numpy as np
import polars as pl

from phenomot.data import Detections, masks
from phenomot.data.arrays import Ints
from phenomot.formats import exporting

_VERSION = 1


def write(table: Detections, folder: Path, plain: bool = False) -> None:
    """Write each object's class and shape, then its score and id if the table has them."""
    table = exporting.boxed(table, "YOLO")
    sizes = exporting.frame_sizes(table, "YOLO")
    numbers, names = exporting.class_numbers(table.rows["class"], 0)
    extras = {"score": table.rows["score"].fill_nan(None), "id": table.rows["track"]}
    extras = {kind: values for kind, values in extras.items() if values.count() and not plain}
    if "score" in extras:  # A line without one would have its id taken for it.
        extras["score"] = extras["score"].fill_null(1)
    columns = [pl.Series(numbers, dtype=pl.Int64), _shapes(table, sizes), *extras.values()]
    texts = pl.DataFrame({str(i): column for i, column in enumerate(columns)})
    lines = (
        texts.select(pl.concat_str(pl.all(), separator=" ", ignore_nulls=True) + "\n")
        .to_series()
        .to_list()
    )
    (folder / "labels").mkdir()
    for stem, span in zip(
        exporting.file_stems(table.clock), exporting.frame_spans(table), strict=True
    ):
        (folder / "labels" / f"{stem}.txt").write_bytes("".join(lines[span]).encode())
    _describe(table, folder, names, max(sizes, default=(1, 1)), ",".join(extras) or "none")


def write_plain(table: Detections, folder: Path) -> None:
    """Write class and shape alone, as training tools want them. Filled rows were never seen."""
    write(table.filter(pl.col("status").ne_missing("filled")), folder, plain=True)


def outline(mask: str) -> Ints:
    """Return (P, 2) x, y: one polygon along the pixel edges of a mask, parts and holes too."""
    import cv2

    crop, corner = masks.decode_crop(mask)
    doubled = np.pad(crop.repeat(2, 0).repeat(2, 1).astype(np.uint8), 2)
    found, _ = cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    rings = [(ring[:, 0].astype(np.int64) - 1) // 2 + corner for ring in found]
    if not rings:
        return np.zeros((0, 2), np.int64)
    start, path = rings[0][0], [rings[0]]
    for ring in rings[1:]:
        # Out and back along the same two straight lines, which enclose nothing.
        knee = [start[0], ring[0, 1]]
        path += [np.array([start, knee]), ring, np.array([ring[0], knee])]
    points = np.concatenate(path)
    return np.asarray(points[(points != np.roll(points, -1, axis=0)).any(axis=1)], np.int64)


def _shapes(table: Detections, sizes: list[tuple[int, int]]) -> pl.Series:
    size = np.reshape(sizes, (-1, 2))[table.clock.index(table.frames)]
    boxes = table.boxes
    fractions = np.hstack([table.centres / size, boxes[:, 2:] / size]).round(9)
    texts = (
        pl.DataFrame(fractions, orient="row")
        .select(pl.concat_str(pl.all(), separator=" "))
        .to_series()
    )
    if table.geometry != "masks":
        return texts
    polygons = []
    for mask, (x, y, width, height), scale in zip(
        exporting.mask_list(table), boxes, size, strict=True
    ):
        points = outline(mask) if mask else ()
        corners = (
            points
            if len(points)
            else [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]
        )
        polygons.append(
            " ".join(f"{value:.9g}" for value in (np.array(corners) / scale).ravel().tolist())
        )
    return pl.Series(polygons, dtype=pl.String)


def _describe(
    table: Detections, folder: Path, names: dict[int, str], size: tuple[int, int], extra: str
) -> None:
    import yaml

    about = {
        "train": "images",
        "val": "images",
        "names": {
            number: names.get(number, str(number)) for number in range(max(names, default=-1) + 1)
        },
        "phenomot": _VERSION,
        "image_size": list(size),
        "extra": extra,
    }
    if table.rows["class"].has_nulls() and exporting.UNNAMED_CLASS not in table.rows["class"]:
        about["unnamed"] = next(n for n, name in names.items() if name == exporting.UNNAMED_CLASS)
    (folder / "data.yaml").write_bytes(yaml.safe_dump(about, sort_keys=False).encode())
