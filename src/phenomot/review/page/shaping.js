// Drawing a new box or moving one, with the mouse or with the arrow keys.

import { viewer } from "./frames.js";
import { el, toast } from "./lib/dom.js";
import { around, corners, resized, shifted } from "./lib/geometry.js";
import { post } from "./lib/requests.js";
import { edit, store } from "./store.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const DRAFT = { colour: "#fff", width: 2, dash: [6, 4], tint: 0.1 };

/** The box being shaped by keys: {box, row} for a move, or {box, track, name} for a new one. */
let begun = null;
/** The frame that it was begun on. Any other frame, or any change to that one, ends it. */
let begunOn = null;
let dragged = null;

export const shaping = {
  get draft() {
    return begunOn === viewer.frame ? begun : null;
  },
  /** Whether a box is to get its mask from SAM. */
  outlines: false,
};

/** Starts a move of `one`, or else a box of the usual size in the middle of the view. */
export function begin(more, one = null) {
  viewer.pause();
  const { boxes } = viewer.frame;
  const side = store.sequence.geometry === "points" ? 0 : 60 / viewer.scale;
  const [, , width, height] = boxes[boxes.length >> 1]?.box ?? [0, 0, side, side];
  const [x, y] = viewer.centre;
  begun = { ...more, box: one?.box ?? [x - width / 2, y - height / 2, width, height] };
  begunOn = viewer.frame;
  store.render();
}

async function commit(draft) {
  const { name, step, sequence } = store;
  let outlined = {};
  if (shaping.outlines && sequence.pictures) {
    toast("Finding the outline. The first one in a frame takes a few seconds.");
    outlined = await post("outline", { name, step, box: draft.box });
  }
  const given = { ...draft, ...outlined, ...("row" in draft ? {} : { step }) };
  await edit("row" in draft ? "move" : "draw", given);
}

function cancel() {
  begun = null;
  store.render();
}

function dragging(more, shape) {
  viewer.pause();
  return {
    move: (point) => (dragged = shape(point)),
    drop: (point) => commit({ ...more, box: shape(point) }),
    end: () => (dragged = null),
  };
}

/** A drag that draws a new box from `start`. */
export const drawFrom = (start, more) => dragging(more, (point) => around(start, point));

/** A drag that resizes `one` by a corner, or moves it; null if it misses. */
export function grabBox(one, start) {
  if (!one || one.track === null) return null;
  const { row, box } = one;
  const corner = viewer.handleAt(start, corners(box));
  if (corner >= 0) return dragging({ row }, (point) => resized(box, corner, point));
  if (!viewer.under(start, [one])) return null;
  return dragging({ row }, (point) => shifted(box, start, point));
}

/** While a box is being shaped, a drag draws it afresh and a click puts it there. */
export const grabDraft = (start) => drawFrom(start, begun);

export function place([x, y]) {
  const [, , width, height] = begun.box;
  begun.box = [x - width / 2, y - height / 2, width, height];
  viewer.draw();
}

/** Draws the chosen box's handles, and the box that is being shaped. */
export function paint(pen, chosen) {
  if (chosen) {
    pen.box(chosen.box, { colour: "#fff", width: 1 });
    pen.handles(corners(chosen.box));
  }
  const box = dragged ?? shaping.draft?.box;
  if (box) pen.box(box, DRAFT);
}

export const shapingPrompt = () =>
  el(
    "p",
    "Drag from corner to corner. Or click to place the box, fit it with the arrows, and press Enter.",
  );

export function shapingCommands() {
  const nudge = (offset, by) => () => {
    const box = [...begun.box];
    by.forEach((sign, i) => (box[offset + i] += (sign * 4) / viewer.scale));
    if (box[2] >= 0 && box[3] >= 0) begun.box = box;
    viewer.draw();
  };
  const arrows = Object.entries(ARROWS).flatMap(([key, by], i) => [
    { keys: [key], label: "Move, with any arrow", quiet: i > 0, run: nudge(0, by) },
    { keys: [`Shift+${key}`], label: "Resize, with any arrow", quiet: i > 0, run: nudge(2, by) },
  ]);
  return [
    { keys: ["Enter"], label: "Save the box", main: true, changes: true, run: () => commit(begun) },
    { keys: ["Escape"], label: "Cancel", run: cancel },
    ...arrows,
  ];
}

export function outlineCommand() {
  const run = () => {
    if (!store.run.outliner)
      throw new Error('Masks need the "label" extra. Run: pip install ".[label]"');
    shaping.outlines = !shaping.outlines;
    store.render();
  };
  return { keys: ["O"], label: `Masks from SAM: ${shaping.outlines ? "on" : "off"}`, run };
}
