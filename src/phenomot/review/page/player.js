// The player: any frame, all tracks, and every kind of correction.

import { readAhead, showFrame, viewer } from "./frames.js";
import { changing } from "./lib/commands.js";
import { ask } from "./lib/dialogs.js";
import { clamp, el } from "./lib/dom.js";
import { distance, middle } from "./lib/geometry.js";
import { mending } from "./mending.js";
import {
  centreOfChosen,
  chosenBox,
  chosenSpan,
  cycle,
  details,
  history,
  select,
  selection,
} from "./selection.js";
import * as shape from "./shaping.js";
import { chip, colourOf, edit, loadQueue, store } from "./store.js";
import { drawTimeline, timeline } from "./timeline.js";

const { shaping } = shape;
const SMALLEST_TAGGED = 9; // screen pixels; tags would bury boxes that are smaller
const shows = { rejected: true, trails: true };
let pending = null; // {action, track}: a swap or merge that waits for its second track

const visible = () => viewer.frame.boxes.filter((one) => one.track !== null || shows.rejected);

function paint(pen) {
  const [boxes, chosen] = [pen.inView(visible()), chosenBox()];
  for (const one of shows.trails ? boxes : []) {
    if (one.track !== null)
      pen.lines([one.trail], { colour: colourOf(one.track), width: 1.2, alpha: 0.7 });
  }
  for (const one of boxes)
    pen.object(one, { colour: colourOf(one.track), width: one === chosen ? 3 : 1.5 });
  for (const one of boxes) {
    const isLarge =
      boxes.length < 60 || Math.max(one.box[2], one.box[3]) * pen.scale > SMALLEST_TAGGED;
    if (one.track !== null && (isLarge || one === chosen))
      pen.name(one, String(one.track), colourOf(one.track));
    if (one.track === pending?.track) pen.box(one.box, { colour: "#fff", dash: [3, 4], grow: 5 });
  }
  shape.paint(pen, chosen);
}

function click(point, _event, turn) {
  if (shaping.draft) return shape.place(point);
  const one = viewer.under(point, visible());
  if (!pending) return select(one);
  turn(() => {
    select(one);
    if (selection.track !== null && selection.track !== pending.track) return finishPair();
  });
}

function grab(start) {
  return shaping.draft ? shape.grabDraft(start) : shape.grabBox(chosenBox(), start);
}

timeline.seek = (step, track) => {
  if (track !== undefined) Object.assign(selection, { track, row: null });
  viewer.scrubTo(step);
};

/** Proposes the nearest other track for a swap, and the nearest in time for a merge. */
function startPair(action) {
  viewer.pause();
  const [[track, first, last], centre] = [chosenSpan(), centreOfChosen()];
  const away = ({ box }) => distance(middle(box), centre);
  const others = viewer.frame.boxes.filter((one) => one.track !== null && one.track !== track);
  const apart = ([, from, to]) => Math.max(from - last, first - to);
  const sequels = store.state.tracks.filter((span) => apart(span) > 0);
  pending = { action, track };
  const proposed =
    action === "swap"
      ? centre && others.sort((a, b) => away(a) - away(b))[0]?.track
      : sequels.sort((a, b) => apart(a) - apart(b))[0]?.[0];
  return proposed ? follow(proposed) : store.render();
}

function finishPair() {
  const { action, track } = pending;
  const given = { track, other: selection.track, ...(action === "swap" && { step: store.step }) };
  return edit(action, given, () => {
    selection.track = action === "swap" ? track : Math.min(track, given.other);
    pending = null;
  });
}

function cancelPair() {
  selection.track = pending.track;
  pending = null;
  store.render();
}

/** Chooses a track, and goes to the nearest frame that has it. */
async function follow(track, step = store.step) {
  const span = store.state.tracks.find(([number]) => number === track);
  if (!span) throw new Error(`There is no track ${track}.`);
  Object.assign(selection, { track, row: null });
  await viewer.goTo(clamp(step, span[1], span[2]));
  if (chosenBox()) viewer.reveal(chosenBox().box);
}

async function askTrack() {
  const given = await ask(
    "Find a track",
    [{ name: "track", label: "Its number", type: "number", required: true }],
    { verb: "Find" },
  );
  if (given) await follow(+given.track);
}

async function askClass({ row, name, status }) {
  const reaches = {
    track: "The whole track",
    onward: "This frame and all later ones",
    box: "This box only",
  };
  if (status === "filled") delete reaches.box;
  const given = await ask("Change the class", [
    { name: "name", label: "Class", value: name ?? "", suggestions: store.state.classes },
    { name: "reach", label: "For", options: reaches },
  ]);
  if (given) await edit("classify", { row, ...given });
}

function toggle(name) {
  shows[name] = !shows[name];
  store.render();
}

function looking() {
  const span = chosenSpan();
  return [
    ...viewer.commands(centreOfChosen),
    { keys: ["ArrowDown"], label: "Next box", run: () => cycle(1, visible()) },
    { keys: ["ArrowUp"], label: "Previous box", quiet: true, run: () => cycle(-1, visible()) },
    { keys: ["T"], label: "Find track", run: askTrack },
    {
      keys: ["["],
      label: "Start of the track",
      quiet: true,
      enabled: !!span,
      run: () => follow(span[0], span[1]),
    },
    {
      keys: ["]"],
      label: "End of the track",
      quiet: true,
      enabled: !!span,
      run: () => follow(span[0], span[2]),
    },
    {
      keys: ["H"],
      label: "Show or hide rejected boxes",
      quiet: true,
      run: () => toggle("rejected"),
    },
    { keys: ["L"], label: "Show or hide trails", quiet: true, run: () => toggle("trails") },
  ];
}

function commands() {
  if (shaping.draft) return shape.shapingCommands();
  if (mending.isOn) return mending.commands();
  if (pending) {
    const enabled = selection.track !== null && selection.track !== pending.track;
    const label = pending.action === "swap" ? "Swap" : "Merge";
    return [
      { keys: ["Enter"], label, main: true, changes: true, enabled, run: finishPair },
      { keys: ["Escape"], label: "Cancel", run: cancelPair },
      ...looking(),
    ];
  }
  const [one, track, { step }] = [chosenBox(), chosenSpan()?.[0] ?? null, store];
  const [hasTrack, hasBox] = [track !== null, !!one && one.track !== null];
  return [
    ...looking(),
    { keys: ["Escape"], label: "Choose nothing", quiet: true, run: () => select(null) },
    ...changing([
      { keys: ["S"], label: "Swap from here", enabled: hasTrack, run: () => startPair("swap") },
      { keys: ["M"], label: "Merge", enabled: hasTrack, run: () => startPair("merge") },
      {
        keys: ["X"],
        label: "Split here",
        enabled: hasTrack,
        run: () => edit("split", { track, step }),
      },
      {
        keys: ["Delete", "Backspace"],
        label: "Delete box",
        enabled: hasBox,
        run: () => edit("delete", { row: one.row }),
      },
      {
        keys: ["Shift+Delete", "Shift+Backspace"],
        label: "Delete track",
        enabled: hasTrack,
        run: () => edit("delete_track", { track }),
      },
      {
        keys: ["U"],
        label: "Restore box",
        enabled: one?.track === null,
        run: () => edit("restore", { row: one.row, track }),
      },
      { keys: ["C"], label: "Class", enabled: hasBox, run: () => askClass(one) },
      { keys: ["B"], label: "Draw box", run: () => shape.begin({ track }) },
      {
        keys: ["V"],
        label: "Move box",
        enabled: hasBox,
        run: () => shape.begin({ row: one.row }, one),
      },
      mending.startCommand(),
      { ...shape.outlineCommand(), quiet: true },
      {
        keys: ["Shift+R"],
        label: "Track again, around the edits",
        quiet: true,
        run: () => edit("solve"),
      },
    ]),
  ];
}

function prompt() {
  if (shaping.draft) return shape.shapingPrompt();
  if (mending.isOn) return mending.prompt();
  if (!pending)
    return el("p.soft", "Choose a box to correct its track. Scroll to zoom, and drag to pan.");
  const other =
    selection.track !== null && selection.track !== pending.track
      ? chip(selection.track)
      : "which track";
  const asks =
    pending.action === "swap"
      ? ["Swap ", chip(pending.track), " with ", other, " from this frame on?"]
      : ["Merge ", chip(pending.track), " with ", other, "?"];
  return el(
    "p",
    asks,
    el("span.soft", " Press Enter, or choose another: click it, or press ↓ or T."),
  );
}

export const player = {
  id: "player",
  key: "P",
  label: "Player",
  parts: ["single", "scrub", "timeline"],
  prompt,
  commands,
  side: () => [details(), history()],
  scene: () => [mending.isOn || chosenBox()?.row, selection.track, pending],
  enter(focus) {
    pending = null;
    mending.stop();
    shaping.outlines = store.sequence.geometry === "masks";
    Object.assign(selection, { track: focus?.track ?? null, row: null });
    this.box = focus?.box;
  },
  async show() {
    await showFrame();
    readAhead(viewer.step + 1);
    if (this.box) viewer.camera.box = this.box;
    this.box = null;
    // The timeline's marks may come a moment later: no edit should wait for them.
    loadQueue().then(
      () => drawTimeline(),
      () => {},
    );
  },
  draw() {
    viewer.tool = mending.isOn ? mending.tool : { paint, click, grab };
    viewer.canvas.classList.toggle("drawing", !!shaping.draft || mending.isOn);
    drawTimeline(selection.track);
    viewer.draw();
  },
};
