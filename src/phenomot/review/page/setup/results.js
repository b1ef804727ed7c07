// The run: its progress, and then each recording's verdict, with the doubts, report and tables.

import { counted, el } from "../lib/dom.js";
import { post } from "../lib/requests.js";
import { act } from "./controls.js";
import { options, store } from "./store.js";
import { nounsOf, plainly } from "./words.js";

const STATES = {
  good: "Good",
  check: "Check",
  poor: "Poor",
  done: "Done",
  failed: "Failed",
  old: "Out of date",
  new: "Not run",
  waiting: "Waiting",
  running: "Running",
};
const HEADLINES = {
  good: "No sign of error",
  check: "Look at this before you use it",
  poor: "These results are far off",
  done: "Finished",
  failed: "It could not be tracked",
  old: "The set-up has changed since this run",
  new: "Not run yet",
};
const unfolded = new Set();

const stateOf = ({ state, verdict }) => (state === "done" && verdict?.quality) || state;
const badge = (state) => el(`span.badge.${state}`, STATES[state]);
const fileUrl = (path) => `api/file?${new URLSearchParams({ path })}`;
const doubtsUrl = (sequence) => `../index.html#${new URLSearchParams(sequence && { sequence })}`;

function link(label, href, kind = "plain") {
  return el(`a.${kind}`, { href, target: "_blank" }, label);
}

const download = (label, href, kind) => el(`a.${kind}`, { href, download: "" }, label);

function bar({ done, total }) {
  return el("progress", total && done < total ? { value: done, max: total } : {});
}

/** What is being done to a recording, from the label of its progress. */
function activity({ label, done, total }) {
  if (label.startsWith("Learning")) return "Learning what they look like";
  if (done === total) return "Linking tracks, and measuring";
  return `Looking at frame ${done.toLocaleString("en")} of ${total.toLocaleString("en")}`;
}

function tally({ counts }) {
  const { one, many } = nounsOf(options().subject);
  return counts && `${counted(counts.tracks, one, many)} in ${counted(counts.frames, "frame")}`;
}

function details(recording, adjust) {
  const { name, error, verdict, warnings = [], summary = [], picture, tables = [] } = recording;
  const notes = [error, verdict?.reasons, verdict?.advice, ...warnings].filter(Boolean);
  const table = (path) => download(path.slice(name.length + 1), fileUrl(path), "pill");
  return el(
    "div.details",
    notes.map((text) => el("p.note", plainly(text))),
    picture &&
      el("img", {
        src: `${fileUrl(picture)}#${recording.version}`,
        alt: `Frames of ${name}, with what was found`,
      }),
    summary.length > 0 &&
      el(
        "ul.soft",
        summary.map((line) => el("li", plainly(line))),
      ),
    tables.length > 0 && el("p.row", el("span.soft", "Tables"), tables.map(table)),
    store.results.recordings.length > 1 &&
      el(
        "p.row",
        store.state.recordings.includes(name) && act("Show in the set-up", () => adjust(name)),
        recording.counts && link("Its doubts", doubtsUrl(name)),
      ),
  );
}

function row(recording, adjust) {
  const { name, state, error, verdict } = recording;
  const isOpen = unfolded.has(name);
  const toggle = () => store.redraw(unfolded.delete(name) || unfolded.add(name));
  const says = state === "running" ? activity(recording) : plainly(error || verdict?.reasons || "");
  return el(
    "li",
    el(
      "button",
      { ariaExpanded: String(isOpen), onclick: toggle },
      badge(stateOf(recording)),
      el("strong", name),
      state === "running" ? bar(recording) : el("span", tally(recording)),
      el("span.soft", says),
    ),
    isOpen && details(recording, adjust),
  );
}

async function cancel() {
  store.results = await post("cancel", {});
  store.redraw();
}

/** The two parts are drawn apart, so that progress does not replace a button under the pointer. */
function running() {
  const { recordings, progress } = store.results;
  const [label] = progress;
  const done = recordings.filter(({ state }) => ["done", "failed"].includes(state)).length;
  const [first] = recordings;
  let [says, share] = [label === "Writing the report" ? label : "Starting", {}];
  if (recordings.length > 1 && says !== "Writing the report")
    [says, share] = [
      `${done} of ${recordings.length} recordings done`,
      { done, total: recordings.length },
    ];
  else if (first.state === "running") [says, share] = [activity(first), first];
  else if (first.state === "done") says = "Writing the report";
  return {
    head: [el("h2", "Running"), el("p", { id: "activity" }, says), bar(share)],
    actions: [act("Cancel", cancel), el("span.soft", "What is finished is kept for the next run.")],
  };
}

function finished({ run, adjust }) {
  const { recordings, cancelled, faults, tables } = store.results;
  const states = recordings.map(stateOf);
  const count = (state) => states.filter((one) => one === state).length;
  const isBehind = states.some((state) => ["old", "new", "failed"].includes(state));
  const isDue = states.some((state) => ["old", "new"].includes(state));
  const hasResults = recordings.some(({ counts }) => counts);
  let title =
    recordings.length > 1 ? counted(recordings.length, "recording") : HEADLINES[states[0]];
  if (cancelled && isBehind) title = "Cancelled";
  const counts = Object.keys(STATES).filter(count);
  const shares = counts.map((one) =>
    el(`span.badge.${one}`, `${count(one)} ${STATES[one].toLowerCase()}`),
  );
  return {
    head: [
      el("h2", recordings.length === 1 && badge(states[0]), title),
      el("p.row", recordings.length > 1 ? shares : tally(recordings[0])),
      title === "Cancelled" && el("p.soft", "The next run goes on from where this one stopped."),
      faults.map((text) => el("p.note", plainly(text))),
    ],
    actions: [
      isBehind &&
        act(
          states.every((one) => one === "new") ? "Run" : "Run again",
          run,
          isDue ? "main" : "plain",
        ),
      hasResults && [
        link("Open the report", "api/report", isDue ? "plain" : "main"),
        link("Check the doubts", doubtsUrl()),
        tables.length > 0 && download("Download the tables", "api/tables", "plain"),
        download("Save the report", "api/report?download=true", "plain"),
      ],
      act("Change the set-up", () => adjust(store.name)),
    ],
  };
}

/** Returns the parts of the view by name. `moves` has run() and adjust(name). */
export function resultsView(moves) {
  const { recordings, running: isRunning } = store.results;
  const { file, out } = store.state;
  const quoted = (path) => (/^[\w/\\:.-]+$/.test(path) ? path : `"${path}"`);
  return {
    ...(isRunning ? running() : finished(moves)),
    list:
      recordings.length > 1
        ? el(
            "ol",
            { id: "recordings" },
            recordings.map((one) => row(one, moves.adjust)),
          )
        : !isRunning && details(recordings[0]),
    foot: [
      el("p.soft", "Your choices are saved. This gives the same results without the page:"),
      el("code", `phenomot track --settings ${quoted(file)} -o ${quoted(out)}`),
    ],
  };
}
