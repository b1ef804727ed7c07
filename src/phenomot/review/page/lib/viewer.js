// A stage that moves through footage: stepping, scrubbing and playing.
//
// Footage is {id, frames, seconds?, files?, whole, load(step), readAhead?(step)}. `frames` are the
// frames' own numbers, and a `step` is a position among them. `whole` is the box of a frame.
// `load` resolves to {picture?, fault?, ...}, with all else that is to be drawn on that frame.

import { ask } from "./dialogs.js";
import { clamp, fill } from "./dom.js";
import { Stage, zoomCommands } from "./stage.js";
import { inTurn, isIdle } from "./turns.js";

const DAY = 86400; // seconds

/** "Frame 12 · 0:01.10 · IMG_12.jpg" */
export function frameLabel({ frames, seconds, files }, step) {
  const time = seconds && timeLabel(seconds[step], seconds.at(-1));
  return [`Frame ${frames[step]}`, time, files?.[step]].filter(Boolean).join(" · ");
}

function timeLabel(seconds, last) {
  if (last >= 2 * DAY) return `day ${+(seconds / DAY).toFixed(2)}`;
  return `${Math.floor(seconds / 60)}:${(seconds % 60).toFixed(2).padStart(5, "0")}`;
}

export class Viewer extends Stage {
  footage = null;
  /** Called when the user has moved to another frame, or has started or stopped playing. */
  onmove = () => this.draw();
  #playing = null;
  #wanted = null;

  /** `scrub` is a range input. */
  constructor({ canvas, caption, scrub }) {
    super(canvas);
    Object.assign(this, { caption, scrub });
    scrub.oninput = () => this.scrubTo(scrub.valueAsNumber);
  }

  /** The step on show. It changes together with the picture, never before. */
  get step() {
    return this.frame?.step ?? 0;
  }

  /** Loads a frame afresh, without drawing it. Other footage starts at its first, seen whole. */
  async show(footage = this.footage, step = footage.id === this.footage?.id ? this.step : 0) {
    const count = footage.frames.length;
    step = clamp(step, 0, count - 1);
    const frame = { boxes: [], ...(count && (await footage.load(step))), step };
    // Photos of one folder may differ in size.
    const whole = frame.picture ? [0, 0, frame.picture.width, frame.picture.height] : footage.whole;
    const resize = Math.max(...[2, 3].map((i) => Math.abs(whole[i] / this.whole[i] - 1)));
    if (footage.id !== this.footage?.id || resize > 0.02) this.camera.box = whole;
    Object.assign(this, { footage, frame, whole });
    this.scrub.max = count - 1;
    if (this.#wanted === null) this.scrub.value = step;
    const label = count ? frameLabel(footage, step) : "No frames";
    fill(this.caption, label, frame.fault && ` · ${frame.fault}`);
  }

  async goTo(step) {
    const by = step - this.step;
    await this.show(this.footage, step);
    this.onmove();
    // After a jump, the user may step either way.
    for (const next of Math.abs(by) === 1 ? [this.step + by] : [this.step + 1, this.step - 1])
      if (next in this.footage.frames && this.#wanted === null) this.footage.readAhead?.(next);
  }

  /** For dragging: skips the frames that the pointer has passed meanwhile. */
  scrubTo(step) {
    const isAsked = this.#wanted !== null;
    this.#wanted = step;
    if (isAsked) return;
    inTurn(() => {
      const latest = this.#wanted;
      this.#wanted = null;
      return this.goTo(latest);
    });
  }

  pause() {
    clearInterval(this.#playing);
    this.#playing = null;
  }

  #play() {
    const { seconds, frames } = this.footage;
    // Video plays at its own rate. Photos that are hours apart are shown five a second.
    const interval = seconds ? (seconds.at(-1) - seconds[0]) / (frames.length - 1) : 0.1;
    const advance = () => {
      if (this.step >= frames.length - 2) this.pause();
      return this.goTo(this.step + 1).catch((error) => {
        this.pause();
        throw error;
      });
    };
    const tick = () => isIdle() && inTurn(advance);
    this.#playing = setInterval(tick, 1000 * clamp(interval, 1 / 60, 0.2));
  }

  async #askFrame() {
    const { frames } = this.footage;
    const label = `Frame, from ${frames[0]} to ${frames.at(-1)}`;
    const fields = [{ name: "frame", label, type: "number", required: true }];
    const given = await ask("Go to a frame", fields, { verb: "Go" });
    if (given) await this.goTo(frames.findLastIndex((frame) => frame <= +given.frame));
  }

  /** For moving and zooming. `about()` gives the point to zoom to. */
  commands(about) {
    const by = (frames) => () => this.goTo(this.step + frames);
    const toggle = () => {
      if (this.#playing) this.pause();
      else this.#play();
      this.onmove();
    };
    return [
      { keys: ["Space"], label: this.#playing ? "Pause" : "Play", run: toggle },
      { keys: ["ArrowLeft"], label: "Back", run: by(-1) },
      { keys: ["ArrowRight"], label: "On", run: by(1) },
      { keys: ["Shift+ArrowLeft"], label: "10 frames back", quiet: true, run: by(-10) },
      { keys: ["Shift+ArrowRight"], label: "10 frames on", quiet: true, run: by(10) },
      { keys: ["Home"], label: "First frame", quiet: true, run: by(-Infinity) },
      { keys: ["End"], label: "Last frame", quiet: true, run: by(Infinity) },
      { keys: ["G"], label: "Go to a frame", quiet: true, run: () => this.#askFrame() },
      ...zoomCommands(this, about),
    ];
  }
}
