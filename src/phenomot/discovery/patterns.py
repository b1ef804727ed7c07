"""Reading the subject and the time from file names by a pattern that the user gives.

A pattern matches the end of a path, whole folder names only, in any letter case, and with or
without the file type. `{sequence}` takes as much as it can, and `{time}` as little.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from phenomot.data.suffixes import IMAGES
from phenomot.discovery.dates import DATE, DAY, FEW, in_digits
from phenomot.discovery.fields import is_time_name
from phenomot.discovery.filenames import without_suffix
from phenomot.discovery.syntax import ANYTHING, SEQUENCE, TIME, pieces_of

# Each date is swapped for one private character while a name is matched, so that it is never cut.
_STAND_IN, _STAND_INS = 0xE000, "\ue000-\ue0ff"
_TIMES = (  # from the strictest reading of {time} to the loosest
    rf"[\d{_STAND_INS}](?:[-_.: ]*[\d{_STAND_INS}])*?",
    rf"[^/]*?[\d{_STAND_INS}][^/]*?",
    r"[^/]+?",
)


class Reading(NamedTuple):
    """What a name says. Either is empty if the pattern does not ask for it."""

    sequence: str
    time: str


def read_names(pattern: str, names: Sequence[str]) -> dict[str, Reading]:
    """Return the reading of each name that fits. The strictest way that suits many is taken."""
    pieces = pieces_of(pattern)
    suffix = next((one for one in IMAGES if pieces[-1].lower().endswith(one)), "")
    pieces[-1] = pieces[-1][: len(pieces[-1]) - len(suffix)]
    if suffix:  # It chooses among photos, and does not rule out their annotations.
        names = [n for n in names if n.lower().endswith(suffix) or not n.lower().endswith(IMAGES)]
    best: dict[str, Reading] = {}
    for time in _TIMES if TIME in pieces else _TIMES[:1]:
        parts = {SEQUENCE: "([^/]+)", TIME: f"({time})", ANYTHING: "[^/]*"}
        body = "".join(parts.get(piece) or re.escape(piece) for piece in pieces)
        regex = re.compile(f"((?:[^/]*/)*){body}", re.I)
        fitting = {name: one for name in names if (one := _read(name, regex, pieces))}
        best = max(best, fitting, key=len)
        if len(best) > FEW * len(names):
            break
    return best


def _read(name: str, regex: re.Pattern[str], pieces: list[str]) -> Reading | None:
    name = name.replace("\\", "/")
    plain = in_digits(without_suffix(name))
    for text, dates in ((plain, DATE), (plain, DAY), (without_suffix(name), None), (name, None)):
        hidden, table = _without_dates(text, dates) if dates else (text, {})
        if match := regex.fullmatch(hidden):
            above, *values = (group.translate(table) for group in match.groups())
            keys = [piece for piece in pieces if piece in (SEQUENCE, TIME)]
            # Folders above the pattern count too, or two subjects of one name would be merged.
            folders = list(filter(None, above.split("/")))
            pairs = [(TIME if is_time_name(one) else SEQUENCE, one) for one in folders]
            pairs += zip(keys, values, strict=True)
            return Reading(
                "_".join(value for key, value in pairs if key == SEQUENCE),
                "_".join(value for key, value in pairs if key == TIME) if TIME in keys else "",
            )
    return None


def _without_dates(text: str, dates: str) -> tuple[str, dict[int, str]]:
    """Return a text with a stand-in for each date, and the table that translates them back."""
    table: dict[int, str] = {}

    def stand_in(match: re.Match[str]) -> str:
        table[code := _STAND_IN + len(table)] = match[0]
        return chr(code)

    return re.sub(dates, stand_in, text), table
