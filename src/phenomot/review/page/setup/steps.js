// The panel of steps. The one that is open decides what the pointer does on the picture.
//
// A step is {title, summary(), body(), tool?, commands()?, enter()?, show()?}.

import { counted, el, toast } from "../lib/dom.js";
import { save } from "../lib/requests.js";
import { inTurn } from "../lib/turns.js";
import { act, field, numberField } from "./controls.js";
import { viewer } from "./footage.js";
import { marking, paintFinds } from "./marks.js";
import { editor, regionsStep, scaleStep } from "./places.js";
import { options, setOptions, store } from "./store.js";
import { plainly, SUBJECTS } from "./words.js";

const UNITS = { day: 86400, hour: 3600, minute: 60, second: 1 };

function subjectBody() {
  const { subject, population } = options();
  const choice = ([name, { label }]) => {
    const pick = () => setOptions({ subject: name, population: null });
    return act(label, () => name === options().subject || pick(), "plain", {
      ariaPressed: String(name === subject),
    });
  };
  const count = (number) => setOptions({ population: number });
  const whole = { min: 1, step: 1, placeholder: "unknown" };
  return [
    el("div.choices.subjects", Object.entries(SUBJECTS).map(choice)),
    (subject === "animals" || population) &&
      numberField("population", "Number, if none comes or goes", population, count, whole),
  ];
}

/** The first and last frame's numbers, either of which may be null. */
const span = () => (options().frames ?? ":").split(":").map((end) => (end.trim() ? +end : null));

function setSpan(first, last) {
  return setOptions({ frames: first === null && last === null ? null : [first, last].join(":") });
}

/** The share of the recording at which the span starts, and that at which it ends. */
export function spanShares() {
  const [{ frames }, [first, last]] = [viewer.footage, span()];
  const before = (number) => frames.findLastIndex((frame) => frame <= number);
  const steps = [before(first ?? frames[0]), before(last ?? Infinity)];
  return steps.map((step) => Math.max(step, 0) / Math.max(frames.length - 1, 1));
}

function statedTime() {
  const { seconds, files } = viewer.footage;
  if (!(seconds?.length > 1)) return null;
  const gaps = seconds.slice(1).map((time, i) => time - seconds[i]);
  const mean = (seconds.at(-1) - seconds[0]) / gaps.length;
  const gap = files ? gaps.sort((a, b) => a - b)[gaps.length >> 1] : mean;
  const [unit, length] = Object.entries(UNITS).find(([, length]) => gap >= 0.95 * length) ?? [];
  if (!unit) return `${+(1 / gap).toFixed(2)} frames a second`;
  return `${counted(+(gap / length).toFixed(1), unit)} between frames`;
}

const timeStep = {
  title: "Span and time",
  summary() {
    const [[first, last], { fps, interval }] = [span(), options()];
    const part = options().frames ? `Frames ${first ?? "start"} to ${last ?? "end"}` : "All frames";
    return fps || interval || statedTime() ? part : `${part}, time unknown`;
  },
  body() {
    const [[first, last], { fps, interval }, stated] = [span(), options(), statedTime()];
    const here = () => viewer.footage.frames[viewer.step];
    const end = (name, label, value, set) =>
      el(
        "div",
        numberField(name, label, value, set, { step: 1 }),
        act("Use this frame", () => set(here()), "link", { id: `${name}-here` }),
      );
    return [
      el(
        "div.pair",
        end("first", "First frame", first, (number) => setSpan(number, span()[1])),
        end("last", "Last frame", last, (number) => setSpan(span()[0], number)),
      ),
      stated
        ? el("p", `The footage says: ${stated}.`, el("span.soft", " If that is not real time:"))
        : el("p", "The footage does not say when its frames were taken. Give one of these:"),
      el(
        "div.pair",
        numberField("fps", "Frames a second", fps, (fps) => setOptions({ fps, interval: null })),
        field(
          "interval",
          "Time between frames",
          interval,
          (text) => setOptions({ interval: text || null, fps: null }),
          { placeholder: "30s, 4h, 1d" },
        ),
      ),
    ];
  },
};

async function sendSheet(given) {
  const { problems, ...state } = await save("sheet", { revision: store.state.revision, ...given });
  store.state = state;
  await store.changed();
  if (problems.length) toast(problems.map(plainly).join(" "), true);
}

function base64Of(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",").at(-1));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

const sheetStep = {
  title: "Sample sheet",
  summary: () => (store.state.sheet ? "Added" : "Optional"),
  body() {
    const input = el("input", { id: "sheet", type: "file", hidden: true });
    input.onchange = () => {
      const [file] = input.files;
      inTurn(async () => sendSheet({ name: file.name, content: await base64Of(file) }));
      input.value = "";
    };
    return [
      el("p", "With a table of genotypes or treatments, the report compares the groups."),
      el("p.soft", `CSV or Excel, with a column "sequence" for names such as ${store.name}.`),
      input,
      el(
        "p.row",
        el("button.plain", { onclick: () => input.click() }, "Choose a file…"),
        store.state.sheet && act("Remove it", () => sendSheet({}), "link"),
      ),
    ];
  },
};

const STEPS = [marking, timeStep, regionsStep, scaleStep, sheetStep];
let current = marking;

function open(step) {
  current = step;
  step.enter?.();
  store.redraw();
}

/** The step that is open. */
export const currentStep = () => current;

/** What the picture shows and does. While a run is using the choices, it only shows. */
export function stageTool() {
  const tool = current.tool ?? { paint: paintFinds };
  const paint = (pen) => {
    if (![regionsStep, scaleStep].includes(current)) editor.paintPlain(pen);
    tool.paint(pen);
  };
  return store.results.running ? { paint } : { ...tool, paint };
}

export function panel() {
  const heading = (number, title, summary) => [
    el("span.number", number),
    el("span.title", title),
    el("span.soft", summary),
  ];
  const section = (step, i) =>
    el(
      "section",
      el(
        "h2",
        el(
          "button",
          { ariaExpanded: String(step === current), onclick: () => inTurn(() => open(step)) },
          heading(i + 2, step.title, step.summary()),
        ),
      ),
      step === current && el("div.body", step.body()),
    );
  return [
    el("section", el("h2", el("div", heading(1, "What to follow"))), el("div.body", subjectBody())),
    STEPS.map(section),
  ];
}
