// Drawing, choosing, moving and changing regions, and the scale, on a stage.
//
// The editor keeps no data. Its owner gives it a document:
//
//   regions()            the entries of a regions file
//   setRegions(regions)  saves them, and shows the page afresh
//   scale()              {mmPerPixel, line?, mm?}, or null. `line` is x1, y1, x2, y2
//   setScale(line, mm)   saves it, and shows the page afresh
//   subject()            "leaves", "animals"..., or null
//   redraw()             shows the page afresh, after the editor's own state has changed

import { changing } from "./commands.js";
import { ask, offer } from "./dialogs.js";
import { counted, el, listed } from "./dom.js";
import { around, distance, middle } from "./geometry.js";
import * as shapes from "./region_shapes.js";
import { inTurn } from "./turns.js";

const KINDS = {
  pot: { colour: "#b5e86b", text: "Pot: one plant, whose leaves stay in it" },
  arena: { colour: "#56b4e9", text: "Arena: animals that cannot leave it" },
  zone: { colour: "#f0e442", text: "Zone: time and visits are measured" },
  exit: { colour: "#ffa51f", text: "Exit: a track that ends here has left" },
  ignore: { colour: "#ff7a5c", text: "Ignore: detections here are rejected" },
  line: { colour: "#f78fd0" },
};
/** `draw` gives the region for a drag from a to b. */
const TOOLS = {
  box: {
    key: "B",
    label: "Rectangle or grid",
    how: "Drag from corner to corner.",
    draw: (a, b) => ({ box: around(a, b) }),
  },
  circle: {
    key: "C",
    label: "Circle",
    how: "Drag from the centre to the rim.",
    draw: (a, b) => ({ circle: [...a, distance(a, b)] }),
  },
  polygon: { key: "N", label: "Polygon", how: "Click each corner, then press Enter." },
  line: {
    key: "L",
    label: "Counting line",
    how: "Drag along the line. A crossing along its arrow is forward.",
    draw: (a, b) => ({ line: [a, b] }),
  },
  scale: {
    key: "S",
    label: "Scale",
    how: "Drag along something whose length you know, such as a ruler.",
    draw: (a, b) => ({ line: [a, b] }),
  },
};
const DRAFT = { colour: "#fff", width: 2, dash: [6, 4] };
const SLACK = 6; // screen pixels beside a line that choose it

export class RegionEditor {
  #tool = "box";
  /** The position of the chosen region, or -1. */
  chosen = -1;
  /** A region being drawn, or the chosen one being dragged. */
  #draft = null;
  #corners = [];

  /** Set `stage.tool` to the editor to use it, or to something that calls its like-named methods. */
  constructor(stage, document) {
    Object.assign(this, { stage, document });
  }

  get #region() {
    return this.document.regions()[this.chosen];
  }

  /** Forgets the choice, and any shape that was begun. */
  reset() {
    [this.chosen, this.#draft, this.#corners] = [-1, null, []];
  }

  /** Draws the regions and the scale, without any sign of editing. */
  paintPlain(pen, except = -1) {
    for (const [i, region] of this.document.regions().entries()) {
      const style = { colour: KINDS[region.kind].colour, width: 2, tint: 0.08 };
      if (i !== except) shapes.paintRegion(pen, region, style);
    }
    const scale = this.document.scale();
    if (scale?.line) paintRuler(pen, scale.line, `${scale.mm} mm`);
  }

  paint(pen) {
    this.paintPlain(pen, this.chosen);
    if (this.#region) {
      const region = this.#draft ?? this.#region;
      shapes.paintRegion(pen, region, { colour: KINDS[region.kind].colour, width: 3, tint: 0.22 });
      pen.handles(shapes.handlesOf(region));
    } else if (this.#draft && this.#tool === "scale") paintRuler(pen, this.#draft.line.flat());
    else if (this.#draft) shapes.paintRegion(pen, this.#draft, DRAFT);
    pen.lines([this.#corners.flat()], DRAFT);
    pen.handles(this.#corners);
  }

  click(point) {
    if (this.#tool === "polygon") this.#corners.push(point);
    else this.chosen = this.#under(point);
    this.document.redraw();
  }

  /** A drag moves or reshapes the chosen region if it starts there, and otherwise draws one. */
  grab(start) {
    const end = () => (this.#draft = null);
    const change = this.#region && this.#changeFrom(start);
    if (change) {
      const drop = (point) => this.#replace(shapes.rounded(change(point)));
      return { move: (point) => (this.#draft = change(point)), drop, end };
    }
    const { draw } = TOOLS[this.#tool];
    if (!draw) return null;
    if (this.#region) this.#choose(-1);
    return {
      move: (point) => (this.#draft = draw(start, point)),
      drop: (point) => this.#add(shapes.rounded(draw(start, point))),
      end,
    };
  }

  #changeFrom(start) {
    const region = this.#region;
    const handle = this.stage.handleAt(start, shapes.handlesOf(region));
    if (handle >= 0) return (point) => shapes.pulled(region, handle, point);
    const isInside = shapes.contains(region, start, SLACK / this.stage.scale);
    return isInside && ((point) => shapes.moved(region, start, point));
  }

  /** The position of the smallest region under a point, or -1. */
  #under(point) {
    const regions = this.document.regions();
    const area = (one) => (one.line ? 0 : shapes.boundsOf(one)[2] * shapes.boundsOf(one)[3]);
    const hit = regions.filter((one) => shapes.contains(one, point, SLACK / this.stage.scale));
    return regions.indexOf(hit.sort((a, b) => area(a) - area(b))[0]);
  }

  #choose(place) {
    this.reset();
    this.chosen = place;
    if (this.#region) this.stage.reveal(shapes.boundsOf(this.#region));
    this.document.redraw();
  }

  use(tool) {
    this.#tool = tool;
    this.#choose(-1);
  }

  #replace(region) {
    return this.document.setRegions(this.document.regions().with(this.chosen, region));
  }

  #add(region) {
    if (this.#tool === "scale") return this.#askScale(region.line.flat());
    const regions = this.document.regions();
    let number = regions.length + 1;
    while (regions.some((one) => one.name === `R${number}`)) number++;
    const save = (one) => this.document.setRegions([...regions, one]);
    return askRegion({ ...region, name: `R${number}` }, this.document.subject(), save);
  }

  async #closePolygon() {
    if (await this.#add(shapes.rounded({ polygon: this.#corners }))) this.#choose(-1);
  }

  #askScale(line) {
    const label = "Length of this line, in mm";
    const fields = [{ name: "mm", label, type: "number", step: "any", min: 0, required: true }];
    return ask("Set the scale", fields, { submit: ({ mm }) => this.document.setScale(line, +mm) });
  }

  async #remove() {
    const others = this.document.regions().toSpliced(this.chosen, 1);
    this.reset();
    await this.document.setRegions(others);
  }

  commands() {
    const [region, { length }] = [this.#region, this.document.regions()];
    const tools = Object.entries(TOOLS).map(([name, { key, label }]) => ({
      keys: [key],
      label,
      main: name === this.#tool,
      run: () => this.use(name),
    }));
    const enter = this.#corners.length
      ? {
          label: "Close the polygon",
          enabled: this.#corners.length > 2,
          run: () => this.#closePolygon(),
        }
      : {
          label: "Rename or change",
          enabled: !!region,
          run: () => askRegion(region, null, (one) => this.#replace(one)),
        };
    const next = () => this.#choose((this.chosen + 1) % length);
    return [
      ...tools,
      { keys: ["ArrowDown"], label: "Next region", enabled: length > 0, run: next },
      { keys: ["Escape"], label: "Choose nothing", quiet: true, run: () => this.#choose(-1) },
      ...changing([
        { keys: ["Enter"], ...enter },
        {
          keys: ["F"],
          label: "Turn the arrow",
          quiet: !region?.line,
          enabled: !!region?.line,
          run: () => this.#replace({ ...region, line: region.line.toReversed() }),
        },
        {
          keys: ["Delete", "Backspace"],
          label: "Delete",
          enabled: !!region,
          run: () => this.#remove(),
        },
      ]),
    ];
  }

  /** What the user can do next, in a line. */
  prompt() {
    const [how, more] = this.#region
      ? ["Drag the region to move it, or a handle to reshape it.", "Enter renames or changes it."]
      : [TOOLS[this.#tool].how, "Scroll to zoom; hold Shift and drag to pan."];
    const choosing = !this.#region && this.#tool !== "polygon" && " Click a region to choose it.";
    return el("p", how, choosing, el("span.soft", ` ${more}`));
  }

  /** The regions, as a list to choose from. */
  list() {
    const row = ({ name, kind, grid, count }, i) =>
      listed(
        i === this.chosen,
        () => inTurn(() => this.#choose(i)),
        el("span", name ?? kind),
        el("span.soft", kind, grid && `, ${grid.join(" × ")}`, count != null && `, holds ${count}`),
      );
    return el("ol", { id: "regions" }, this.document.regions().map(row));
  }

  /** The scale and the list of regions, for a side panel. */
  side() {
    const [regions, scale] = [this.document.regions(), this.document.scale()];
    const said = scale
      ? `${+scale.mmPerPixel.toPrecision(4)} mm per pixel`
      : "None: lengths are in pixels.";
    return [
      el("h3", "Scale"),
      el("p", { id: "scale" }, said),
      el("h3", counted(regions.length, "region")),
      this.list(),
    ];
  }
}

function paintRuler(pen, line, text) {
  const ends = [line.slice(0, 2), line.slice(2)];
  pen.lines([line], { colour: "#fff", width: 2 });
  for (const end of ends) pen.circle([...end, 2.5 / pen.scale], { colour: "#fff", tint: 1 });
  if (text) pen.tag([...middle(around(...ends)), 1, 1], text, "#fff");
}

function usualKind(subject, isGrid) {
  if (["leaves", "plants"].includes(subject)) return "pot";
  return isGrid && subject !== "fruit" ? "arena" : "zone";
}

/** Asks for all but a region's shape, and saves it. One with no `kind` yet is new. */
function askRegion(region, subject, save) {
  const { name, kind, grid = [1, 1], count, ...shape } = region;
  const areas = Object.entries(KINDS).filter(([, { text }]) => text);
  const options = Object.fromEntries(areas.map(([one, { text }]) => [one, text]));
  const cells = { type: "number", min: 1, max: 200, required: true };
  const fields = [
    { name: "name", label: "Name", value: name ?? "" },
    shape.box && { name: "columns", label: "Columns, for a grid", value: grid[0], ...cells },
    shape.box && { name: "rows", label: "Rows", value: grid[1], ...cells },
    !shape.line && { name: "kind", label: "Kind", options, value: kind },
    !shape.line && {
      name: "count",
      label: "Animals in each arena, if known",
      type: "number",
      min: 0,
      value: count ?? "",
    },
  ];
  let isKindChosen = !!kind;
  const adjust = (inputs, changed) => {
    if (shape.line) return;
    isKindChosen ||= changed === "kind";
    const isGrid = inputs.columns?.value * inputs.rows?.value > 1;
    if (!isKindChosen) inputs.kind.value = usualKind(subject, isGrid);
    offer(inputs.count, inputs.kind.value === "arena");
  };
  const submit = (given) =>
    save({
      ...(given.name.trim() && { name: given.name.trim() }),
      kind: given.kind ?? "line",
      ...shape,
      ...(given.columns * given.rows > 1 && { grid: [+given.columns, +given.rows] }),
      ...(given.count && { count: +given.count }),
    });
  const title = kind ? "Change the region" : "New region";
  return ask(title, fields.filter(Boolean), { adjust, submit });
}
