// The view in which a tracked sequence's regions and scale are drawn and changed.

import { showFrame, viewer } from "./frames.js";
import { el } from "./lib/dom.js";
import { RegionEditor } from "./lib/region_editor.js";
import { history } from "./selection.js";
import { edit, store } from "./store.js";

export const editor = new RegionEditor(viewer, {
  regions: () => store.state.regions,
  setRegions: (regions) => edit("set_regions", { regions }),
  scale: () => store.state.scale && { mmPerPixel: store.state.scale, ...store.state.ruler },
  setScale: (line, mm) => edit("set_scale", { line, mm }),
  subject: () => store.sequence.subject,
  redraw: () => store.render(),
});

const tool = {
  click: (point) => editor.click(point),
  grab: (point) => editor.grab(point),
  paint(pen) {
    for (const one of viewer.frame.boxes)
      if (one.track !== null) pen.object(one, { colour: "#c9d1dc", width: 1, alpha: 0.4 });
    editor.paint(pen);
  },
};

const EFFECT =
  "Measurements follow at once. Pots, arenas, exits and ignored regions also steer the tracker when you track again.";

export const regions = {
  id: "regions",
  key: "R",
  label: "Regions",
  parts: ["single", "scrub"],
  prompt: () => editor.prompt(),
  side: () => [editor.side(), el("p.soft", EFFECT), history()],
  scene: () => editor.chosen,
  commands: () => [
    ...editor.commands(),
    { keys: ["Shift+R"], label: "Track again", changes: true, run: () => edit("solve") },
    ...viewer.commands().map((one) => ({ ...one, quiet: one.keys[0] !== "0" })),
  ],
  enter() {
    editor.reset();
    viewer.camera.box = viewer.whole;
  },
  show: showFrame,
  draw() {
    viewer.tool = tool;
    viewer.canvas.classList.add("drawing");
    viewer.draw();
  },
};
