// Undo and redo, over all sequences. Each goes to where its edit shows, so nothing changes unseen.

import { doubts } from "./doubts.js";
import { viewer } from "./frames.js";
import { clamp, toast } from "./lib/dom.js";
import { save } from "./lib/requests.js";
import { player } from "./player.js";
import { regions } from "./regions.js";
import { loadQueue, store, takeState } from "./store.js";

async function travel(way) {
  const { says, sequence, place, state } = await save(way, { digest: store.state[way].digest });
  await takeState(sequence, state);
  toast(store.run.sequences.length > 1 ? `${says} (${sequence})` : says);
  const view = await viewOf(sequence, place);
  if (place.steps) store.step = clamp(store.step, ...place.steps);
  await store.enter(view, null);
  if (place.box && view !== doubts) viewer.reveal(place.box);
}

async function viewOf(sequence, place) {
  if (store.run.labelling) return store.view;
  if (!place.steps) return place.regions ? regions : store.view;
  if (store.view !== doubts) return player;
  await loadQueue();
  return doubts.returnTo(sequence, place.steps) ? doubts : player;
}

export function undoCommands() {
  const command = (way, label, keys) => ({
    keys,
    label,
    title: store.state[way]?.says,
    enabled: !!store.state[way],
    run: () => travel(way),
  });
  return [
    command("undo", "Undo", ["Z", "Ctrl+Z"]),
    command("redo", "Redo", ["Y", "Ctrl+Y", "Shift+Z", "Ctrl+Shift+Z"]),
  ];
}
