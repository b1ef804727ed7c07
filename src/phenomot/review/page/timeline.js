// One bar for each track, with the doubts on it. Only the bars in view are drawn.

import { byId, clamp } from "./lib/dom.js";
import { sharpContext } from "./lib/stage.js";
import { colourOf, store } from "./store.js";

const canvas = byId("timeline");
const [ROW, GUTTER, EDGE, MOST_ROWS] = [14, 52, 8, 12];
let top = 0; // the first track in view
let chosen = null;

export const timeline = {
  /** Called with a step, and on a press with the track there. */
  seek: (_step, _track) => {},
};

const lastStep = () => Math.max(store.sequence.frames.length - 1, 1);
const xOf = (step) => GUTTER + (step / lastStep()) * (canvas.clientWidth - GUTTER - EDGE);

export function drawTimeline(track = chosen) {
  if (canvas.hidden) return;
  const { tracks } = store.state;
  const rows = clamp(tracks.length, 1, MOST_ROWS);
  canvas.style.height = `${rows * ROW + EDGE}px`;
  const place = tracks.findIndex(([number]) => number === track);
  if (track !== chosen && place >= 0 && (place < top || place >= top + rows))
    top = place - (rows >> 1);
  top = clamp(top, 0, Math.max(tracks.length - rows, 0));
  chosen = track;

  const context = sharpContext(canvas);
  Object.assign(context, {
    font: "11px system-ui, sans-serif",
    textAlign: "right",
    textBaseline: "middle",
  });
  const doubts = store.queue.doubts.filter((one) => one.sequence === store.name);
  const bar = (colour, ...box) => Object.assign(context, { fillStyle: colour }).fillRect(...box);
  const first = Math.round(top);
  for (const [i, [number, from, to]] of tracks.slice(first, first + rows).entries()) {
    const y = EDGE / 2 + i * ROW;
    if (number === chosen) bar("#ffffff26", 0, y, canvas.clientWidth, ROW);
    context.fillStyle = number === chosen ? "#fff" : "#9fabbc";
    context.fillText(number, GUTTER - 12, y + ROW / 2 + 1);
    bar(colourOf(number), xOf(from) - 2, y + 4, xOf(to) - xOf(from) + 4, ROW - 8);
    for (const doubt of doubts.filter((one) => one.track === number)) {
      const step = Math.min(doubt.step, to);
      bar("#12151a", xOf(step) - 3, y + 1, 6, ROW - 2);
      bar("#ff5d4d", xOf(step) - 1.5, y + 1, 3, ROW - 2);
    }
  }
  bar("#fff", xOf(store.step) - 0.5, 0, 1, canvas.clientHeight);
  if (tracks.length > rows) {
    const height = canvas.clientHeight / tracks.length;
    bar("#5b6778", 2, top * height, 4, Math.max(rows * height, 4));
  }
}

function stepAt(event) {
  const share = (event.offsetX - GUTTER) / (canvas.clientWidth - GUTTER - EDGE);
  return Math.round(clamp(share, 0, 1) * lastStep());
}

canvas.onpointerdown = (event) => {
  const [track, from] =
    store.state.tracks[Math.round(top) + Math.floor((event.offsetY - EDGE / 2) / ROW)] ?? [];
  canvas.setPointerCapture(event.pointerId);
  timeline.seek(event.offsetX < GUTTER ? (from ?? store.step) : stepAt(event), track);
};
canvas.onpointermove = (event) =>
  event.buttons && event.offsetX >= GUTTER && timeline.seek(stepAt(event));
canvas.addEventListener(
  "wheel",
  (event) => {
    event.preventDefault();
    top += event.deltaY / ROW / 2;
    drawTimeline();
  },
  { passive: false },
);
new ResizeObserver(() => store.state && requestAnimationFrame(() => drawTimeline())).observe(
  canvas,
);
