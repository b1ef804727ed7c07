// Draws boxes, paths and tags. It takes the frame's pixels, and keeps line widths in the screen's.

import { clamp } from "./dom.js";

const PART = 2; // radius of a keypoint, in screen pixels
const POINT = 5; // screen radius of an object that has no size
const BADGE = 11; // screen radius
const ARROW = 32; // screen pixels
const NEAR = 100; // screen pixels
const DASHES = { filled: [5, 4], rejected: [2, 3] };

export class Pen {
  #badges = [];

  constructor(context, origin, scale) {
    Object.assign(this, { context, origin, scale });
    Object.assign(context, { textBaseline: "middle", lineJoin: "round", lineCap: "round" });
  }

  at(x, y) {
    return [this.origin[0] + x * this.scale, this.origin[1] + y * this.scale];
  }

  /** Returns the objects that are in view, or so near that their trails may be. */
  inView(objects) {
    const { clientWidth, clientHeight } = this.context.canvas;
    return objects.filter(({ box: [x, y, width, height] }) => {
      const [[left, top], [right, bottom]] = [this.at(x, y), this.at(x + width, y + height)];
      return (
        right > -NEAR && bottom > -NEAR && left < clientWidth + NEAR && top < clientHeight + NEAR
      );
    });
  }

  /** Draws a picture, or without one a blank of the box `whole`. */
  background(picture, whole) {
    const { context, scale } = this;
    const [x, y, width, height] = picture ? [0, 0, picture.width, picture.height] : whole;
    context.fillStyle = "#1a1f27";
    context.imageSmoothingQuality = "high";
    if (picture) context.drawImage(picture, ...this.origin, width * scale, height * scale);
    else context.fillRect(...this.at(x, y), width * scale, height * scale);
  }

  /** Strokes the current path over a dark edge, which shows on any picture. */
  #stroke({ colour, width = 1.5, dash = [], alpha = 1, tint = 0 }) {
    const { context } = this;
    Object.assign(context, { globalAlpha: tint, fillStyle: colour });
    if (tint) context.fill("evenodd");
    context.setLineDash(dash);
    Object.assign(context, {
      globalAlpha: alpha * 0.55,
      strokeStyle: "#000",
      lineWidth: width + 2,
    }).stroke();
    Object.assign(context, { globalAlpha: alpha, strokeStyle: colour, lineWidth: width }).stroke();
    context.globalAlpha = 1;
  }

  box([x, y, width, height], style) {
    const { context, scale } = this;
    const grow = style.grow ?? 0;
    const [left, top] = this.at(x, y);
    context.beginPath();
    if (width || height)
      context.rect(left - grow, top - grow, width * scale + 2 * grow, height * scale + 2 * grow);
    else context.arc(left, top, POINT + grow, 0, 2 * Math.PI);
    this.#stroke(style);
  }

  circle([x, y, radius], style) {
    this.context.beginPath();
    this.context.arc(...this.at(x, y), radius * this.scale, 0, 2 * Math.PI);
    this.#stroke(style);
  }

  /** Each part is x, y, x, y... */
  lines(parts, style) {
    const { context } = this;
    const shift = style.shift ?? 0;
    context.beginPath();
    for (const part of parts) {
      for (let i = 0; i < part.length; i += 2) {
        context[i ? "lineTo" : "moveTo"](...this.at(part[i] + shift, part[i + 1] + shift));
      }
      if (style.closed) context.closePath();
    }
    this.#stroke(style);
  }

  /** A label on a box's top edge. */
  tag([x, y, width, height], text, colour) {
    const { context } = this;
    context.font = "600 11px system-ui, sans-serif";
    const [left, edge] = this.at(x, y);
    const top = edge - 16 - (width || height ? 0 : POINT);
    context.beginPath();
    context.roundRect(left - 1, top, context.measureText(text).width + 8, 15, 3);
    Object.assign(context, { fillStyle: colour, textAlign: "left" }).fill();
    Object.assign(context, { fillStyle: "#000" }).fillText(text, left + 3, top + 8.5);
  }

  /** An object's label. A mask's is at its middle, since the corner of its box may lie on another. */
  name(one, text, colour) {
    const [x, y, width, height] = one.box;
    const isRoomy = one.outline && Math.min(width, height) * this.scale > 30;
    const inside = [
      x + width / 2 - (3 * text.length + 3) / this.scale,
      y + height / 2 + 8 / this.scale,
      1,
      1,
    ];
    this.tag(isRoomy ? inside : one.box, text, colour);
  }

  /** The key that chooses an object: inside it if there is room, or else above it. */
  badge([x, y, width, height], text, colour) {
    const { context } = this;
    const isRoomy = Math.min(width, height) * this.scale > 5 * BADGE;
    const [middle, edge] = this.at(x + width / 2, isRoomy ? y + height / 4 : y);
    // The badge of an object that is out of view waits at the edge, on its side.
    const { clientWidth, clientHeight } = context.canvas;
    const left = clamp(middle, BADGE + 2, clientWidth - BADGE - 2);
    let top = clamp(
      isRoomy ? edge : edge - BADGE - 3 - (width ? 0 : POINT),
      5 * BADGE,
      clientHeight - BADGE - 2,
    );
    while (this.#badges.some(([px, py]) => Math.hypot(px - left, py - top) < 2 * BADGE)) top -= 4;
    this.#badges.push([left, top]);
    context.beginPath();
    context.arc(left, top, BADGE, 0, 2 * Math.PI);
    this.#stroke({ colour, tint: 1 });
    Object.assign(context, {
      font: "700 15px system-ui, sans-serif",
      fillStyle: "#000",
      textAlign: "center",
    });
    context.fillText(text, left, top + 1);
  }

  /** One object: {box, outline?, parts?, status?}. An outline is as for `lines`, in whole pixels. */
  object(one, { colour, width = 1.5, alpha = 1 }) {
    const dash = DASHES[one.status];
    if (one.outline)
      this.lines(one.outline, {
        colour,
        width,
        alpha,
        dash,
        closed: true,
        shift: 0.5,
        tint: 0.12 * alpha,
      });
    else this.box(one.box, { colour, width, alpha, dash });
    for (const [x, y] of one.parts ?? [])
      this.circle([x, y, PART / this.scale], { colour, width: 1, alpha, tint: alpha });
  }

  /** Small squares at the points that a drag can take hold of. */
  handles(points) {
    for (const point of points) {
      const [left, top] = this.at(...point);
      this.context.beginPath();
      this.context.rect(left - 3, top - 3, 6, 6);
      this.#stroke({ colour: "#fff", tint: 1 });
    }
  }

  /** An arrow from a point, along a direction, with a fixed length on the screen. */
  arrow([x, y], [dx, dy], style) {
    const unit = ARROW / Math.hypot(dx, dy) / this.scale;
    const [ax, ay] = [dx * unit, dy * unit];
    const barb = (side) => [x + 0.7 * ax + side * ay, y + 0.7 * ay - side * ax];
    const tip = [x + ax, y + ay];
    this.lines(
      [
        [x, y, ...tip],
        [...barb(0.2), ...tip, ...barb(-0.2)],
      ],
      { ...style, tint: 0 },
    );
  }

  /** Text around a point, if it fits into `room` pixels of the frame. */
  text(point, text, colour, room = Infinity) {
    const { context } = this;
    Object.assign(context, { font: "600 11px system-ui, sans-serif", textAlign: "center" });
    if (context.measureText(text).width > room * this.scale) return;
    context.setLineDash([]);
    Object.assign(context, { strokeStyle: "#000", lineWidth: 3, fillStyle: colour });
    context.strokeText(text, ...this.at(...point));
    context.fillText(text, ...this.at(...point));
  }
}
