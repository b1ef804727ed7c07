// The one large stage, and moving through the frames on it. The player, regions and labels share it.

import { inTurn, isIdle } from "./commands.js";
import { ask } from "./dialogs.js";
import { byId, clamp, fill } from "./dom.js";
import { loadFrame, readAhead } from "./frames.js";
import { Stage } from "./stage.js";
import { frameLabel, store } from "./store.js";

export const stage = new Stage(byId("stage"));
const scrub = byId("scrub");
let shownName = null;
let playing = null;
let wanted = null;

export const reel = {
  /** Called when another frame is on the stage. */
  moved: () => {},
};

/** Puts the current frame on the stage. */
export async function showFrame() {
  const { sequence, name } = store;
  stage.frame = await loadFrame(store.step);
  if (shownName !== name) stage.camera.box = sequence.view;
  shownName = name;
  scrub.max = sequence.frames.length - 1;
  if (wanted === null) scrub.value = store.step;
  const { fault } = stage.frame;
  fill(
    byId("caption"),
    sequence.frames.length ? frameLabel(store.step) : "No frames",
    fault && ` · ${fault}`,
  );
}

export async function goTo(step) {
  const by = Math.sign(step - store.step);
  store.step = clamp(step, 0, store.sequence.frames.length - 1);
  await showFrame();
  reel.moved();
  readAhead(store.step + by);
}

/** For dragging: skips the frames that the pointer has passed meanwhile. */
export function scrubTo(step) {
  const isAsked = wanted !== null;
  wanted = step;
  if (isAsked) return;
  inTurn(() => {
    const latest = wanted;
    wanted = null;
    return goTo(latest);
  });
}

scrub.oninput = () => scrubTo(scrub.valueAsNumber);

export function pause() {
  clearInterval(playing);
  playing = null;
}

function play() {
  const { seconds, frames } = store.sequence;
  // Video plays at its own rate. Photos that are hours apart are shown five a second.
  const interval = seconds ? (seconds.at(-1) - seconds[0]) / (frames.length - 1) : 0.1;
  const advance = () => {
    if (store.step >= frames.length - 2) pause();
    return goTo(store.step + 1).catch((error) => {
      pause();
      throw error;
    });
  };
  playing = setInterval(() => isIdle() && inTurn(advance), 1000 * clamp(interval, 1 / 60, 0.2));
}

async function askFrame() {
  const { frames } = store.sequence;
  const label = `Frame, from ${frames[0]} to ${frames.at(-1)}`;
  const given = await ask(
    "Go to a frame",
    [{ name: "frame", label, type: "number", required: true }],
    "Go",
  );
  if (given) await goTo(frames.findLastIndex((frame) => frame <= +given.frame));
}

export function reelCommands() {
  const by = (frames) => () => goTo(store.step + frames);
  const toggle = () => {
    (playing ? pause : play)();
    reel.moved();
  };
  return [
    { keys: ["Space"], label: playing ? "Pause" : "Play", run: toggle, quiet: store.run.labelling },
    { keys: ["ArrowLeft"], label: "Back", run: by(-1) },
    { keys: ["ArrowRight"], label: "On", run: by(1) },
    { keys: ["Shift+ArrowLeft"], label: "10 frames back", quiet: true, run: by(-10) },
    { keys: ["Shift+ArrowRight"], label: "10 frames on", quiet: true, run: by(10) },
    { keys: ["Home"], label: "First frame", quiet: true, run: by(-Infinity) },
    { keys: ["End"], label: "Last frame", quiet: true, run: by(Infinity) },
    { keys: ["G"], label: "Go to a frame", quiet: true, run: askFrame },
  ];
}
