"""A doubt as a question with a few answers, and what each answer does."""

from itertools import pairwise

import numpy as np

from phenomot.corrections.actions import frame_name, known
from phenomot.corrections.draft import Draft
from phenomot.corrections.queue.doubts import Doubt, Doubts
from phenomot.corrections.queue.occlusions import crossing, weakest_link
from phenomot.errors import InputError

CHOICES = 4


def choices(doubts: Doubts, doubt: Doubt) -> list[int]:
    """Return the boxes of the later frame that may be the earlier object; `after` comes first."""
    if doubt.kind == "false track":
        return []
    tracks, centres = doubts.tracks, doubts.alternatives.costs.centres
    near = tracks.rows_at(tracks.step[doubt.after])
    near = near[tracks.tracks_of(near) >= 0]
    # After an encounter, the others that it may be are those beside the track itself.
    is_one_link = doubt.kind == "break" or tracks.next[doubt.before] == doubt.after
    away = np.abs(centres(near) - centres(np.array([doubt.before if is_one_link else doubt.after])))
    if doubt.rival >= 0:
        away[tracks.tracks_of(near) == tracks.track[doubt.rival]] = -1
    rows = [doubt.after, *near[np.argsort(away, kind="stable")[:CHOICES]].tolist()]
    return list(dict.fromkeys(rows))[:CHOICES]


def same(draft: Draft, before: int, after: int) -> str:
    """Answer that two boxes show one object. Two ends that this leaves loose are linked too.

    If they are in different tracks, these are joined where they most likely pass into each other.
    """
    tracks = known(draft.tracks, rows=[before, after])
    track, other = tracks.tracks_of(np.array([before, after])).tolist()
    if tracks.track[before] < 0 or other < 0 or tracks.step[after] <= tracks.step[before]:
        raise InputError("Choose a box that is in a track, in the later frame.")
    if (first := tracks.since(other, tracks.step[before] + 1)) < 0:
        raise InputError("This box is only predicted. Choose one that was detected.")
    if track != other:
        before, first = crossing(tracks, before, other, int(tracks.step[after]))
    where = frame_name(tracks, tracks.step[first])
    if track == other:
        last = max(tracks.rank[tracks.before(track, tracks.step[after] + 1)], tracks.rank[first])
        for pair in pairwise(tracks.members[track][tracks.rank[before] : last + 1]):
            draft.do("confirm", pair)
        return f"Confirmed track {track} at {where}"
    left, displaced, end = tracks.previous[first], tracks.next[before], tracks.members[other][-1]
    if left >= 0 and tracks.step[left] > tracks.step[before]:  # a join would take it along
        draft.do("part", [left, first])
    draft.do("join", [before, first])
    # Boxes that only fill a gap in the track go into it. Otherwise the two tracks trade sequels.
    fits = displaced >= 0 and tracks.step[end] < tracks.step[displaced]
    loose = end if fits else left, displaced
    is_free = min(loose) >= 0 and loose not in tracks.parted
    if is_free and tracks.step[loose[0]] < tracks.step[loose[1]]:
        draft.do("guess", loose)
    if fits or min(loose) < 0:
        return f"Joined track {other} to track {track} at {where}"
    return f"Swapped tracks {track} and {other} from {where} on"


def different(draft: Draft, before: int, after: int) -> str:
    """Answer that two sightings show different objects."""
    tracks = known(draft.tracks, rows=[before, after])
    track, other = tracks.track[[before, after]].tolist()
    if min(track, other) < 0 or tracks.step[after] <= tracks.step[before]:
        raise InputError("Choose two boxes that are in tracks, the earlier one first.")
    if track != other:
        draft.do("part", [before, after])
        return f"Confirmed that tracks {track} and {other} are different"
    earlier, later = weakest_link(tracks, before, after)
    draft.split(earlier, later)
    if (earlier, later) != (before, after):
        draft.do("part", [before, after])
    return f"Split track {track} at {frame_name(tracks, tracks.step[later])}"


def real(draft: Draft, track: int) -> str:
    """Answer that a track is a real object."""
    draft.do("vouch", known(draft.tracks, numbers=[track]).members[track][:1])
    return f"Confirmed that track {track} is real"
