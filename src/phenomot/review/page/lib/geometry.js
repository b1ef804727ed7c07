// Points are [x, y], and boxes [x, y, width, height], in the frame's pixels.

export const distance = ([ax, ay], [bx, by]) => Math.hypot(ax - bx, ay - by);

export const middle = ([x, y, width, height]) => [x + width / 2, y + height / 2];

/** Clockwise from the top left. A box with no size has none. */
export const corners = ([x, y, width, height]) =>
  width
    ? [
        [x, y],
        [x + width, y],
        [x + width, y + height],
        [x, y + height],
      ]
    : [];

/** The smallest box around some points. */
export function around(...points) {
  const [xs, ys] = [0, 1].map((i) => points.map((point) => point[i]));
  const [left, top] = [Math.min(...xs), Math.min(...ys)];
  return [left, top, Math.max(...xs) - left, Math.max(...ys) - top];
}

/** A box whose corner number `corner` has been dragged to a point. */
export const resized = (box, corner, point) => around(corners(box)[(corner + 2) % 4], point);

/** A point, box or circle that has been dragged from one point to another. */
export const shifted = ([x, y, ...size], from, to) => [
  x + to[0] - from[0],
  y + to[1] - from[1],
  ...size,
];

export function distanceToSegment([px, py], [[ax, ay], [bx, by]]) {
  const [dx, dy] = [bx - ax, by - ay];
  const along = Math.max(0, Math.min(1, ((px - ax) * dx + (py - ay) * dy) / (dx * dx + dy * dy)));
  return distance([px, py], [ax + along * dx, ay + along * dy]);
}

/** By the even-odd rule. */
export function isInPolygon([px, py], polygon) {
  const crossed = polygon.filter(([ax, ay], i) => {
    const [bx, by] = polygon.at(i - 1);
    return ay > py !== by > py && px < ax + ((py - ay) * (bx - ax)) / (by - ay);
  });
  return crossed.length % 2 === 1;
}
