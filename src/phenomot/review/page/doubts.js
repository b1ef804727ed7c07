// The queue of doubts: before and after, side by side, and one key to answer.

import { loadFrame, readAhead } from "./frames.js";
import { button, changing } from "./lib/commands.js";
import { byId, clamp, counted, el, fill, listed } from "./lib/dom.js";
import { get } from "./lib/requests.js";
import { Stage, zoomCommands } from "./lib/stage.js";
import { inTurn } from "./lib/turns.js";
import { frameLabel } from "./lib/viewer.js";
import { chip, colourOf, edit, loadQueue, open, store } from "./store.js";

const TITLES = {
  swap: "Possible swap",
  "forced join": "Forced join",
  break: "Possible break",
  "false track": "False track?",
};
const CLIP = 8; // frames played on each side of a doubt
const [before, after] = ["before", "after"].map((id) => new Stage(byId(id)));
before.camera.stages.push(after);
after.camera = before.camera;

const skipped = new Set();
let doubt = null; // an entry of the queue
let question = null;
let pinned = null; // the key of a doubt that the user chose, which stays on show until it is settled

const keyOf = (one) => JSON.stringify([one.sequence, one.before, one.after]);

async function show() {
  await loadQueue();
  const { doubts } = store.queue;
  const former = doubt && keyOf(doubt);
  doubt =
    doubts.find((one) => keyOf(one) === pinned) ?? doubts.find((one) => !skipped.has(keyOf(one)));
  pinned = question = null;
  byId("pair").hidden = !doubt;
  if (!doubt) return;
  if (doubt.sequence !== store.name) await open(doubt.sequence);
  const asked = get("question", { name: store.name, before: doubt.before, after: doubt.after });
  [question, before.frame, after.frame] = await Promise.all([
    asked,
    ...[doubt.from_step, doubt.step].map(loadFrame),
  ]);
  store.step = doubt.step;
  before.whole = after.whole = store.sequence.whole;
  before.look(keyOf(doubt) === former ? before.camera.box : closeUp());
}

const spans = (one, sequence, [first, last]) =>
  one?.sequence === sequence && one.from_step <= last && one.step >= first;

/** The box around the object and its likeliest sequels, with room to see what is near. */
function closeUp() {
  const boxes = [question.before, ...question.choices.slice(0, 2)].map((one) => one.box);
  const [left, top] = [0, 1].map((i) => Math.min(...boxes.map((box) => box[i])));
  const [right, bottom] = [0, 1].map((i) => Math.max(...boxes.map((box) => box[i] + box[i + 2])));
  const [x, y, width, height] = store.sequence.whole;
  const margin = Math.max(...question.before.box.slice(2), Math.max(width, height) / 25);
  const [from, to] = [
    Math.max(left - margin, Math.min(x, left)),
    Math.min(right + margin, Math.max(x + width, right)),
  ];
  const [high, low] = [
    Math.max(top - margin, Math.min(y, top)),
    Math.min(bottom + margin, Math.max(y + height, bottom)),
  ];
  return [from, high, to - from, low - high];
}

function paint(pen, frame, marks, keyed) {
  if (!question) return;
  const isMarked = (one) => marks.some((mark) => mark.track === one.track);
  for (const one of pen.inView(frame.boxes).filter((box) => box.track !== null && !isMarked(box))) {
    if (!frame.picture) pen.lines([one.trail], { colour: "#8a94a3", width: 1, alpha: 0.6 });
    pen.object(one, { colour: "#c9d1dc", width: 1, alpha: 0.55 });
  }
  const shown = marks.map((mark) => frame.boxes.find((box) => box.track === mark.track));
  for (const [i, one] of [...shown.entries()].reverse()) {
    pen.lines([marks[i].path], { colour: colourOf(marks[i].track), width: 1.5, alpha: 0.8 });
    if (one) pen.object(one, { colour: colourOf(one.track), width: i ? 2 : 3 });
  }
  for (const [i, one] of shown.entries()) {
    if (one && keyed) pen.badge(one.box, String(i + 1), colourOf(one.track));
    else if (one) pen.name(one, `track ${one.track}`, colourOf(one.track));
  }
}

before.tool.paint = (pen) => paint(pen, before.frame, [question?.before], false);
after.tool.paint = (pen) => {
  const isLater = question && after.frame.step > question.steps[0];
  if (isLater) pen.box(question.before.box, { colour: "#fff", width: 1, dash: [1, 4], alpha: 0.8 });
  paint(
    pen,
    after.frame,
    isLater ? question.choices : [question?.before],
    isLater && question.kind !== "false track",
  );
};
after.tool.click = (point, _event, turn) => {
  const one = after.under(
    point,
    after.frame.boxes.filter((box) => box.track !== null),
  );
  if (one && question && question.kind !== "false track") turn(() => same(one.row));
};

const same = (row) => edit("same", { before: doubt.before, after: row });
const different = () => edit("different", { before: doubt.before, after: doubt.after });

function answers() {
  const { kind, track } = doubt;
  if (kind === "false track") {
    return [
      { keys: ["Enter"], label: "Yes, keep it", main: true, run: () => edit("real", { track }) },
      {
        keys: ["X", "Delete", "Backspace"],
        label: "No, delete the track",
        run: () => edit("delete_track", { track }),
      },
    ];
  }
  const picks = question.choices.map((one, i) => ({
    keys: [String(i + 1)],
    label: `track ${one.track}`,
    colour: colourOf(one.track),
    run: () => same(one.row),
  }));
  const isFalse = {
    keys: ["Delete", "Backspace"],
    label: "Left box is false",
    run: () => edit("delete", { row: doubt.before }),
  };
  if (kind === "break") {
    return [
      { keys: ["Enter", "X"], label: "None, as tracked", main: true, run: different },
      ...picks,
      isFalse,
    ];
  }
  return [
    { keys: ["Enter", "1"], label: "1, as tracked", main: true, run: picks[0].run },
    ...picks.slice(1),
    { keys: ["X"], label: "None", run: different },
    isFalse,
  ];
}

async function choose(one) {
  pinned = keyOf(one);
  await store.changed();
}

async function move(by) {
  const { doubts } = store.queue;
  if (by > 0) skipped.add(keyOf(doubt));
  const next = doubts[doubt ? doubts.indexOf(doubt) + by : doubts.length - 1];
  if (next || by > 0) await (next ? choose(next) : store.changed());
}

async function peek(step) {
  after.frame = await loadFrame(clamp(step, 0, store.sequence.frames.length - 1));
  after.draw();
  captions();
}

async function playClip() {
  const [first, last] = question.steps;
  const stride = Math.ceil((last - first) / 30) || 1;
  const end = Math.min(last + CLIP, store.sequence.frames.length - 1);
  for (let step = Math.max(first - CLIP, 0); step <= end; step += stride) {
    readAhead(step + stride);
    await Promise.all([peek(step), new Promise((resume) => setTimeout(resume, 110))]);
  }
  await peek(last);
}

function captions() {
  const words = doubt.kind === "false track" ? ["First seen", "Last seen"] : ["Before", "After"];
  for (const [i, { canvas, frame }] of [before, after].entries()) {
    const word = frame.step === question.steps[i] ? words[i] : "Looking around";
    fill(
      byId(`${canvas.id}-caption`),
      el("b", word),
      ` · ${frameLabel(store.sequence, frame.step)}`,
      frame.fault && ` · ${frame.fault}`,
    );
  }
}

function why() {
  const { kind, chance_wrong: chance, boxes, from_frame: first, to_frame: last } = doubt;
  const gap = question.unseen;
  const cause = {
    swap: `It may have been mixed up with ${doubt.other_track ? `track ${doubt.other_track}` : "another"}.`,
    "forced join": "These two were joined only to meet the head count.",
    break: `It ends here, and may go on as track ${doubt.other_track}.`,
    "false track": `It is seen from frame ${first} to ${last}.`,
  }[kind];
  const hidden =
    kind !== "false track" && gap > 0 ? ` It is not seen for ${counted(gap, "frame")}.` : "";
  return `${cause}${hidden} Doubt ${Math.round(100 * chance)}%; ${counted(boxes, "box", "boxes")} would change.`;
}

function prompt() {
  const { doubts, waiting } = store.queue;
  if (!question) {
    const [title, more] = waiting
      ? ["Looking for doubts…", `${counted(waiting, "sequence")} to go.`]
      : [
          doubts.length ? "You have skipped all that is left" : "No doubts are left",
          "Press P to watch the tracks, or E to export them.",
        ];
    return el("div.done", el("h2", title), el("p.soft", more));
  }
  captions();
  const asks =
    doubt.kind === "false track"
      ? ["Is track ", chip(doubt.track), " a real object?"]
      : ["Which one on the right is track ", chip(doubt.track), "?"];
  return [el("h2", asks), el("p.soft", why()), el("nav", changing(answers()).map(button))];
}

function side() {
  const { doubts, more, waiting } = store.queue;
  const several = store.run.sequences.length > 1;
  const row = (one) =>
    listed(
      one === doubt,
      () => inTurn(() => choose(one)),
      el(
        "span",
        `${TITLES[one.kind]} `,
        chip(one.track),
        one.other_track && [" ", chip(one.other_track)],
      ),
      el(
        "span.chance",
        skipped.has(keyOf(one)) ? "skipped" : `${Math.round(100 * one.chance_wrong)}%`,
      ),
      el(
        "small",
        `${several ? `${one.sequence} · ` : ""}frame ${one.to_frame} · ${counted(one.boxes, "box", "boxes")}`,
      ),
    );
  return [
    el(
      "h3",
      more
        ? `The ${doubts.length} worst doubts`
        : `${counted(doubts.length, "doubt")}, worst first`,
    ),
    waiting > 0 && el("p.soft", `Still reading ${counted(waiting, "sequence")}.`),
    el("ol", { id: "queue" }, doubts.map(row)),
  ];
}

function commands() {
  const back = {
    keys: ["ArrowUp"],
    label: "Previous",
    enabled: store.queue.doubts.length > 0,
    run: () => move(-1),
  };
  if (!question) return [back];
  return [
    ...changing(answers()).map((one) => ({ ...one, quiet: true })),
    { keys: ["ArrowDown"], label: "Skip", run: () => move(1) },
    back,
    { keys: ["Space"], label: "Play this moment", run: playClip },
    { keys: ["ArrowLeft"], label: "Frame back", run: () => peek(after.frame.step - 1) },
    { keys: ["ArrowRight"], label: "Frame on", run: () => peek(after.frame.step + 1) },
    ...zoomCommands(before),
  ];
}

export const doubts = {
  id: "doubts",
  key: "Q",
  label: "Doubts",
  parts: ["pair"],
  show,
  prompt,
  side,
  commands,
  scene: () => question && [keyOf(doubt), question.choices.map((one) => one.row)],
  /** Keeps the doubt on show when the queue changes behind the user's back. */
  hold: () => (pinned = doubt && keyOf(doubt)),
  /** Starts at the worst doubt of the sequence that the user has just opened. */
  enter() {
    const worst = store.queue.doubts.find((one) => one.sequence === store.name);
    pinned = worst && keyOf(worst);
  },
  /** Returns whether the queue shows some steps of a sequence, or did just now. */
  returnTo(sequence, steps) {
    const found = store.queue.doubts.find((one) => spans(one, sequence, steps));
    pinned = found && keyOf(found);
    return !!found || spans(doubt, sequence, steps);
  },
  /** What the player should open on. */
  focus: () => question && { track: doubt.track, box: before.camera.box },
};
