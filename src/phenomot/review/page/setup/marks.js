// Step 2: what would be found in the frame on show, and the clicks that correct it.

import { changing } from "../lib/commands.js";
import { counted, el, toast } from "../lib/dom.js";
import { around, distance, middle } from "../lib/geometry.js";
import { inTurn } from "../lib/turns.js";
import { act, field } from "./controls.js";
import { finds, viewer } from "./footage.js";
import { choices, choose, options, store } from "./store.js";
import { nounsOf, plainly } from "./words.js";

const FALSE = "background"; // the class of a counter-example
const COLOURS = { first: "#ffd479", right: "#5fd3a5", false: "#ff7a6b" };
const CLASS_COLOURS = ["#4fe3ff", "#f78fd0", "#f0e442", "#b59cff", "#ffa51f"];
const MARK = 8; // radius, in screen pixels
const VOUCHED = 3; // finds that a first click may bring along
let adds = true; // whether a click adds a missed object, rather than marking a false one
let className = "";
let draft = null; // the box being dragged

const isRight = (mark) => mark.name !== FALSE;
const pointOf = (mark) => [mark.cx, mark.cy];
const ownMarks = () => choices().marks.filter((mark) => mark.sequence === store.name);

const classes = () => [
  ...new Set(
    choices()
      .marks.filter(isRight)
      .map((one) => one.name),
  ),
];

function stepOf({ file, frame }) {
  const { files, frames } = viewer.footage;
  return files?.includes(file) ? files.indexOf(file) : frames.indexOf(frame);
}

const marksHere = () => ownMarks().filter((mark) => stepOf(mark) === viewer.step);

function markAt([cx, cy], name, [width, height] = [0, 0]) {
  const { footage, step } = viewer;
  const place = { cx, cy, width, height };
  for (const key in place) place[key] = +place[key].toFixed(1);
  const file = footage.files?.[step] ?? null;
  return { sequence: store.name, frame: footage.frames[step], file, ...place, name };
}

/** Some finds of the most usual size, as examples. */
function vouched(others) {
  const bySize = others.toSorted((a, b) => a.box[2] * a.box[3] - b.box[2] * b.box[3]);
  const first = Math.max(0, (bySize.length - VOUCHED) >> 1);
  const nameOf = ({ name }) => (classes().includes(name) ? name : className || null);
  return bySize.slice(first, first + VOUCHED).map((one) => markAt(one.point, nameOf(one)));
}

/** Adds a mark to `marks`. `others` are the finds that it leaves as they are. */
async function add(added, marks, others) {
  // A recording learns from its own clicks alone once it has any, and a false one is told only
  // from right ones. So a first click must not lose what was already found.
  const isFirst = !marks.some((one) => one.sequence === store.name && isRight(one));
  const examples = isFirst && (marks.some(isRight) || !isRight(added)) ? vouched(others) : [];
  await choose({ marks: [...marks, ...examples, added] });
  if (examples.length) toast("Some of the others, ticked green, were taken as right. Check them.");
}

function mark(point, objects, size) {
  const [, , width, height] = viewer.whole;
  if (!(point[0] >= 0 && point[0] <= width && point[1] >= 0 && point[1] <= height)) return;
  const hit = marksHere().find((one) => distance(pointOf(one), point) * viewer.scale < MARK + 3);
  const marks = choices().marks.filter((one) => one !== hit);
  if (hit && !size && isRight(hit) === adds) return choose({ marks });
  const under = viewer.under(point, objects);
  const added = adds
    ? markAt(point, className || null, size)
    : markAt(under?.point ?? point, FALSE);
  return add(
    added,
    marks,
    objects.filter((one) => one !== under),
  );
}

function paintMark(pen, mark) {
  const { cx, cy, width, height } = mark;
  const [colour, unit] = [isRight(mark) ? COLOURS.right : COLOURS.false, MARK / pen.scale];
  const at = (...offsets) => offsets.map((by, i) => (i % 2 ? cy : cx) + by * unit);
  if (width) pen.box([cx - width / 2, cy - height / 2, width, height], { colour });
  pen.circle([cx, cy, unit], { colour, tint: 1, width: 1 });
  const tick = [at(-0.45, 0.05, -0.1, 0.4, 0.45, -0.35)];
  const cross = [at(-0.35, -0.35, 0.35, 0.35), at(-0.35, 0.35, 0.35, -0.35)];
  pen.lines(isRight(mark) ? tick : cross, { colour: "#10231c", width: 0.6 });
  if (isRight(mark) && mark.name) pen.text(at(0, 2.2), mark.name, colour);
}

/** Draws the finds: outlines from the real detector, and dashed rings for the first look. */
export function paintFinds(pen, alpha = 1) {
  const { objects = [], look } = finds() ?? {};
  const known = classes();
  for (const one of pen.inView(objects)) {
    const own = CLASS_COLOURS[Math.max(known.indexOf(one.name), 0) % CLASS_COLOURS.length];
    const radius = Math.max(one.box[2], one.box[3]) / 2 + 2 / pen.scale;
    if (look === "learned") pen.object(one, { colour: own, width: 2, alpha });
    else if (one.outline) pen.object(one, { colour: COLOURS.first, width: 2, alpha });
    else
      pen.circle([...middle(one.box), radius], {
        colour: COLOURS.first,
        width: 2,
        dash: [5, 5],
        alpha,
      });
  }
}

const tool = {
  paint(pen) {
    paintFinds(pen);
    for (const one of marksHere()) paintMark(pen, one);
    if (draft) pen.box(draft, { colour: COLOURS.right, dash: [6, 4] });
  },
  click(point, _event, turn) {
    const objects = finds()?.objects ?? []; // as the user saw them
    turn(() => mark(point, objects));
  },
  grab: (start) =>
    adds && {
      move: (point) => (draft = around(start, point)),
      drop(point) {
        const box = around(start, point);
        const objects = finds()?.objects ?? [];
        const hasSlipped = Math.min(box[2], box[3]) * viewer.scale < MARK;
        return hasSlipped ? mark(start, objects) : mark(middle(box), objects, box.slice(2));
      },
      end: () => (draft = null),
    },
};

function use(isAdding) {
  adds = isAdding;
  store.redraw();
}

function commands() {
  const enabled = choices().marks.length > 0;
  return [
    { keys: ["A"], label: "Add a missed one", run: () => use(true) },
    { keys: ["X"], label: "Mark a false one", run: () => use(false) },
    ...changing([
      { keys: ["Shift+X"], label: "Remove all clicks", enabled, run: () => choose({ marks: [] }) },
    ]),
  ];
}

function body() {
  const { subject } = options();
  const { one, many } = nounsOf(subject);
  const steps = [...new Set(ownMarks().map(stepOf))].filter((step) => step >= 0);
  const jump = (step) =>
    el(
      "button.pill",
      { onclick: () => inTurn(() => viewer.goTo(step)) },
      viewer.footage.frames[step],
    );
  const toggle = (kind, isAdding, sign, label) =>
    el(
      `button.${kind}`,
      { ariaPressed: String(adds === isAdding), onclick: () => use(isAdding) },
      el("span.sign", { ariaHidden: "true" }, sign),
      label,
    );
  const needsClicks = subject === "fruit" && !choices().marks.length;
  const how = adds
    ? `Click the middle of any ${one} that was missed, or drag a box around it. A few are enough.`
    : "Click anything that is outlined and should not be.";
  return [
    el(
      "div.choices.two",
      toggle("right", true, "✓", "Add a missed one"),
      toggle("false", false, "✕", "Mark a false one"),
    ),
    el("p", needsClicks ? `Click about five ${many}: large and small, in light and shade.` : how),
    el("p.soft", "Look at a few frames, early and late. Click a mark again to remove it."),
    ["fruit", "general"].includes(subject) &&
      field(
        "class",
        "Kind, to count kinds apart",
        className,
        (text) => {
          className = text;
        },
        { placeholder: subject === "fruit" ? "such as ripe" : "" },
      ),
    steps.length > 0 &&
      el("p.row", el("span.soft", "Clicked frames"), steps.sort((a, b) => a - b).map(jump)),
    choices().marks.length > 0 && act("Remove all clicks", () => choose({ marks: [] }), "link"),
  ];
}

function summary() {
  const { marks } = choices();
  const right = marks.filter(isRight).length;
  const parts = [
    right && `${right} right`,
    marks.length > right && `${marks.length - right} false`,
  ];
  return parts.filter(Boolean).join(", ") || "No clicks";
}

export const marking = { title: "Check what is found", summary, body, tool, commands };

const LOOKS = {
  first: ["First look", "A rough guess, while the real detector learns."],
  learned: ["Detector ready", "The run will use this very detector."],
  unaided: ["Needs clicks", "Click on a few, and it will learn from those."],
  failed: ["Not learned", "The note below says why."],
  given: ["Own detections", "The run will use this recording's detections, unless you click."],
};

/** The line above the picture: how many were found, and by which detector. */
export function lookLine() {
  const { look, progress, notes } = store.status;
  const found = finds();
  const { one, many } = nounsOf(options().subject);
  const isCurrent = found?.isFresh && found.look === look;
  const count = found && `${counted(found.objects.length, one, many)} in this frame`;
  const needsClicks = look === "failed" && !choices().marks.length && /click/i.test(notes[0]);
  const kind = needsClicks ? "unaided" : look;
  const [title, says] = LOOKS[kind];
  const trouble = [found?.fault, ...notes].filter(Boolean);
  return el(
    "div",
    { id: isCurrent ? `look-${look}` : "look-pending" },
    el(`span.badge.${kind}`, title),
    look !== "given" && el("strong", { id: "count" }, count || "Looking…"),
    el("span.soft", says),
    look === "first" && el("progress", progress === null ? {} : { value: progress }),
    el(
      "div.notes",
      trouble.map((text) => el("p.note", plainly(text))),
    ),
  );
}
