"""Pascal VOC, as LabelImg writes it: one XML file of boxes for each photo."""

from pathlib import Path
from xml.etree.ElementTree import Element

import polars as pl

from phenomot.data import Detections
from phenomot.errors import InputError
from phenomot.formats import alignment, documents
from phenomot.formats.base import Format, SourceRef, frame_files, with_suffix
from phenomot.formats.shapes import Shapes, from_corners, without_rotation
from phenomot.formats.tabular.box_columns import DIGITS

_picks = with_suffix(".xml")


def _read(source: SourceRef) -> Detections:
    files = frame_files(source, _picks)
    shapes, sizes = Shapes(source.path), []
    for position, path in enumerate(files):
        root = documents.read_xml(path)
        width, height = (
            int(_number(root, f"size/{side}", path, "0")) for side in ("width", "height")
        )
        sizes.append((width, height) if width and height else None)
        for entry in root.iterfind("object"):
            corners = [
                _number(entry, f"bndbox/{side}", path) for side in ("xmin", "ymin", "xmax", "ymax")
            ]
            own = {
                flag: "1"
                for flag in ("difficult", "truncated", "occluded")
                if entry.findtext(flag) == "1"
            }
            own |= {
                a.findtext("name", ""): a.findtext("value", "")
                for a in entry.iterfind("attributes/attribute")
            }
            score, track = own.pop("score", entry.findtext("confidence")), own.pop("track_id", None)
            shapes.add(
                position,
                from_corners(*corners),
                None,
                score,
                track,
                entry.findtext("name", "").strip() or None,
                own,
            )
    rows = without_rotation(shapes.rows())
    # The format counts pixels from 1 and includes both ends. A 0 shows an exporter that does not.
    if source.options.origin == "1" or (
        source.options.origin is None and (rows["x"] >= 1).all() and (rows["y"] >= 1).all()
    ):
        rows = rows.with_columns(
            (pl.col("x", "y") - 1).round(DIGITS), (pl.col("width", "height") + 1).round(DIGITS)
        )
    return alignment.pair(source.frame_names(files), source).table(rows, sizes, source)


def _number(element: Element, tag: str, path: Path, default: str = "") -> float:
    text = element.findtext(tag) or default
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise InputError(
            f"{path}: {tag} is '{text.strip()[:40]}', not a number. Correct it."
        ) from None


FORMATS = [Format("voc", None, lambda probe: probe.root == "annotation", _read, picks=_picks)]
