"""How far the number of tracks may be from the number of objects."""

import numpy as np

from phenomot.data.arrays import Floats
from phenomot.data.table import REALNESS
from phenomot.traits.sightings import Sightings

_Z = 1.645  # nine runs in ten


def count_interval(rows: Sightings, confidence: Floats) -> tuple[int | None, int | None]:
    """Return the ends of a 90% interval; None if the tracker said nothing of its doubts."""
    if (real := rows.column(REALNESS)) is None:
        return None, None
    doubt = np.nansum(1 - confidence) + np.nansum(1 - real.to_numpy()[rows.first])
    reach = round(_Z * np.sqrt(doubt))
    return max(len(rows.ids) - reach, 0), len(rows.ids) + reach
