"""Regions and the scale, as a reviewer draws them on a frame."""

import math
from typing import Any

from phenomot import traits
from phenomot.corrections.draft import Draft
from phenomot.errors import InputError
from phenomot.experiment import measuring
from phenomot.experiment.edits.session import Session


def regions_of(session: Session) -> list[dict[str, Any]]:
    """Return the regions that were drawn, or else the run's own, as a regions file lists them."""
    if session.regions is not None:
        return list(session.regions["regions"])
    base = session.tracks.base
    given = measuring.regions_of(base)
    return [traits.region_entry(region) for region in given.of(base)] if given else []


def set_regions(draft: Draft, regions: list[dict[str, Any]]) -> str:
    """Replace the sequence's regions. Each is written as in a regions file."""
    counted = any("count" in region for region in regions)
    content = {"format_version": 2 if counted else 1, "regions": regions}
    traits.parse_regions(content)
    draft.do("regions", value=content)
    return "Saved 1 region" if len(regions) == 1 else f"Saved {len(regions)} regions"


def set_scale(draft: Draft, line: tuple[float, float, float, float], mm: float) -> str:
    """Set the scale from the ends of a line, x1, y1, x2, y2 in pixels, and its true length."""
    aspect = draft.tracks.base.setup.pixel_aspect or 1
    pixels = math.hypot((line[2] - line[0]) * aspect, line[3] - line[1])
    if not (pixels >= 1 and mm > 0):
        raise InputError("A scale needs a line of a pixel or more, and a length above 0 mm.")
    draft.do("scale", value=mm / pixels)
    draft.do("ruler", value={"line": [round(end, 2) for end in line], "mm": mm})
    return f"Set the scale to {mm / pixels:.4g} mm per pixel"
