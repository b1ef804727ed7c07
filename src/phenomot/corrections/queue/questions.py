"""A doubt as a question with a few answers, and what each answer does."""

from itertools import pairwise

import numpy as np

from phenomot.corrections.actions import frame_name, known
from phenomot.corrections.draft import Draft
from phenomot.corrections.queue.doubts import Doubt, Doubts
from phenomot.corrections.queue.occlusions import crossing
from phenomot.errors import InputError

CHOICES = 4


def choices(doubts: Doubts, doubt: Doubt) -> list[int]:
    """Return the boxes of the later frame that may be the earlier object; `after` comes first."""
    if doubt.kind == "false track":
        return []
    ledger, centres = doubts.ledger, doubts.search.likeness.centres
    near = ledger.rows_at(ledger.step[doubt.after])
    near = near[ledger.tracks_of(near) >= 0]
    # After an encounter, the others that it may be are those beside the track itself.
    is_one_link = doubt.kind == "break" or ledger.next[doubt.before] == doubt.after
    away = np.abs(centres(near) - centres(np.array([doubt.before if is_one_link else doubt.after])))
    if doubt.rival >= 0:
        away[ledger.tracks_of(near) == ledger.track[doubt.rival]] = -1
    rows = [doubt.after, *near[np.argsort(away, kind="stable")[:CHOICES]].tolist()]
    return list(dict.fromkeys(rows))[:CHOICES]


def same(draft: Draft, before: int, after: int) -> str:
    """Answer that two boxes show one object. Two ends that this leaves loose are linked too.

    If they are in different tracks, these are joined where they pass most easily into each other.
    """
    ledger = known(draft.ledger, rows=[before, after])
    track, other = ledger.tracks_of(np.array([before, after])).tolist()
    if ledger.track[before] < 0 or other < 0 or ledger.step[after] <= ledger.step[before]:
        raise InputError("Choose a box that is in a track, in the later frame.")
    if (first := ledger.since(other, ledger.step[before] + 1)) < 0:
        raise InputError("This box is only predicted. Choose one that was detected.")
    if track != other:
        before, first = crossing(ledger, before, other, int(ledger.step[after]))
    where = frame_name(ledger, ledger.step[first])
    if track == other:
        last = max(ledger.rank[ledger.before(track, ledger.step[after] + 1)], ledger.rank[first])
        for pair in pairwise(ledger.members[track][ledger.rank[before] : last + 1]):
            draft.do("confirm", pair)
        return f"Confirmed track {track} at {where}"
    left, displaced, end = ledger.last[first], ledger.next[before], ledger.members[other][-1]
    draft.do("join", [before, first])
    # Boxes that only fill a gap in the track go into it. Otherwise the two tracks trade sequels.
    fits = displaced >= 0 and ledger.step[end] < ledger.step[displaced]
    loose = end if fits else left, displaced
    is_free = min(loose) >= 0 and loose not in ledger.parted
    if is_free and ledger.step[loose[0]] < ledger.step[loose[1]]:
        draft.do("guess", loose)
    if fits or min(loose) < 0:
        return f"Joined track {other} to track {track} at {where}"
    return f"Swapped tracks {track} and {other} from {where} on"


def different(draft: Draft, before: int, after: int) -> str:
    """Answer that two sightings show different objects."""
    ledger = known(draft.ledger, rows=[before, after])
    track, other = ledger.track[[before, after]].tolist()
    if min(track, other) < 0 or ledger.step[after] <= ledger.step[before]:
        raise InputError("Choose two boxes that are in tracks, the earlier one first.")
    if track != other:
        draft.do("part", [before, after])
        return f"Confirmed that tracks {track} and {other} are different"
    draft.split(before, after)
    return f"Split track {track} at {frame_name(ledger, ledger.step[after])}"


def real(draft: Draft, track: int) -> str:
    """Answer that a track is a real object."""
    draft.do("vouch", known(draft.ledger, tracks=[track]).members[track][:1])
    return f"Confirmed that track {track} is real"
