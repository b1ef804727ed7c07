"""Which column of a headed table plays which role, from the names that people and tools use."""

import re
from collections.abc import Sequence
from functools import lru_cache

from phenomot.data.table import COLUMNS
from phenomot.errors import InputError, first_few
from phenomot.formats.plain_text import plain
from phenomot.formats.tabular import units

#: Seconds in the unit of a time column, by how its name ends.
TIME_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ns", "nanoseconds"), 1e-9),
    **dict.fromkeys(("us", "usec", "\N{GREEK SMALL LETTER MU}s", "microseconds"), 1e-6),
    **dict.fromkeys(("ms", "msec", "milliseconds"), 1e-3),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day", "days", "das", "dap", "date"), 86400.0),
    **dict.fromkeys(("wk", "week", "weeks"), 604800.0),
}
TIME_WORDS = ("time", "timestamp", "elapsed")
_TIMES = " ".join(stem + unit for stem in TIME_WORDS for unit in ("", *TIME_UNITS))

_PARTS = [name for name in TIME_UNITS if len(name) > 3 and name != "date"] + ["day", "das", "dap"]

# The names of each role, best first, without case or punctuation.
_NAMES = {
    role: names.split()
    for role, names in {
        "frame": "frame frameid frameidx frameindex framenumber frameno framenum framenr frames "
        "imagenumber imageindex positiont slice slicen timepoint imageid",
        "file": "filename file image imagename imagefile imagepath filepath photo img picture path",
        "time": f"{_TIMES} datetime seconds minutes hours day days das dap t",
        "date": "date",
        "track": "track trackn trackid trackerid trackingid identity objectid objid targetid "
        "individual particle id",
        "score": "score confidence conf detectionscore instancescore probability prob likelihood",
        "class": "class classname label category categoryname cls classid categoryid",
        "sequence": "video videoname videoid videofile sequence sequencename sequenceid seq clip",
        "left": "left xmin minx x1 xtl tlx topleftx xtopleft xleft bx bboxx x0",
        "top": "top ymin miny y1 ytl tly toplefty ytopleft ytop by bboxy y0",
        "right": "right xmax maxx x2 xbr brx bottomrightx xright",
        "bottom": "bottom ymax maxy y2 ybr bry bottomrighty ybottom",
        "x": "x posx xpos positionx xposition xcoord xcoordinate",
        "y": "y posy ypos positiony yposition ycoord ycoordinate",
        "cx": "cx xc xcenter xcentre centerx centrex centroidx xcentroid xmid xbody centroid1",
        "cy": "cy yc ycenter ycentre centery centrey centroidy ycentroid ymid ybody centroid0",
        "width": "width w",
        "height": "height h",
        "z": "z posz zpos positionz zposition zcoord zcoordinate cz centerz centrez centroidz",
        "rotation": "rotation rotationdeg rotationrad rot angle angledeg anglerad theta",
    }.items()
}
_SPATIAL = ("left", "top", "right", "bottom", "x", "y", "cx", "cy", "width", "height")
#: The roles that can make a box or a point, best first, and how their numbers are laid out.
SHAPES = (
    (("left", "top", "right", "bottom"), "corners"),
    (("left", "top", "width", "height"), "corner"),
    (("x", "y", "width", "height"), None),
    (("cx", "cy", "width", "height"), "centre"),
    (("x", "y"), None),
    (("cx", "cy"), None),
)
_KNOWN = {name for role in _NAMES.keys() - {"z", "rotation"} for name in _NAMES[role]}
_LENGTHS = {name for role in (*_SPATIAL, "z") for name in _NAMES[role]}


@lru_cache(maxsize=4096)
def knows(name: str) -> bool:
    """Return whether a column name suggests any role."""
    return plain(name) in _KNOWN or is_a_time(name) or _bare(units.without(name)) in _KNOWN


def assign(columns: Sequence[str], chosen: dict[str, str], where: object) -> dict[str, str]:
    """Return the column for each role that has one. `chosen` holds the user's own choices."""
    if is_ours(columns):
        roles = {role: role for role in COLUMNS if role in _NAMES}
    else:
        roles = _in_one_unit([name for name in columns if not name.startswith("_")])
    if chosen.keys() & set(_SPATIAL) - {"width", "height"}:
        roles = {role: name for role, name in roles.items() if role not in _SPATIAL[:-2]}
    if chosen.keys() & {"frame", "file"}:
        roles.pop("frame", None)
    for role, name in chosen.items():
        if role not in _NAMES:
            raise InputError(
                f"--columns: there is no role '{role}'. Choose from: {', '.join(_NAMES)}."
            )
        column = next((c for c in columns if c == name), None) or next(
            (c for c in columns if plain(name) in (plain(c), plain(units.without(c)))), None
        )
        if column is None and name != "none":
            raise InputError(
                f"{where}: there is no column '{name}'. Choose from: {listed(columns)}."
            )
        roles = {other: c for other, c in roles.items() if c != column and other != role}
        roles |= {role: column} if column else {}
    return roles


def is_ours(columns: Sequence[str]) -> bool:
    """Return whether a header is that of tracks.csv, whose further columns play no role."""
    return list(columns[: len(COLUMNS)]) == list(COLUMNS)


def listed(columns: Sequence[str]) -> str:
    """Return the first column names, for a message."""
    names = [" ".join(name.split())[:30] for name in columns if not name.startswith("_")]
    return first_few(names, 12)


def is_a_time(name: str) -> bool:
    """Return whether a column is named for a unit of time, and for nothing else."""
    return plain(name) in _PARTS


def time_unit(name: str) -> float | None:
    """Return the seconds in one unit of a time column, if its name says: age_days, Time (min)."""
    words = re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    rest = re.sub("^(timestamp|time|elapsed)", "", plain(name))
    return next((TIME_UNITS[word] for word in (rest, *words[::-1]) if word in TIME_UNITS), None)


def with_unit(name: str, unit: str | None) -> str:
    """Keep in the name of a time or a coordinate the unit that stands below it."""
    bare = plain(unit or "")
    is_length = _bare(name) in _LENGTHS or re.search(r"(?i)^[xyz][-_. \d]|[-_. ][xyz]$", name)
    if is_length and units.millimetres(bare):
        return f"{name} ({bare})"
    timed = plain(name) in (*TIME_WORDS, "t") and TIME_UNITS.get(bare, 1) != 1
    return f"time ({bare})" if timed else name


def _bare(name: str) -> str:
    """Return a name without the words for box and pixels: bb_left and Width (px) are plain."""
    return re.sub("^(bbox|box|bb)|(px|pixels?)$", "", plain(name))


def shapes_in(roles: dict[str, str]) -> list[tuple[tuple[str, ...], str | None]]:
    """Return those of `SHAPES` that have a column for each role."""
    return [(shape, xy) for shape, xy in SHAPES if set(shape) <= roles.keys()]


def _in_one_unit(columns: Sequence[str]) -> dict[str, str]:
    """Return roles whose shape is in pixels if it can be, or else in a unit that its names give."""
    stated = {name: units.of(name) for name in columns}
    for unit in dict.fromkeys([None, *stated.values()]):
        given = {units.without(name): name for name in columns if unit and stated[name] == unit}
        given = {bare: name for bare, name in given.items() if _bare(bare) in _LENGTHS}
        rest = [n for n in columns if not stated[n] and not (unit and _bare(n) in _LENGTHS)]
        roles = {role: given.get(name, name) for role, name in _by_name([*given, *rest]).items()}
        if shapes_in(roles):
            return roles
    return _by_name(columns)


def _by_name(columns: Sequence[str]) -> dict[str, str]:
    exact = {plain(name): name for name in reversed(columns)}
    # box_width beats width, which beside it is the width of the picture.
    boxed = {_bare(n): n for n in reversed(columns) if plain(n).startswith(("bb", "box"))}
    spatial = {_bare(name): name for name in reversed(columns)} | exact | boxed
    roles = {}
    for role, names in _NAMES.items():
        present = spatial if role in (*_SPATIAL, "z") else exact
        if column := next((present[name] for name in names if name in present), None):
            roles[role] = column
    if {"x0", "y0", "x1", "y1"} <= spatial.keys() and "x2" not in spatial:
        roles |= {r: spatial[n] for r, n in zip(_SPATIAL, ("x0", "y0", "x1", "y1"), strict=False)}
    elif {"x1", "x2", "x3"} <= spatial.keys():  # Several points, not two corners.
        roles = {role: name for role, name in roles.items() if not _bare(name)[1:].isdigit()}
    if not roles.keys() & {"frame", "file", "time", "date"}:
        roles |= dict(zip(["time"], filter(is_a_time, columns), strict=False))
    if not roles.keys() & {"frame", "file"} and plain(roles.get("time", "")) == "t":
        roles["t"] = roles.pop("time")
    return roles
