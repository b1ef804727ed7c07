"""What a reviewer can do to tracks. Each action fills a draft, and returns what it did in words.

A `step` is a position in the clock, a `row` one of `EditableTracks`, and a `track` an identity.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from phenomot.corrections.draft import Draft
from phenomot.corrections.editable_tracks import EditableTracks, RowState
from phenomot.corrections.references import SAME_OVERLAP
from phenomot.data.boxes import ious
from phenomot.errors import InputError

Box = tuple[float, float, float, float]  # left, top, width, height in pixels
_DOUBLE = 0.3  # two tracks' boxes that overlap this much may be one object, found twice


def swap(draft: Draft, track: int, other: int, step: int) -> str:
    """Exchange two identities from a frame on."""
    tracks = known(draft.tracks, numbers=[track, other], step=step)
    crossed = ((track, other), (other, track))
    pairs = [(tracks.before(one, step), tracks.since(two, step)) for one, two in crossed]
    if not (links := [pair for pair in pairs if min(pair) >= 0]):
        raise InputError(
            f"Swapping tracks {track} and {other} here would change no link. Go to the first "
            "frame in which they are wrong."
        )
    for earlier, later in links:
        # A join takes along what the other track has in the gap, which here must stay behind.
        if (previous := tracks.previous[later]) >= 0 and tracks.step[previous] > tracks.step[
            earlier
        ]:
            draft.do("part", [previous, later])
        draft.do("join", [earlier, later])
    return f"Swapped tracks {track} and {other} from {frame_name(tracks, step)} on"


def merge(draft: Draft, track: int, other: int) -> str:
    """Make one track of two. Where both have a box on one object, the shorter track's goes."""
    tracks = known(draft.tracks, numbers=[track, other])
    short, long = sorted((tracks.members[track], tracks.members[other]), key=len)
    steps, mine, theirs = np.intersect1d(tracks.step[short], tracks.step[long], True, True)
    apart = ious(tracks.boxes[short[mine]], tracks.boxes[long[theirs]]) < _DOUBLE
    if apart.any():
        raise InputError(
            f"Tracks {track} and {other} are in different places in "
            f"{frame_name(tracks, steps[apart][0])}, so they are not one object. Swap or split "
            "them instead."
        )
    rows = np.concatenate([np.delete(short, mine), long])
    rows = rows[np.argsort(tracks.step[rows])]
    if len(mine):
        draft.do("delete", short[mine])
    for turn in np.flatnonzero(np.diff(tracks.track[rows])):
        draft.do("join", rows[turn : turn + 2])
    says = f"Merged tracks {track} and {other}"
    if len(mine):
        says += f", and deleted {len(mine)} doubled {'box' if len(mine) == 1 else 'boxes'}"
    return says


def split(draft: Draft, track: int, step: int) -> str:
    """Give a track a new identity from a frame on."""
    tracks = known(draft.tracks, numbers=[track], step=step)
    link = tracks.before(track, step), tracks.since(track, step)
    if min(link) < 0:
        raise InputError(f"Track {track} is not seen on both sides of this frame. Go into it.")
    draft.split(*link)
    return f"Split track {track} at {frame_name(tracks, step)}"


def delete_track(draft: Draft, track: int) -> str:
    """Reject every box of a track, also in frames that arrive later."""
    tracks = known(draft.tracks, numbers=[track])
    draft.do("delete", tracks.members[track], reach="track", seen=tracks.frames.extent())
    return f"Deleted track {track}"


def delete(draft: Draft, row: int) -> str:
    """Reject one box."""
    tracks = _sighting(draft.tracks, row)
    draft.remove("delete", row)
    return f"Deleted a box in {frame_name(tracks, tracks.step[row])}"


def restore(draft: Draft, row: int, track: int | None = None) -> str:
    """Take back a rejected box: into `track` if that lacks one in its frame, or else on its own."""
    tracks = known(draft.tracks, rows=[row], numbers=[track])
    if tracks.state[row] < RowState.REJECTED:
        raise InputError("This box has not been rejected. Choose a grey one.")
    if not tracks.base.with_rows(tracks.base.rows[row]).usable.all():
        raise InputError("This box has no size or place. Draw a new one instead.")
    draft.do("restore", [row])
    _insert(draft, row, track)
    return f"Restored a box to track {tracks.track[row]} in {frame_name(tracks, tracks.step[row])}"


def classify(
    draft: Draft, row: int, name: str, reach: Literal["box", "track", "onward"] = "box"
) -> str:
    """Set the class of a `box`, of its whole `track`, or of its track from there `onward`."""
    tracks, more = known(draft.tracks, rows=[row]), dict[str, Any]()
    if reach == "box":
        _sighting(tracks, row)
        rows, which = np.array([row]), f"a box in {frame_name(tracks, tracks.step[row])}"
    else:
        track = int(tracks.tracks_of(np.array([row]))[0])
        rows, which = known(tracks, numbers=[track]).members[track], f"track {track}"
        more = {"reach": reach, "seen": tracks.frames.extent()}
        if reach == "onward":
            rows = rows[tracks.step[rows] >= tracks.step[row]]
            which += f" from {frame_name(tracks, tracks.step[row])} on"
    draft.do("class", rows, name=name.strip() or None, **more)
    return f"Set the class of {which} to {name.strip() or 'none'}"


def draw(
    draft: Draft,
    step: int,
    box: Box,
    track: int | None = None,
    name: str | None = None,
    mask: str | None = None,
) -> str:
    """Add a box that the detector missed: to `track` if that lacks one here, or else on its own."""
    tracks = known(draft.tracks, numbers=[track], step=step)
    if name is None and track is not None:
        name = class_of(tracks, max(tracks.before(track, step), tracks.since(track, step)))
    _insert(draft, _draw(draft, step, box, name, mask), track)
    return f"Drew a box in {frame_name(tracks, step)}"


def move(draft: Draft, row: int, box: Box, mask: str | None = None) -> str:
    """Put a drawn box in the place of another, whose row stays in the table as rejected."""
    tracks = known(draft.tracks, rows=[row])
    if (track := int(tracks.tracks_of(np.array([row]))[0])) < 0:
        raise InputError("This box was rejected. Restore it first.")
    step, name = int(tracks.step[row]), class_of(tracks, row)
    if tracks.state[row] != RowState.FILLED:
        draft.remove("replace", row)
    if track in tracks.members:
        _insert(draft, _draw(draft, step, box, name, mask), track)
    else:
        _draw(draft, step, box, name, mask, track=track)
    return f"Moved a box in {frame_name(tracks, step)}"


def _draw(
    draft: Draft, step: int, box: Box, name: str | None, mask: str | None, **more: Any
) -> int:
    tracks, shape = draft.tracks, np.array(box, np.float64)
    if tracks.base.geometry == "points":
        shape = np.append(shape[:2] + shape[2:] / 2, [0, 0])
    elif not (shape[2:] >= 0.01).all():
        raise InputError("A box needs a width and a height. Drag from one corner to the other.")
    # A new run takes a detection under a drawn box for the same object. These were there before.
    others = tracks.detections_at(step)
    under = (ious(shape, tracks.boxes[others]) > SAME_OVERLAP) & (tracks.track[others] >= 0)
    if under.any():
        draft.do("vouch", others[under])
    return draft.draw(step, shape, name=name, mask=checked_mask(mask), **more)


def checked_mask(mask: str | None) -> str | None:
    """Return a mask that has the form of one."""
    if mask is not None and not re.fullmatch(r"\d+x\d+:[0-o]+", mask):
        raise InputError("The mask is not of the form HEIGHTxWIDTH:COUNTS. Leave it out.")
    return mask


def _insert(draft: Draft, row: int, track: int | None) -> None:
    """Put a lone box into a track, unless that already has one in its frame."""
    if track is None:
        return
    tracks = draft.tracks
    step = int(tracks.step[row])
    before, since = tracks.before(track, step), tracks.since(track, step)
    if since < 0 or tracks.step[since] > step:
        for link in pairwise(one for one in (before, row, since) if one >= 0):
            draft.do("confirm", link)


def known(
    tracks: EditableTracks,
    *,
    rows: Sequence[int] = (),
    numbers: Sequence[int | None] = (),
    step: int | None = None,
) -> EditableTracks:
    """Return the tracks, having checked that they have these rows, tracks and frame."""
    for row in rows:
        if not 0 <= row < len(tracks.state) or tracks.state[row] == RowState.GONE:
            raise InputError("There is no such box. Choose another.")
    for track in numbers:
        if track is not None and track not in tracks.members:
            raise InputError(f"There is no track {track}. Choose another.")
    if len(set(numbers)) < len(numbers):
        raise InputError("Choose two different tracks.")
    if step is not None and not 0 <= step < len(tracks.base.clock):
        raise InputError(f"The sequence has {len(tracks.base.clock)} frames, not {step + 1}.")
    return tracks


def _sighting(tracks: EditableTracks, row: int) -> EditableTracks:
    if known(tracks, rows=[row]).state[row] == RowState.FILLED:
        raise InputError("This box only fills a gap. Move it to make it real, or split the track.")
    if tracks.track[row] < 0:
        raise InputError("This box is already rejected.")
    return tracks


def class_of(tracks: EditableTracks, row: int) -> str | None:
    """Return the class of a row."""
    index = tracks.class_index[row]
    return tracks.classes[index] if index >= 0 else None


def frame_name(tracks: EditableTracks, step: int) -> str:
    """Return "frame 12", under the sequence's own numbers."""
    return f"frame {tracks.base.clock.frames[step]}"
