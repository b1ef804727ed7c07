"""What the edits in force add up to, and how a new run of the tracker is held to it."""

import copy
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from phenomot.corrections.continuation import continuation
from phenomot.corrections.editable_tracks import (
    PAIRED,
    REASONS,
    EditableTracks,
    RowState,
    RowStore,
    Snapshot,
    is_asked_for,
    with_drawn,
)
from phenomot.corrections.log import NOTE, Change, Edit
from phenomot.corrections.references import (
    SAME_OVERLAP,
    FrameNames,
    Reference,
    references_in,
)
from phenomot.data import Clock, Detections, Hints
from phenomot.data.arrays import Bools, Ints
from phenomot.data.boxes import ious
from phenomot.errors import PhenomotWarning

_OUT = {"delete": REASONS[RowState.DELETED], "replace": REASONS[RowState.REPLACED]}
_DOUBLED = "a box was drawn here in review"
#: What the per-row hints hold for a drawn box.
_BLANK: dict[str, Any] = {"shift": np.nan, "group": -1, "exits": False, "rejected": None}
#: The order in which decisions are enforced: a join may mend what a part has cut.
_ORDER = (
    "delete",
    "replace",
    "restore",
    "vouch",
    "class",
    "part",
    "hold",
    "confirm",
    "join",
    "guess",
)


class Decisions:
    """The net effect of some edits: where two disagree, the later one stands.

    Args:
        seen: The frames on which edits were made that do not say so, as `FrameNames.extent` gives.
    """

    def __init__(self, edits: list[Edit], seen: dict[str, Any] | None = None) -> None:
        self._seen = seen
        self._digest = edits[-1].digest if edits else None
        self._says = [edit.says for edit in edits]
        #: By topic and subject: the change that stands, its boxes, and its edit's position.
        self._standing: dict[tuple[Any, ...], tuple[Change, tuple[Reference, ...], int]] = {}
        self._earlier: dict[Reference, Reference] = {}
        #: The changes that are about whole objects, with all their boxes.
        self._of_objects: list[tuple[Change, tuple[Reference, ...], int]] = []
        self._values: dict[str, Any] = {}
        for position, edit in enumerate(edits):
            for change in edit.changes:
                self._take(change, position)

    @property
    def regions(self) -> dict[str, Any] | None:
        """The content of a regions file, if regions were drawn."""
        return self._values.get("regions")

    @property
    def mm_per_pixel(self) -> float | None:
        """The scale, if one was drawn."""
        return self._values.get("scale")

    def _take(self, change: Change, position: int) -> None:
        verb, standing = change["do"], self._standing
        if verb == "numbered":
            return
        boxes = tuple(references_in(change["boxes"]))
        change = {key: value for key, value in change.items() if key != "boxes"}
        if "reach" in change:
            self._of_objects.append((change, boxes, position))
        if verb in ("join", "confirm", "hold", "guess"):
            self._unlink(*boxes)
            standing.pop(("part", *boxes), None)
            standing["link", boxes[0]] = change, boxes, position
            self._earlier[boxes[1]] = boxes[0]
        elif verb == "part":
            if self._earlier.get(boxes[1]) == boxes[0]:
                self._unlink(*boxes)
            standing["part", *boxes] = change, boxes, position
        elif verb == "unpart":
            standing.pop(("part", *boxes), None)
        elif "value" in change:
            self._values[verb] = change["value"]
        for box in () if verb in PAIRED else boxes:
            if verb in _OUT:
                self._unlink(box, box)
                standing.pop(("class", box), None)
                if standing.pop(("draw", box), None):
                    standing.pop(("real", box), None)
                    continue
            standing[verb if verb in ("draw", "class") else "real", box] = change, (box,), position

    def _unlink(self, earlier: Reference, later: Reference) -> None:
        """Drop the link that leaves one box, and the link that reaches another."""
        for start in (earlier, self._earlier.get(later)):
            if link := self._standing.pop(("link", start), None):
                del self._earlier[link[1][1]]

    def _changes(self, store: RowStore, *verbs: str) -> list[tuple[Change, Ints, int]]:
        """List the changes of some verbs with the rows for which they stand; -1 if one is gone."""
        grouped: dict[int, tuple[Change, list[Reference], int]] = {}
        for change, boxes, position in self._standing.values():
            if change["do"] in verbs:
                grouped.setdefault(id(change), (change, [], position))[1].extend(boxes)
        ordered = sorted(grouped.values(), key=lambda one: verbs.index(one[0]["do"]))
        return [(change, store.locate(boxes), position) for change, boxes, position in ordered]

    def _new_frames(self, change: Change, clock: Clock) -> Bools:
        """Return (T,) the frames that have arrived since a change was made."""
        seen = change.get("seen", self._seen)
        return FrameNames(clock).beyond(seen) if seen else np.zeros(len(clock), np.bool_)

    def _heirs(self, store: RowStore, verb: str) -> list[tuple[Change, Ints, int]]:
        """List the changes about objects, with the rows that continue those in new frames."""
        heirs = []
        for change, boxes, position in self._of_objects:
            if (
                change["do"] != verb
                or not (new := self._new_frames(change, store.base.clock)).any()
            ):
                continue
            rows = continuation(store, store.locate(boxes), new, change["reach"] == "track")
            own = [  # what later edits say of single boxes stands
                box
                for other, some, later in self._standing.values()
                if later > position and (other["do"] == "class") == (verb == "class")
                for box in some
            ]
            heirs.append((change, np.setdiff1d(rows, store.locate(own)), position))
        return heirs

    def on_trial(self, clock: Clock) -> Self | None:
        """Return decisions under which deleted objects are tracked, if frames have arrived since.

        Only tracking can tell which new detections are theirs. Hand its table to `extended`.
        """
        trial = copy.copy(self)
        positions = {
            position
            for change, _, position in self._of_objects
            if change["do"] == "delete" and self._new_frames(change, clock).any()
        }
        vouch = {"do": "vouch"}
        trial._standing = {
            key: (
                vouch if change["do"] == "delete" and position in positions else change,
                boxes,
                position,
            )
            for key, (change, boxes, position) in self._standing.items()
        }
        return trial if positions else None

    def extended(self, trial: Detections) -> Self:
        """Return decisions that also delete what the deleted objects went on as in a trial."""
        store, whole = RowStore(trial), copy.copy(self)
        whole._standing = dict(self._standing)
        for change, rows, position in self._heirs(store, "delete"):
            for box in references_in(store.refer(rows)):
                whole._standing["real", box] = change, (box,), position
        return whole

    def before(
        self, detections: Detections, hints: Hints | None, steer: bool = True
    ) -> tuple[Detections, Hints | None]:
        """Return the tracker's input with what was drawn, and its hints with the decisions.

        Without `steer` the tracker does as it did before the review, and `after` does the rest.
        """
        if self._digest is None:
            return detections, hints
        given, detections = len(detections), self._with_drawings(detections)
        detections = with_drawn_setup(detections, self._values)
        hints = hints or Hints()
        padded: dict[str, Any] = {
            name: _pad(getattr(hints, name), len(detections), name) for name in _BLANK
        }
        if padded["rejected"] is None:
            padded["rejected"] = np.full(len(detections), None)
        rejected, kept = padded["rejected"], np.arange(len(detections)) >= given
        if hints.kept is not None:
            kept[:given] = hints.kept
        store = RowStore(
            detections.with_rows(detections.rows.with_columns(track=None, status=None))
        )
        for row in range(given, len(detections)):
            # A better detector may since have found what was drawn.
            rows = store.rows_at(store.step[row])
            rejected[rows[ious(store.boxes[row], store.boxes[rows]) > SAME_OVERLAP]] = _DOUBLED
        if not steer:
            rejected[given:] = _DOUBLED
            return detections, replace(hints, kept=None if hints.kept is None else kept, **padded)
        pairs: dict[str, list[Ints]] = {"joined": [], "parted": []}
        for change, rows, _ in self._changes(store, *_ORDER[:-1]):
            verb = change["do"]
            if verb == "class" or (verb in PAIRED and (rows < 0).any()):
                continue
            rows = rows[rows >= 0]
            if verb in _OUT:
                rejected[rows] = _OUT[verb]
            elif verb == "part":
                pairs["parted"].append(rows)
                kept[rows] |= "cut" in change  # or a short piece would be taken for clutter
            else:
                kept[rows] = True
                # If frames have come between the two, the tracker is left to find the way.
                if verb in PAIRED and np.diff(store.step[rows])[0] <= change["steps"]:
                    pairs["joined"].append(rows)
        rejected[kept] = None
        stacked: dict[str, Any] = {
            name: _stack(getattr(hints, name), listed) for name, listed in pairs.items()
        }
        return detections, replace(hints, kept=kept, **padded, **stacked)

    def _with_drawings(self, detections: Detections) -> Detections:
        frames = FrameNames(detections.clock)
        drawn = [
            (step, boxes[0][1:5], change["mask"])
            for change, boxes, _ in self._standing.values()
            if change["do"] == "draw" and (step := frames.step(boxes[0][0])) >= 0
        ]
        if not drawn:
            return detections
        steps, boxes, masks = zip(*drawn, strict=True)
        return with_drawn(detections, np.array(steps), np.array(boxes), list(masks))

    def after(self, tracks: Detections) -> Detections:
        """Return the tracker's table with the decisions enforced, whichever method made it."""
        if self._digest is None:
            return tracks
        editable, lost = EditableTracks(tracks), set()
        for change, rows, position in self._changes(editable, "draw", *_ORDER):
            is_paired, is_whole = change["do"] in PAIRED, (rows >= 0).all()
            is_whole &= not is_paired or editable.step[rows[0]] < editable.step[rows[1]]
            if not is_whole and is_asked_for(change):
                lost.add(position)
            if not len(rows := rows[rows >= 0]) or (is_paired and not is_whole):
                continue
            if change["do"] == "draw":
                editable.do({"do": "restore"}, rows)
                editable.do({"do": "class", "name": change["name"]}, rows)
            else:
                editable.do(change, rows)
        for change, rows, _ in self._heirs(editable, "class"):
            editable.do(change, rows)
        note: dict[str, Any] = {"solved": self._digest, "shown": self._digest}
        if any("seen" not in change for change, _, _ in self._of_objects):
            note["seen"] = self._seen
        if lost:
            note["lost"] = [self._says[position] for position in sorted(lost)]
            warnings.warn(
                f"{tracks.facts.name}: detections are gone from the input for {len(lost)} of the "
                f"review's edits, the first being '{note['lost'][0]}'. They stay in the log, and "
                "apply again if the detections return.",
                PhenomotWarning,
                stacklevel=2,
            )
        note |= {name: self._values[name] for name in ("regions", "ruler") if name in self._values}
        return Snapshot(editable).table().with_findings({NOTE: note})

    def parted(self, store: RowStore) -> list[tuple[int, int]]:
        """Return the pairs of rows that were found to be different objects."""
        pairs = (rows for _, rows, _ in self._changes(store, "part") if (rows >= 0).all())
        return [(int(earlier), int(later)) for earlier, later in pairs]


def with_drawn_setup(table: Detections, values: Mapping[str, Any]) -> Detections:
    """Return a table with the scale and the regions that edits have set, if they have."""
    if "scale" in values:  # its line was drawn on the frame as it is, so no perspective applies
        table = table.with_setup(perspective=None).with_facts(mm_per_pixel=values["scale"])
    if "regions" in values:
        table = table.with_setup(regions=values["regions"])
    return table


def _pad(values: NDArray[Any] | None, count: int, name: str) -> NDArray[Any] | None:
    if values is None:
        return None
    return np.concatenate([values, np.full((count - len(values), *values.shape[1:]), _BLANK[name])])


def _stack(given: Ints | None, pairs: list[Ints]) -> Ints | None:
    return np.vstack([*pairs, *([] if given is None else [given])]) if pairs else given
