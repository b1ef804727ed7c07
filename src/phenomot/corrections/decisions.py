"""What the edits in force add up to, and how a new run of the tracker is held to it."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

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
from phenomot.corrections.log import NOTE, Change, Edit, Log
from phenomot.corrections.references import (
    SAME_OVERLAP,
    FrameNames,
    Reference,
    as_reference,
)
from phenomot.data import Detections, Hints
from phenomot.data.arrays import Ints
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
    """The net effect of some edits: where two disagree, the later one stands."""

    def __init__(self, edits: list[Edit]) -> None:
        self._digest = edits[-1].digest if edits else None
        self._says = [edit.says for edit in edits]
        #: By topic and subject: the change that stands, its boxes, and its edit's position.
        self._standing: dict[tuple[Any, ...], tuple[Change, tuple[Reference, ...], int]] = {}
        self._earlier: dict[Reference, Reference] = {}
        self._values: dict[str, Any] = {}
        for position, edit in enumerate(edits):
            for change in edit.changes:
                self._take(change, position)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read the edits whose log lies in a folder, which need not exist."""
        return cls(Log(folder).edits)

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
        boxes = tuple(as_reference(one) for one in change["boxes"])
        change = {key: value for key, value in change.items() if key != "boxes"}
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
        """List the changes of some verbs with their rows, which are -1 for a box that is gone."""
        return [
            (change, store.locate(boxes), position)
            for verb in verbs
            for change, boxes, position in self._standing.values()
            if change["do"] == verb
        ]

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
            if (rows < 0).any() or verb == "class":
                continue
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
            if (rows < 0).any() or (np.diff(editable.step[rows]) <= 0).any():
                lost |= {position} if is_asked_for(change) else set()
            elif change["do"] == "draw":
                editable.do({"do": "restore"}, rows)
                editable.do({"do": "class", "name": change["name"]}, rows)
            else:
                editable.do(change, rows)
        note: dict[str, Any] = {"solved": self._digest, "shown": self._digest}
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
