"""The method that does not track: the identities of the input are kept as they are."""

import numpy as np
import polars as pl

from phenomot.data import Detections, Hints
from phenomot.data.table import CONFIDENCE, FORCED, REALNESS, SEQUEL
from phenomot.errors import InputError
from phenomot.tracking.result import INPUT_TRACK, Assignments


def track(detections: Detections, hints: Hints | None = None) -> Detections:
    """Return the rows with their own identities and status. One row per frame is one object.

    Of the hints, only rejections apply, as for an area that is to be ignored.
    """
    place = detections.facts.source or detections.facts.name or "The table"
    given, assignments = detections.rows, Assignments(detections, hints)
    was_rejected = given["status"].eq_missing("rejected").to_numpy()
    for reason in given["reason"].fill_null("").filter(was_rejected).unique():
        rows = was_rejected & given["reason"].fill_null("").eq(reason).to_numpy()
        assignments.reject(rows & assignments.open, reason or "it was rejected in the input")
    tracks, is_lone = detections.tracks, not detections.track_count and assignments.open.any()
    if is_lone:
        if not given["frame"].filter(assignments.open).is_unique().all():
            raise InputError(
                f"{place}: has no identities to keep. Run phenomot track to find them, or name "
                "their column with --columns track=NAME."
            )
        tracks = np.ones_like(tracks)
    assignments.reject(assignments.open & (tracks < 0), "it has no identity in the input")
    assignments.ids = np.where(assignments.open, tracks, -1)
    keys = pl.DataFrame({"track": tracks, "frame": given["frame"]}).filter(assignments.open)
    if (twice := keys.is_duplicated()).any():
        number, frame = keys.filter(twice).row(0)
        raise InputError(
            f"{place}: track {number} is in frame {frame} twice. Give each object an identity of "
            "its own, or have phenomot track find them."
        )
    table = assignments.table({"method": "given", "lone": bool(is_lone)})
    kept = pl.Series(assignments.open) & given["status"].is_in(["filled", "edited"])
    status = given["status"].zip_with(kept.fill_null(False), table.rows["status"])
    # What an earlier run thought of its links still holds for them.
    earlier = [given[name] for name in (CONFIDENCE, FORCED, REALNESS, SEQUEL) if name in given]
    rows = table.rows.with_columns(status, *earlier)
    return table.with_rows(rows if INPUT_TRACK in given else rows.drop(INPUT_TRACK, strict=False))


def describe(tracks: Detections) -> list[str]:
    """Say whose identities these are."""
    if tracks.found.get("lone"):
        return ["The input has no identities and one row for each frame, so it is one object."]
    return ["The identities are those of the input. phenomot review asks about likely swaps."]
