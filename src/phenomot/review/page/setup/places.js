// Steps 4 and 5: arenas, pots and other regions, and the scale.

import { buttons } from "../lib/commands.js";
import { counted, el } from "../lib/dom.js";
import { distance } from "../lib/geometry.js";
import { RegionEditor } from "../lib/region_editor.js";
import { paintRegion } from "../lib/region_shapes.js";
import { get } from "../lib/requests.js";
import { act, numberField } from "./controls.js";
import { viewer } from "./footage.js";
import { paintFinds } from "./marks.js";
import { choices, choose, options, setOptions, store } from "./store.js";

const PROPOSED = { colour: "#fff", width: 1.5, dash: [6, 4], tint: 0.08 };
/** For a recording and subject: the regions that the server proposes; null while it is looking. */
const proposals = new Map();

const isGrowing = () => ["plants", "leaves"].includes(options().subject);
const hasWalls = () => choices().regions.some(({ kind }) => kind === "pot" || kind === "arena");
// Pots go by the plants that are found, which clicks may change.
const proposalKey = () =>
  JSON.stringify([
    store.name,
    options().subject,
    isGrowing() && [choices().marks, store.status.look],
  ]);
const proposal = () => (hasWalls() ? [] : proposals.get(proposalKey()));
const frameSize = () => viewer.footage.whole.slice(2);

/** The regions in the pixels of the recording on show, which may be larger than that drawn on. */
function regions() {
  const { regions, size } = choices();
  const factor = size ? frameSize()[0] / size[0] : 1;
  const scaled = (value) => (Array.isArray(value) ? value.map(scaled) : value * factor);
  return regions.map((region) => {
    const shape = ["box", "circle", "polygon", "line"].find((name) => region[name]);
    return { ...region, [shape]: scaled(region[shape]) };
  });
}

function scale() {
  const { scale_points: points, mm_per_pixel: mmPerPixel } = options();
  if (!points) return mmPerPixel && { mmPerPixel };
  const [x1, y1, x2, y2, mm] = points.split(/[\s,;]+/).map(parseFloat);
  return { mmPerPixel: mm / distance([x1, y1], [x2, y2]), line: [x1, y1, x2, y2], mm };
}

const setRegions = (regions) => choose({ regions, size: frameSize() });

export const editor = new RegionEditor(viewer, {
  regions,
  setRegions,
  scale,
  setScale: (line, mm) => setOptions({ scale_points: [...line, mm].join(), mm_per_pixel: null }),
  subject: () => options().subject,
  redraw: () => store.redraw(),
});

/** Has the server look for pots or wells, once. The page goes on meanwhile. */
async function propose() {
  const key = proposalKey();
  if (proposals.has(key) || hasWalls() || options().subject === "fruit") return;
  proposals.set(key, null);
  const { regions } = await get("suggestions", { name: store.name }).catch(() => ({ regions: [] }));
  proposals.set(key, regions);
  store.redraw();
}

function offer() {
  const [proposed, noun] = [proposal(), isGrowing() ? "pot" : "arena"];
  if (proposed === null) return el("p.soft", `Looking for a grid of ${noun}s…`);
  if (!proposed?.length) return null;
  const decline = () => store.redraw(proposals.set(proposalKey(), []));
  return el(
    "div.offer",
    el("p", `${counted(proposed.length, noun)} found, shown dashed.`),
    el(
      "p.row",
      act("Use these", () => setRegions([...regions(), ...proposal()]), "main"),
      act("No thanks", decline),
    ),
  );
}

function purpose() {
  if (isGrowing()) return "Pots give each plant its name, and keep its leaves with it.";
  if (options().subject === "fruit") return "Draw a line to count at, or an area to ignore.";
  return "An arena is a dish or well that nothing leaves. Each gets its own figures.";
}

const regionCommands = () => editor.commands().filter(({ keys }) => keys[0] !== "S");
const among = (...keys) =>
  buttons(() => regionCommands().filter((one) => keys.includes(one.keys[0])));

export const regionsStep = {
  get title() {
    return isGrowing() ? "Pots" : options().subject === "fruit" ? "Regions" : "Arenas";
  },
  summary: () =>
    choices().regions.length ? counted(choices().regions.length, "region") : "Optional",
  enter: () => editor.use("box"),
  show: propose,
  body: () => [
    el("p", purpose()),
    offer(),
    el("div.choices.two", among("B", "C", "N", "L")),
    el("div.soft", editor.prompt()),
    choices().regions.length > 0 && el("aside", editor.list()),
    el(
      "p.row",
      among("Enter", "F", "Delete").filter((one) => !one.disabled),
    ),
    choices().regions.length > 1 && act("Remove all regions", () => setRegions([]), "link"),
  ],
  tool: {
    paint(pen) {
      paintFinds(pen, 0.5);
      for (const region of proposal() ?? []) paintRegion(pen, region, PROPOSED);
      editor.paint(pen);
    },
    click: (point) => editor.click(point),
    grab: (point) => editor.grab(point),
  },
  commands: regionCommands,
};

export const scaleStep = {
  title: "Scale",
  summary: () => (scale() ? `${+scale().mmPerPixel.toPrecision(4)} mm per pixel` : "In pixels"),
  enter: () => editor.use("scale"),
  body: () => [
    el("p", "Drag along something whose length you know, such as a ruler, a pot or a dish."),
    store.state.recordings.length > 1 &&
      el(
        "p.soft",
        "It holds for all recordings. For others, add mm_per_pixel to the sample sheet.",
      ),
    numberField("mm-per-pixel", "Or type the mm per pixel", options().mm_per_pixel, (number) =>
      setOptions({ mm_per_pixel: number, scale_points: null }),
    ),
    scale() &&
      act("Remove the scale", () => setOptions({ mm_per_pixel: null, scale_points: null }), "link"),
  ],
  tool: { paint: (pen) => editor.paint(pen), grab: (point) => editor.grab(point) },
};
