// The buttons and fields of the set-up. Each acts in turn, after all that was asked for earlier.

import { el } from "../lib/dom.js";
import { inTurn, isDoublePress } from "../lib/turns.js";

/** A button that acts once for a double click. */
export function act(label, run, kind = "plain", settings = {}) {
  return el(
    `button.${kind}`,
    { onclick: () => isDoublePress() || inTurn(run), ...settings },
    label,
  );
}

/** A labelled input. `commit` gets its text once the user has finished with it. */
export function field(name, label, value, commit, settings = {}) {
  const input = el("input", { id: name, autocomplete: "off", ...settings });
  input.defaultValue = value ?? "";
  input.onchange = () => {
    const text = input.value.trim();
    if (input.reportValidity()) inTurn(() => commit(text));
  };
  input.onkeydown = ({ key }) => key === "Enter" && input.blur();
  return el("label", el("span", label), input);
}

/** As `field`, for a number above zero. `commit` gets null if it is left empty. */
export function numberField(name, label, value, commit, settings = {}) {
  const given = (text) => commit(text ? +text : null);
  return field(name, label, value, given, { type: "number", min: 0, step: "any", ...settings });
}
