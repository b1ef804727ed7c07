"""Tables with a header: CSV, TSV, workbooks and data frames in, and tracks.csv out."""

import re
from dataclasses import replace
from pathlib import Path

import polars as pl

from phenomot.data import Detections, Facts
from phenomot.data.order import natural_sorted
from phenomot.data.table import COLUMNS, EMBEDDING, LINE, MASK
from phenomot.discovery import filenames
from phenomot.errors import InputError
from phenomot.formats import alignment, documents, segmentations, spreadsheet
from phenomot.formats.base import Format, Probe, SourceRef, remembered
from phenomot.formats.export import by_frame, in_pieces
from phenomot.formats.plain_text import plain
from phenomot.formats.shapes import identities, own_name
from phenomot.formats.tabular import (
    box_columns,
    column_roles,
    delimited,
    frame_columns,
    keypoints,
    workbooks,
)
from phenomot.formats.tabular.numbers import to_numbers

_STATUSES = ["observed", "filled", "edited", "rejected"]
_BOX = ("x", "y", "width", "height")


def describes_objects(columns: list[str]) -> bool:
    """Return whether a header names positions and frames, as a table of detections does."""
    roles = column_roles.assign(columns, {}, "")
    placed = any(
        set(shape) <= roles.keys() for shape, _ in column_roles.SHAPES
    ) or keypoints.parts_in(columns)
    return bool(placed and roles.keys() & {"frame", "file", "time", "date", "t"})


def from_table(table: pl.DataFrame, source: SourceRef) -> Detections:
    """Make detections from columns of any type under the names that people use."""
    roles = column_roles.assign(table.columns, source.options.roles, source.path)
    if source.part is not None:
        table = table.filter(_sequence_names(table, roles, source) == source.part)
    if (
        "class" in roles
        and "class" not in source.options.roles
        and _is_no_class(table[roles["class"]])
    ):
        del roles["class"]
    shape, used = _shape(table, roles, source)
    if not used and not shape["x"].is_not_nan().all():  # An animal without any part is not there.
        table, shape = (frame.filter(shape["x"].is_not_nan()) for frame in (table, shape))
    frames, clock = frame_columns.frames_and_clock(table, roles, source)
    standard = {"frame": pl.Series(frames), **shape.to_dict(), **_labels(table, roles, source)}
    # What was converted on the way (dates, the user's own ids) also stays as it was given.
    used += [roles[role] for role in ("frame", "score", "class") if role in roles]
    used += [
        name for name in ("time", "track") if roles.get(name) == name and _is_plain(table[name])
    ]
    rows = pl.DataFrame(standard).with_columns(_others(table.drop(used), source))
    media = alignment.folder_of(clock.names, source) if clock.names else None
    facts = Facts(media=str(media) if media else None)
    if media and clock.names and not (media / clock.names[0]).is_file():
        clock = replace(clock, names=tuple(map(filenames.base_name, clock.names)))
    result = Detections.from_rows(box_columns.from_origin(rows, source), clock, facts)
    if "time" in used and clock.start is None:  # Rows keep their own times, to the last digit.
        given = to_numbers(table, ["time"], source.path, decimal=source.options.decimal)["time"]
        return result.with_rows(result.rows.with_columns(given.fill_null(result.rows["time"])))
    return result


def sequences_in(table: pl.DataFrame, source: SourceRef) -> list[str]:
    """Return the names of the videos in a table of several."""
    roles = column_roles.assign(table.columns, source.options.roles, source.path)
    if not roles.keys() & {"sequence", "file"}:
        return []
    if "sequence" not in roles and "frame" in roles and table[roles["file"]].is_unique().all():
        return []  # such as a crop of each object
    names = _sequence_names(table, roles, source).unique().to_list()
    counts_rows = len(names) == len(table) and "sequence" not in source.options.roles
    return natural_sorted(names) if len(names) > 1 and not counts_rows else []


def _sequence_names(table: pl.DataFrame, roles: dict[str, str], source: SourceRef) -> pl.Series:
    names = table[roles.get("sequence") or roles["file"]].cast(pl.String)
    names = names.str.strip_chars().fill_null("")
    if "sequence" in roles:
        return names
    series = source.sequence_of(names.unique().sort())
    return names.replace_strict(series, default="", return_dtype=pl.String)


def _is_no_class(label: pl.Series) -> bool:
    """ImageJ's Label names the picture, and TrackMate's numbers the row."""
    some = label.head(20).cast(pl.String).drop_nulls()
    return (
        label.name.lower() == "label"
        and len(some) > 0
        and some.str.contains(r"(?i)\.(tiff?|avi|png|jpe?g)\b|^ID\d+$").all()
    )


def _is_plain(column: pl.Series) -> bool:
    """Return whether a column holds numbers, which its standard column takes over."""
    head = column.drop_nulls().head(200).cast(pl.String)
    return (
        bool(head.str.contains(r"^\s*(-?[\d,.]{1,10}([.,]\d+)?([eE][-+]?\d+)?|NA|NaN)?\s*$").all())
        and not head.str.contains(r"^0\d|\..*\.").any()
    )


def _shape(
    table: pl.DataFrame, roles: dict[str, str], source: SourceRef
) -> tuple[pl.DataFrame, list[str]]:
    """Return x, y and, unless they are points, width and height; and the columns that gave them."""
    fits = [(shape, xy) for shape, xy in column_roles.SHAPES if set(shape) <= roles.keys()]
    if (not fits or source.options.keypoints) and keypoints.parts_in(table.columns):
        shape = box_columns.blanks_as_nan(keypoints.reduce(table, source))
        if name := roles.get("score"):
            shape = shape.with_columns(
                score=to_numbers(table, [name], source.path, decimal=source.options.decimal)[name]
            )
        return shape, []
    if not fits or (
        len(fits[0][0]) == 2
        and len(roles.keys() & {"width", "height"}) == 1
        and "x" in roles
        and not source.options.roles
    ):
        raise InputError(
            f"{source.path}: the header ({column_roles.listed(table.columns)}) lacks x and y, "
            "or half of width and height. "
            "Name the columns so, or give --columns x=NAME,y=NAME,width=NAME,height=NAME."
        )
    names = [roles[role] for role in fits[0][0]]
    numeric = names + ([roles["score"]] if "score" in roles else [])
    box_columns.check_thousands(table, numeric, source)
    values = to_numbers(table, numeric, source.path, decimal=source.options.decimal)
    shape = pl.DataFrame({new: values[old] for new, old in zip(_BOX, names, strict=False)})
    if "score" in roles:
        shape = shape.with_columns(score=values[roles["score"]])
    if len(names) == 2 or shape["width"].null_count() == shape["height"].null_count() == len(shape):
        shape = box_columns.blanks_as_nan(shape.drop("width", "height", strict=False))
    else:
        shape = box_columns.to_corner(
            box_columns.blanks_as_nan(shape), fits[0][1] or source.options.xy or _usual_xy(table)
        )
    return shape if column_roles.is_ours(table.columns) else box_columns.in_pixels(
        shape, source
    ), names


def _usual_xy(table: pl.DataFrame) -> str:
    """Roboflow's predictions, which number each detection, give centres under x and y."""
    return "centre" if {"detection_id", "class_id", "confidence"} <= {*table.columns} else "corner"


def _labels(table: pl.DataFrame, roles: dict[str, str], source: SourceRef) -> dict[str, pl.Series]:
    labels = {}
    if "class" in roles:
        names = table[roles["class"]].cast(pl.String).str.strip_chars().replace("", None)
        spellings = names.drop_nulls().unique()
        composed = spellings.str.normalize("NFC")  # An accent can be stored in two ways.
        labels["class"] = (
            names if composed.equals(spellings) else names.replace(spellings, composed)
        )
    if "track" in roles:
        labels["track"] = identities(table[roles["track"]])
    return labels


def _others(table: pl.DataFrame, source: SourceRef) -> list[pl.Series]:
    """Return the remaining columns. One that only shares a name with ours becomes source_<name>."""
    status = table.get_column("status", default=pl.Series(["?"]))
    ours = [LINE]
    if status.cast(pl.String).drop_nulls().is_in(_STATUSES).all() and "reason" in table.columns:
        ours += ["status", "reason"]
    if MASK in table.columns and segmentations.are_masks(table[MASK], source.path):
        ours.append(MASK)
    others = []
    for column in table:
        name = column.name
        if name.strip("_") in ("embedding", "embeddings", "features") and column.dtype.is_nested():
            size = len(column.drop_nulls()[0]) if column.null_count() < len(column) else 1
            column, name = column.cast(pl.Array(pl.Float32, size)), EMBEDDING
        elif name not in ours:
            name = own_name(name, table.columns)
        others.append(column.alias(name))
    return others


def _header(rows: list[delimited.Row]) -> list[str]:
    return [(cell or "").strip() for cell in rows[delimited.find_header(rows, column_roles.knows)]]


def _listed_columns(probe: Probe) -> list[str]:
    """Return the keys of a JSON list of flat records, such as supervision writes."""
    first = re.match(r"\[\s*\{([^{}\[\]]*)\}", probe.text)
    return re.findall(r'"([^"]+)"\s*:', first[1]) if first else []


def _recognises(probe: Probe) -> bool:
    if columns := _listed_columns(probe):
        return describes_objects(columns)
    rows: list[delimited.Row] = list(probe.rows)
    if delimited.is_workbook(probe.head) and probe.path.suffix.lower() in workbooks.SUFFIXES:
        try:
            rows = list(workbooks.heads(probe.path))
        except InputError:
            return True  # Reading it will say what is wrong.
    return bool(rows) and (keypoints.is_deeplabcut(rows) or describes_objects(_header(rows)))


@remembered
def _load(source: SourceRef) -> pl.DataFrame:
    chosen = {plain(name) for name in source.options.roles.values()}

    def knows(name: str) -> bool:
        return column_roles.knows(name) or plain(name) in chosen

    if _listed_columns(Probe(source.path)):
        records = pl.DataFrame(documents.read_json(source.path), infer_schema_length=None)
        return records.with_columns(pl.col(pl.String).replace("", None))
    grid = delimited.read_grid(source.path, source.options.sheet, knows)
    if grid.is_empty():
        return pl.DataFrame(schema=dict.fromkeys(["frame", *_BOX], pl.String))
    rows = delimited.head_rows(grid)
    if keypoints.is_deeplabcut(rows):
        return keypoints.from_deeplabcut(grid)
    return spreadsheet.unguarded(
        delimited.with_header(
            grid, delimited.find_header(rows, knows), source.path, column_roles.with_unit
        )
    )


def _may_have(role: str, source: SourceRef) -> bool:
    """Return whether a role may have a column, without reading more than the start of a text."""
    rows: list[delimited.Row] = list(Probe(source.path).rows)
    return not rows or role in {*column_roles.assign(_header(rows), {}, ""), *source.options.roles}


def _parts(source: SourceRef) -> list[str]:
    several = _may_have("sequence", source) or _may_have("file", source)
    return sequences_in(_load(source), source) if several else []


def _media(source: SourceRef) -> Path | None:
    if not _may_have("file", source):
        return None
    table = _load(source)
    roles = column_roles.assign(table.columns, source.options.roles, source.path)
    if source.part is not None:
        table = table.filter(_sequence_names(table, roles, source) == source.part)
    if "file" not in roles:
        return None
    names = table[roles["file"]].drop_nulls().str.strip_chars().unique().sort()
    return alignment.folder_of(names.to_list(), source)


def public_rows(table: Detections) -> pl.DataFrame:
    """Return the rows as tracks.csv holds them: in frame order, without the working columns."""
    return _public_columns(by_frame(table))


def _public_columns(table: Detections) -> pl.DataFrame:
    masks = [MASK] if table.geometry == "masks" else []
    return pl.DataFrame([table.rows[name] for name in (*COLUMNS, *table.own_columns, *masks)])


def _write(table: Detections, path: Path, separator: str = ",") -> None:
    with path.open("wb") as file:
        for done, piece in enumerate(in_pieces(_public_columns(table))):
            spreadsheet.guarded(piece).write_csv(file, separator=separator, include_header=not done)


def _read(source: SourceRef) -> Detections:
    return from_table(_load(source), source)


FORMATS = [
    Format("csv", ".csv", _recognises, _read, _write, _parts, media=_media),
    Format(
        "tsv",
        ".tsv",
        None,
        _read,
        lambda table, path: _write(table, path, "\t"),
        _parts,
        media=_media,
    ),
    Format("excel", ".xlsx", None, _read, None, _parts, media=_media),
]
