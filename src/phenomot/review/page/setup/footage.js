// The recording on show, and what would be found in its frames.
//
// A frame's picture does not wait long for its finds, since a detector may take a second.

import { byId } from "../lib/dom.js";
import { loadPicture } from "../lib/pictures.js";
import { get } from "../lib/requests.js";
import { Viewer } from "../lib/viewer.js";
import { store } from "./store.js";

const PATIENCE = 50; // milliseconds
const MOST_KEPT = 200;
const known = new Map();
let wanted = []; // steps, the one on show first
let asking = null;

export const viewer = new Viewer({
  canvas: byId("stage"),
  caption: byId("caption"),
  scrub: byId("scrub"),
});

viewer.scrub.oninput = () => {
  const step = viewer.scrub.valueAsNumber;
  viewer.scrubTo(viewer.footage.stops?.findLast((stop) => stop <= step) ?? step);
};

const keyOf = (step) => JSON.stringify([store.name, step]);
const isFresh = (step) => known.get(keyOf(step))?.asked === store.status.version;

/** {objects, look, fault?, isFresh} for the frame on show, or null while nothing is known of it. */
export function finds() {
  const found = known.get(keyOf(viewer.step));
  return found ? { ...found, isFresh: isFresh(viewer.step) } : null;
}

/** Asks for one frame at a time, so that none waits behind frames that the user has left. */
async function askInTurn() {
  for (let step; (step = wanted.find((one) => !isFresh(one))) !== undefined;) {
    const [key, asked] = [keyOf(step), store.status.version];
    const found = await get("found", { name: store.name, step }).catch((error) => ({
      objects: [],
      fault: error.message,
    }));
    known.delete(key);
    known.set(key, { ...found, asked });
    for (const old of known.keys()) if (known.size > MOST_KEPT) known.delete(old);
    if (viewer.frame && key === keyOf(viewer.step)) store.redraw();
  }
}

export function findIn(...steps) {
  wanted = steps;
  return (asking ??= askInTurn().finally(() => (asking = null)));
}

/** Asks afresh even for what is known, which also sets the server to learning again. */
export function forgetFinds() {
  for (const found of known.values()) found.asked = null;
}

export async function openRecording(name) {
  viewer.pause();
  const [described, status] = await Promise.all([get("footage", { name }), get("pulse", { name })]);
  wanted = [];
  Object.assign(store, { name, status });
  forgetFinds();
  const picture = (step) => loadPicture("picture", { name, step });
  let isGoingBack = false;
  const footage = {
    ...described,
    id: name,
    async load(step) {
      isGoingBack = step === viewer.step - 1;
      const patience = new Promise((resolve) => setTimeout(resolve, PATIENCE));
      return (await Promise.all([picture(step), Promise.race([findIn(step), patience])]))[0];
    },
    // The frame before is dear in a video, which decodes only forwards.
    readAhead(step) {
      if (step > viewer.step || isGoingBack) picture(step).then(() => findIn(viewer.step, step));
    },
  };
  // Plants are easiest to see when they have grown.
  const isGrowing = ["plants", "leaves"].includes(store.state.choices.options.subject);
  await viewer.show(footage, isGrowing ? Infinity : 0);
}
