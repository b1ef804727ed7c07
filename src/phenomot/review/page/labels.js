// Labelling photos: a box, and its mask, for every object in each suggested frame.

import { showFrame, viewer } from "./frames.js";
import { changing } from "./lib/commands.js";
import { ask } from "./lib/dialogs.js";
import { counted, el, listed } from "./lib/dom.js";
import { inTurn } from "./lib/turns.js";
import { centreOfChosen, chosenBox, cycle, select } from "./selection.js";
import * as shape from "./shaping.js";
import { colourOf, edit, store } from "./store.js";

const { shaping } = shape;
let name = null; // the class that new boxes get

const labels = () => viewer.frame.boxes.filter((one) => one.track !== null);
const isFinished = (step) => store.state.finished.includes(step);

function paint(pen) {
  const chosen = chosenBox();
  for (const one of labels()) {
    pen.object(one, { colour: colourOf(one.track), width: one === chosen ? 3 : 2 });
    if (one.name) pen.name(one, one.name, colourOf(one.track));
  }
  shape.paint(pen, chosen);
}

const click = (point) =>
  shaping.draft ? shape.place(point) : select(viewer.under(point, labels()));

// Objects overlap, so a drag moves a box only if it has been chosen.
const grab = (start) =>
  shaping.draft
    ? shape.grabDraft(start)
    : (shape.grabBox(chosenBox(), start) ?? shape.drawFrom(start, { name }));

async function askClass(one) {
  const label = one ? "Class of this box, and of new ones" : "Class of new boxes";
  const given = await ask("Class", [
    { name: "name", label, value: one?.name ?? name ?? "", suggestions: store.state.classes },
  ]);
  if (!given) return;
  name = given.name.trim() || null;
  await (one ? edit("classify", { row: one.row, ...given }) : store.render());
}

function finish() {
  const { step, sequence } = store;
  const open = sequence.frames.map((_, i) => i).filter((i) => i !== step && !isFinished(i));
  return edit(
    "finish",
    { step },
    () => (store.step = open.find((i) => i > step) ?? open[0] ?? step),
  );
}

function commands() {
  if (shaping.draft) return shape.shapingCommands();
  const [one, { step }] = [chosenBox(), store];
  const unfinish = () => edit("finish", { step, done: false });
  return [
    ...changing([
      isFinished(step)
        ? { keys: ["U"], label: "Mark as unfinished", run: unfinish }
        : { keys: ["Enter"], label: "Frame is finished", main: true, run: finish },
      { keys: ["B"], label: "Draw box", run: () => shape.begin({ name }) },
      {
        keys: ["V"],
        label: "Move box",
        enabled: !!one,
        run: () => shape.begin({ row: one.row }, one),
      },
      {
        keys: ["Delete", "Backspace"],
        label: "Delete",
        enabled: !!one,
        run: () => edit("delete", { row: one.row }),
      },
      { keys: ["C"], label: name ? `Class: ${name}` : "Class", run: () => askClass(one) },
    ]),
    shape.outlineCommand(),
    { keys: ["ArrowDown"], label: "Next box", run: () => cycle(1, labels()) },
    { keys: ["ArrowUp"], label: "Previous box", quiet: true, run: () => cycle(-1, labels()) },
    { keys: ["Escape"], label: "Choose nothing", quiet: true, run: () => select(null) },
    ...viewer.commands(centreOfChosen).filter((command) => command.keys[0] !== "Space"),
  ];
}

function prompt() {
  const [{ finished }, { frames }] = [store.state, store.sequence];
  if (shaping.draft) return shape.shapingPrompt();
  if (finished.length === frames.length) {
    return el(
      "p.good",
      "All frames are finished. Next, run: ",
      el("code", `phenomot train ${store.run.title} -o MODEL`),
    );
  }
  return el(
    "p",
    "Drag a box around every object, then press Enter. ",
    el("span.soft", "Scroll to zoom; hold Shift and drag to pan."),
  );
}

function side() {
  const [{ finished, tracks }, { files }] = [store.state, store.sequence];
  const row = (file, step) =>
    listed(
      step === store.step,
      () => inTurn(() => viewer.goTo(step)),
      el("span", file),
      el("span.good", isFinished(step) && "✓ finished"),
      el("small", counted(tracks.filter((span) => span[1] === step).length, "object")),
    );
  return [
    el("h3", `${finished.length} of ${counted(files.length, "frame")} finished`),
    el("p", el("progress", { max: files.length, value: finished.length })),
    el("p.soft", "Training uses finished frames only."),
    el("ol", files.map(row)),
  ];
}

export const labelling = {
  id: "labels",
  key: "L",
  label: "Labels",
  parts: ["single"],
  prompt,
  side,
  commands,
  enter() {
    shaping.outlines = store.run.outliner;
    name = store.state.classes[0] ?? null;
  },
  scene: () => chosenBox()?.row,
  show: () => showFrame({ paint, click, grab }),
  draw() {
    viewer.canvas.classList.add("drawing");
    viewer.draw();
  },
};
