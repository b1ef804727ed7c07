// The small forms that ask for a name or a number, and the list of keys.

import { keyCap } from "./commands.js";
import { byId, el, fill } from "./dom.js";
import { Refusal } from "./requests.js";

function show(title, ...content) {
  const dialog = byId("dialog");
  const form = el("form", { method: "dialog" }, el("h2", title), ...content);
  fill(dialog, form).returnValue = "";
  dialog.showModal();
  document.body.ariaBusy = "false";
  // The close event comes a moment after the dialog has gone, and the page is not idle meanwhile.
  form.onsubmit = dialog.oncancel = () => void (document.body.ariaBusy = "true");
  return new Promise((resolve) => {
    dialog.onclose = () =>
      resolve(dialog.returnValue ? Object.fromEntries(new FormData(form)) : null);
  });
}

function field({ label, options, suggestions, ...settings }) {
  if (options) {
    const choices = Object.entries(options).map(([value, text]) => el("option", { value }, text));
    const select = el("select", { name: settings.name }, choices);
    select.value = settings.value ?? select.value;
    // Enter submits from a text field, and should from here too.
    select.onkeydown = (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault();
      select.form.requestSubmit(select.form.querySelector(".main"));
    };
    return el("label", label, select);
  }
  const input = el("input", { autocomplete: "off", ...settings, onfocus: () => input.select() });
  if (!suggestions) return el("label", label, input);
  input.setAttribute("list", "suggestions");
  const list = el(
    "datalist",
    { id: "suggestions" },
    suggestions.map((value) => el("option", { value })),
  );
  return el("label", label, input, list);
}

/**
 * Resolves to the fields' values by name, or to null if the user backs out.
 *
 * `adjust(inputs, changed)` may make fields depend on each other. `submit(values)` is awaited, and
 * if the server refuses it, the form comes back as it was filled in, with the reason.
 */
export async function ask(title, fields, { verb = "OK", adjust, submit, text } = {}, fault = null) {
  const dialog = byId("dialog");
  const cancel = el(
    "button",
    { type: "button", onclick: () => dialog.close("") },
    keyCap("Escape"),
    "Cancel",
  );
  const answered = show(
    title,
    text && el("p.soft", text),
    fields.map(field),
    fault && el("p.fault", fault),
    el("nav", cancel, el("button.main", { value: "yes" }, keyCap("Enter"), verb)),
  );
  const form = dialog.querySelector("form");
  form.oninput = (event) => adjust?.(form.elements, event.target.name);
  adjust?.(form.elements, null);
  const given = await answered;
  try {
    if (given) await submit?.(given);
    return given;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const filled = fields.map((one) => ({ ...one, value: given[one.name] ?? one.value }));
    return ask(title, filled, { verb, adjust, submit, text }, error.message);
  }
}

/** Shows or hides a field of a form. A hidden one gives no value. */
export function offer(input, isOffered) {
  input.disabled = input.closest("label").hidden = !isOffered;
}

/** `groups` maps headings to lists of commands. */
export function help(groups) {
  const line = ({ keys, label }) => el("p", keyCap(keys[0]), el("span", label));
  const sections = Object.entries(groups).map(([heading, commands]) => [
    el("h3", heading),
    el("div.columns", commands.map(line)),
  ]);
  const mouse = el("p.soft", "Scroll to zoom, drag to pan, click a box to choose it.");
  return show("Keys", mouse, sections, el("nav", el("button.main", keyCap("Escape"), "Close")));
}
