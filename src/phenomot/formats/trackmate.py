"""TrackMate's session (XML), its export of tracks (XML) and its table of spots (CSV).

Frames count from 0. A TrackMate track is a graph that may divide and merge, while ours is one
object, so each is cut into branches.
"""

import warnings
from collections import Counter
from itertools import pairwise
from xml.etree.ElementTree import Element

import numpy as np
import polars as pl

from phenomot.data import Detections, Facts
from phenomot.data.arrays import Ints
from phenomot.errors import PhenomotWarning
from phenomot.formats import documents, sightings
from phenomot.formats.base import Format, Probe, SourceRef
from phenomot.formats.plain_text import plain
from phenomot.formats.shapes import identities
from phenomot.formats.tabular import column_roles, delimited, units
from phenomot.formats.tabular.numbers import to_numbers

_NEEDED = ["FRAME", "POSITION_X", "POSITION_Y"]
_NUMERIC = [*_NEEDED, "POSITION_Z", "POSITION_T"]
_SPOT_COLUMNS = {plain(name) for name in ("ID", *_NEEDED)}


def _recognises(probe: Probe) -> bool:
    if probe.root:
        return probe.root == "TrackMate" or (probe.root == "Tracks" and "nTracks" in probe.text)
    return any({*row} >= _SPOT_COLUMNS and "label" in row for row in probe.names)


def _read(source: SourceRef) -> Detections:
    if Probe(source.path).root is None:
        return _from_table(source)
    root = documents.read_xml(source.path)
    return _from_session(root, source) if root.tag == "TrackMate" else _from_tracks(root, source)


def _attributes(elements: list[Element], needed: list[str]) -> pl.DataFrame:
    names = dict.fromkeys([*needed, *(name for element in elements for name in element.attrib)])
    return pl.DataFrame(
        pl.Series(name, [element.get(name) for element in elements], pl.String) for name in names
    )


def _from_session(root: Element, source: SourceRef) -> Detections:
    model = next(root.iter("Model"), Element("Model"))
    spots = _attributes(model.findall("AllSpots/SpotsInFrame/Spot"), ["ID", *_NEEDED])
    row_of = {spot: row for row, spot in enumerate(spots["ID"])}
    tracks: list[str | None] = [None] * len(spots)
    edges = []
    for track in model.iterfind("AllTracks/Track"):
        for edge in track.iterfind("Edge"):
            ends = [row_of[edge.attrib[f"SPOT_{end}_ID"]] for end in ("SOURCE", "TARGET")]
            tracks[ends[0]] = tracks[ends[1]] = track.attrib["TRACK_ID"]
            edges.append(ends)
    spots = spots.with_columns(TRACK_ID=pl.Series(tracks, dtype=pl.String))
    shown = [one.get("TRACK_ID") for one in model.iterfind("FilteredTracks/TrackID")]
    if model.find("FilteredTracks") is not None and (hidden := {*tracks} - {*shown, None}):
        spots = spots.with_columns(passed_filters=pl.col("TRACK_ID").is_in(shown))
        message = (
            f"{source.path}: TrackMate's filters hide {len(hidden):,} of its tracks, which are "
            "read too. To leave them out, export the table of spots from TrackMate."
        )
        warnings.warn(message, PhenomotWarning, stacklevel=2)
    image = next(root.iter("ImageData"), Element("ImageData"))
    pixel, down = (float(image.get(f"pixel{side}", 0)) for side in ("width", "height"))
    size = int(image.get("width", 0)), int(image.get("height", 0))
    stated = model.get("spatialunits"), model.get("timeunits")
    links = np.array(edges, np.int64).reshape(-1, 2)
    if pixel > 0 and np.isclose(pixel, down) and all(size):
        return _table(spots, *stated, source, links, pixel).with_facts(size=size)
    return _table(spots, *stated, source, links)


def _from_tracks(root: Element, source: SourceRef) -> Detections:
    particles = [particle.findall("detection") for particle in root.iterfind("particle")]
    spots = _attributes([spot for particle in particles for spot in particle], [*"txyz"])
    spots = spots.rename(dict(zip("txyz", _NUMERIC, strict=False))).with_columns(
        TRACK_ID=np.repeat(np.arange(len(particles)), list(map(len, particles)))
    )
    if interval := float(root.get("frameInterval", 0)):
        spots = spots.with_columns(POSITION_T=pl.col("FRAME").cast(pl.Float64) * interval)
    return _table(spots, root.get("spaceUnits"), root.get("timeUnits"), source)


def _from_table(source: SourceRef) -> Detections:
    """Since version 7, two more rows of names and one of units follow the header."""
    grid = delimited.read_grid(source.path, source.options.sheet, column_roles.knows)
    rows = delimited.head_rows(grid)
    keys = [[plain(cell or "") for cell in row] for row in rows]
    header = next((i for i, row in enumerate(keys) if "positionx" in row), 0)
    stated: dict[str, str | None] = {}
    start = header + 1
    while start < len(rows) and "positionx" in keys[header]:
        if any(map(str.isdigit, keys[start][keys[header].index("positionx")])):
            break
        stated, start = dict(zip(keys[header], rows[start], strict=True)), start + 1
    spots = delimited.with_header(
        pl.concat([grid[: header + 1], grid[start:]]), header, source.path
    )
    ours = {plain(name): name for name in (*_NUMERIC, "TRACK_ID")}
    spots = spots.rename(lambda name: ours.get(plain(name), name))
    return _table(spots, stated.get("positionx"), stated.get("positiont"), source)


def _table(
    spots: pl.DataFrame,
    length_unit: str | None,
    time_unit: str | None,
    source: SourceRef,
    links: Ints | None = None,
    pixel: float = 1.0,
) -> Detections:
    """`links` are (E, 2) rows, if the file has them. `pixel` is one's side, in the file's unit."""
    sightings.require_columns(spots.columns, _NEEDED, source)
    numeric = [name for name in _NUMERIC if name in spots.columns]
    spots = to_numbers(spots, numeric, source.path, whole=["FRAME"], decimal=source.options.decimal)
    if "POSITION_Z" in numeric:
        sightings.require_flat(spots["POSITION_Z"], source)
    rows = spots.select(
        frame="FRAME", x=pl.col("POSITION_X") / pixel, y=pl.col("POSITION_Y") / pixel
    ).with_columns(sightings.own_columns(spots, [*numeric, "TRACK_ID"]))
    seconds = column_roles.TIME_UNITS.get(plain(time_unit or ""))
    if seconds and "POSITION_T" in numeric and spots["POSITION_T"].n_unique() > 1:
        rows = rows.with_columns(time=spots["POSITION_T"] * seconds)
    if "TRACK_ID" in spots.columns:
        rows = _branched(rows.with_columns(track=identities(spots["TRACK_ID"])), links, source)
    unit = units.millimetres(length_unit)
    return sightings.of_points(rows, source, facts=Facts(mm_per_pixel=unit and unit * pixel))


def _branched(rows: pl.DataFrame, links: Ints | None, source: SourceRef) -> pl.DataFrame:
    """Return rows in which each track is its longest branch. `lineage` keeps TrackMate's track."""
    doubled = rows.filter(
        pl.col("track").is_not_null(), pl.struct("track", "frame").is_duplicated()
    )
    if doubled.is_empty():
        return rows
    lineage, frames = rows["track"].fill_null(-1).to_numpy(), rows["frame"].to_numpy()
    divides = np.isin(lineage, doubled["track"].to_numpy())
    links = _nearest_links(rows.with_row_index("_row").filter(divides)) if links is None else links
    branch = _branches(frames, links[divides[links[:, 0]]])
    tracks: list[int | None] = rows["track"].to_list()
    numbers: dict[int, int | None] = {}
    taken, spare = set(), int(lineage.max())
    for first, _ in Counter(branch[divides].tolist()).most_common():
        if lineage[first] not in taken:
            numbers[first] = int(lineage[first])
        elif source.options.divisions == "split":
            numbers[first] = spare = spare + 1
        taken.add(lineage[first])
    for row in np.flatnonzero(divides).tolist():
        tracks[row] = numbers.get(branch[row])
    if source.options.divisions is None:
        left = tracks.count(None) - rows["track"].null_count()
        message = (
            f"{source.path}: where a track divides or merges, its longest branch is followed. "
            f"That leaves {left:,} spots without a track; for one of each, give --divisions split."
        )
        warnings.warn(message, PhenomotWarning, stacklevel=2)
    return rows.with_columns(lineage=rows["track"], track=pl.Series(tracks, dtype=pl.Int64))


def _nearest_links(rows: pl.DataFrame) -> Ints:
    """Return (E, 2) links for a table that has none: by least distance, from frame to frame."""
    from scipy.optimize import linear_sum_assignment

    links = []
    for track in rows.sort("frame").partition_by("track"):
        for before, after in pairwise(track.partition_by("frame")):
            first, second = (
                one["x", "y"].to_numpy() @ np.array([1, 1j]) for one in (before, after)
            )
            i, j = linear_sum_assignment(np.abs(first[:, None] - second))
            links.append(np.column_stack([before["_row"][i], after["_row"][j]]))
    return np.vstack([np.zeros((0, 2)), *links]).astype(np.int64)


def _branches(frames: Ints, links: Ints) -> Ints:
    """Return each row's branch, as its first row. At a fork, the longest path goes on."""
    links = np.where((frames[links[:, 0]] < frames[links[:, 1]])[:, None], links, links[:, ::-1])
    pairs = links[np.argsort(frames[links[:, 0]], kind="stable")].tolist()
    behind, ahead = [0] * len(frames), [0] * len(frames)
    for earlier, later in pairs:
        behind[later] = max(behind[later], behind[earlier] + 1)
    for earlier, later in reversed(pairs):
        ahead[earlier] = max(ahead[earlier], ahead[later] + 1)
    following: dict[int, int] = {}
    reached = set()
    for earlier, later in sorted(pairs, key=lambda pair: -behind[pair[0]] - ahead[pair[1]]):
        if earlier not in following and later not in reached and frames[earlier] < frames[later]:
            following[earlier] = later
            reached.add(later)
    branch = np.arange(len(frames))
    for earlier, later in pairs:
        if following.get(earlier) == later:
            branch[later] = branch[earlier]
    return branch


FORMATS = [Format("trackmate", ".xml", _recognises, _read)]
