// Which object is chosen on the large stage, and what the side panel says of it.

import { viewer } from "./frames.js";
import { counted, el } from "./lib/dom.js";
import { middle } from "./lib/geometry.js";
import { chip, store } from "./store.js";

const STATUSES = {
  observed: "detected",
  filled: "filled in",
  edited: "edited",
  rejected: "rejected",
};

export const selection = {
  /** Stays chosen from frame to frame, and while a rejected box is. */
  track: null,
  /** A rejected box of this frame. */
  row: null,
};

export function chosenBox() {
  const boxes = viewer.frame?.boxes ?? [];
  return (
    boxes.find((one) => one.row === selection.row && one.track === null) ??
    boxes.find((one) => one.track !== null && one.track === selection.track)
  );
}

/** The chosen track as [number, first step, last step, sightings]. */
export const chosenSpan = () => store.state.tracks.find(([number]) => number === selection.track);

export function select(one) {
  selection.row = one?.track === null ? one.row : null;
  if (selection.row === null) selection.track = one?.track ?? null;
  store.render();
}

/** Chooses the next or previous of some boxes, in the order of their numbers. */
export function cycle(by, boxes) {
  const ordered = boxes.toSorted(
    (a, b) => (a.track ?? Infinity) - (b.track ?? Infinity) || a.row - b.row,
  );
  const place = ordered.indexOf(chosenBox());
  const next = ordered.at(place < 0 ? Math.min(by, 0) : (place + by) % ordered.length);
  if (next) viewer.reveal(next.box);
  select(next);
}

export function centreOfChosen() {
  const box = chosenBox()?.box;
  return box && middle(box);
}

export function details() {
  const [one, span, { frames }] = [chosenBox(), chosenSpan(), store.sequence];
  if (!one && !span)
    return [el("h3", "Chosen"), el("p.soft", "Click a box, or press ↓, to choose it.")];
  const facts = {
    Track: span && chip(span[0]),
    Frames: span && `${frames[span[1]]} to ${frames[span[2]]}`,
    Seen: span && counted(span[3], "time"),
    "This box": one ? STATUSES[one.status] : "none in this frame",
    Why: one?.reason,
    Class: one?.name,
    Score: one?.score?.toPrecision(2),
    Link: one?.confidence != null && `${(100 * one.confidence).toFixed(1)}% sure`,
  };
  const rows = Object.entries(facts).map(
    ([name, value]) => value && [el("dt", name), el("dd", value)],
  );
  return [el("h3", "Chosen"), el("dl", { id: "chosen" }, rows)];
}

export function history() {
  const { history: said, edits } = store.state;
  const lines = said.toReversed().map((text) => el("li", text));
  return [el("h3", counted(edits, "edit")), el("ol.history", { id: "history" }, lines)];
}
