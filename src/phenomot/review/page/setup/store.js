// What the set-up page knows, and the one way in which it changes a choice.

import { get, save } from "../lib/requests.js";
import { plainly } from "./words.js";

export const store = {
  state: null, // the recordings and the choices, at state.revision
  name: null, // the recording on show
  status: null, // how far its detector is
  results: null, // the last run, and how each recording stands
  view: "setup",
  /** Fetches what depends on the above, and shows the page afresh. */
  changed: async () => {},
  /** Shows the page afresh. */
  redraw: () => {},
};

const [earlier, later] = [[], []];

export const choices = () => store.state.choices;
export const options = () => store.state.choices.options;

/** Takes in what another tab or an editor has done. The choices to go back to are then void. */
export async function reload() {
  store.state = await get("state");
  earlier.length = later.length = 0;
  await store.changed();
}

async function replace(wanted, history) {
  const before = choices();
  const sent = save("choose", { revision: store.state.revision, choices: wanted });
  store.state = await sent.catch((error) => {
    throw Object.assign(error, { message: plainly(error.message) });
  });
  history.push(before);
}

/** Changes some of the choices. They are on disk before the page shows them. */
export async function choose(changes) {
  await replace({ ...choices(), ...changes }, earlier);
  later.length = 0;
  await store.changed();
}

export const setOptions = (changes) => choose({ options: { ...options(), ...changes } });

async function travel(from, to) {
  await replace(from.at(-1), to);
  from.pop();
  await store.changed();
}

export const undo = () => travel(earlier, later);
export const redo = () => travel(later, earlier);
export const canUndo = () => earlier.length > 0;
export const canRedo = () => later.length > 0;
