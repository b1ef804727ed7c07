"""Writes hints into a scene."""

from dataclasses import replace

import numpy as np

from phenomot.data import Detections, Hints
from phenomot.data.arrays import Ints
from phenomot.tracking.auto.records import BY_PIXELS, BY_REVIEWER, Records
from phenomot.tracking.auto.scene import Scene, lay_out

_LIKELY = 0.98  # confidence of a link that pixels suggest


def hinted_scene(found: Detections, hints: Hints | None) -> Scene:
    """Return the scene of a table's usable rows, with what the hints say about them."""
    scene = lay_out(found)
    if hints is None:
        return scene
    rows, source = scene.rows, scene.source
    if hints.shift is not None:
        shift = hints.shift[source] @ np.array([1, 1j])
        rows["sensed"], rows["shift"] = np.isfinite(shift), np.nan_to_num(shift)
    for name, values in (("group", hints.group), ("exit", hints.exits), ("kept", hints.kept)):
        if values is not None:
            rows[name] = values[source]
    if hints.rejected is not None:
        rows["dropped"] = hints.rejected[source].astype(np.bool_)
    if hints.camera is not None:
        scene = replace(scene, guesses=np.ascontiguousarray(hints.camera, np.float64))
    if hints.top_speed is not None and len(found.clock) > 1:
        time = found.clock.frames if found.clock.seconds is None else found.clock.seconds
        tick = float(time[-1] - time[0]) / scene.frames["tick"][-1]
        scene = replace(scene, limit=(float(hints.top_speed * tick), float(hints.jitter)))
    if hints.parted is not None:
        scene = replace(scene, parted=_pairs(hints.parted, scene, len(found)))
    if hints.joined is not None:
        joined = _pairs(hints.joined, scene, len(found))
        _give_links(rows, joined, BY_REVIEWER, 1.0)
        rows["kept"][joined] = True
    if hints.likely is not None:
        likely = _pairs(hints.likely, scene, len(found))
        groups, step = rows["group"][likely], np.diff(rows["at"][likely]).ravel()
        ticks = np.diff(scene.frames["tick"][rows["frame"][likely]]).ravel()
        allowed = (groups[:, 0] == groups[:, 1]) | (groups.min(axis=1) < 0)
        allowed &= np.abs(step) <= np.maximum(scene.limit[0] * ticks, scene.limit[1])
        _give_links(rows, likely[allowed], BY_PIXELS, _LIKELY)
    return scene


def _give_links(rows: Records, pairs: Ints, giver: int, confidence: float) -> None:
    """Link (n, 2) pairs of rows. Where several want one end, the first has it."""
    pairs = pairs[(rows["next"][pairs[:, 0]] < 0) & (rows["last"][pairs[:, 1]] < 0)]
    for side in range(2):
        pairs = pairs[np.sort(np.unique(pairs[:, side], return_index=True)[1])]
    earlier, later = pairs.T
    rows["next"][earlier], rows["last"][later] = later, earlier
    rows["waiting"][pairs] = False
    rows["fixed"][later], rows["confidence"][later] = giver, confidence


def _pairs(pairs: Ints, scene: Scene, table_length: int) -> Ints:
    """Return pairs of table rows as pairs of scene rows, earlier first, in different frames."""
    place = np.full(table_length, -1)
    place[scene.source] = np.arange(len(scene.source))
    inside = np.sort(place[np.asarray(pairs, np.int64).reshape(-1, 2)], axis=1)
    frames = scene.rows["frame"][inside]
    apart: Ints = inside[(inside[:, 0] >= 0) & (frames[:, 0] < frames[:, 1])]
    apart = apart[~scene.rows["dropped"][apart].any(axis=1)]
    return apart
