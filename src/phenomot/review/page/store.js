// What the page knows, and the one way in which it asks for a change.

import { el, toast } from "./lib/dom.js";
import { get, save } from "./lib/requests.js";

export const store = {
  run: null, // the result folder
  name: null, // the sequence on show
  sequence: null, // its frames
  state: null, // its tracks and history, at state.revision
  queue: { doubts: [] },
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
};

// The sequence of each edit made in this tab, so that undo follows the queue from one to another.
const made = [];
const undone = [];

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

async function send(action, given) {
  const { name, state, opening } = store;
  const answer = await save("edit", { name, revision: state.revision, action, given });
  store.state = answer.state;
  // A new run of the tracker may have brought other frames.
  if (store.opening !== opening) await open(name);
  toast(answer.says);
}

/** `then` runs once the edit is on disk, before the page is redrawn. */
export async function edit(action, given, then = () => {}) {
  await send(action, given);
  if (action !== "solve") made.push(store.name);
  undone.length = 0;
  then();
  await store.changed();
}

async function travel(action, from, to) {
  const name = from.pop() ?? store.name;
  if (name !== store.name) await open(name);
  await send(action);
  to.push(name);
  await store.changed();
}

export const undo = () => travel("undo", made, undone);
export const redo = () => travel("redo", undone, made);
export const canUndo = () => made.length > 0 || store.state.edits > 0;
export const canRedo = () => undone.length > 0 || store.state.redo !== null;

export const colourOf = (track) =>
  track === null ? "#9aa3af" : store.run.colours.at((track - 1) % store.run.colours.length);

export function chip(track) {
  const node = el("span.chip", String(track));
  node.style.background = colourOf(track);
  return node;
}
