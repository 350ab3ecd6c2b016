// The query picture, on which a box is drawn by pointer or keyboard.

import { describe, imageAddress } from "./api.js";
import { between, middleThird, nudged, pixelAt } from "./boxes.js";
import { $, notify, outlines, picture } from "./dom.js";
import { go, hasQuery, place, searchWith } from "./place.js";

const LEAST_DRAG = 5;
const stage = $("stage");
let shown = null;
let wanted = null;
let anchor = null;
let arriving = null;

export function showQuery(query) {
  wanted = query;
  $("welcome").hidden = hasQuery(place());
  $("query").hidden = $("whole").hidden = !query;
  if (query) arriving = load(query);
}

async function load(query) {
  try {
    const { name, size } = await describe(query.id);
    if (wanted !== query) return;
    if (shown?.id !== query.id) stage.replaceChildren(picture(imageAddress(query.id, "view"), size));
    $("query-name").textContent = name;
    shown = { id: query.id, size };
    draw(query.box);
  } catch (error) {
    if (wanted !== query) return;
    if (error.refused) go({ picture: null }, { replace: true });
    else $("query").hidden = true;
    notify(error.message);
  }
}

function draw(box) {
  shown.box = box;
  stage.querySelector("svg").replaceChildren(...outlines(box ? [box] : []));
}

const searchBy = (box) => searchWith({ picture: { id: wanted.id, box } });
const pointOf = (event) => pixelAt(event, stage.firstChild, shown.size);
const dragTo = (event) => draw(between(anchor.pixel, pointOf(event)));

function abandon() {
  if (anchor) draw(wanted.box);
  anchor = null;
}

stage.addEventListener("pointerdown", (event) => {
  if (event.button || !shown) return;
  stage.setPointerCapture(event.pointerId);
  anchor = { pixel: pointOf(event), x: event.clientX, y: event.clientY };
});
stage.addEventListener("pointermove", (event) => anchor && dragTo(event));
stage.addEventListener("pointercancel", abandon);
stage.addEventListener("pointerup", (event) => {
  if (!anchor) return;
  dragTo(event);
  const dragged = Math.min(Math.abs(event.clientX - anchor.x), Math.abs(event.clientY - anchor.y)) >= LEAST_DRAG;
  if (!dragged || !shown.box[2] || !shown.box[3]) return abandon();
  anchor = null;
  searchBy(shown.box);
});

stage.addEventListener("keydown", async (event) => {
  if (event.altKey || event.metaKey) return;
  if (event.key.startsWith("Arrow")) event.preventDefault();
  // Keys pressed while a picture is on its way are meant for that picture.
  await arriving;
  if (!shown || shown.id !== wanted?.id) return;
  if (event.key === "Escape") return abandon();
  if (event.key === "Enter") return searchBy(shown.box);
  const box = nudged(shown.box ?? middleThird(shown.size), event, shown.size, Math.max(...shown.size) / 50);
  if (box) draw(box);
});

$("whole").addEventListener("click", () => searchBy(null));
