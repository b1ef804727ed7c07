// Mending the chosen object's outline: a click adds or removes a part, and a brush does the rest.

import { viewer } from "./frames.js";
import { clamp, el } from "./lib/dom.js";
import { chosenBox } from "./selection.js";
import { edit, store } from "./store.js";

const RADII = [2, 64]; // screen pixels, so that zooming in makes the brush finer
let isOn = false;
let adds = true;
let radius = 8;
let stroke = [];

const object = () => (chosenBox()?.track != null && chosenBox().outline ? chosenBox() : null);

function set(change) {
  return () => {
    change();
    store.render();
  };
}

async function start() {
  viewer.pause();
  const { row, box, outline } = chosenBox();
  if (!outline) await edit("outline", { row, box });
  // Close enough to see single parts, with room for those that are missing.
  const [x, y, width, height] = box;
  const side = Math.max(width, height);
  if (side * viewer.scale < viewer.canvas.clientHeight / 4)
    viewer.look([x - side, y - side, width + 2 * side, height + 2 * side]);
  isOn = true;
  store.render();
}

export const mending = {
  /** Lasts from frame to frame, for as long as the chosen object has an outline. */
  get isOn() {
    return (isOn &&= !!object());
  },
  stop: () => (isOn = false),

  startCommand: () => ({
    keys: ["N"],
    label: "Mend outline",
    changes: true,
    enabled: chosenBox()?.track != null && store.sequence.geometry !== "points",
    run: start,
  }),

  commands() {
    const resize = (factor) => set(() => (radius = clamp(radius * factor, ...RADII)));
    return [
      { keys: ["Enter", "Escape", "N"], label: "Done", run: set(this.stop) },
      { keys: ["A"], label: "Brush adds", main: adds, run: set(() => (adds = true)) },
      { keys: ["X"], label: "Brush erases", main: !adds, run: set(() => (adds = false)) },
      { keys: ["["], label: "Smaller", run: resize(1 / 1.4) },
      { keys: ["]"], label: "Larger", run: resize(1.4) },
      ...viewer.commands(),
    ];
  },

  prompt: () =>
    el(
      "p",
      "Click a missing part to add it, or a wrong one to take it out. ",
      `Drag to ${adds ? "paint" : "erase"}. `,
      el("span.soft", "Z undoes; hold Shift and drag to pan."),
    ),

  /** For the viewer. */
  tool: {
    hovers: true,
    click: (point, _event, turn) => turn(() => edit("toggle_part", { row: object().row, point })),
    grab(first) {
      viewer.pause();
      const [points, given] = [[first], { radius: radius / viewer.scale, adds }];
      return {
        move(point) {
          points.push(point);
          stroke = points;
        },
        drop: () => edit("brush", { row: object().row, stroke: points, ...given }),
        end: () => stroke === points && (stroke = []),
      };
    },
    paint(pen) {
      const colour = adds ? "#5fd3a5" : "#ff8d7d";
      for (const one of pen.inView(viewer.frame.boxes))
        if (one.track !== null) pen.object(one, { colour: "#c9d1dc", width: 1, alpha: 0.4 });
      if (object()) pen.object(object(), { colour: "#fff", width: 1.5 });
      pen.lines([stroke.flat()], { colour, width: 2 * radius, alpha: 0.5 });
      if (viewer.pointer) pen.circle([...viewer.pointer, radius / pen.scale], { colour, width: 1 });
    },
  },
};
