"""Follows an edited object into frames that its edit did not see, along the tracker's links."""

import numpy as np

from phenomot.corrections.editable_tracks import RowStore
from phenomot.data.arrays import Bools, Ints
from phenomot.data.boxes import ious

_CONTESTED = 0.3  # IoU with the end of another track, which a box may continue just as well


def continuation(store: RowStore, rows: Ints, is_new: Bools, backwards: bool) -> Ints:
    """Return the sightings that some rows' tracks reach through new frames alone.

    Args:
        rows: The sightings that were edited; -1 for any that is gone.
        is_new: (T,) the frames that have arrived since.
        backwards: Whether the edit also covers the time before the rows.
    """
    rows, reached = rows[rows >= 0], [np.zeros(0, np.int64)]
    for number in set(store.track[rows].tolist()) - {-1}:
        members = store.members[number]
        reached += _stretches(store, members, rows, is_new, store.next)
        if backwards:
            reached += _stretches(store, members[::-1], rows, is_new, store.previous)
    return np.unique(np.concatenate(reached))


def _stretches(
    store: RowStore, members: Ints, edited: Ints, is_new: Bools, onward: Ints
) -> list[Ints]:
    """Return each unbroken stretch of new sightings that comes right after an edited one."""
    # A box that was drawn, or mended, after the edit does not end what the edit covers.
    members = members[~store.drawn[members] | np.isin(members, edited)]
    known = np.flatnonzero(~is_new[store.step[members]])
    ends = np.append(known[1:], len(members))
    leads = np.isin(members[known], edited) & (ends > known + 1)
    return [
        members[start + 1 : end]
        for start, end in zip(known[leads], ends[leads], strict=True)
        if not _is_contested(store, members[start], members[start + 1], edited, onward)
    ]


def _is_contested(store: RowStore, last: int, first: int, edited: Ints, onward: Ints) -> bool:
    """A track that doubled a real object must not take that object with it."""
    beside = store.rows_at(store.step[last])
    stopped = beside[(store.track[beside] >= 0) & (onward[beside] < 0) & ~np.isin(beside, edited)]
    return bool((ious(store.boxes[first], store.boxes[stopped]) > _CONTESTED).any())
