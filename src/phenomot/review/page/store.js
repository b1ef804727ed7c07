// What the page knows, and the one way in which it asks for a change.

import { el, toast } from "./lib/dom.js";
import { get, save } from "./lib/requests.js";

export const store = {
  run: null, // the result folder
  name: null, // the sequence on show
  sequence: null, // its frames
  state: null, // its tracks and history, at state.revision
  queue: { doubts: [] },
  verdicts: {}, // by sequence
  view: null,
  step: 0, // position in the sequence's clock
  /** How often the page has had to take in a change that it did not ask for. */
  reloads: 0,
  /** Differs whenever the frames, or the meaning of a row number, may have changed. */
  get opening() {
    return this.state?.revision.split(".")[0];
  },
  /** Fetches what the view needs, and renders. Called after anything above has changed. */
  changed: async () => {},
  /** Shows what the page already has. */
  render: () => {},
  /** Switches to a view. */
  enter: async (_view) => {},
};

export async function open(name) {
  const { state, ...sequence } = await get("sequence", { name });
  const step = name === store.name ? Math.min(store.step, sequence.frames.length - 1) : 0;
  Object.assign(store, { name, sequence, state, step: Math.max(step, 0) });
}

export async function loadQueue() {
  if (!store.run.labelling) store.queue = await get("queue", { name: store.name });
}

/** Takes in what another tab or a new run has done. */
export async function reload() {
  await open(store.name);
  store.reloads++;
  await store.changed();
}

export async function loadVerdicts() {
  if (!store.run.labelling) store.verdicts = await get("verdicts");
}

/** Takes the state that the server gave of a sequence, which is opened if need be. */
export async function takeState(name, state) {
  const { opening } = store;
  if (name === store.name) store.state = state;
  // A new run of the tracker may have brought other frames.
  if (name !== store.name || store.opening !== opening) await open(name);
}

/** Resolves to the server's answer. `then` runs once the edit is on disk, before the redrawing. */
export async function edit(action, given, then = () => {}) {
  const { name, state } = store;
  const answer = await save("edit", { name, revision: state.revision, action, given });
  await takeState(name, answer.state);
  toast(answer.says);
  then();
  await store.changed();
  return answer;
}

export const colourOf = (track) =>
  track === null ? "#9aa3af" : store.run.colours.at((track - 1) % store.run.colours.length);

export function chip(track) {
  const node = el("span.chip", String(track));
  node.style.background = colourOf(track);
  return node;
}
