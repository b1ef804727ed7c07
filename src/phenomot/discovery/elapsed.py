"""Time that file names count from a start of their own: day3, 14das, week_2, day1_12h, 30min."""

import re
from collections.abc import Sequence

import numpy as np

from phenomot.data.arrays import Floats
from phenomot.discovery.filenames import without_suffix
from phenomot.units import SECONDS

# Days or hours after sowing, planting, treatment, germination, infection or fertilisation.
_UNITS = {
    **{word: seconds for word, seconds in SECONDS.items() if word not in ("m", "w", "us", "µs")},
    **dict.fromkeys(("das", "dap", "dat", "dag", "dai", "dpi", "dpf"), SECONDS["day"]),
    **dict.fromkeys(("hpi", "hpf"), SECONDS["hour"]),
}
# A single letter before a number is as likely a well's row.
_WORD = "|".join(word for word in _UNITS if len(word) > 1)
_NUMBER = r"\d+(?:\.\d+)?"
# A number that is padded to three digits counts frames, as in day_001 beside night_001.
_BEFORE = rf"(?<![a-z])({_WORD})({{}})(?!0\d\d)({_NUMBER})"
_AFTER = rf"(?<![\d.])({_NUMBER})({{}})({'|'.join(_UNITS)})(?![a-z])(?!(?<!h)\d)"
# A word between two numbers, as in plant1_day_3 or 14_das_2, is first taken with the later one.
_READINGS = [
    re.compile(f"{_AFTER.format(after)}|{_BEFORE.format(before)}")
    for before, after in (("[-_ ]?", ""), ("", "[-_ ]?"))
]


def elapsed_in(names: Sequence[str]) -> Floats | None:
    """Return (N,) seconds since the earliest; None unless every name says, and not all the same."""
    for reading in _READINGS:
        seconds = []
        for name in names:
            if not (found := reading.findall(without_suffix(name).lower())):
                break
            seconds.append(_sum(found))
        if len(seconds) == len(names) and len(set(seconds)) > 1:
            return np.asarray(np.subtract(seconds, min(seconds)), np.float64)
    return None


def _sum(found: Sequence[Sequence[str]]) -> float:
    """Add up days, hours and so on. A folder and its file may both say the day."""
    amounts = {
        _UNITS[unit or word]: float(number or later) for number, _, unit, word, _, later in found
    }
    return sum(unit * amount for unit, amount in amounts.items())
