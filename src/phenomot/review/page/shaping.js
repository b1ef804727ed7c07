// Drawing a new box or moving one, with the mouse or with the arrow keys.

import { post } from "./api.js";
import { inTurn } from "./commands.js";
import { el, toast } from "./dom.js";
import { pause, reel, stage } from "./reel.js";
import { edit, store } from "./store.js";

const HANDLE = 8; // screen pixels around a corner that resize the box
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export const shaping = {
  /** The box being shaped: {box, row} for a move, or {box, track, name} for a new one. */
  draft: null,
  /** Whether a box is to get its mask from SAM. */
  outlines: false,
};

export const spanned = ([ax, ay], [bx, by]) => [
  Math.min(ax, bx),
  Math.min(ay, by),
  Math.abs(ax - bx),
  Math.abs(ay - by),
];

/** Starts a move of `one`, or else a box of the usual size in the middle of the view. */
export function begin(more, one = null) {
  pause();
  const { boxes } = stage.frame;
  const side = store.sequence.geometry === "points" ? 0 : 60 / stage.scale;
  const [, , width, height] = boxes[boxes.length >> 1]?.box ?? [0, 0, side, side];
  const [x, y] = stage.centre;
  shaping.draft = { ...more, box: one?.box ?? [x - width / 2, y - height / 2, width, height] };
  reel.moved();
}

async function commit(draft) {
  const { name, step } = store;
  const { sequence } = store;
  let outlined = {};
  try {
    if (shaping.outlines && sequence.pictures) {
      toast("Finding the outline. The first one in a frame takes a few seconds.");
      outlined = await post("outline", { name, step, box: draft.box });
    }
    const given = { ...draft, ...outlined, ...("row" in draft ? {} : { step }) };
    await edit("row" in draft ? "move" : "draw", given, () => (shaping.draft = null));
  } finally {
    cancel();
  }
}

function cancel() {
  shaping.draft = null;
  reel.moved();
}

function dragging(more, shape) {
  const move = (point) => {
    shaping.draft = { ...more, box: shape(point) };
    stage.draw();
  };
  const drop = (point) => inTurn(() => commit({ ...more, box: shape(point) }));
  return { move, drop };
}

/** A drag that draws a new box from `start`. */
export const drawFrom = (start, more) => dragging(more, (point) => spanned(start, point));

/** A drag that resizes `one` by a corner, or with `inside` also moves it; null if it misses. */
export function grabBox(one, start, inside = true) {
  if (!one || one.track === null) return null;
  pause();
  const [x, y, width, height] = one.box;
  for (const [across, down] of width
    ? [
        [0, 0],
        [1, 0],
        [0, 1],
        [1, 1],
      ]
    : []) {
    if (
      Math.hypot(x + across * width - start[0], y + down * height - start[1]) * stage.scale <
      HANDLE
    ) {
      return drawFrom([x + (1 - across) * width, y + (1 - down) * height], { row: one.row });
    }
  }
  if (!inside || !stage.under(start, [one])) return null;
  return dragging({ row: one.row }, ([px, py]) => [
    x + px - start[0],
    y + py - start[1],
    width,
    height,
  ]);
}

/** While a box is being shaped, a drag draws it afresh and a click puts it there. */
export function grabDraft(start) {
  const { box: _, ...more } = shaping.draft;
  return drawFrom(start, more);
}

export function place([x, y]) {
  const [, , width, height] = shaping.draft.box;
  shaping.draft.box = [x - width / 2, y - height / 2, width, height];
  stage.draw();
}

export function paintDraft(pen) {
  if (shaping.draft)
    pen.box(shaping.draft.box, { colour: "#fff", width: 2, dash: [6, 4], tint: 0.1 });
}

export const shapingPrompt = () =>
  el(
    "p",
    "Drag from corner to corner. Or click to place the box, fit it with the arrows, and press Enter.",
  );

export function shapingCommands() {
  const nudge = (offset, by) => () => {
    const box = [...shaping.draft.box];
    by.forEach((sign, i) => (box[offset + i] += (sign * 4) / stage.scale));
    if (box[2] >= 0 && box[3] >= 0) shaping.draft.box = box;
    stage.draw();
  };
  const arrows = Object.entries(ARROWS).flatMap(([key, by], i) => [
    { keys: [key], label: "Move, with any arrow", quiet: i > 0, run: nudge(0, by) },
    { keys: [`Shift+${key}`], label: "Resize, with any arrow", quiet: i > 0, run: nudge(2, by) },
  ]);
  return [
    { keys: ["Enter"], label: "Save the box", main: true, run: () => commit(shaping.draft) },
    { keys: ["Escape"], label: "Cancel", run: cancel },
    ...arrows,
  ];
}

export function outlineCommand() {
  const run = () => {
    if (!store.run.outliner)
      throw new Error('Masks need the "label" extra. Run: pip install ".[label]"');
    shaping.outlines = !shaping.outlines;
    reel.moved();
  };
  return { keys: ["O"], label: `Masks from SAM: ${shaping.outlines ? "on" : "off"}`, run };
}
