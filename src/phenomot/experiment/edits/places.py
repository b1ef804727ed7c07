"""Regions and the scale, as a reviewer draws them on a frame."""

import math
from pathlib import Path
from typing import Any

from phenomot import media, traits
from phenomot.corrections.draft import Draft
from phenomot.corrections.editable_tracks import EditableTracks
from phenomot.errors import InputError
from phenomot.experiment import measuring


def regions_of(tracks: EditableTracks) -> list[dict[str, Any]]:
    """Return the regions that were drawn, or else the run's own, as a regions file lists them."""
    if (drawn := tracks.value("regions")) is not None:
        return list(drawn["regions"])
    given = measuring.regions_of(tracks.base)
    return [traits.region_entry(region) for region in given.of(tracks.base)] if given else []


def regions_file(tracks: EditableTracks, media_place: Path | None) -> dict[str, Any]:
    """Return the content of a regions file, with the frame's size so that it fits others too."""
    facts = tracks.base.facts
    place = media_place or (facts.media and Path(facts.media))
    size = facts.size or (media.frame_size(place) if place and place.exists() else None)
    return _content(regions_of(tracks)) | {"size": size}


def _content(regions: list[dict[str, Any]]) -> dict[str, Any]:
    counted = any("count" in region for region in regions)
    return {"format_version": 2 if counted else 1, "regions": regions}


def set_regions(draft: Draft, regions: list[dict[str, Any]]) -> str:
    """Replace the sequence's regions. Each is written as in a regions file."""
    traits.parse_regions(content := _content(regions))
    before = regions_of(draft.tracks)
    draft.do("regions", value=content)
    new, gone = (
        [one for one in a if one not in b] for a, b in ((regions, before), (before, regions))
    )
    if max(len(new), len(gone)) != 1:
        return f"Saved {len(regions)} regions"
    verb = "Deleted" if not new else "Changed" if gone else "Drew"
    region = (new or gone)[0]
    return f"{verb} the {region['kind']} {region.get('name') or ''}".strip()


def set_scale(draft: Draft, line: tuple[float, float, float, float], mm: float) -> str:
    """Set the scale from the ends of a line, x1, y1, x2, y2 in pixels, and its true length."""
    aspect = draft.tracks.base.setup.pixel_aspect or 1
    pixels = math.hypot((line[2] - line[0]) * aspect, line[3] - line[1])
    if not (pixels >= 1 and mm > 0):
        raise InputError("A scale needs a line of a pixel or more, and a length above 0 mm.")
    draft.do("scale", value=mm / pixels)
    draft.do("ruler", value={"line": [round(end, 2) for end in line], "mm": mm})
    return f"Set the scale to {mm / pixels:.4g} mm per pixel"
