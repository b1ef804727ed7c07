// Starts the set-up page, switches between its two views, and keeps it in step with the server.

import { buttons, changing, listen } from "../lib/commands.js";
import { help } from "../lib/dialogs.js";
import { byId, el, fill, toast, update } from "../lib/dom.js";
import { Conflict, connection, get, post, savedState } from "../lib/requests.js";
import { inTurn, isIdle, turns } from "../lib/turns.js";
import { act } from "./controls.js";
import { findIn, finds, forgetFinds, openRecording, viewer } from "./footage.js";
import { lookLine } from "./marks.js";
import { resultsView } from "./results.js";
import { currentStep, panel, spanShares, stageTool } from "./steps.js";
import { canRedo, canUndo, options, redo, reload, store, undo } from "./store.js";

const PULSE = 400; // milliseconds
const MOVES = { ArrowLeft: "‹", Space: "▶", ArrowRight: "›" };
let trouble = null; // why the server cannot be reached, or no recording can be shown

const isSettingUp = () => store.view === "setup" && !store.results.running;

function generalCommands() {
  const keys = () => help({ [currentStep().title]: stepCommands(), Frames: viewer.commands() });
  if (store.view !== "setup") return [];
  return [
    ...changing([
      { keys: ["Z", "Ctrl+Z"], label: "Undo", enabled: isSettingUp() && canUndo(), run: undo },
      { keys: ["Y", "Ctrl+Y"], label: "Redo", enabled: isSettingUp() && canRedo(), run: redo },
    ]),
    { keys: ["?"], label: "Keys", run: keys },
  ];
}

const stepCommands = () => (isSettingUp() && currentStep().commands?.()) || [];

function commands() {
  const isShown = store.view === "setup" && viewer.footage;
  return isShown ? [...stepCommands(), ...viewer.commands(), ...generalCommands()] : [];
}

async function enter(view, name = store.name) {
  viewer.pause();
  store.results = await get("results");
  if (view === "setup" && name === null) await openFirst();
  else if (view === "setup" && name !== store.name) await openRecording(name);
  store.view = view;
  forgetFinds();
  await store.changed();
}

/** Opens the first recording that can be read. */
async function openFirst() {
  const [first, ...others] = store.state.recordings;
  try {
    await openRecording(first);
  } catch (error) {
    for (const name of others) if (!store.name) await openRecording(name).catch(() => {});
    if (!store.name) throw error;
    toast(error.message, true);
  }
}

async function run() {
  store.results = await post("run", { revision: store.state.revision });
  await enter("results");
}

function renderSetup() {
  const { recordings } = store.results;
  const [steps, focused] = [byId("steps"), document.activeElement];
  const typed = focused.matches("#steps input") && focused.value !== focused.defaultValue;
  steps.disabled = store.results.running;
  // What is being typed is not replaced, and the field that has the focus keeps it.
  if (!typed) update(steps, panel());
  if (focused.id && !focused.isConnected) byId(focused.id)?.focus();
  const label = recordings.length > 1 ? `Run all ${recordings.length} recordings` : "Run";
  update(
    byId("launch"),
    store.results.running
      ? act("Running. See how far it is", () => enter("results"))
      : act(label, run, "main", { id: "run" }),
  );
  byId("recording").value = store.name;
  update(byId("look"), lookLine());
  const moves = viewer.commands().filter(({ keys }) => keys[0] in MOVES);
  const move = ({ keys: [key], label }) => {
    const press = () =>
      viewer
        .commands()
        .find(({ keys }) => keys[0] === key)
        .run();
    const settings = { ariaLabel: label, title: label, onclick: () => inTurn(press) };
    return el("button", settings, label === "Pause" ? "❚❚" : MOVES[key]);
  };
  update(
    byId("moves"),
    [1, 0, 2].map((i) => move(moves[i])),
  );
  const [start, end] = spanShares();
  byId("span").hidden = !options().frames;
  Object.assign(byId("span").style, { left: `${100 * start}%`, right: `${100 * (1 - end)}%` });
  currentStep().show?.();
  viewer.tool = stageTool();
  viewer.canvas.classList.toggle("drawing", !!viewer.tool.grab);
  viewer.draw();
}

function renderResults() {
  const parts = resultsView({ run, adjust: (name) => enter("setup", name) });
  for (const [name, content] of Object.entries(parts)) update(byId(`results-${name}`), content);
}

function renderSaved() {
  const { text, isFault } = savedState();
  Object.assign(byId("saved"), { textContent: text, className: isFault ? "fault" : "" });
  update(byId("notices"), trouble && el("p", trouble));
}

function render() {
  const tab = (view, label) =>
    act(label, () => enter(view), "tab", { ariaCurrent: view === store.view ? "page" : null });
  update(byId("views"), tab("setup", "Set up"), tab("results", "Results"));
  update(byId("general"), buttons(generalCommands));
  for (const id of ["opening", "setup", "results"]) byId(id).hidden = id !== store.view;
  if (store.view === "setup") renderSetup();
  else renderResults();
  renderSaved();
}

store.redraw = viewer.onmove = render;
connection.onchange = renderSaved;

store.changed = async () => {
  if (store.view === "setup") {
    store.status = await get("pulse", { name: store.name });
    findIn(viewer.step);
  }
  render();
  history.replaceState(null, "", `#${store.view}`);
};

// A click is about a place in a frame, which stays the same when the finds change.
turns.scene = () => [store.view, store.name, viewer.step];
turns.recover = async (error) => {
  fill(byId("steps")); // a field may hold what was refused
  if (!(error instanceof Conflict)) return render();
  store.results = await get("results");
  await reload();
};

async function pulse() {
  const { name, state, view, results } = store;
  try {
    const [status, now] = await Promise.all([
      get("pulse", { name: name ?? state.recordings[0] }),
      results.running || view === "results" ? get("results") : results,
    ]);
    if (trouble || (results.running && !now.running)) forgetFinds();
    trouble = null;
    renderSaved();
    if (isIdle() && store.state === state && store.name === name && store.results === results) {
      Object.assign(store, { status, results: now });
      if (status.revision !== state.revision) await inTurn(takeInChange);
      if (store.view === "setup" && !finds()?.isFresh) findIn(viewer.step);
      // Drawing a large frame again would take time from the detector.
      if (store.view === "setup" && now === results) update(byId("look"), lookLine());
      else render();
    }
  } catch (error) {
    trouble = error.message;
    renderSaved();
  }
  setTimeout(pulse, PULSE);
}

async function takeInChange() {
  await reload();
  toast("The set-up was changed elsewhere. It is shown as it is now.");
}

async function start() {
  const state = (store.state = await get("state"));
  document.title = `${state.title} · phenomot`;
  byId("title").textContent = state.title;
  const picker = fill(
    byId("recording"),
    state.recordings.map((name) => el("option", { value: name }, name)),
  );
  picker.hidden = state.recordings.length < 2;
  picker.onchange = () => {
    const { value } = picker;
    picker.blur();
    inTurn(() => enter("setup", value));
  };
  const { running, recordings } = await get("results");
  const isDone = running || recordings.every(({ state }) => state === "done");
  const asked = location.hash.slice(1);
  await enter(["setup", "results"].includes(asked) ? asked : isDone ? "results" : "setup");
  listen(commands);
  setTimeout(pulse, PULSE);
}

inTurn(() =>
  start().catch((error) => {
    byId("opening").textContent = error.message;
    byId("opening").className = "fault";
  }),
);
