// Starts the page, switches between its views, and keeps it in step with the server.
//
// A view is {id, key, label, parts, enter, show, draw?, prompt, side, commands, scene}: `parts` are the
// elements that it uses, `show` fetches what it needs, and the rest describe it as it is now.
// `scene` is what a change would apply to, besides the frame.

import { doubts } from "./doubts.js";
import { viewer } from "./frames.js";
import { labelling } from "./labels.js";
import { button, buttons, listen } from "./lib/commands.js";
import { ask, help } from "./lib/dialogs.js";
import { byId, el, fill, toast, update } from "./lib/dom.js";
import { Conflict, connection, get, post } from "./lib/requests.js";
import { inTurn, isIdle, turns } from "./lib/turns.js";
import { renderNotices, renderSaved, renderVerdict } from "./notices.js";
import { player } from "./player.js";
import { regions } from "./regions.js";
import { loadQueue, loadVerdicts, open, reload, store } from "./store.js";
import { undoCommands } from "./undo.js";

const PULSE = 1000; // milliseconds
const EXPORTS = {
  doubts: "The queue of doubts, as a table",
  truth: "The tracks, as ground truth",
  labels: "Frames and their objects, as training labels",
  regions: "The regions, as a file for --regions",
};
let views = [];
let trouble = null; // why the server cannot be reached
let judged = null; // the revision that the verdicts are of

function viewCommands() {
  return views.length > 1
    ? views.map((view) => ({ keys: [view.key], label: view.label, run: () => enter(view) }))
    : [];
}

function generalCommands() {
  const keys = () => help({ [store.view.label]: store.view.commands(), Everywhere: everywhere() });
  return [
    ...undoCommands(),
    ...(store.run.labelling ? [] : [{ keys: ["E"], label: "Export", run: askExport }]),
    { keys: ["?"], label: "Keys", run: keys },
  ];
}

function everywhere() {
  const { sequences } = store.run;
  const turn = (by) => () =>
    openSequence(sequences.at((sequences.indexOf(store.name) + by) % sequences.length));
  const paging = [
    { keys: ["PageDown"], label: "Next sequence", run: turn(1) },
    { keys: ["PageUp"], label: "Previous sequence", run: turn(-1) },
  ];
  return [...viewCommands(), ...generalCommands(), ...(sequences.length > 1 ? paging : [])];
}

async function askExport() {
  const given = await ask(
    "Export",
    [{ name: "what", label: "For every sequence", options: EXPORTS }],
    { verb: "Export" },
  );
  if (given) toast(`Wrote ${(await post("export", given)).path}`);
}

/** `focus` is the track and the box to open on. */
async function enter(view, focus = store.view?.focus?.()) {
  viewer.pause();
  if (view !== store.view && view !== doubts) view.enter(focus);
  store.view = view;
  document.body.dataset.view = view.id;
  for (const part of new Set(views.flatMap((one) => one.parts).concat("pair")))
    byId(part).hidden = !view.parts.includes(part);
  await store.changed();
}

async function openSequence(name) {
  viewer.pause();
  await open(name);
  await loadQueue();
  // The queue spans all sequences, so one that has no doubts opens in the player.
  if (store.view === doubts && !store.queue.doubts.some((one) => one.sequence === name))
    return enter(player, null);
  store.view.enter();
  await store.changed();
}

function renderHeader() {
  update(byId("general"), buttons(generalCommands));
  renderSaved();
  renderVerdict();
}

function render() {
  const { view } = store;
  const tabs = viewCommands().map((one, i) =>
    Object.assign(button(one), { ariaCurrent: views[i] === view ? "page" : null }),
  );
  update(byId("views"), tabs);
  renderHeader();
  update(
    byId("keys"),
    buttons(() => store.view.commands()),
  );
  fill(byId("prompt"), view.prompt());
  fill(byId("side"), view.side());
  byId("side").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  byId("sequence").value = store.name;
  renderNotices(trouble);
  view.draw?.();
}

store.changed = async () => {
  await store.view.show();
  render();
  history.replaceState(
    null,
    "",
    `#${new URLSearchParams({ view: store.view.id, sequence: store.name })}`,
  );
};
Object.assign(store, { render, enter });
connection.onchange = renderSaved;
viewer.onmove = () => {
  store.step = viewer.step;
  render();
};
turns.scene = () => {
  const { view, name, step, opening, reloads } = store;
  return [view?.id, name, step, opening, reloads, view?.scene()];
};
turns.recover = (error) => error instanceof Conflict && reload();

async function pulse() {
  const { name, state } = store;
  try {
    const { revision, ...shared } = await get("pulse", { name });
    trouble = null;
    if (isIdle() && store.state === state) {
      const isNews = Object.keys(shared).some((key) => differ(shared[key], state[key]));
      Object.assign(state, shared);
      if (isNews) renderHeader();
      if (revision !== state.revision || store.queue.waiting) doubts.hold();
      if (revision !== state.revision) await inTurn(takeInChange);
      else if (store.queue.waiting && store.view === doubts) await inTurn(store.changed);
      // Each rewriting of the tables judges them again.
      if (shared.saved && judged !== revision) await judge(revision);
    }
  } catch (error) {
    trouble = error.message;
  }
  renderNotices(trouble);
  setTimeout(pulse, PULSE);
}

const differ = (a, b) => JSON.stringify(a) !== JSON.stringify(b);

async function judge(revision) {
  await loadVerdicts();
  judged = revision;
  renderVerdict();
}

async function takeInChange() {
  await reload();
  toast(
    `The ${store.run.labelling ? "labels" : "tracks"} were changed elsewhere, and are shown as they are now.`,
  );
}

async function start() {
  const run = (store.run = await get("run"));
  const asked = new URLSearchParams(location.hash.slice(1));
  views = run.labelling ? [labelling] : [doubts, player, regions];
  document.title = `${run.title} · phenomot review`;
  byId("title").textContent = run.title;
  const picker = fill(
    byId("sequence"),
    run.sequences.map((name) => el("option", { value: name }, name)),
  );
  picker.hidden = run.labelling && run.sequences.length === 1;
  picker.onchange = () => {
    const { value } = picker;
    picker.blur();
    inTurn(() => openSequence(value));
  };
  const first = run.sequences.includes(asked.get("sequence")) ? asked.get("sequence") : run.first;
  await Promise.all([open(first), loadVerdicts()]);
  await enter(views.find((view) => view.id === asked.get("view")) ?? views[0]);
  listen(() => [...store.view.commands(), ...everywhere()]);
  setTimeout(pulse, PULSE);
}

inTurn(() =>
  start().catch((error) => {
    trouble = error.message;
    renderNotices(trouble);
  }),
);
