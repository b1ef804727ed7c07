// What the page says above its views: whether all is saved, the sequence's verdict, and faults.

import { byId, counted, el, fill, update } from "./lib/dom.js";
import { savedState } from "./lib/requests.js";
import { store } from "./store.js";

const QUALITIES = { good: "Good", check: "Check before use", poor: "Poor" };
const MOST = 3;

export function renderSaved() {
  const { saved, fault } = store.state ?? {};
  const files = store.run?.labelling ? "labels.json" : "the tables";
  const behind = fault ? `Edits saved, but not ${files}` : `Edits saved; updating ${files}…`;
  const { text, isFault } = savedState(saved ? "All saved" : behind);
  fill(byId("saved"), store.state && text).classList.toggle("fault", isFault || !!fault);
}

/** `trouble` is why the server cannot be reached, or null. */
export function renderNotices(trouble) {
  const { lost = [], fault } = store.state ?? {};
  const some = `${lost.slice(0, MOST).join("; ")}${lost.length > MOST ? "; …" : "."}`;
  const notices = [
    trouble,
    fault && `${fault} Your edits are in the log, and the review keeps trying.`,
    store.sequence?.notice,
    lost.length &&
      `${counted(lost.length, "edit")} could not be applied, since the input no longer has the detections: ${some}`,
    ...(store.queue.faults ?? []).slice(0, MOST),
  ];
  update(
    byId("notices"),
    notices.filter(Boolean).map((text) => el("p", text)),
  );
}

export function renderVerdict() {
  const { quality, reasons, advice } = store.verdicts[store.name] ?? {};
  const chip = quality && el(`span.quality.${quality}`, QUALITIES[quality]);
  update(byId("quality"), chip);
  update(byId("verdict"), reasons && el("p", reasons, " ", el("span.soft", advice)));
  for (const option of byId("sequence").options) {
    const mark = store.verdicts[option.value]?.quality;
    const text = mark && mark !== "good" ? `${option.value} (${mark})` : option.value;
    if (option.textContent !== text) option.textContent = text;
  }
}
