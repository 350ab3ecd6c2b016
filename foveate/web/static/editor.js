// One photo with all its boxes, to move, resize, add and relabel them.

import { imageAddress, json } from "./api.js";
import { between, clamp, middleThird, nudged, pixelAt } from "./boxes.js";
import { adopt, canUndo, changeFor, changes, decide, finish, inTurn, standing, undo } from "./decisions.js";
import { $, html, notify, picture, rectangle } from "./dom.js";

const GRIP = 9;
const LEAST_DRAG = 5;
const MOST_ZOOM = 16;
const board = $("board");
let photo = null;
let chosen = null;
let draft = null;
let drag = null;

export const conceptOptions = (concepts, selected) =>
  concepts.map(({ id, name }) => Object.assign(html("option", { value: id }, name), { selected: id === selected }));

/** `from` is the box to begin at, or just a concept for new boxes. */
export async function openEditor(id, concepts, from) {
  try {
    const described = await inTurn(async () => {
      const answer = await json(`labels/images/${id}`);
      return { ...answer, boxes: answer.boxes.map(adopt) };
    });
    photo = { ...described, id, concepts, zoom: 1 };
  } catch (error) {
    return notify(error.message);
  }
  [chosen, draft, drag] = [photo.boxes.includes(from) ? from : null, null, null];
  $("editor-name").textContent = photo.name;
  $("editor-concept").replaceChildren(...conceptOptions(concepts, from?.concept));
  board.replaceChildren(picture(imageAddress(id, "view"), photo.size));
  $("editor").showModal();
  zoom(chosen && Math.max(...chosen.box.slice(2)) / scale() < 70 ? 3 : 1);
}

/** Pixels of the photo to one of the screen. */
const scale = () => photo.size[0] / board.firstChild.clientWidth;

/** Boxes that the model doubts, or that were rejected, would only clutter the photo. */
const shown = () => photo.boxes.filter((found) => !found.gone && (found.accepted || found === chosen));

function zoom(factor) {
  const frame = board.firstChild;
  photo.zoom = clamp(photo.zoom * factor, 1, MOST_ZOOM);
  frame.style.width = "";
  if (photo.zoom > 1) {
    frame.style.width = `${frame.clientWidth * photo.zoom}px`;
    frame.firstChild.src = imageAddress(photo.id, "full");
  }
  const [x, y, w, h] = chosen?.box ?? [0, 0, ...photo.size];
  board.scrollTo((x + w / 2) / scale() - board.clientWidth / 2, (y + h / 2) / scale() - board.clientHeight / 2);
  paint();
  board.focus();
}

function paint() {
  if (!$("editor").open) return;
  if (chosen?.gone) chosen = null;
  const frame = board.firstChild;
  const placed = shown().map((found) => [found, (found === chosen && draft) || found.box]);
  const shapes = placed.flatMap(([found, box]) => [rectangle(box, "under"), rectangle(box, `box ${standing(found)}`)]);
  const active = draft ?? chosen?.box;
  if (active) {
    const [[x, y, w, h], side] = [active, 8 * scale()];
    const grips = [x, x + w].flatMap((left) => [y, y + h].map((top) => rectangle([left - side / 2, top - side / 2, side, side], "grip")));
    shapes.push(rectangle(active, "box chosen"), ...grips);
  }
  frame.querySelector("svg").replaceChildren(...shapes);
  const names = placed.map(([found, [x, y]]) => {
    const name = html("span", { class: "box-name" }, photo.concepts.find(({ id }) => id === found.concept)?.name ?? "");
    Object.assign(name.style, { left: `${(100 * x) / photo.size[0]}%`, top: `${(100 * y) / photo.size[1]}%` });
    return name;
  });
  frame.querySelectorAll(".box-name").forEach((name) => name.remove());
  frame.append(...names);
  if (chosen) $("editor-concept").value = chosen.concept;
  $("editor-standing").textContent = chosen ? standing(chosen) : photo.finished ? "finished" : "";
  $("editor-accept").disabled = $("editor-reject").disabled = !chosen;
  $("editor-finish").textContent = photo.finished ? "Reopen" : "Finish";
  $("editor-undo").disabled = !canUndo();
}

function add(box) {
  const { id: image, name, size, sha256 } = photo;
  chosen = { id: null, image, name, size, sha256, box, concept: Number($("editor-concept").value), accepted: true, confirmed: false };
  photo.boxes.push(chosen);
  decide([chosen], {});
}

/** The draft stays in view until it is saved. */
async function commit() {
  const placed = draft;
  if (placed && chosen) await decide([chosen], { box: placed, accepted: true });
  else if (placed) add(placed);
  if (draft === placed) draft = null;
  paint();
}

/** Which of the chosen box's edges a point grips, on each axis: -1, 1, or 0 for neither. Null if it is outside. */
function grip(point) {
  if (!chosen) return null;
  const reach = GRIP * scale();
  const edges = [0, 1].map((axis) => {
    const [into, side] = [point[axis] - chosen.box[axis], chosen.box[axis + 2]];
    const inner = Math.min(reach, side / 3);
    return into < -reach || into > side + reach ? null : into < inner ? -1 : into > side - inner ? 1 : 0;
  });
  return edges.includes(null) ? null : edges;
}

function dragged(point) {
  const { start, edges, box } = drag;
  if (!edges) return between(start, point);
  const ends = [0, 1].map((axis) => {
    const [low, high, by] = [box[axis], box[axis] + box[axis + 2], point[axis] - start[axis]];
    const within = (value) => clamp(value, 0, photo.size[axis]);
    if (edges.some(Boolean)) return [edges[axis] < 0 ? within(low + by) : low, edges[axis] > 0 ? within(high + by) : high];
    const moved = clamp(by, -low, photo.size[axis] - high);
    return [low + moved, high + moved];
  });
  return between(...[0, 1].map((end) => ends.map((axis) => axis[end])));
}

const pointOf = (event) => pixelAt(event, board.firstChild, photo.size);

board.addEventListener("pointerdown", (event) => {
  if (event.button || event.target === board) return;
  board.setPointerCapture(event.pointerId);
  const start = pointOf(event);
  drag = { start, edges: event.shiftKey ? null : grip(start), box: chosen?.box, moved: false };
});
board.addEventListener("pointermove", (event) => {
  const point = pointOf(event);
  if (!drag) {
    const [across, down] = grip(point) ?? [];
    const corner = ["n", "", "s"][down + 1] + ["w", "", "e"][across + 1];
    return (board.style.cursor = across === undefined ? "" : corner ? `${corner}-resize` : "move");
  }
  drag.moved ||= Math.hypot(point[0] - drag.start[0], point[1] - drag.start[1]) >= LEAST_DRAG * scale();
  if (!drag.moved) return;
  if (!drag.edges) chosen = null;
  draft = dragged(point);
  paint();
});
board.addEventListener("pointerup", (event) => {
  if (!drag) return;
  const [x, y] = pointOf(event);
  const under = shown().filter(({ box }) => x >= box[0] && x <= box[0] + box[2] && y >= box[1] && y <= box[1] + box[3]);
  if (!drag.moved) chosen = under.sort((a, b) => a.box[2] * a.box[3] - b.box[2] * b.box[3])[0] ?? null;
  if (draft && Math.min(...draft.slice(2)) < Math.max(3 * scale(), 1)) draft = null;
  drag = null;
  commit();
});
board.addEventListener("pointercancel", () => ((drag = draft = null), paint()));

$("editor").addEventListener("keydown", (event) => {
  if (event.target.tagName === "SELECT" || event.altKey || event.ctrlKey || event.metaKey) return;
  const [change, key] = [changeFor(event, photo.concepts), event.key.toLowerCase()];
  const moved = chosen && nudged(draft ?? chosen.box, event, photo.size, Math.max(...chosen.box.slice(2)) / 40);
  if (moved) draft = moved;
  else if (change && chosen) decide([chosen], change);
  else if (change?.concept !== undefined) $("editor-concept").value = change.concept;
  else if (key === "n") add(middleThird(photo.size));
  else if (key === "f") finish(photo, shown());
  else if (key === "b") chosen = shown()[(shown().indexOf(chosen) + 1) % shown().length] ?? null;
  else if (["+", "=", "-"].includes(key)) zoom(key === "-" ? 0.5 : 2);
  else return;
  event.preventDefault();
  paint();
});
$("editor").addEventListener("keyup", (event) => event.key.startsWith("Arrow") && !drag && commit());
$("editor-concept").addEventListener("change", ({ target }) => {
  if (chosen) decide([chosen], { concept: Number(target.value), accepted: true });
  board.focus();
});
$("editor-accept").addEventListener("click", () => decide([chosen], { accepted: true }));
$("editor-reject").addEventListener("click", () => decide([chosen], { accepted: false }));
$("editor-finish").addEventListener("click", () => finish(photo, shown()));
$("editor-undo").addEventListener("click", undo);
$("zoom-in").addEventListener("click", () => zoom(2));
$("zoom-out").addEventListener("click", () => zoom(0.5));
$("editor-close").addEventListener("click", () => $("editor").close());
changes.addEventListener("finished", ({ detail }) => photo?.sha256 === detail.sha256 && (photo.finished = detail.finished));
changes.addEventListener("saved", paint);
changes.addEventListener("refused", () => $("editor").close());
