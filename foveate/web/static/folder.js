// The folder's grid. Only the tiles in view exist, so its size does not matter.

import { json } from "./api.js";
import { $, gridStep, html, imageAddress } from "./dom.js";
import { startFrom } from "./place.js";

const PAGE = 200;
const LEAST_WIDTH = 150;
const GAP = 8;
const tiles = new Map();
let pages = new Map();
let count = 0;
let edition = null;

export function showFolder(state) {
  if (state.edition === edition) return;
  [count, edition, pages] = [state.images, state.edition, new Map()];
  layOut();
  tiles.forEach(fill);
}

function metrics() {
  const columns = Math.max(Math.floor(($("tiles").clientWidth + GAP) / (LEAST_WIDTH + GAP)), 1);
  const width = ($("tiles").clientWidth + GAP) / columns;
  return { columns, width, height: width * 0.75 };
}

function layOut() {
  if ($("folder").hidden) return;
  const { columns, width, height } = metrics();
  $("tiles").style.height = `${Math.ceil(count / columns) * height}px`;
  const { scrollTop, clientHeight } = $("folder");
  const first = Math.max(Math.floor(scrollTop / height) - 1, 0) * columns;
  const end = Math.min((Math.ceil((scrollTop + clientHeight) / height) + 1) * columns, count);
  for (const [index, tile] of tiles) {
    if (index >= first && index < end) continue;
    tile.firstChild?.removeAttribute("src");
    tile.remove();
    tiles.delete(index);
  }
  for (let index = end - 1; index >= first; index--) {
    if (!tiles.has(index)) {
      const tile = html("button", { class: "tile", onkeydown: (event) => move(event, index) });
      tiles.set(index, $("tiles").insertBefore(tile, tiles.get(index + 1) ?? null));
      fill(tile, index);
    }
    Object.assign(tiles.get(index).style, {
      left: `${(index % columns) * width}px`,
      top: `${Math.floor(index / columns) * height}px`,
      width: `${width - GAP}px`,
      height: `${height - GAP}px`,
    });
  }
}

async function fill(tile, index) {
  const page = Math.floor(index / PAGE);
  if (!pages.has(page)) pages.set(page, json(`pages/${page}`).catch(() => (pages.delete(page), [])));
  const image = (await pages.get(page))[index % PAGE];
  if (!image || !tile.isConnected || tile.dataset.id === image.id) return;
  tile.dataset.id = image.id;
  tile.title = image.name;
  tile.onclick = (event) => {
    startFrom(image.id);
    $("query").scrollIntoView({ block: "nearest" });
    // A click with no pointer behind it came from the keyboard, which goes on at the picture.
    if (!event.detail) $("stage").focus();
  };
  tile.replaceChildren(html("img", { src: imageAddress(image.id, "thumb"), alt: image.name, draggable: false }));
}

function move(event, index) {
  const step = gridStep(event.key, metrics().columns);
  if (!step) return;
  event.preventDefault();
  tiles.get(index + step)?.focus();
  layOut();
}

$("folder").addEventListener("scroll", layOut);
new ResizeObserver(layOut).observe($("folder"));
