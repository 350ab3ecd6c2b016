// Boxes under a pointer or the arrow keys, in pixels of the upright, full-size picture.

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export function pixelAt(event, picture, size) {
  const frame = picture.getBoundingClientRect();
  const shares = [(event.clientX - frame.left) / frame.width, (event.clientY - frame.top) / frame.height];
  return shares.map((share, axis) => Math.round(clamp(share, 0, 1) * size[axis]));
}

export const between = ([x0, y0], [x1, y1]) => [Math.min(x0, x1), Math.min(y0, y1), Math.abs(x1 - x0), Math.abs(y1 - y0)];

export const middleThird = (size) => [...size, ...size].map((side) => Math.ceil(side / 3));

/** Arrows move a box, and size it with Shift. Null for any other key. */
export function nudged(from, { key, shiftKey }, size, length) {
  const [axis, sign] = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [1, -1], ArrowDown: [1, 1] }[key] ?? [];
  if (!sign) return null;
  const [box, step] = [[...from], Math.ceil(length)];
  if (shiftKey) box[axis + 2] = clamp(box[axis + 2] + sign * step, step, size[axis] - box[axis]);
  else box[axis] = clamp(box[axis] + sign * step, 0, size[axis] - box[axis + 2]);
  return box;
}

/** A frame of the given aspect round a box, with some context, slid inside the picture. */
export function surroundings([x, y, w, h], size, aspect) {
  const width = Math.max(1.5 * w, 1.5 * h * aspect, Math.max(...size) / 6);
  const sides = [width, width / aspect].map((side, axis) => Math.round(Math.min(side, size[axis])));
  const corner = [x + w / 2, y + h / 2].map((centre, axis) => Math.round(clamp(centre - sides[axis] / 2, 0, size[axis] - sides[axis])));
  return [...corner, ...sides];
}
