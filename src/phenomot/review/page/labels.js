// Labelling photos: a box, and its mask, for every object in each suggested frame.

import { showFrame, viewer } from "./frames.js";
import { changing } from "./lib/commands.js";
import { ask } from "./lib/dialogs.js";
import { counted, el, listed } from "./lib/dom.js";
import { inTurn } from "./lib/turns.js";
import { mending } from "./mending.js";
import { centreOfChosen, chosenBox, cycle, select, selection } from "./selection.js";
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

const unfinished = () => store.sequence.frames.map((_, i) => i).filter((i) => !isFinished(i));

async function finish() {
  const { step } = store;
  const text = "It has no boxes, so training will learn all that is in it as background.";
  if (!labels().length && !(await ask("Is this frame empty?", [], { text, verb: "It is empty" })))
    return;
  await edit("finish", { step }, () => {
    store.step = unfinished().find((i) => i > step) ?? unfinished()[0] ?? step;
  });
}

function commands() {
  if (shaping.draft) return shape.shapingCommands();
  if (mending.isOn) return mending.commands();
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
    mending.startCommand(),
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
  if (mending.isOn) return mending.prompt();
  const bare = labels().filter((one) => !one.outline).length;
  if (bare && bare < labels().length) {
    const count = `${counted(bare, "box has", "boxes have")} no outline`;
    return el(
      "p",
      `${count}, so training would use no outline of this frame. Choose one and press N.`,
    );
  }
  if (finished.length === frames.length) {
    const next = el("code", `phenomot train ${store.run.folder} -o MODEL`);
    return el(
      "p",
      el("span.good", "All frames are finished. "),
      "Correct any box, then run: ",
      next,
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
  const counts = files.map(() => 0);
  for (const [, step] of tracks) counts[step]++;
  const row = (file, step) =>
    listed(
      step === store.step,
      () => inTurn(() => viewer.goTo(step)),
      el("span", file),
      el("span.good", isFinished(step) && "✓ finished"),
      el("small", counted(counts[step], "object")),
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
    const { last_class, classes } = store.state;
    shaping.outlines =
      store.sequence.geometry === "masks" || (store.run.outliner && !store.sequence.boxed);
    name = last_class ?? classes[0] ?? null;
    store.step = unfinished()[0] ?? 0;
    selection.track = null;
  },
  scene: () => chosenBox()?.track,
  show: showFrame,
  draw() {
    viewer.tool = mending.isOn ? mending.tool : { paint, click, grab };
    viewer.canvas.classList.add("drawing");
    viewer.draw();
  },
};
