// Keys and buttons, both made from one list of commands.
//
// A command is {keys, label, run, changes?, enabled?, quiet?, main?, colour?, title?}. Its first key is the
// one that is shown. One that `changes` data applies only to what was on show when it was given,
// and only once for a double click. A quiet command is listed only in the help.

import { byId, el } from "./dom.js";
import { asSeen, inTurn, isDoublePress, isIdle } from "./turns.js";

const SHOWN = {
  ArrowLeft: "←",
  ArrowRight: "→",
  ArrowUp: "↑",
  ArrowDown: "↓",
  Escape: "Esc",
  Delete: "Del",
};

/** Marks some commands as changing data. */
export const changing = (commands) => commands.map((one) => ({ ...one, changes: true }));

function give({ changes }, work) {
  if (!changes) inTurn(work);
  else if (!isDoublePress()) asSeen()(work);
}

export const keyCap = (key) =>
  el(
    "kbd",
    key.replace(/\w+/g, (name) => SHOWN[name] ?? name),
  );

export function button(command) {
  const { keys, label, run, enabled = true, main = false, colour, title } = command;
  const cap = keyCap(keys[0]);
  if (colour) Object.assign(cap, { className: "badge" }).style.background = colour;
  const node = el(main ? "button.main" : "button", { disabled: !enabled }, cap, label);
  if (title) node.title = title;
  node.onclick = () => give(command, run);
  return node;
}

function nameOf(event) {
  const isSign = event.key.length === 1 && !/[a-z ]/i.test(event.key);
  const key =
    event.key === " " ? "Space" : event.key.length > 1 ? event.key : event.key.toUpperCase();
  const control = event.ctrlKey || event.metaKey;
  return `${control ? "Ctrl+" : ""}${event.shiftKey && !isSign ? "Shift+" : ""}${key}`;
}

/** Runs the command that a key has now, which may not be the one that it had when pressed. */
function press(commands, key, given) {
  const command = commands().find((one) => one.keys.includes(key));
  // A key that was given to look around must not turn into a change.
  if (command && command.enabled !== false && (given.changes || !command.changes))
    return command.run();
}

/** Buttons for those of `commands()` that are not quiet. They stay right while they look alike. */
export const buttons = (commands) =>
  commands()
    .filter((one) => !one.quiet)
    .map((one) => button({ ...one, run: () => press(commands, one.keys[0], one) }));

/** `commands()` gives those of the moment. */
export function listen(commands) {
  document.addEventListener("keydown", (event) => {
    const { target } = event;
    const name = nameOf(event);
    const onButton = target.matches("button:focus-visible") && ["Enter", "Space"].includes(name);
    const isTyping = target.matches("select, textarea, input:not([type=range])");
    if (byId("dialog").open || isTyping || onButton || event.altKey) return;
    const command = commands().find((one) => one.keys.includes(name));
    if (!command) return;
    event.preventDefault();
    // A held key may go on moving, but no faster than the frames come.
    if (event.repeat && (!isIdle() || !name.includes("Arrow"))) return;
    give(command, () => press(commands, name, command));
  });
  // After a click, keys belong to the page again and not to what was clicked.
  const release = ({ target }) =>
    byId("dialog").open || target.closest("button, input[type=range]")?.blur();
  document.addEventListener("pointerup", release);
}
