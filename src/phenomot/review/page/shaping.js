// Drawing a new box or moving one, with the mouse or with the arrow keys.

import { viewer } from "./frames.js";
import { el, toast } from "./lib/dom.js";
import { around, corners, resized, shifted } from "./lib/geometry.js";
import { post, Refusal } from "./lib/requests.js";
import { inTurn } from "./lib/turns.js";
import { edit, store } from "./store.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const DRAFT = { colour: "#fff", width: 2, dash: [6, 4], tint: 0.1 };

/** The box being shaped by keys: {box, row} for a move, or {box, track, name} for a new one. */
let begun = null;
/** The frame that it was begun on. Leaving that ends it. */
let begunOn = null;
let dragged = null;

const frameKey = () =>
  [store.view?.id, store.name, store.step, store.opening, store.reloads].join();

export const shaping = {
  get draft() {
    if (begunOn !== frameKey()) begun = null;
    return begun;
  },
  /** Whether a new box is to get an outline: from SAM if that is there, or else from GrabCut. */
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
  begunOn = frameKey();
  store.render();
}

async function commit(draft) {
  const saved = () => (begun = null);
  if ("row" in draft) return edit("move", draft, saved);
  const usesSam = shaping.outlines && hasSam();
  const { step } = store;
  const given = { ...draft, step, outlined: shaping.outlines && !usesSam };
  const { drawn } = await edit("draw", given, saved);
  if (usesSam) outlineLater(drawn, step);
}

const hasSam = () => store.run.outliner && store.sequence.pictures;

/** SAM takes seconds and may fail, so the box is saved first, and the user goes on meanwhile. */
async function outlineLater({ row, box }, step) {
  const { name, opening } = store;
  const apply = async ({ mask }) => {
    if (store.name !== name || store.opening !== opening || store.state.redo) return;
    await edit("outline", { row, box, mask }).catch((error) => {
      if (!(error instanceof Refusal)) throw error; // else the box has been changed, or is gone
    });
  };
  try {
    const found = await post("outline", { name, step, box });
    await inTurn(() => apply(found));
  } catch (error) {
    store.run.outliner = false;
    toast(`The box is kept, and N outlines it without SAM. ${error.message}`, true);
  }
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
    shaping.outlines = !shaping.outlines;
    store.render();
  };
  return { keys: ["O"], label: `Outline new boxes: ${shaping.outlines ? "on" : "off"}`, run };
}
