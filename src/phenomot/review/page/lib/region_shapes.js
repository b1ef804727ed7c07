// The shapes of regions, as a regions file holds them: their handles, moves and looks.

import {
  around,
  corners,
  distance,
  distanceToSegment,
  isInPolygon,
  middle,
  resized,
  shifted,
} from "./geometry.js";

const path = {
  handles: (points) => points,
  pulled: (points, handle, to) => points.with(handle, to),
  moved: (points, from, to) => points.map((point) => shifted(point, from, to)),
  bounds: (points) => around(...points),
};

/** `contains` allows `slack` pixels where a shape has no inside. */
const SHAPES = {
  box: {
    handles: corners,
    pulled: resized,
    moved: shifted,
    bounds: (box) => box,
    contains: (box, point) => isInPolygon(point, corners(box)),
    paint: (pen, box, style) => pen.box(box, style),
  },
  circle: {
    handles: ([x, y, radius]) => [
      [x + radius, y],
      [x, y + radius],
      [x - radius, y],
    ],
    pulled: ([x, y], _handle, to) => [x, y, distance([x, y], to)],
    moved: shifted,
    bounds: ([x, y, radius]) => [x - radius, y - radius, 2 * radius, 2 * radius],
    contains: (circle, point) => distance(circle, point) <= circle[2],
    paint: (pen, circle, style) => pen.circle(circle, style),
  },
  polygon: {
    ...path,
    contains: (polygon, point) => isInPolygon(point, polygon),
    paint: (pen, polygon, style) => pen.lines([polygon.flat()], { ...style, closed: true }),
  },
  line: {
    ...path,
    contains: (line, point, slack) => distanceToSegment(point, line) <= slack,
    paint(pen, line, style) {
      const [[ax, ay], [bx, by]] = line;
      pen.lines([line.flat()], style);
      pen.arrow(middle(around(...line)), [by - ay, ax - bx], style); // the way that counts as forward
    },
  },
};

export const shapeOf = (region) => Object.keys(SHAPES).find((name) => region[name]);

function apply(method, region, ...rest) {
  const name = shapeOf(region);
  return SHAPES[name][method](region[name], ...rest);
}

const reshaped = (region, shape) => ({ ...region, [shapeOf(region)]: shape });

export const handlesOf = (region) => apply("handles", region);
export const boundsOf = (region) => apply("bounds", region);
export const contains = (region, point, slack) => apply("contains", region, point, slack);
export const pulled = (region, handle, to) => reshaped(region, apply("pulled", region, handle, to));
export const moved = (region, from, to) => reshaped(region, apply("moved", region, from, to));

const tidy = (value) => (Array.isArray(value) ? value.map(tidy) : +value.toFixed(2));

export const rounded = (region) => reshaped(region, tidy(region[shapeOf(region)]));

const letters = (row) =>
  (row >= 26 ? letters(Math.floor(row / 26) - 1) : "") + String.fromCharCode(65 + (row % 26));

function paintCells(pen, { box: [x, y, width, height], grid: [columns, rows] }, style) {
  const [across, down] = [width / columns, height / rows];
  const walls = [];
  for (let i = 1; i < columns; i++) walls.push([x + i * across, y, x + i * across, y + height]);
  for (let i = 1; i < rows; i++) walls.push([x, y + i * down, x + width, y + i * down]);
  pen.lines(walls, { ...style, tint: 0 });
  for (let row = 0; row < rows; row++) {
    for (let column = 0; column < columns; column++) {
      const top = [x + (column + 0.5) * across, y + row * down + 10 / pen.scale];
      pen.text(top, `${letters(row)}${column + 1}`, style.colour, across);
    }
  }
}

export function paintRegion(pen, region, style) {
  const name = shapeOf(region);
  SHAPES[name].paint(pen, region[name], style);
  if (region.grid) paintCells(pen, region, style);
  const label = [region.name, region.count != null && `holds ${region.count}`].filter(Boolean);
  const { box, circle, polygon, line } = region;
  const [x, y] = box ?? (circle ? [circle[0], circle[1] - circle[2]] : (polygon ?? line)[0]);
  if (label.length) pen.tag([x, y, 1, 1], label.join(" · "), style.colour);
}
