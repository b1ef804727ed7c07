// A canvas that shows one frame, with zoom and pan. Points are [x, y] in the frame's pixels.

import { clamp } from "./dom.js";
import { Pen } from "./pen.js";
import { asSeen, isDoublePress } from "./turns.js";

const CLICK = 4; // screen pixels that a pointer may slip and still click
const HANDLE = 8; // screen pixels around a handle that take hold of it

/** Gives a canvas as many pixels as the screen has there, and returns its context. */
export function sharpContext(canvas) {
  const ratio = window.devicePixelRatio;
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) =>
    Math.round(side * ratio),
  );
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = canvas.getContext("2d");
  context.reset();
  context.scale(ratio, ratio);
  return context;
}

export class Stage {
  /** What is on show: {step, picture?, boxes?}. */
  frame = null;
  /** All that there is to see: x, y, width, height. */
  whole = [0, 0, 1, 1];
  /** The part of the frame that must be in view: x, y, width, height. Stages may share one. */
  camera = { box: [0, 0, 1, 1], stages: [this] };
  /** Where the pointer is, or null. */
  pointer = null;
  /**
   * What the stage shows over the picture, and what the pointer does. All parts are optional.
   *
   * - paint(pen)
   * - click(point, event, turn): once for a double click. `turn` is as from `asSeen`.
   * - grab(point, event): returns {move(point), drop(point), end()?} to take over a drag.
   *   `drop` runs in turn, if the scene is still the same. `end` follows in any case.
   * - hovers: whether to paint again when the pointer moves.
   */
  tool = {};

  constructor(canvas) {
    this.canvas = canvas;
    new ResizeObserver(() => this.draw()).observe(canvas);
    canvas.addEventListener("pointerdown", (event) => this.#press(event));
    canvas.addEventListener("pointermove", (event) => this.#hover(this.#pointOf(event)));
    canvas.addEventListener("pointerleave", () => this.#hover(null));
    canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    const wheel = (event) => {
      event.preventDefault();
      this.zoom(Math.exp(-clamp(event.deltaY, -100, 100) / 400), this.#pointOf(event));
    };
    canvas.addEventListener("wheel", wheel, { passive: false });
  }

  /** Screen pixels for each pixel of the frame. */
  get scale() {
    const [, , width, height] = this.camera.box;
    return Math.min(this.canvas.clientWidth / width, this.canvas.clientHeight / height) || 1;
  }

  get centre() {
    const [x, y, width, height] = this.camera.box;
    return [x + width / 2, y + height / 2];
  }

  /** The screen position of the frame's top-left corner. */
  get origin() {
    const [{ scale, canvas }, [x, y]] = [this, this.centre];
    return [canvas.clientWidth / 2 - x * scale, canvas.clientHeight / 2 - y * scale];
  }

  look(box) {
    this.camera.box = box;
    for (const stage of this.camera.stages) stage.draw();
  }

  zoom(factor, [x, y] = this.centre) {
    factor = clamp(this.scale * factor, 0.01, 5000) / this.scale;
    const [left, top, width, height] = this.camera.box;
    this.look([x + (left - x) / factor, y + (top - y) / factor, width / factor, height / factor]);
  }

  /** Pans to a box, if it is out of view. */
  reveal([x, y, width, height]) {
    const [dx, dy] = [x + width / 2 - this.centre[0], y + height / 2 - this.centre[1]];
    const { clientWidth, clientHeight } = this.canvas;
    if (Math.max(Math.abs(dx) / clientWidth, Math.abs(dy) / clientHeight) * this.scale > 0.5)
      this.#pan(dx, dy);
  }

  /** Returns the smallest of some boxes that is under a point. */
  under([px, py], boxes = this.frame.boxes) {
    const slack = 6 / this.scale;
    const within =
      (margin) =>
      ({ box: [x, y, width, height] }) =>
        px >= x - margin &&
        px <= x + width + margin &&
        py >= y - margin &&
        py <= y + height + margin;
    const bySize = boxes.toSorted((a, b) => a.box[2] * a.box[3] - b.box[2] * b.box[3]);
    return bySize.find(within(0)) ?? bySize.find(within(slack));
  }

  /** Returns the position of the handle that is under a point, or -1. */
  handleAt([px, py], handles) {
    return handles.findIndex(([x, y]) => Math.hypot(x - px, y - py) * this.scale < HANDLE);
  }

  draw() {
    if (!this.frame || !this.canvas.clientWidth) return;
    const pen = new Pen(sharpContext(this.canvas), this.origin, this.scale);
    pen.background(this.frame.picture, this.whole);
    this.tool.paint?.(pen);
    this.canvas.dataset.step = this.frame.step;
  }

  #hover(point) {
    this.pointer = point;
    if (this.tool.hovers) this.draw();
  }

  #pan(dx, dy) {
    const [x, y, width, height] = this.camera.box;
    this.look([x + dx, y + dy, width, height]);
  }

  #pointOf(event) {
    const [{ left, top }, [x, y]] = [this.canvas.getBoundingClientRect(), this.origin];
    return [(event.clientX - left - x) / this.scale, (event.clientY - top - y) / this.scale];
  }

  #press(down) {
    if (!this.frame) return;
    const { canvas, tool } = this;
    const start = this.#pointOf(down);
    const drag = down.button === 0 && !down.shiftKey ? tool.grab?.(start, down) : null;
    const [turn, isDouble] = [asSeen(), isDoublePress()];
    let dragged = false;
    const end = () => {
      drag?.end?.();
      this.draw();
    };
    const release = () =>
      (canvas.onpointermove = canvas.onpointerup = canvas.onpointercancel = null);
    canvas.setPointerCapture(down.pointerId);
    canvas.onpointermove = (event) => {
      dragged ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > CLICK;
      if (!dragged) return;
      const point = this.#pointOf(event);
      if (!drag) return this.#pan(start[0] - point[0], start[1] - point[1]);
      drag.move(point);
      this.draw();
    };
    canvas.onpointercancel = () => {
      release();
      end();
    };
    canvas.onpointerup = (event) => {
      release();
      const point = this.#pointOf(event);
      if (dragged && drag) turn(() => drag.drop(point)).then(end);
      else if (!dragged && !isDouble && down.button === 0) tool.click?.(start, down, turn);
    };
  }
}

/** The commands that every view with a stage has. `about()` gives the point to zoom to. */
export function zoomCommands(stage, about = () => undefined) {
  return [
    { keys: ["+", "="], label: "Zoom in", quiet: true, run: () => stage.zoom(1.5, about()) },
    { keys: ["-"], label: "Zoom out", quiet: true, run: () => stage.zoom(1 / 1.5, about()) },
    { keys: ["0"], label: "Whole frame", run: () => stage.look(stage.whole) },
  ];
}
