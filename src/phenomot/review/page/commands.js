// Keys and buttons, both made from one list of commands.
//
// A command is {keys, label, run, enabled?, quiet?, main?, colour?}. Its first key is the one that is shown.
// A quiet command is listed only in the help.

import { byId, el, toast } from "./dom.js";
import { reload } from "./store.js";

const SHOWN = {
  ArrowLeft: "←",
  ArrowRight: "→",
  ArrowUp: "↑",
  ArrowDown: "↓",
  Escape: "Esc",
  Delete: "Del",
};
let last = Promise.resolve();
let waiting = 0;

export const isIdle = () => waiting === 0;

/** Runs work after all that was asked for earlier, so that no key acts on a stale picture. */
export function inTurn(work) {
  const slow = setTimeout(() => document.body.classList.add("busy"), 300);
  document.body.ariaBusy = String(++waiting > 0);
  last = last
    .then(work)
    .catch(async (error) => {
      toast(error.message, true);
      if (error.isConflict) await reload().catch(() => {});
    })
    .finally(() => {
      clearTimeout(slow);
      document.body.ariaBusy = String(--waiting > 0);
      document.body.classList.remove("busy");
    });
  return last;
}

export const keyCap = (key) =>
  el(
    "kbd",
    key.replace(/\w+/g, (name) => SHOWN[name] ?? name),
  );

export function button({ keys, label, run, enabled = true, main = false, colour }) {
  const cap = keyCap(keys[0]);
  if (colour) Object.assign(cap, { className: "badge" }).style.background = colour;
  const node = el(main ? "button.main" : "button", { disabled: !enabled }, cap, label);
  node.onclick = () => inTurn(run);
  return node;
}

function nameOf(event) {
  const isSign = event.key.length === 1 && !/[a-z ]/i.test(event.key);
  const key =
    event.key === " " ? "Space" : event.key.length > 1 ? event.key : event.key.toUpperCase();
  const control = event.ctrlKey || event.metaKey;
  return `${control ? "Ctrl+" : ""}${event.shiftKey && !isSign ? "Shift+" : ""}${key}`;
}

/** `commands()` gives those of the moment. */
export function listen(commands) {
  const find = (name) => commands().find((one) => one.keys.includes(name));
  document.addEventListener("keydown", (event) => {
    const name = nameOf(event);
    const onButton =
      event.target.matches("button:focus-visible") && ["Enter", "Space"].includes(name);
    if (byId("dialog").open || event.target.matches("select") || onButton || event.altKey) return;
    if (!find(name)) return;
    event.preventDefault();
    // A held key may go on moving, but it must not answer questions that were never seen.
    if (event.repeat && (!isIdle() || !name.includes("Arrow"))) return;
    inTurn(() => {
      const command = find(name);
      if (command && command.enabled !== false) return command.run();
    });
  });
  // After a click, keys belong to the page again and not to what was clicked.
  const release = (event) => byId("dialog").open || event.target.closest("button, input")?.blur();
  document.addEventListener("pointerup", release);
}
