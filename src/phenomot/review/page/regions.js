// Drawing pots, arenas, zones and counting lines, and the scale, on a frame.

import { inTurn } from "./commands.js";
import { ask } from "./dialogs.js";
import { counted, el, listed } from "./dom.js";
import { reel, reelCommands, showFrame, stage } from "./reel.js";
import { history } from "./selection.js";
import { spanned } from "./shaping.js";
import { zoomCommands } from "./stage.js";
import { edit, store } from "./store.js";

const KINDS = {
  pot: ["#b5e86b", "Pot: one plant, whose leaves stay in it"],
  arena: ["#56b4e9", "Arena: animals that cannot leave it"],
  zone: ["#f0e442", "Zone: time and visits are measured"],
  exit: ["#ffa51f", "Exit: a track that ends here has left"],
  ignore: ["#ff7a5c", "Ignore: detections here are rejected"],
  line: ["#f78fd0"],
};
const TOOLS = {
  box: { key: "B", label: "Rectangle", how: "Drag from corner to corner.", shape: spanned },
  circle: {
    key: "C",
    label: "Circle",
    how: "Drag from the centre to the rim.",
    shape: (a, b) => [...a, Math.hypot(b[0] - a[0], b[1] - a[1])],
  },
  polygon: { key: "N", label: "Polygon", how: "Click each corner, then press Enter." },
  line: {
    key: "L",
    label: "Counting line",
    how: "Drag along the line. Crossings are counted in each direction.",
    shape: (a, b) => [a, b],
  },
  scale: {
    key: "S",
    label: "Scale",
    how: "Drag along something whose length you know, such as a ruler.",
    shape: (a, b) => [a, b],
  },
};
let tool = "box";
let draft = null; // the shape being drawn, as a regions file holds it
let chosen = -1;
let lastKind = "zone";

function paintRegion(pen, region, style) {
  const { box, circle, polygon, line } = region;
  if (box) pen.box(box, style);
  for (const [i, count] of (region.grid ?? []).entries()) {
    for (let n = 1; n < count; n++) {
      const [from, to] = [box.slice(0, 2), [box[0] + box[2], box[1] + box[3]]];
      from[i] = to[i] = box[i] + (box[i + 2] * n) / count;
      pen.lines([[...from, ...to]], { ...style, tint: 0 });
    }
  }
  if (circle) pen.circle(circle, style);
  if (polygon ?? line) pen.lines([(polygon ?? line).flat()], { ...style, closed: !!polygon });
  const corner = box ?? (circle ? [circle[0], circle[1] - circle[2]] : (polygon ?? line)[0]);
  if (region.name) pen.tag([corner[0], corner[1], 1, 1], region.name, style.colour);
}

function paint(pen) {
  for (const one of stage.frame.boxes)
    if (one.track !== null) pen.object(one, { colour: "#c9d1dc", width: 1, alpha: 0.4 });
  for (const [i, region] of store.state.regions.entries()) {
    paintRegion(pen, region, {
      colour: KINDS[region.kind][0],
      width: i === chosen ? 3.5 : 2,
      tint: i === chosen ? 0.25 : 0.08,
    });
  }
  if (!draft) return;
  paintRegion(
    pen,
    { [tool === "scale" ? "line" : tool]: draft },
    { colour: "#fff", width: 2, dash: [6, 4] },
  );
  if (tool === "polygon")
    for (const corner of draft) pen.box([...corner, 0, 0], { colour: "#fff", tint: 1, grow: -2 });
}

function grab(start) {
  const { shape } = TOOLS[tool];
  const move = (point) => {
    draft = shape(start, point);
    stage.draw();
  };
  return shape && { move, drop: () => inTurn(commit) };
}

function click(point) {
  if (tool !== "polygon") return;
  draft = [...(draft ?? []), point];
  reel.moved();
}

const tidy = (value) => (Array.isArray(value) ? value.map(tidy) : +value.toFixed(2));

async function askScale() {
  const given = await ask("Set the scale", [
    {
      name: "mm",
      label: "Length of this line, in mm",
      type: "number",
      step: "any",
      min: 0,
      required: true,
    },
  ]);
  if (given) await edit("set_scale", { line: draft.flat(), mm: +given.mm }, () => (draft = null));
}

async function askRegion() {
  const { regions } = store.state;
  const options = Object.fromEntries(
    Object.entries(KINDS).flatMap(([kind, [, text]]) => (text ? [[kind, text]] : [])),
  );
  const count = (name, label) => ({
    name,
    label,
    type: "number",
    min: 1,
    max: 100,
    value: 1,
    required: true,
  });
  let number = regions.length + 1;
  while (regions.some((one) => one.name === `R${number}`)) number++;
  const given = await ask("New region", [
    { name: "name", label: "Name", value: `R${number}`, required: true },
    ...(tool === "line" ? [] : [{ name: "kind", label: "Kind", options, value: lastKind }]),
    ...(tool === "box"
      ? [count("columns", "Columns, to split it into a grid"), count("rows", "Rows")]
      : []),
  ]);
  if (!given) return;
  lastKind = given.kind ?? lastKind;
  const grid = [+given.columns, +given.rows];
  const region = {
    name: given.name,
    kind: given.kind ?? "line",
    [tool]: tidy(draft),
    ...(grid[0] * grid[1] > 1 && { grid }),
  };
  await edit("set_regions", { regions: [...regions, region] }, () => (draft = null));
}

async function commit() {
  try {
    await (tool === "scale" ? askScale() : askRegion());
  } finally {
    use(tool);
  }
}

function use(name) {
  [tool, draft] = [name, null];
  reel.moved();
}

function choose(place) {
  chosen = place;
  reel.moved();
}

function commands() {
  const { regions } = store.state;
  const remove = () =>
    edit("set_regions", { regions: regions.toSpliced(chosen, 1) }, () => (chosen = -1));
  return [
    ...Object.entries(TOOLS).map(([name, { key, label }]) => ({
      keys: [key],
      label,
      main: name === tool,
      run: () => use(name),
    })),
    {
      keys: ["Enter"],
      label: "Close the polygon",
      quiet: tool !== "polygon",
      enabled: tool === "polygon" && draft?.length > 2,
      run: commit,
    },
    { keys: ["Escape"], label: "Start the shape again", quiet: true, run: () => use(tool) },
    {
      keys: ["ArrowDown"],
      label: "Next region",
      enabled: regions.length > 0,
      run: () => choose((chosen + 1) % regions.length),
    },
    {
      keys: ["Delete", "Backspace"],
      label: "Delete region",
      enabled: chosen in regions,
      run: remove,
    },
    { keys: ["Shift+R"], label: "Track again", run: () => edit("solve") },
    ...reelCommands().map((one) => ({ ...one, quiet: true })),
    ...zoomCommands(stage, () => store.sequence.view),
  ];
}

function side() {
  const { regions, scale } = store.state;
  const row = ({ name, kind, grid }, i) =>
    listed(
      i === chosen,
      () => choose(i),
      el("span", name),
      el("span.soft", kind, grid && `, ${grid.join(" × ")}`),
    );
  return [
    el("h3", "Scale"),
    el(
      "p",
      { id: "scale" },
      scale ? `${+scale.toPrecision(4)} mm per pixel` : "None: lengths are in pixels.",
    ),
    el("h3", counted(regions.length, "region")),
    el("ol", { id: "regions" }, regions.map(row)),
    el(
      "p.soft",
      "Measurements follow at once. Pots, arenas, exits and ignored regions also steer the tracker when you track again.",
    ),
    history(),
  ];
}

export const regions = {
  id: "regions",
  key: "R",
  label: "Regions",
  parts: ["single", "scrub"],
  prompt: () =>
    el("p", TOOLS[tool].how, el("span.soft", " Scroll to zoom; hold Shift and drag to pan.")),
  side,
  commands,
  enter: () => ([draft, chosen, stage.camera.box] = [null, -1, store.sequence.view]),
  async show() {
    Object.assign(stage, { paint, click, grab });
    stage.canvas.classList.add("drawing");
    await showFrame();
  },
  draw: () => stage.draw(),
};
