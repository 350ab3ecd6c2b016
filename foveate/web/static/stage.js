// The query picture, on which a box is drawn by pointer or keyboard.

import { describe } from "./api.js";
import { $, notify, outlines, picture } from "./dom.js";
import { place, startFrom, startFromWords } from "./place.js";

const LEAST_DRAG = 5;
const stage = $("stage");
let shown = null;
let wanted = null;
let anchor = null;

export async function showQuery(query) {
  wanted = query;
  $("welcome").hidden = Boolean(query || place().text);
  $("query").hidden = $("whole").hidden = !query;
  $("forget").hidden = !query || !place().text;
  if (!query) return;
  try {
    const { name, size } = await describe(query.id);
    if (wanted !== query) return;
    if (shown?.id !== query.id) stage.replaceChildren(picture(query.id, size, "view"));
    $("query-name").textContent = name;
    shown = { id: query.id, size };
    draw(query.box);
  } catch (error) {
    showQuery(null);
    notify(error.message);
  }
}

function draw(box) {
  shown.box = box;
  stage.querySelector("svg").replaceChildren(...outlines(box ? [box] : []));
}

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function pixelAt(event) {
  const frame = stage.firstChild.getBoundingClientRect();
  const shares = [(event.clientX - frame.left) / frame.width, (event.clientY - frame.top) / frame.height];
  return shares.map((share, axis) => Math.round(clamp(share, 0, 1) * shown.size[axis]));
}

function dragTo(event) {
  const [[x0, y0], [x1, y1]] = [anchor.pixel, pixelAt(event)];
  draw([Math.min(x0, x1), Math.min(y0, y1), Math.abs(x1 - x0), Math.abs(y1 - y0)]);
}

function abandon() {
  if (anchor) draw(wanted.box);
  anchor = null;
}

stage.addEventListener("pointerdown", (event) => {
  if (event.button || !shown) return;
  stage.setPointerCapture(event.pointerId);
  anchor = { pixel: pixelAt(event), x: event.clientX, y: event.clientY };
});
stage.addEventListener("pointermove", (event) => anchor && dragTo(event));
stage.addEventListener("pointercancel", abandon);
stage.addEventListener("pointerup", (event) => {
  if (!anchor) return;
  dragTo(event);
  const dragged = Math.min(Math.abs(event.clientX - anchor.x), Math.abs(event.clientY - anchor.y)) >= LEAST_DRAG;
  if (!dragged || !shown.box[2] || !shown.box[3]) return abandon();
  anchor = null;
  startFrom(shown.id, shown.box);
});

stage.addEventListener("keydown", (event) => {
  if (!shown || event.altKey || event.metaKey) return;
  if (event.key === "Escape") return abandon();
  if (event.key === "Enter") return startFrom(shown.id, shown.box, true);
  const [axis, sign] = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [1, -1], ArrowDown: [1, 1] }[event.key] ?? [];
  if (!sign) return;
  event.preventDefault();
  const box = [...(shown.box ?? [...shown.size, ...shown.size].map((side) => Math.ceil(side / 3)))];
  const step = sign * Math.ceil(Math.max(...shown.size) / 50);
  if (event.shiftKey) box[axis + 2] = clamp(box[axis + 2] + step, Math.abs(step), shown.size[axis] - box[axis]);
  else box[axis] = clamp(box[axis] + step, 0, shown.size[axis] - box[axis + 2]);
  draw(box);
});

$("whole").addEventListener("click", () => startFrom(wanted.id, null, true));
$("forget").addEventListener("click", () => startFromWords(place().text, null));
