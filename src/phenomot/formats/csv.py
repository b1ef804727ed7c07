"""Tables with a header: CSV, TSV, workbooks and data frames in, and tracks.csv out."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from phenomot.data import Clock, Detections, Facts, keypoints
from phenomot.data.order import natural_sorted
from phenomot.data.table import COLUMNS, EMBEDDING, LINE, MASK
from phenomot.discovery import filenames
from phenomot.discovery.series import OTHERS
from phenomot.errors import InputError
from phenomot.formats import alignment, documents, segmentations, sightings, spreadsheet
from phenomot.formats.base import Format, Probe, SourceRef, remembered
from phenomot.formats.export import by_frame, in_pieces
from phenomot.formats.plain_text import plain, unused_name
from phenomot.formats.shapes import identities, own_name
from phenomot.formats.tabular import (
    box_columns,
    column_roles,
    delimited,
    frame_columns,
    units,
    wide,
    workbooks,
)
from phenomot.formats.tabular.box_columns import BOX
from phenomot.formats.tabular.numbers import to_numbers

_STATUSES = ["observed", "filled", "edited", "rejected"]
_WHEN = {"frame", "file", "time", "date", "t"}


def describes_objects(columns: list[str]) -> bool:
    """Return whether a header names positions and frames, as a table of detections does."""
    roles = column_roles.assign(columns, {}, "")
    placed = column_roles.shapes_in(roles) or wide.pairs_in(columns)
    return bool(placed and roles.keys() & _WHEN) or _has_a_row_per_frame(columns)


def _has_a_row_per_frame(columns: list[str]) -> bool:
    """Return whether a header holds several points and nothing else, so that rows are frames."""
    pairs = wide.pairs_in(columns).values()
    is_all = {*columns} <= {LINE, "", "column_1", *(name for pair in pairs for name in pair)}
    return is_all and len(pairs) > 1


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
    if (by_animal := wide.widened(table, roles, source)) is not None:
        table = by_animal
        roles = {role: name for role, name in roles.items() if name in table.columns}
    if layout := wide.layout_of(table, roles, source):
        if not roles.keys() & _WHEN and _has_a_row_per_frame(table.columns):
            table, roles["frame"] = table.with_row_index("frame", 1), "frame"
        placed = [name for parts in layout.values() for pair in parts.values() for name in pair]
        shape, used = pl.DataFrame(), [name for name in placed if name]
    else:
        shape, used = _shape(table, roles, source)
    scale = _stated_scale(used[:2], source)
    frames, clock = frame_columns.frames_and_clock(table, roles, source)
    standard = {"frame": pl.Series(frames), **shape.to_dict(), **_labels(table, roles, source)}
    if layout and (name := roles.get("score")):
        standard["score"] = _numbers(table, name, source)
    # What was converted on the way (dates, the user's own ids) also stays as it was given.
    used += [roles[role] for role in ("frame", "score", "class") if role in roles]
    used += [
        name for name in ("time", "track") if roles.get(name) == name and _is_plain(table[name])
    ]
    media = alignment.folder_of(clock.names, source) if clock.names else None
    facts = Facts(media=str(media) if media else None, mm_per_pixel=scale)
    if media and clock.names and not (media / clock.names[0]).is_file():
        clock = replace(clock, names=tuple(map(filenames.base_name, clock.names)))
    rows = pl.DataFrame(standard).with_columns(_others(table.drop({*used}), source))
    if layout:
        return _from_wide(rows, table, layout, clock, facts, source)
    result = Detections.from_rows(rows, clock, facts)
    if result.geometry == "points" and not column_roles.is_ours(table.columns):
        result = sightings.without_stand_ins(result, source)
    else:
        result = _with_keypoints(result, source)
    result = result.with_rows(box_columns.from_origin(result.rows, source))
    if "time" in used and clock.start is None:  # Rows keep their own times, to the last digit.
        given = _numbers(table, "time", source)
        return result.with_rows(result.rows.with_columns(given.fill_null(result.rows["time"])))
    return result


def _stated_scale(coordinates: list[str], source: SourceRef) -> float | None:
    """Return the millimetres in a unit of x and y, if the names of their columns say."""
    if len(stated := {*map(units.of, coordinates)}) > 1:
        raise InputError(
            f"{source.path}: {' and '.join(coordinates)} differ in unit. Give both one."
        )
    return stated.pop()


def _from_wide(
    rows: pl.DataFrame,
    table: pl.DataFrame,
    layout: wide.Layout,
    clock: Clock,
    facts: Facts,
    source: SourceRef,
) -> Detections:
    """Return a row for each animal in each row of a wide table."""
    pairs = [pair for parts in layout.values() for pair in parts.values()]
    for name in filter(None, (pair.z for pair in pairs)):
        sightings.require_flat(_numbers(table, name, source), source)
    names = list(next(iter(layout.values())))
    values = np.concatenate(
        [wide.values_of(table, [own[name] for name in names], source) for own in layout.values()]
    )
    if None not in layout:
        animals = pl.Series(list(layout)).gather(np.repeat(np.arange(len(layout)), len(rows)))
        rows = pl.concat([rows] * len(layout)).with_columns(sightings.individuals(animals))
    elif (
        rows["frame"].is_unique().all()
        and not rows.get_column("track", default=pl.Series()).count()
    ):
        rows = rows.with_columns(track=1)
    if "instance.score" in table.columns:  # SLEAP leaves out the frames without an animal.
        clock = (
            clock if clock.seconds is not None else sightings.from_frame_zero(clock.frames, source)
        )
        return sightings.of_poses(rows, names, values, source, clock, facts, least_likelihood=0)
    if clock.seconds is not None:
        even = sightings.at_even_rate(clock.frames, clock.seconds, clock.frames)
        clock = clock if even is None else replace(clock, seconds=even)
    if len(names) > 1 or any(pair.likelihood for pair in pairs):
        return sightings.of_poses(rows, names, values, source, clock, facts)
    points = pl.DataFrame({"x": values[:, 0, 0], "y": values[:, 0, 1]})
    points = points if facts.mm_per_pixel else box_columns.in_pixels(points, source)
    return sightings.of_points(rows.with_columns(points), source, clock, facts)


def _with_keypoints(table: Detections, source: SourceRef) -> Detections:
    """Take columns of x, y and likelihood beside a box, as in tracks.csv, for its keypoints."""
    pairs = {n: pair for n, pair in wide.pairs_in(table.own_columns).items() if pair.likelihood}
    if not pairs or any(pair.z for pair in pairs.values()):
        return table
    values = wide.values_of(table.rows, list(pairs.values()), source)
    if source.options.origin == "1":
        values[..., :2] -= 1
    column = keypoints.to_column(list(pairs), values)
    rows = table.rows.drop(name for pair in pairs.values() for name in pair if name)
    are_scores = all(str(pair.likelihood).endswith("_score") for pair in pairs.values())
    least = source.options.least_likelihood
    if least is None and are_scores and rows["status"].count():  # as `_public_columns` marks it
        least = 0
    body = keypoints.anatomy(list(pairs), keypoints.seen(values.astype(np.float32), least))
    centre = body.centre_among(list(pairs))
    table = table.with_rows(rows.with_columns(column))
    return table.with_setup(least_likelihood=least, centre_part=centre)


def _numbers(table: pl.DataFrame, name: str, source: SourceRef) -> pl.Series:
    return to_numbers(table, [name], source.path, decimal=source.options.decimal)[name]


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
        return names.replace("", OTHERS)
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
    fits = column_roles.shapes_in(roles)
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
    shape = pl.DataFrame({new: values[old] for new, old in zip(BOX, names, strict=False)})
    if "score" in roles:
        shape = shape.with_columns(score=values[roles["score"]])
    if len(names) == 2 or shape["width"].null_count() == shape["height"].null_count() == len(shape):
        shape = box_columns.blanks_as_nan(shape.drop("width", "height", strict=False))
        if "z" in roles:
            sightings.require_flat(_numbers(table, roles["z"], source), source)
    else:
        xy = fits[0][1] or source.options.xy or _usual_xy(table)
        shape = box_columns.to_corner(box_columns.blanks_as_nan(shape), xy)
        # Beside a left and a top edge, an angle is the object's, as ImageJ gives it.
        if "rotation" in roles and ("left" not in fits[0][0] or "rotation" in source.options.roles):
            shape = _turned(shape, table, roles["rotation"], fits[0][1], source)
    if column_roles.is_ours(table.columns) or units.of(names[0]):
        return shape, names
    return box_columns.in_pixels(shape, source), names


def _turned(
    boxes: pl.DataFrame, table: pl.DataFrame, name: str, xy: str | None, source: SourceRef
) -> pl.DataFrame:
    """Return the upright boxes around boxes whose rotation is in the column `name`."""
    angles = _numbers(table, name, source)
    if not (largest := np.nanmax(angles.abs().to_numpy(), initial=0)):
        return boxes
    otherwise = "If the boxes are upright, give --columns rotation=none."
    if not (xy or source.options.xy):
        raise InputError(
            f"{source.path}: {name} turns the boxes, and x and y may be their centre or a corner. "
            f"Say which with --xy centre or --xy corner. {otherwise}"
        )
    if not plain(name).endswith(("deg", "rad")) and largest <= 2 * np.pi:
        raise InputError(
            f"{source.path}: {name} turns the boxes, by degrees or by radians. Name the column "
            f"rotation_deg or rotation_rad. {otherwise}"
        )
    return box_columns.upright(boxes, angles if plain(name).endswith("rad") else angles.radians())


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
    if not probe.cells:  # Reading a damaged workbook will say what is wrong.
        return delimited.is_workbook(probe.head) and probe.path.suffix.lower() in workbooks.SUFFIXES
    return describes_objects(_header(probe.cells))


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
        return pl.DataFrame(schema=dict.fromkeys(["frame", *BOX], pl.String))
    rows = delimited.head_rows(grid)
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
    return photos_named_in(_load(source), source) if _may_have("file", source) else None


def photos_named_in(table: pl.DataFrame, source: SourceRef) -> Path | None:
    """Return the folder of the photos that the rows of a source's sequence name."""
    roles = column_roles.assign(table.columns, source.options.roles, source.path)
    if source.part is not None:
        table = table.filter(_sequence_names(table, roles, source) == source.part)
    if "file" not in roles:
        return None
    names = table[roles["file"]].drop_nulls().cast(pl.String).str.strip_chars().unique().sort()
    return alignment.folder_of(names.to_list(), source)


def public_rows(table: Detections) -> pl.DataFrame:
    """Return the rows as tracks.csv holds them: in frame order, without the working columns."""
    return _public_columns(by_frame(table))


def _public_columns(table: Detections) -> pl.DataFrame:
    masks = [MASK] if table.geometry == "masks" else []
    columns = [table.rows[name] for name in (*COLUMNS, *table.own_columns)]
    if keypoints.KEYPOINTS in table.rows.columns:
        # A score, unlike a likelihood, comes from a tool that leaves out what it did not see.
        word = "score" if table.setup.least_likelihood == 0 else "likelihood"
        taken = [column.name for column in columns]
        parts = wide.columns_of(table.rows[keypoints.KEYPOINTS], word)
        columns += [column.alias(unused_name(column.name, taken)) for column in parts]
    return pl.DataFrame([*columns, *(table.rows[name] for name in masks)])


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
